"""PyMaxflow's moves on grids with any number of axes.

Two neighbours cost `binary[label of the later one, label of the earlier one]`, in row-major order.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import cost_array, integer, real_array
from cliquecut.compat._moves import (
    Array,
    PairEnergy,
    Schedule,
    Step,
    all_expansions,
    all_swaps,
    checked_sweeps,
    choices_of,
    grid_edges,
    minimise,
    move_tables,
)
from cliquecut.compat.maxflow._graph import GraphFloat, GraphInt

__all__ = [
    "abswap_grid",
    "abswap_grid_step",
    "aexpansion_grid",
    "aexpansion_grid_step",
    "energy_of_grid_labeling",
]


def aexpansion_grid(
    unary: ArrayLike, binary: ArrayLike, max_cycles: int | None = None, labels: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Label a grid by α-expansion, with edges between the nearest neighbours along each axis.

    Args:
        unary: (*shape, labels).
        binary: (labels, labels).
        max_cycles: the most sweeps over all labels; by default it runs until no move helps.
        labels: the start, which is changed in place and returned; by default the cheapest labels.

    Returns:
        (*shape) integer labels.
    """
    return _minimise(unary, binary, max_cycles, labels, all_expansions)


def abswap_grid(
    unary: ArrayLike, binary: ArrayLike, max_cycles: int | None = None, labels: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Label a grid by α-β swaps. The arguments are those of `aexpansion_grid`.

    Returns:
        (*shape) integer labels.
    """
    return _minimise(unary, binary, max_cycles, labels, _swaps)


def aexpansion_grid_step(
    alpha: int, D: ArrayLike, V: ArrayLike, labels: NDArray[Any]
) -> tuple[Any, GraphInt | GraphFloat]:
    """Expand the label `alpha` once, and change `labels` in place.

    `D` and `V` are the `unary` and `binary` of `aexpansion_grid`.

    Returns:
        The energy of the new labels, and the graph that was cut. It has a node for each pixel in
        row-major order, whose segment is 1 if the pixel now has `alpha`.
    """
    costs, table = _checked_costs(D, V)
    _check_labels(labels, costs)
    alpha = _checked_label("alpha", alpha, len(table))
    choices = choices_of(labels.ravel(), alpha, alpha)
    return _step(costs, table, labels, choices, np.ones(labels.size, bool))


def abswap_grid_step(
    alpha: int, beta: int, D: ArrayLike, V: ArrayLike, labels: NDArray[Any]
) -> tuple[Any, GraphInt | GraphFloat]:
    """Let the pixels that have `alpha` or `beta` choose between the two, and change `labels` in place.

    Returns:
        The energy of those pixels and of their edges only, and the graph that was cut. It has a node
        for each of those pixels in row-major order, whose segment is 1 if the pixel now has `alpha`.
    """
    costs, table = _checked_costs(D, V)
    _check_labels(labels, costs)
    alpha = _checked_label("alpha", alpha, len(table))
    beta = _checked_label("beta", beta, len(table))
    flat = labels.ravel()
    # Swapping a label with itself leaves no choice, whereas `choices_of` would expand it.
    choices = choices_of(flat, alpha, beta) if alpha != beta else np.stack([flat, flat], axis=1)
    return _step(costs, table, labels, choices, (flat == alpha) | (flat == beta))


def energy_of_grid_labeling(unary: ArrayLike, binary: ArrayLike, labels: ArrayLike) -> Any:
    """Return the energy that the moves minimise, as an integer if the costs are integers."""
    costs, table = _checked_costs(unary, binary)
    energy = _energy(costs, table).model().energy(np.atleast_1d(labels)) if costs.size else 0
    return np.result_type(costs, table, np.int64).type(energy)


def _checked_costs(unary: ArrayLike, binary: ArrayLike) -> tuple[Array, Array]:
    costs = real_array("unary", unary)
    table = real_array("binary", binary)
    if not costs.ndim or not costs.shape[-1]:
        raise ValueError(f"unary has shape {costs.shape}; expected a last axis of at least one label")
    if table.shape != costs.shape[-1:] * 2:
        raise ValueError(f"binary has shape {table.shape}; expected {costs.shape[-1:] * 2}")
    return costs, table


def _checked_label(name: str, label: int, n_labels: int) -> int:
    if integer(name, label, minimum=0) >= n_labels:
        raise ValueError(f"{name} is {label}; expected 0 to {n_labels - 1}")
    return int(label)


def _check_labels(labels: Array, costs: Array) -> None:
    last = costs.shape[-1] - 1
    if not isinstance(labels, np.ndarray):
        raise TypeError(f"labels must be an array, which is changed in place; found {type(labels).__name__}")
    if labels.size and not (labels.min() >= 0 and labels.max() <= last):
        raise ValueError(f"labels run from {labels.min()} to {labels.max()}; expected 0 to {last}")
    if labels.dtype.kind not in "iu" or np.iinfo(labels.dtype).max < last:
        raise RuntimeError(f"labels has the type {labels.dtype}; expected integers that hold {last}")
    if labels.shape != costs.shape[:-1]:
        raise RuntimeError(f"labels has shape {labels.shape}; expected {costs.shape[:-1]}")


def _swaps(n_labels: int) -> Array:
    """List the swaps with the higher label first, which then wins ties as in PyMaxflow."""
    return all_swaps(n_labels)[:, ::-1].copy()


@functools.cache
def _axis_steps(n_axes: int) -> tuple[Step, ...]:
    return tuple(map(tuple, np.eye(n_axes, dtype=int).tolist()))


def _energy(costs: Array, table: Array) -> PairEnergy:
    grid = np.atleast_2d(costs)
    steps = _axis_steps(grid.ndim - 1)
    return PairEnergy(grid, table.T, steps, [1.0] * len(steps))


def _minimise(
    unary: ArrayLike,
    binary: ArrayLike,
    max_cycles: int | None,
    labels: Array | None,
    moves_of: Callable[[int], Array],
) -> Array:
    costs, table = _checked_costs(unary, binary)
    schedule = Schedule(moves_of(len(table)), checked_sweeps("max_cycles", max_cycles))
    if labels is None:
        labels = np.array(costs.argmin(axis=-1), np.int8 if len(table) < 128 else np.int64)
    else:
        _check_labels(labels, costs)
    if labels.size and schedule.sweeps:
        labels[...] = minimise(_energy(costs, table), labels.ravel(), schedule).reshape(labels.shape)
    return labels


def _step(
    costs: Array, table: Array, labels: Array, choices: Array, is_node: Array
) -> tuple[Any, GraphInt | GraphFloat]:
    """Make one move, and return the energy of its nodes and their edges, with its graph.

    Args:
        labels: (*shape), updated in place.
        choices: (n_pixels, 2), the labels that each pixel takes in the segments 0 and 1.
        is_node: (n_pixels,) bool. Any other pixel has its own label as both choices.
    """
    is_whole = costs.dtype.kind != "f" and table.dtype.kind != "f"
    shape = labels.shape or (1,)
    edges = np.concatenate([grid_edges(shape, step) for step in _axis_steps(len(shape))])
    edges = edges[is_node[edges[:, 0]] | is_node[edges[:, 1]]]
    pixels = np.flatnonzero(is_node)
    unary = costs.reshape(-1, len(table))[pixels[:, None], choices[pixels]]
    if is_whole:
        unary = unary.astype(np.int64)
        table = table.astype(np.int64)
    else:
        unary = cost_array("the move's part of D", unary)
        table = cost_array("V", table)
    tables = move_tables(choices, edges, lambda earlier, later: table[later, earlier])

    # A pixel that is no node costs the same in either segment, so any node may stand for it: here the
    # edge's other end.
    node_of_pixel = np.cumsum(is_node) - 1
    ends = node_of_pixel[np.where(is_node[edges], edges, edges[:, ::-1])]

    def energy_of(segments: Array) -> Any:
        pairs = tables[np.arange(len(ends)), segments[ends[:, 0]], segments[ends[:, 1]]]
        return (unary[np.arange(len(unary)), segments].sum() + pairs.sum()).item()

    graph = GraphInt() if is_whole else GraphFloat()
    has_no_choice = choices[pixels, 0] == choices[pixels, 1]
    segments = _cut(graph, unary, ends, tables, has_no_choice)
    energy = energy_of(segments)
    current = energy_of((choices[pixels, 0] != labels.ravel()[pixels]).astype(np.intp))
    if energy > current:  # the cut only bounded a table that is not submodular
        return current, graph
    labels.flat[pixels] = choices[pixels, segments]
    return energy, graph


def _cut(graph: GraphInt | GraphFloat, unary: Array, ends: Array, tables: Array, in_sink: Array) -> Array:
    """Write a binary energy into an empty graph (Kolmogorov and Zabih, 2004), and cut it.

    Args:
        unary: (n_nodes, 2).
        ends: (n_edges, 2) nodes.
        tables: (n_edges, 2, 2).
        in_sink: (n_nodes,) bool; these nodes cost the same in both segments, and are to end in segment 1.

    Returns:
        (n_nodes,) segments.
    """
    if not len(unary):
        return np.empty(0, np.intp)
    if np.isinf(unary).any() or np.isinf(tables).any():
        # Differences of infinities mean nothing, so forbid by more than all other costs can make up for.
        ceiling = 1 + 2 * sum(np.abs(each[np.isfinite(each)]).sum() for each in (unary, tables))
        unary = np.minimum(unary, ceiling)
        tables = np.minimum(tables, ceiling)
    neither, only_second, only_first, both = tables.reshape(-1, 4).T
    forward = only_second - neither
    backward = only_first - both
    # Move what either arc lacks to the terminals. If the two add up to less than zero, the table is not
    # submodular, and leaving out what is still lacking raises a mixed entry.
    shift = np.minimum(backward, 0) - np.minimum(forward, 0)
    terminals = unary.copy()
    np.add.at(terminals[:, 0], ends[:, 0], neither)
    np.add.at(terminals[:, 1], ends[:, 0], both + shift)
    np.add.at(terminals[:, 1], ends[:, 1], -shift)
    terminals[in_sink, 0] += 1 + np.abs(terminals[in_sink, 0])

    nodes = graph.add_nodes(len(unary))
    graph.add_grid_tedges(nodes, terminals[:, 1], terminals[:, 0])
    is_edge = ends[:, 0] != ends[:, 1]
    capacities = np.maximum([forward + shift, backward - shift], 0)
    graph.add_edges(*ends[is_edge].T, *capacities[:, is_edge])
    graph.maxflow()
    return np.asarray(graph.get_grid_segments(nodes), np.intp)
