"""Small jobs that, between them, call every kernel with every signature that built-in potentials can give.

The signatures are a closed list because kernels differ only along these lines:

- unaries: dense or `Candidates`. Their dtype matters to one kernel alone.
- the network: a grid or a graph, each with or without hubs.
- its integers: narrow, wide, or wide with wide flows.
- the weights of pairs: float32 or float64.
- the kind of move.
- messages: on a grid or on lists, in vectors of each number type and width.
- mean field: the width of its vectors.
"""

import contextlib
import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import cliquecut as cc
from cliquecut._extras import MissingExtra
from cliquecut._jit import Array
from cliquecut.compat import gco, maxflow
from cliquecut.flow._cut import Cut
from cliquecut.model.potentials._base import compile_potentials
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages import _choice
from cliquecut.vision import scribble

# The sides of square grids, in variables.
_SIDE = 36  # large enough to be split into several chunks
_LARGE_SIDE = 272  # large enough to be solved in zones, on threads and with float32 weights
_PAIR = [(0, 0), (0, 1)]
_TRIPLE = [(0, 0), (0, 1), (0, 2)]
_SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]


def _unary(side: int, n_labels: int, *, is_whole: bool, is_sparse: bool) -> Any:
    """Make random unary costs for a square grid, as an array or as `Candidates`."""
    costs = np.random.default_rng(0).random((side, side, n_labels)) * 9
    if is_whole:
        costs = costs.round()
    if not is_sparse:
        return costs
    variables, labels = np.indices((side**2, n_labels)).reshape(2, -1)
    return cc.Candidates(variables, labels, costs.ravel(), shape=(side, side))


def _edges(side: int) -> Array:
    """List the (n_edges, 2) edges of a square grid in random order, so that they are solved as a graph."""
    ids = np.arange(side**2).reshape(side, side)
    edges = np.concatenate([np.c_[each[:-1].ravel(), each[1:].ravel()] for each in (ids, ids.T)])
    return np.random.default_rng(0).permutation(edges)


