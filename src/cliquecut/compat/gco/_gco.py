"""gco-wrapper's class, which takes a model piece by piece and moves its labels step by step."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import cliquecut as cc
from cliquecut._checks import cost_array, finite_array, integer
from cliquecut.compat._moves import (
    Array,
    PairEnergy,
    Schedule,
    choices_of,
    minimise,
    minimise_if_small,
    move_tables,
)
from cliquecut.compat.gco._arguments import (
    IndexOutOfBoundError,
    ShapeMismatchError,
    checked_indices,
    checked_table,
    rising_edges,
    schedule_of,
)

_HANDLES = itertools.count(1)


class _Sites:
    """The costs and the labels of a `GCO`.

    An edge is stored as (higher site, lower site), which is the order in which gco prices it.
    """

    def __init__(self, n_sites: int, n_labels: int) -> None:
        self.n_labels = n_labels
        self.unary = np.zeros((n_sites, n_labels))
        self.labels = np.zeros(n_sites, np.int32)
        self.table: Array | None = None  # Potts, unless there is a function
        self.function: Callable[[int, int, int, int], float] | None = None
        self.edge_batches: list[ArrayLike] = [np.empty((0, 2), np.intp)]
        self.weight_batches: list[ArrayLike] = [np.empty(0)]

    def edges(self) -> tuple[Array, Array]:
        """Return the (n_edges, 2) edges and their (n_edges,) weights, none of which is zero."""
        if len(self.edge_batches) > 1:
            weights = np.concatenate(self.weight_batches)
            self.edge_batches = [np.concatenate(self.edge_batches)[weights != 0]]
            self.weight_batches = [weights[weights != 0]]
        return np.asarray(self.edge_batches[0]), np.asarray(self.weight_batches[0])

    def energy(self) -> PairEnergy:
        """Describe the costs, which must have no function."""
        edges, weights = self.edges()
        return PairEnergy(self.unary, self.table, edges, [weights])

    def pair_costs(self, edges: Array, first: Array, second: Array) -> Array:
        """Return the (n_edges,) unweighted costs of edges whose ends have these labels."""
        if self.function is not None:
            costs = map(self.function, *edges.T.tolist(), first.tolist(), second.tolist())
            return cost_array("the smooth cost function's result", list(costs))
        return (first != second).astype(np.float64) if self.table is None else self.table[first, second]

    def data_energy(self) -> float:
        return float(self.unary[np.arange(len(self.labels)), self.labels].sum())

    def smooth_energy(self) -> float:
        edges, weights = self.edges()
        return float((weights * self.pair_costs(edges, *self.labels[edges.T])).sum())

    def sweep(self, schedule: Schedule) -> None:
        """Make the schedule's moves, and update the labels."""
        if self.function is None:
            self.labels = minimise(self.energy(), self.labels, schedule)
            return
        # A Python function is asked only for the costs that each move needs.
        for _ in range(schedule.sweeps):
            if not sum(self.move(alpha, beta) for alpha, beta in schedule.moves.tolist()):
                return

    def move(self, alpha: int, beta: int) -> bool:
        """Swap two labels, or expand α if it is β. Returns True if that lowered the energy."""
        labels = None
        if self.function is None:
            schedule = Schedule(np.array([[alpha, beta]], np.int64), 1, expands_ties=True)
            labels = minimise_if_small(self.energy(), self.labels, schedule)
        if labels is None:
            labels = self._cut(choices_of(self.labels, alpha, beta))
        has_changed = not np.array_equal(labels, self.labels)
        self.labels = labels
        return has_changed

    def _cut(self, choices: Array) -> Array:
        """Return the best labels among the (n_sites, 2) `choices`, or the current ones on a tie."""
        sites = np.arange(len(choices))
        is_free = choices[:, 0] != choices[:, 1]
        unary = self.unary[sites[:, None], choices]
        # A site that stays forbidden either way must not hide the others' gains.
        unary[np.isinf(unary).all(axis=1)] = 0
        model = cc.Model(unary)
        edges, weights = self.edges()
        is_touched = is_free[edges[:, 0]] | is_free[edges[:, 1]]
        if is_touched.any():
            edges = edges[is_touched]
            tables = move_tables(choices, edges, functools.partial(self.pair_costs, edges))
            model.add(cc.Tables(tables), edges, weights[is_touched])
        current = (choices[:, 0] != self.labels).astype(np.int32)
        result = cc.solve(model, "expansion", init=current)
        if result.energy < model.energy(current) or result.energy == np.inf:
            return choices[sites, result.labels].astype(np.int32)
        return self.labels


