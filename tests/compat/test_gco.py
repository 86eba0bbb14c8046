import itertools

import numpy as np
import pytest

from cliquecut.compat import gco

LINEAR = np.abs(np.subtract.outer(range(3), range(3)))


@pytest.fixture
def peer():
    return pytest.importorskip("gco")


def calls(rng, number):
    """With two labels, where one cut is exact, and costs that seldom tie and that the peer does not round."""
    scale = 100_000 if number is np.int32 else 1
    unary, table = (scale * rng.uniform(0, 30, (6, 7, 2))).astype(number), number(3 * scale * (1 - np.eye(2)))
    weights = [rng.integers(4, size=shape).astype(number) for shape in ((5, 7), (6, 6), (5, 6), (5, 6))]
    edges = rng.integers(42, size=(90, 2))
    general = edges, rng.integers(5, size=90).astype(number), unary.reshape(-1, 2), table
    for algorithm in ("expansion", "swap"):
        yield lambda m, a=algorithm: m.cut_general_graph(*general, algorithm=a, down_weight_factor=1)
    yield lambda m: m.cut_general_graph(*general, n_iter=0, init_labels=np.arange(42) % 2)
    yield lambda m: m.cut_grid_graph(unary, table, *weights[:2])
    yield lambda m: m.cut_grid_graph(unary, table, *weights)
    yield lambda m: m.cut_grid_graph(unary, table, *weights[:2], cost_dl=weights[3])
    yield lambda m: m.cut_grid_graph_simple(unary, table)
    yield lambda m: m.cut_grid_graph_simple(unary, table, connect=8)
    yield lambda m: m.cut_grid_graph_simple(0 * unary, table)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("number", [np.int32, np.float64])
def test_the_same_labels_as_gco_wrapper(peer, number):
    for seed in range(25):
        for index, call in enumerate(calls(np.random.default_rng(seed), number)):
            ours, theirs = call(gco), call(peer)
            assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist()), (seed, index)


@pytest.mark.parametrize("algorithm", ["expansion", "swap"])
def test_gco_wrapper_finds_no_move_from_our_labels(peer, algorithm):
    rng = np.random.default_rng(0)
    given = (
        np.sort(rng.integers(300, size=(900, 2))),
        rng.integers(5, size=900),
        rng.integers(30, size=(300, 3)),
        LINEAR,
    )
    ours = gco.cut_general_graph(*given, algorithm=algorithm)
    again = peer.cut_general_graph(*given, algorithm=algorithm, init_labels=ours, down_weight_factor=1)
    energies = [given[2][range(300), x].sum() + given[1] @ LINEAR[*x[given[0].T]] for x in (ours, again)]
    assert energies[0] == energies[1]


UNARY, EDGES, ONES = np.ones((2, 3, 3)), np.array([[0, 1], [1, 2]]), np.ones(2)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda m: m.cut_grid_graph_simple(UNARY, LINEAR[:2, :2]), "ShapeMismatchError"),
        (lambda m: m.cut_grid_graph_simple(UNARY, np.triu(LINEAR)), "DataTypeNotSupportedError"),
        (lambda m: m.cut_grid_graph_simple(UNARY[0], LINEAR), ValueError),
        (lambda m: m.cut_grid_graph(UNARY, LINEAR, UNARY[0], UNARY[0]), AssertionError),
        (lambda m: m.cut_general_graph(EDGES + 1, ONES, UNARY[0], LINEAR), "IndexOutOfBoundError"),
        (
            lambda m: m.cut_general_graph(EDGES, ONES, UNARY[0], LINEAR, init_labels=[0, 0, 3]),
            "IndexOutOfBoundError",
        ),
    ],
)
def test_the_same_kinds_of_error(peer, call, error):
    for module in (gco, peer):
        with pytest.raises(getattr(module, error) if isinstance(error, str) else error):
            call(module)


def test_what_ends_the_peer_is_solved():
    assert gco.cut_grid_graph_simple(UNARY[..., :1], [[0]]).tolist() == [0] * 6
    assert gco.cut_general_graph([], [], [[1e12, 0], [0, np.inf]]).tolist() == [1, 0]
    with pytest.warns(UserWarning, match="1 edges"):
        assert gco.cut_general_graph([[1, 0]], [9], [[1, 0], [0, 2]]).tolist() == [1, 0]


@pytest.mark.parametrize("label_cost", [0, 25])
def test_pygco_against_brute_force(label_cost):
    every, ids = np.array(list(itertools.product((0, 1), repeat=9))), np.arange(9).reshape(3, 3)
    pairs = np.concatenate(
        [np.c_[ids[:-1].ravel(), ids[1:].ravel()], np.c_[ids[:, 1:].ravel(), ids[:, :-1].ravel()]]
    )
    for seed in range(10):
        rng, table = np.random.default_rng(seed), np.int32([[0, 3], [3, 0]])
        unary, (down, right) = rng.integers(20, size=(3, 3, 2)), rng.integers(4, size=(2, 3, 3))
        weights = np.r_[down[:-1].ravel(), right[:, :-1].ravel()]
        for labels, shape, factors in (
            (gco.cut_simple(unary, table, label_cost=label_cost), (3, 3), 1),
            (gco.cut_simple_vh(unary, table, down, right, label_cost=label_cost), (3, 3), weights),
            (
                gco.cut_from_graph(
                    pairs, unary.reshape(9, 2), table, label_cost=label_cost, algorithm="swap"
                ),
                (9,),
                1,
            ),
            (
                gco.cut_from_graph(np.c_[pairs, weights], unary.reshape(9, 2), table, label_cost=label_cost),
                (9,),
                weights,
            ),
        ):
            energies = unary.reshape(9, 2)[range(9), every].sum(1) + label_cost * np.ptp(every, axis=1)
            energies += (factors * table[every[:, pairs[:, 0]], every[:, pairs[:, 1]]]).sum(1)
            assert (labels.shape, labels.dtype) == (shape, np.int32)
            assert energies[(every == labels.ravel()).all(1)] == energies.min()


