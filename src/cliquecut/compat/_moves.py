"""Expansions and swaps as gco and PyMaxflow make them: in a fixed order, for a number of sweeps."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cliquecut as cc
from cliquecut._checks import whole_array
from cliquecut.solvers._sweeps import (
    UNTIL_CONVERGED,
    Schedule,
    Sweeps,
    all_expansions,
    all_swaps,
    is_small,
    move_arrays,
)

__all__ = [
    "UNTIL_CONVERGED",
    "PairEnergy",
    "Schedule",
    "Step",
    "all_expansions",
    "all_swaps",
    "checked_sweeps",
    "choices_of",
    "grid_edges",
    "minimise",
    "minimise_if_small",
    "move_tables",
]

Array = NDArray[Any]
Step = tuple[int, ...]  # the offset on a grid from an edge's first end to its second
# Past this many variables, `Expansion` and its kept flows are quicker. Measured on grids of 8 labels.
_MANY_VARIABLES = 2**11


class PairEnergy(NamedTuple):
    """Unary costs, and weighted edges that share one table. Shapes and indices have been checked."""

    unary: Array  # (*shape, n_labels)
    table: Array | None  # (n_labels, n_labels), with a row for each label of an edge's first end; None: Potts
    edges: Array | tuple[Step, ...]  # (n_edges, 2), or the steps of a grid
    weights: list[Any]  # [(n_edges,)], or for each step a number or an array of its edges
    label_cost: ArrayLike | None = None

    def model(self) -> cc.Model:
        """Build the same energy as a `Model`."""
        model = cc.Model(self.unary)
        potential = cc.Potts() if self.table is None else cc.Table(self.table)
        if isinstance(self.edges, tuple):
            for step, weights in zip(self.edges, self.weights, strict=True):
                model.add(potential, cc.Stencil([(0,) * len(step), step]), weights)
        else:
            model.add(potential, self.edges, self.weights[0])
        if self.label_cost is not None:
            model.add(cc.LabelCosts(self.label_cost))
        return model


def checked_sweeps(name: str, count: Any) -> int:
    """Return a number of sweeps. None or a negative count asks for as many as help."""
    if count is None or count == math.inf:
        return UNTIL_CONVERGED
    sweeps = count if isinstance(count, int) else int(whole_array(name, count))
    return sweeps if 0 <= sweeps < UNTIL_CONVERGED else UNTIL_CONVERGED


def minimise(energy: PairEnergy, start: Array, schedule: Schedule) -> Array:
    """Sweep over all expansions, or over all swaps.

    Args:
        start: (n_variables,) valid labels; not changed.

    Returns:
        (n_variables,) int32 labels.
    """
    is_expansion = len(schedule.moves) > 0 and schedule.moves[0, 0] == schedule.moves[0, 1]
    is_uncounted = schedule.sweeps == UNTIL_CONVERGED
    gains_from_saved_flows = is_expansion and is_uncounted and len(start) > _MANY_VARIABLES
    if not gains_from_saved_flows:
        labels = minimise_if_small(energy, start, schedule)
        if labels is not None:
            return labels
    model = energy.model()
    if not schedule.sweeps or model.n_labels == 1:
        return start.astype(np.int32)
    method: str | Sweeps = Sweeps(schedule)
    if is_uncounted or model.n_labels == 2:
        # No count can run out (with two labels one sweep is enough), so the quickest order will do.
        method = "expansion" if is_expansion else "swap"
    return cc.solve(model, method, init=start.reshape(model.shape)).labels.astype(np.int32).ravel()


def minimise_if_small(energy: PairEnergy, start: Array, schedule: Schedule) -> Array | None:
    """Follow any schedule without a `Model`, which would take longer to build than a small one to solve.

    Returns:
        (n_variables,) int32 labels, or None if the energy needs a `Model`.
    """
    n_labels = energy.unary.shape[-1]
    if energy.label_cost is not None or not is_small(len(start), n_labels):
        return None
    if isinstance(energy.edges, tuple):
        edges, counts = _small_grid(energy.unary.shape[:-1], energy.edges)
    else:
        edges = energy.edges
        counts = [len(edges)]
    if not len(edges) or not is_small(len(start), n_labels, len(edges)):
        return None
    if isinstance(energy.weights[0], np.ndarray):
        weights = np.concatenate(energy.weights, axis=None)
    else:
        weights = np.array(energy.weights).repeat(counts)
    table = 1 - np.eye(n_labels) if energy.table is None else energy.table
    return move_arrays(energy.unary.reshape(-1, n_labels), edges.T, weights, table, start, schedule)


def grid_edges(shape: tuple[int, ...], step: Step) -> Array:
    """List a grid's edges along one step, as (n_edges, 2) flat indices in row-major order.

    Each offset of the step is -1, 0 or 1.
    """
    ids = np.arange(math.prod(shape)).reshape(shape)
    leaving = {1: slice(None, -1), 0: slice(None), -1: slice(1, None)}
    tails = ids[tuple(leaving[offset] for offset in step)]
    heads = ids[tuple(leaving[-offset] for offset in step)]
    return np.stack([tails.ravel(), heads.ravel()], axis=1)


@functools.lru_cache(maxsize=32)
def _small_grid(shape: tuple[int, ...], steps: tuple[Step, ...]) -> tuple[Array, list[int]]:
    """Return the edges of all steps, and how many each has. A loop asks for the same grid again."""
    edges = [grid_edges(shape, step) for step in steps]
    return np.concatenate(edges), [len(each) for each in edges]


def choices_of(labels: Array, alpha: int, beta: int) -> Array:
    """Return the (n_variables, 2) labels between which each variable chooses in one move.

    They are its own and α in an expansion, where α is β. They are β and α in a swap, or its own twice.
    """
    choices = np.stack([labels, labels], axis=1).astype(np.intp)
    if alpha == beta:
        choices[:, 1] = alpha
    else:
        choices[(labels == alpha) | (labels == beta)] = beta, alpha
    return choices


def move_tables(choices: Array, edges: Array, costs: Callable[[Array, Array], Array]) -> Array:
    """Return the (n_edges, 2, 2) costs of each edge under the `choices` of its two ends.

    Args:
        costs: prices all edges, given the (n_edges,) labels of their first ends and of their second.
    """
    first = choices[edges[:, 0]]
    second = choices[edges[:, 1]]
    entries = [costs(first[:, i], second[:, j]) for i in (0, 1) for j in (0, 1)]
    return np.stack(entries, axis=1).reshape(-1, 2, 2)
