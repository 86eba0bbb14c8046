"""Choosing among the exact methods for ordered labels."""

import math
from collections.abc import Callable

from cliquecut.problem._structure import Structure
from cliquecut.solvers._run import Run
from cliquecut.solvers.structured._convex import descend
from cliquecut.solvers.structured._layers import cut_layers

# Edges of a layered network: some ten seconds' worth. Past that it is built only if expansions have no
# guarantee, and then only if it has few edges a node, as bands and linear costs do.
_QUICK_EDGES, _EDGES_A_NODE = 2**24, 16
# A cut that is stopped has no labelling, so it leaves this share of a time limit to the moves.
_SPARED = 0.25


class _OutOfTime(Exception):
    pass


def solve_ordered(
    run: Run, structure: Structure, note: Callable[[str], bool], *, must_prove: bool = False
) -> bool:
    """Tells whether a method ran that reaches the optimum. `note` hears each one's name beforehand."""
    if run.problem.n_labels <= 2:
        return False
    if structure.seems_convex and structure.unary_convexity_error < math.inf:
        dent = structure.pair_convexity_error(must_know=must_prove)
        if dent != math.inf:
            if note("bisection" if structure.seems_linear else "jumps"):
                total = None if dent is None else dent + structure.unary_convexity_error
                descend(run, total, is_linear=structure.seems_linear)
            if run.is_solved or (dent is not None and run.energy < math.inf and not must_prove):
                return True
    # Of metric costs only linear ones are truly ordered. Others would pass for it under a large weight.
    if not structure.seems_ordered or (structure.seems_metric and not structure.seems_linear):
        return False
    nodes = run.problem.n_variables * run.problem.n_labels
    most = (
        _QUICK_EDGES
        if structure.seems_metric and not must_prove
        else max(_QUICK_EDGES, _EDGES_A_NODE * nodes)
    )
    until = (1 - _SPARED) * run.time_limit + _SPARED * run.elapsed()

    def check() -> None:
        run.check()
        if run.elapsed() > until:
            raise _OutOfTime

    try:
        if not run.attempt("layered cut", lambda: cut_layers(run, most, check, lambda: note("layered cut"))):
            note("layered cut too large")
    except _OutOfTime:
        note("layered cut too slow")
    return run.is_solved