@pytest.mark.parametrize("algorithm", ["expansion", "swap"])
@pytest.mark.parametrize(("shape", "number"), [((9, 9), np.int32), ((9, 9), float), ((92, 92), np.int32)])
def test_n_iter_counts_the_same_sweeps_as_gco_wrapper(peer, algorithm, shape, number):
    rng = np.random.default_rng(1)
    unary = rng.integers(1_000_000, size=(*shape, 6), dtype=np.int32)
    table = np.abs(np.subtract.outer(range(6), range(6))).astype(np.int32)
    down, right = rng.integers(200_000, size=(2, *shape), dtype=np.int32)
    weights = down[:-1], right[:, :-1]
    scale = 1 if number is np.int32 else 1e-7
    found = []
    for n_iter in (1, 2):
        theirs = peer.cut_grid_graph(unary, table, *weights, n_iter=n_iter, algorithm=algorithm).tolist()
        ours = gco.cut_grid_graph(
            scale * unary, table, *(scale * w for w in weights), n_iter=n_iter, algorithm=algorithm
        )
        assert ours.tolist() == theirs
        assert gco.cut_simple_vh(unary, table, down, right, n_iter, algorithm).ravel().tolist() == theirs
        found.append(theirs)
    assert found[0] != found[1]


def test_small_expansions_break_ties_as_gco_wrapper_does(peer):
    for seed, n_iter in itertools.product(range(10), (1, 5)):
        unary = np.random.default_rng(seed).integers(6, size=(5, 5, 3), dtype=np.int32)
        theirs = peer.cut_grid_graph_simple(unary, np.int32(LINEAR), n_iter)
        assert gco.cut_simple(unary, LINEAR, n_iter).ravel().tolist() == theirs.tolist()


@pytest.mark.parametrize("old", [(2.5,), (25.0,), ([1, 2, 3],), (np.arange(3),), (25, 5), (25, 5, "swap")])
def test_a_label_cost_by_position_is_refused(old):
    ones = np.ones((2, 3))
    for call in (
        lambda: gco.cut_simple(UNARY, LINEAR, *old),
        lambda: gco.cut_simple_vh(UNARY, LINEAR, ones, ones, *old),
        lambda: gco.cut_from_graph(EDGES, ones.T @ ones, LINEAR, *old),
    ):
        with pytest.raises(TypeError, match=r"label_cost=|positional"):
            call()


@pytest.mark.parametrize("algorithm", ["expansion", "swap"])
@pytest.mark.parametrize(("scale", "seed_cost"), [(1, 2**39), (1e-9, 1e-6), (1e-3, 1e9), (1e12, np.inf)])
def test_small_cuts_are_exact_at_any_scale(algorithm, scale, seed_cost):
    every = np.array(list(itertools.product((0, 1), repeat=8)))
    for seed in range(5):
        rng = np.random.default_rng(seed)
        unary = scale * rng.integers(-20, 20, (8, 2)).astype(float)
        unary[seed, seed % 2] = seed_cost
        edges = rng.integers(8, size=(12, 2))
        edges = edges if seed == 0 else edges[edges[:, 0] != edges[:, 1]]
        labels = gco.cut_from_graph(edges, unary, 7 * scale * (1 - np.eye(2)), algorithm=algorithm)
        energies = unary[range(8), every].sum(1) + 7 * scale * np.ptp(every[:, edges], axis=2).sum(1)
        assert energies[(every == labels).all(1)] == pytest.approx(energies.min(), abs=1e-6 * scale)


def test_the_weakest_edges_decide_between_seeds():
    unary = np.zeros((5, 2))
    unary[0, 1] = unary[4, 0] = 1
    chain = np.c_[:4, 1:5]
    assert gco.cut_general_graph(chain, [1e-3, 1e-9, 1e-11, 1e-10], unary).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_small_models_are_checked_too(bad):
    for place in range(3):
        unary, table, weights = given = np.ones((3, 3)), 1.0 * LINEAR, np.ones(2)
        given[place].flat[0] = bad
        with pytest.raises(ValueError, match=str(bad)):
            gco.cut_general_graph(EDGES, weights, unary, table)


def test_lists_of_grid_edges(peer):
    for name, shape in itertools.product(("vh", "diag"), ((3, 4), (1, 3))):
        ours, theirs = (getattr(module, f"get_images_edges_{name}")(*shape) for module in (gco, peer))
        assert [each.tolist() for each in ours] == [each.tolist() for each in theirs]