def _moves(is_whole: bool, is_sparse: bool, is_grid: bool) -> None:
    """Run each move solver, and an edit, on models with each kind of term."""

    def model(n_labels: int, side: int = _SIDE) -> cc.Model:
        unary = _unary(side, n_labels, is_whole=is_whole, is_sparse=is_sparse)
        on = cc.Stencil(_PAIR) if is_grid else _edges(side)
        n_edges = side * (side - 1) * (1 if is_grid else 2)
        return cc.Model(unary).add(cc.Potts(), on, np.full(n_edges, 2, np.float32))

    rng = np.random.default_rng(0)
    n_pairs = _SIDE * (_SIDE - 1)
    pairs = cc.Stencil(_PAIR) if is_grid else _edges(_SIDE)[:n_pairs]
    regions = cc.Regions(np.arange(_SIDE**2).reshape(_SIDE, _SIDE) // 50)
    for n_labels in (2, 3):
        label_costs = cc.LabelCosts(np.full(n_labels, 900))
        terms: list[tuple[Any, ...]] = [
            (cc.Tables(rng.integers(4, size=(n_pairs, n_labels, n_labels))), pairs),
            (cc.Table(np.arange(n_labels)), np.zeros((1, 1), int)),
            (cc.Curvature(2), cc.Stencil(_TRIPLE)),
            (cc.Potts(), cc.Stencil(_SQUARE)),
            (cc.RobustPn(0.5), regions),
            (label_costs,),
        ]
        models = [model(n_labels, side) for side in (4, _SIDE, _LARGE_SIDE)]
        models.append(model(n_labels).add(cc.Potts(), pairs, -3).add(label_costs))
        models.extend(model(n_labels).add(*term) for term in terms)
        for each in models:
            proposals = [np.zeros(each.shape, int)]
            for method in ("swap", cc.SoSPD(proposals=proposals), cc.Fusion(proposals=proposals)):
                cc.solve(each, method, threads=2)
            incremental = cc.Incremental(each, "expansion")
            incremental.solve()
            incremental.fix((0, 0), 1)
            incremental.solve()


def _push_relabel(is_whole: bool, is_grid: bool) -> None:
    """Force push-relabel, which otherwise takes over from augmenting paths only on large networks."""
    with mock.patch.object(Cut, "patience", return_value=0):
        _moves(is_whole, False, is_grid)


def _patches() -> None:
    """Cut binary models whose patches share a table, on a stencil and listed, at both widths of integer."""
    ids = np.arange(_SIDE**2).reshape(-1, 4)
    for is_whole, on in itertools.product((False, True), (cc.Stencil(_SQUARE), ids)):
        unary = _unary(_SIDE, 2, is_whole=is_whole, is_sparse=False)
        cc.solve(cc.Model(unary).add(cc.Potts(), on), "sospd")


def _proposals(is_sparse: bool) -> None:
    """Run SoSPD with each kind of proposal and each upper bound."""
    model = cc.Model(_unary(5, 4, is_whole=False, is_sparse=is_sparse))
    model.add(cc.FieldOfExperts(np.eye(4), np.ones(4)), cc.Stencil(_SQUARE), 9)
    model.add(cc.TruncatedQuadratic(4), cc.Neighbors(4))
    for proposals in ("gradient", "blur_random", "best_height", "jump"):
        cc.solve(model, cc.SoSPD(proposals=proposals))
    for bound in ("levels", "pairwise", "cardinality", "flat"):
        cc.solve(model, cc.SoSPD(bound=bound, guaranteed=True))


def _other_solvers() -> None:
    """Run message passing, annealing, and the default method's solvers for special structures."""
    rng = np.random.default_rng(0)
    for potential in (cc.Potts(), cc.TruncatedLinear(2), cc.Table(rng.random((4, 4)))):
        model = cc.Model(rng.random((7, 7, 4))).add(potential, cc.Neighbors(8), -1)
        for method in ("trws", "bp", "auto", "annealing"):
            cc.solve(model, method, time_limit=0.3)
    cc.solve(cc.Model(rng.random((7, 7, 2))).add(cc.Potts(), cc.Neighbors(8), -1))
    clauses = cc.Tables(rng.random((200, 2, 2, 2)))
    cc.solve(cc.Model(np.zeros((49, 2))).add(clauses, rng.random((200, 49)).argsort()[:, :3]))
    cc.solve(cc.Model(np.zeros((7, 7, 4))).add(cc.TruncatedLinear(), cc.Neighbors(4)))
    cc.solve(cc.Model(np.zeros((49, 4))).add(cc.Potts(), _edges(7), rng.normal(size=84)))
    few_of_many = cc.Candidates(np.arange(98) // 2, np.arange(98) * 99, rng.random(98), shape=(49,))
    cc.solve(cc.Model(few_of_many).add(cc.Potts(), _edges(7)), "annealing", time_limit=0.3)


def _messages(n_labels: int) -> None:
    """Pass messages in every precision, with rows of the width that so many labels take."""
    unary = _unary(4, n_labels, is_whole=True, is_sparse=False)
    for on in (cc.Neighbors(4), _edges(4)):
        run = Run(prepare(cc.Model(unary).add(cc.Potts(), on)), "trws")
        with mock.patch.object(_choice, "FEW_COSTS", 0):
            messages = _choice.messages_for(run)
        for _ in range(len(messages.finer_precisions) + 1):
            messages.iterate()
            messages.labels()
            messages.lower_bound()
            if messages.finer_precisions:
                messages.refine()


def _chains() -> None:
    """Pass messages along the rows of a curvature prior."""
    unary = _unary(_SIDE, 4, is_whole=False, is_sparse=False)
    cc.solve(cc.Model(unary).add(cc.Curvature(2), cc.Stencil(_TRIPLE)))


def _descent() -> None:
    """Descend on grey levels under a smooth prior."""
    noisy = np.random.default_rng(0).normal(128, 20, (_SIDE, _SIDE, 1))
    model = cc.Model((noisy - np.arange(256)) ** 2 / 800)
    cc.solve(model.add(cc.FieldOfExperts([[0.1, -0.1, -0.1, 0.1]], [1]), cc.Stencil(_SQUARE)))


def _plausible_labels(is_whole: bool) -> None:
    """Run the default on a large grid, where expansions are offered only some variables."""
    unary = _unary(_LARGE_SIDE, 4, is_whole=is_whole, is_sparse=False)
    cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 3))


