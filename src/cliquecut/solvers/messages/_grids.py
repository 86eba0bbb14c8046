"""Pairs on a grid, laid out for messages without any list of indices."""

import math

import numpy as np

from cliquecut._jit import Array
from cliquecut.model._cliques import Cliques
from cliquecut.model._rows import DenseRows
from cliquecut.problem._pair_costs import PairCost
from cliquecut.problem._problem import Problem
from cliquecut.solvers.messages._layouts import STEP, Seated, Wave
from cliquecut.solvers.messages._pairs import SharedPairs, pair_sizes, spread_of
from cliquecut.solvers.messages._rows import PairSizes, Precision
from cliquecut.solvers.messages._seats import GRID_SEAT, Grid

_MOST_TABLE_LABELS = 1024  # such a table takes 8 MB, and as long to fill as a sweep of a small image
_MOST_DIRECTIONS = 255  # they are counted in a byte
_LEAST_TILE = 2**17  # costs, below which handing a tile to a thread takes longer than sweeping it
_BANDS_A_THREAD = 12  # a thread idles for one band of each other thread, so this loses under a twelfth


class GridLayout:
    """Variables are visited in row-major order, or in strips on several threads, to the same effect."""

    constant = 0.0
    widest_factor = 2
    is_forest = False
    is_pipeline = True

    def __init__(self, problem: Problem, parts: list[tuple[Cliques, PairCost]], threads: int) -> None:
        """Each part is a stencil of two members, with no negative weight."""
        self.n_variables = n = problem.n_variables
        self.n_labels = problem.n_labels
        self.most_seats = 2 * len(parts)
        # A sweep waits for the message from the nearest variable, so that comes last.
        parts = sorted(parts, key=lambda each: -int(np.ptp(each[0].offsets)))
        self.pairs = [SharedPairs(cost, _positive(part.weights)) for part, cost in parts]
        load = sum(2 * spread_of(cost, self.n_labels) * float(weights.max()) for cost, weights in self.pairs)
        self.sizes: PairSizes | None = pair_sizes(self.pairs, self.n_labels, load)
        self.negative_pairs: float = -n * sum(
            cost.table.min(initial=0) * weights.max() for cost, weights in self.pairs
        )

        self._grid = _grid(problem, [part for part, _ in parts])
        self.waves = [_strips(problem, [part for part, _ in parts], threads)]

    def seated(self, precision: Precision) -> Seated:
        n_blocks = int(precision.n_blocks(self.n_labels))
        pair_blocks = len(self._grid.is_present) * n_blocks
        return Seated(
            self._grid._replace(n_blocks=n_blocks),
            self.n_variables * n_blocks,
            pair_blocks,
            np.empty(0, np.int64),
        )


def _grid(problem: Problem, parts: list[Cliques]) -> Grid:
    """Interleave the parts' pairs, each under its earlier member. The parts are sorted by falling step."""
    n = problem.n_variables
    margin = int(np.ptp(parts[0].offsets))
    n_directions = len(parts)
    is_present = np.zeros((margin + n, n_directions), bool)
    is_uniform = all(len(part.weights) == 1 for part in parts)
    weights = np.zeros((1 if is_uniform else margin + n, n_directions))
    seats = np.empty((2, n_directions), GRID_SEAT)
    n_pairs = np.zeros((2, n), np.uint8)  # to earlier variables, and to later ones
    for direction, part in enumerate(parts):
        low, high = sorted(part.offsets.tolist())
        present = part.present[: n - high]
        owners = slice(margin + low, margin + low + len(present))
        is_present[owners, direction] = present
        weights[slice(None) if is_uniform else owners, direction] = part.weights[: len(present)]
        n_pairs[0, high : high + len(present)] += present
        n_pairs[1, low : low + len(present)] += present
        from_later = 2 * direction + int(part.offsets[0] < part.offsets[1])
        for side, (step, function) in enumerate([(low - high, from_later ^ 1), (high - low, from_later)]):
            pair = (margin + min(step, 0)) * n_directions + direction
            seats[side, direction] = pair, direction if is_uniform else pair, function, step
    rows = problem.unary.rows
    assert isinstance(rows, DenseRows)
    return Grid(
        seats=seats.ravel(),
        is_present=is_present.ravel(),
        weights=weights.ravel(),
        weight_stride=0 if is_uniform else n_directions,
        n_sharing=np.maximum(*n_pairs).clip(1),
        n_blocks=0,
        unary=rows,
        inside=np.empty(0, bool) if problem.unary.inside is None else problem.unary.inside,
    )


def grid_layout(problem: Problem, threads: int) -> GridLayout | None:
    """Return the layout of dense unaries and stencils of pairs with loops; None for any other problem."""
    if (
        not isinstance(problem.unary.rows, DenseRows)
        or problem.groups()
        or problem.label_set_cost is not None
    ):
        return None
    parts = []
    for term in problem.terms:
        for part in term.parts:
            is_stencil = part.is_stencil and part.weights.min() >= 0
            cost = problem.pair_cost(term, part, _MOST_TABLE_LABELS) if is_stencil else None
            if cost is None:
                return None
            parts.append((part, cost))
    n_pairs = sum(np.count_nonzero(part.present) for part, _ in parts)
    inside = problem.unary.inside
    could_be_forest = n_pairs < (problem.n_variables if inside is None else np.count_nonzero(inside))
    fits = 0 < len(parts) <= _MOST_DIRECTIONS and (len(parts) + 1) * problem.n_variables < 2**31
    return None if could_be_forest or not fits else GridLayout(problem, parts, threads)


def _positive(weights: Array) -> Array:
    """Return a sample of the weights of pairs that are present, with the largest."""
    sample = np.append(weights[:: len(weights) // 1000 | 1], weights.max()).astype(np.float64)
    return np.asarray(sample[sample > 0])


def _strips(problem: Problem, parts: list[Cliques], threads: int) -> Wave:
    """Cut the grid into a strip for each thread along its second axis, and into bands along its first."""
    shape = problem.shape
    n_costs = problem.n_variables * problem.n_labels
    n_steps = n_costs * len(parts) // STEP + 1
    n_strips = min(threads, math.isqrt(n_costs // _LEAST_TILE // 4), shape[1]) if len(shape) > 1 else 1
    if n_strips < 2 or any(_steps_back(part, shape) for part in parts):
        borders = np.linspace(0, problem.n_variables, n_steps + 1).astype(np.int64)
        return [list(np.column_stack([borders[:-1], borders[1:]])[:, None])]
    n_bands = max(n_steps, min(n_costs // _LEAST_TILE // n_strips, _BANDS_A_THREAD * n_strips))
    bands = np.array_split(np.arange(shape[0]) * math.prod(shape[1:]), min(n_bands, shape[0]))
    borders = np.linspace(0, shape[1], n_strips + 1).astype(np.int64) * math.prod(shape[2:])
    return [[band[:, None] + borders[strip : strip + 2] for band in bands] for strip in range(n_strips)]


def _steps_back(part: Cliques, shape: tuple[int, ...]) -> bool:
    """Return True if a pair's later member lies in an earlier strip, as on a diagonal."""
    earlier, later = np.unravel_index(np.sort(part.offsets), shape)[1]
    return bool(later < earlier)
