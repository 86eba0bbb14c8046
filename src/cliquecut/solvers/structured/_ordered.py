"""Choosing among the exact methods for ordered labels."""

import math
from collections.abc import Callable

import numpy as np

from cliquecut._limits import TooLarge
from cliquecut.problem._structure import Structure
from cliquecut.solvers._run import Run
from cliquecut.solvers.structured._convex import dent_of_unaries, descend
from cliquecut.solvers.structured._layers import cut_layers

# Costs that a proof of convexity may look at, if each pair has its own: a few tenths of a second.
_PROOF_ENTRIES = 2**23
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
    if structure.is_convex and (dent := dent_of_unaries(run)) < math.inf:
        _start_allowed(run)
        if note("bisection" if structure.is_linear else "jumps"):
            descend(
                run,
                dent,
                is_linear=structure.is_linear,
                most_entries=math.inf if must_prove else _PROOF_ENTRIES,
            )
        if run.is_solved or (run.energy < math.inf and not must_prove):
            return True
    # Of metric costs only linear ones are truly ordered. Others would pass for it under a large weight.
    if (structure.is_metric and not structure.is_linear) or not structure.is_ordered:
        return False
    nodes = run.problem.n_variables * run.problem.n_labels
    most = (
        _QUICK_EDGES if structure.is_metric and not must_prove else max(_QUICK_EDGES, _EDGES_A_NODE * nodes)
    )
    until = run.time_limit - _SPARED * (run.time_limit - run.elapsed())

    def check() -> None:
        run.check()
        if run.elapsed() > until:
            raise _OutOfTime

    _start_allowed(run)
    try:
        cut_layers(run, most, check, lambda: note("layered cut"))
    except TooLarge:
        note("layered cut too large")
    except _OutOfTime:
        note("layered cut too slow")
    return run.is_solved


def _start_allowed(run: Run) -> None:
    """The cheapest labels often break a band, and one label for all seldom does."""
    if run.energy == math.inf:
        unary = run.problem.unary
        rows = unary.dense(np.linspace(0, unary.n - 1, 256).astype(int))
        labels = np.full(unary.n, np.where(rows < math.inf, rows, 0).sum(axis=0).argmin(), np.int32)
        run.offer(
            np.where(unary.chosen(labels) < math.inf, labels, run.labels)
            * (True if unary.inside is None else unary.inside)
        )