def _exchanges() -> None:
    """Run the default under a budget of labels."""
    for is_sparse in (False, True):
        cc.solve(cc.Model(_unary(8, 4, is_whole=False, is_sparse=is_sparse)).add(cc.MaxLabels(2)))


def _dtypes() -> None:
    """Solve a large model with unary costs of each dtype."""
    for dtype in ["f8", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]:
        cc.solve(cc.Model(np.zeros((2**19 + 1, 2), dtype)))


def _mean_field_terms() -> None:
    """Run mean field under pairs and a large agreement clique."""
    model = cc.Model(np.eye(_SIDE)).add(cc.Potts(), [(0, 1)]).add(cc.RobustPn(), [range(_SIDE)])
    cc.mean_field(model)


def _small_arrays() -> None:
    """Make the moves that `compat` runs on small arrays without a `Model`."""
    gco.cut_simple(_unary(4, 3, is_whole=True, is_sparse=False), 1 - np.eye(3))


def _graphs(number: type) -> None:
    """Cut PyMaxflow's graphs: small, on a grid and listed, with tiny capacities that need a second round."""
    for layout in ("small", "grid", "listed"):
        graph = maxflow.Graph[number]()
        nodes = graph.add_grid_nodes((4, 4))
        if layout != "small":
            graph.add_grid_edges(nodes, 1e-30 if number is float else 1)
            graph.add_grid_edges(nodes, -np.eye(4), np.eye(3))
            graph.add_grid_edges(nodes[:, :2] if layout == "listed" else nodes, np.eye(4)[:, :1])
        for node in (0, 15):
            graph.add_tedge(node, 15 - node, node)
            graph.maxflow()


def _finer_cuts() -> None:
    """Cut capacities that range too widely for one round, on a grid and listed."""
    sizes = 10 ** np.random.default_rng(0).uniform(-30, 0, (3, _SIDE, _SIDE))
    for columns in (_SIDE, _SIDE // 2):
        graph = maxflow.Graph[float]()
        nodes = graph.add_grid_nodes((_SIDE, _SIDE))
        graph.add_grid_edges(nodes[:, :columns], sizes[0, :, :columns])
        graph.add_grid_tedges(nodes, sizes[1], sizes[2])
        graph.maxflow()


def _mean_field() -> None:
    """Run mean field under a kernel with a matrix of costs, with rows of each width."""
    for n_labels in (4, 8, 16, 24):
        kernel = cc.GaussianKernel(np.eye(3), costs=np.eye(n_labels))
        cc.mean_field(cc.Model(np.zeros((3, n_labels))), [kernel])


def _strokes() -> None:
    """Measure distances from strokes."""
    scribble(np.eye(2), [[0, -1], [-1, 1]])


def _files() -> None:
    """Write and read each model format, and compile the built-in potentials."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("model.uai", "model.h5"):
            with contextlib.suppress(MissingExtra):  # a format that cannot be read needs no kernels
                cc.write(cc.Model(np.eye(2)).add(cc.Potts(), [(0, 1)]), Path(folder, name))
                cc.solve(cc.read(Path(folder, name)))
        network = Path(folder, "model.wcsp")
        network.write_text("pair 2 2 1 9\n2 2\n2 0 1 0 1\n0 0 1\n")
        cc.read(network)
    compile_potentials()


# Dissimilar jobs come first, so that workers seldom compile the same kernel at once.
EXERCISES: list[Callable[[], None]] = [
    _other_solvers,
    partial(_proposals, False),
    _dtypes,
    _chains,
    *(partial(_messages, n_labels) for n_labels in (8, 16, 32, 64, 65)),
    *(partial(_moves, *each) for each in itertools.product((False, True), repeat=3)),
    *(partial(_push_relabel, *each) for each in itertools.product((False, True), repeat=2)),
    partial(_proposals, True),
    _patches,
    _descent,
    partial(_plausible_labels, False),
    partial(_plausible_labels, True),
    _exchanges,
    _mean_field_terms,
    _small_arrays,
    _mean_field,
    _strokes,
    _files,
    partial(_graphs, int),
    partial(_graphs, float),
    _finer_cuts,
]