class GCO:
    """gco-wrapper's graph of sites, whose labels start at 0.

    The energy is the sum of each site's data cost, and of each edge's weight times its smooth cost.
    Until they are set, data costs are 0, and the smooth cost is 1 where labels differ. Arrays are copied.

    Examples:
        >>> graph = GCO()
        >>> graph.create_general_graph(3, 2)
        >>> graph.set_data_cost([[0, 3], [1, 0], [0, 3]])
        >>> graph.set_all_neighbors([0, 1], [1, 2], [1, 1])
        >>> int(graph.expansion()), graph.get_labels().tolist()
        (1, [0, 0, 0])
    """

    def __init__(self) -> None:
        self._created: _Sites | None = None

    @property
    def _graph(self) -> _Sites:
        if self._created is None:
            raise AttributeError("this GCO has no graph; call create_general_graph first")
        return self._created

    def create_general_graph(self, num_sites: int, num_labels: int, energy_is_float: bool = False) -> None:
        """Start a graph without edges. Unless `energy_is_float`, whole energies come back as integers."""
        self.nb_sites = integer("num_sites", num_sites, minimum=1)
        self.nb_labels = integer("num_labels", num_labels, minimum=1)
        self.energy_is_float = energy_is_float
        self.handle = next(_HANDLES)
        self._created = _Sites(self.nb_sites, self.nb_labels)

    def destroy_graph(self) -> None:
        """Free the graph's memory."""
        self._created = None

    def set_data_cost(self, unary: ArrayLike) -> None:
        """Set all data costs, from an array of shape (sites, labels)."""
        costs = cost_array("unary", unary)
        if costs.shape != self._graph.unary.shape:
            raise ShapeMismatchError(f"unary has shape {costs.shape}; expected {self._graph.unary.shape}")
        self._graph.unary = costs

    def set_site_data_cost(self, site: int, label: int, e: float) -> None:
        """Set the data cost of one label at one site."""
        self._graph.unary[self._site("site", site), self._label("label", label)] = cost_array("e", e)

    def set_neighbor_pair(self, s1: int, s2: int, w: float) -> None:
        """Add an edge of weight `w` between the sites s1 < s2."""
        lower = self._site("s1", s1)
        higher = self._site("s2", s2)
        if lower >= higher:
            raise IndexOutOfBoundError(f"s1 is {s1} and s2 is {s2}; expected s1 < s2")
        self._graph.weight_batches.append(finite_array("w", w).reshape(1))
        self._graph.edge_batches.append([(higher, lower)])

    def set_all_neighbors(self, s1: ArrayLike, s2: ArrayLike, w: ArrayLike) -> None:
        """Add edges from three vectors. Only those with s1 < s2 count; a warning tells if that loses one."""
        graph = self._graph
        lower = checked_indices("s1", s1, self.nb_sites).ravel().astype(np.intp)
        higher = checked_indices("s2", s2, self.nb_sites).ravel().astype(np.intp)
        weights = finite_array("w", w).ravel()
        if not len(lower) == len(higher) == len(weights):
            raise ShapeMismatchError(
                f"s1, s2 and w have {len(lower)}, {len(higher)} and {len(weights)} entries; "
                "expected the same number"
            )
        edges, weights = rising_edges(np.stack([lower, higher], axis=1), weights, self.nb_sites)
        graph.edge_batches.append(edges[:, ::-1])
        graph.weight_batches.append(weights)

    def set_smooth_cost(self, cost: ArrayLike) -> None:
        """Set all smooth costs, from a symmetric table of shape (labels, labels)."""
        graph = self._graph
        graph.table = cost_array("cost", checked_table("cost", cost, self.nb_labels))
        graph.function = None

    def set_pair_smooth_cost(self, l1: int, l2: int, cost: float) -> None:
        """Set the smooth cost of an edge whose higher site has the label l1, and whose lower one l2.

        If there is no table yet, its other entries are 0.
        """
        graph = self._graph
        table = np.zeros((self.nb_labels, self.nb_labels)) if graph.table is None else graph.table
        table[self._label("l1", l1), self._label("l2", l2)] = cost_array("cost", cost)
        graph.table = table
        graph.function = None

    def set_smooth_cost_function(self, fun: Callable[[int, int, int, int], float]) -> None:
        """Price each edge by `fun(s1, s2, l1, l2)`, from its sites s1 > s2 and their labels."""
        if not callable(fun):
            raise TypeError(f"fun must be a function of (s1, s2, l1, l2), found {type(fun).__name__}")
        self._graph.function = fun

    def expansion(self, niters: int = -1) -> Any:
        """Make at most `niters` sweeps of α-expansions, or for -1 all that help. Returns the energy."""
        self._graph.sweep(schedule_of("expansion", self._graph.n_labels, niters))
        return self.compute_energy()

    def expansion_on_alpha(self, label: int) -> bool:
        """Expand one label. Returns True if that lowered the energy."""
        alpha = self._label("label", label)
        return self._graph.move(alpha, alpha)

    def swap(self, niters: int = -1) -> Any:
        """Make at most `niters` sweeps of α-β swaps, or for -1 all that help. Returns the energy."""
        self._graph.sweep(schedule_of("swap", self._graph.n_labels, niters))
        return self.compute_energy()

    def alpha_beta_swap(self, l1: int, l2: int) -> None:
        """Let the sites that have either of two labels choose between them."""
        alpha = self._label("l1", l1)
        beta = self._label("l2", l2)
        if alpha != beta:
            self._graph.move(alpha, beta)

    def compute_energy(self) -> Any:
        """Return the energy of the current labels."""
        return self._typed(self._graph.data_energy() + self._graph.smooth_energy())

    def compute_data_energy(self) -> Any:
        """Return the sites' part of the energy."""
        return self._typed(self._graph.data_energy())

    def compute_smooth_energy(self) -> Any:
        """Return the edges' part of the energy."""
        return self._typed(self._graph.smooth_energy())

    def get_label_at_site(self, site: int) -> np.int32:
        """Return the current label of one site."""
        return np.int32(self._graph.labels[self._site("site", site)])

    def get_labels(self) -> NDArray[np.int32]:
        """Return a copy of the current labels, of shape (sites,)."""
        return self._graph.labels.copy()

    def init_label_at_site(self, site: int, label: int) -> None:
        """Set the current label of one site."""
        self._graph.labels[self._site("site", site)] = self._label("label", label)

    def _site(self, name: str, site: int) -> int:
        return _index(name, site, self._graph.unary.shape[0])

    def _label(self, name: str, label: int) -> int:
        return _index(name, label, self._graph.n_labels)

    def _typed(self, energy: float) -> Any:
        """Return a whole energy as an integer, unless the graph was created for floats."""
        is_integer = not self.energy_is_float and energy.is_integer() and abs(energy) < 2**63
        return np.int64(energy) if is_integer else energy


def _index(name: str, value: Any, count: int) -> int:
    """Return one site or label, of which there are `count`. Programs call this in loops, so it is quick."""
    if isinstance(value, int | np.integer) and 0 <= value < count:
        return operator.index(value)
    return int(checked_indices(name, value, count).item())
