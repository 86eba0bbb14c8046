"""Choosing among the exact methods for ordered labels."""

import math
from collections.abc import Callable

from cliquecut.problem._structure import Structure
from cliquecut.solvers._run import Run
from cliquecut.solvers.structured._convex import descend
from cliquecut.solvers.structured._layers import cut_layers

# The edges of a layered network that is cut in some ten seconds. A larger one is built only if expansions
# have no guarantee, and then only if it has few edges a node, as bands and linear costs do.
_QUICK_EDGES = 2**24
_FEW_EDGES_A_NODE = 16
# A cut that is stopped has no labelling, so it leaves this share of a time limit to the moves. Not tuned.
_SHARE_FOR_MOVES = 0.25

Announce = Callable[[str], bool]  # hears a method's name beforehand, and returns True if it should run


class _OutOfTime(Exception):
    pass


def solve_ordered(run: Run, structure: Structure, announce: Announce, *, must_prove: bool = False) -> bool:
    """Run the exact method that the costs seem to allow, and return True if it reached the optimum."""
    if run.problem.n_labels <= 2:
        return False
    if _solve_convex(run, structure, announce, must_prove=must_prove):
        return True
    # Of metric costs only linear ones are truly ordered. Others would pass for it under a large weight.
    if not structure.seems_ordered or (structure.seems_metric and not structure.seems_linear):
        return False
    most_edges = _QUICK_EDGES
    if must_prove or not structure.seems_metric:
        most_edges = max(most_edges, _FEW_EDGES_A_NODE * run.problem.n_variables * run.problem.n_labels)
    _solve_layers(run, most_edges, announce)
    return run.is_solved


def _solve_convex(run: Run, structure: Structure, announce: Announce, *, must_prove: bool) -> bool:
    if not structure.seems_convex or structure.unary_convexity_error == math.inf:
        return False
    pair_error = structure.pair_convexity_error(must_know=must_prove)  # None if there are too many to check
    if pair_error == math.inf:
        return False
    if announce("bisection" if structure.seems_linear else "jumps"):
        error = None if pair_error is None else pair_error + structure.unary_convexity_error
        descend(run, error, is_linear=structure.seems_linear)
    return run.is_solved or (pair_error is not None and run.energy < math.inf and not must_prove)


def _solve_layers(run: Run, most_edges: int, announce: Announce) -> None:
    until = (1 - _SHARE_FOR_MOVES) * run.time_limit + _SHARE_FOR_MOVES * run.elapsed()

    def check() -> None:
        run.check()
        if run.elapsed() > until:
            raise _OutOfTime

    def cut() -> None:
        cut_layers(run, most_edges, check, lambda: announce("layered cut"))

    try:
        if not run.attempt("layered cut", cut):
            announce("layered cut too large")
    except _OutOfTime:
        announce("layered cut too slow")
