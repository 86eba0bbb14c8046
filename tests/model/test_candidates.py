"""Candidates against their dense twin, which holds inf for every pair that is not listed."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import cliquecut as cc

MOVES = ["expansion", "swap", "fusion", "sospd"]


def table(rng, shape, n_labels, each):
    """Dense costs with up to `each` finite ones a variable, among labels that drift along the variables."""
    n = int(np.prod(shape))
    near = (np.arange(n)[:, None] * n_labels // n + rng.integers(2 * each, size=(n, each))) % n_labels
    dense = np.full((n, n_labels), np.inf)
    np.put_along_axis(dense, near, rng.integers(0, 20, near.shape), axis=1)
    return dense.reshape(*shape, n_labels)


def listed(dense):
    flat = dense.reshape(-1, dense.shape[-1])
    variables, labels = np.random.default_rng(0).permutation(np.argwhere(flat < np.inf)).T
    costs = flat[variables, labels]
    return cc.Candidates(variables, labels, costs, shape=dense.shape[:-1], n_labels=dense.shape[-1])


def spread(x):
    return min(max(x) - min(x), 3)


def with_terms(model, kind):
    n_labels, rng = model.n_labels, np.random.default_rng(1)
    model.add(cc.TruncatedLinear(3) if kind == "linear" else cc.Potts(), cc.Neighbors(4), 4)
    if kind == "triples":
        model.add(cc.Function(spread), cc.Stencil([(0, 0), (0, 1), (1, 0)]), 2)
    if kind == "squares":
        model.add(cc.Potts(), cc.Stencil([(0, 0), (0, 1), (1, 0), (1, 1)]), 5)
    if kind == "groups":
        model.add(cc.RobustPn(0.4), cc.Regions(np.arange(model.n_variables).reshape(model.shape) // 4), 9)
    if kind == "label costs":
        model.add(cc.LabelCosts(rng.integers(10, 60, n_labels)))
    if kind == "cooccurrence":
        pairs = np.triu(rng.integers(0, 6, (n_labels, n_labels)), 1)
        model.add(cc.Cooccurrence(pairs + pairs.T)).add(cc.SubsetCost([0, 3], 9))
    return model


KINDS = ["potts", "linear", "triples", "squares", "groups", "label costs", "cooccurrence"]


def twins(kind, shape=(6, 8), n_labels=30, each=4, mask=None, seed=0):
    dense = table(np.random.default_rng(seed), shape, n_labels, each)
    return dense, *(with_terms(cc.Model(unary, mask), kind) for unary in (listed(dense), dense))


@pytest.mark.parametrize("kind", KINDS)
def test_energies_are_those_of_the_dense_twin(kind):
    dense, model, twin = twins(kind)
    rng = np.random.default_rng(0)
    for _ in range(5):
        labels = (dense + 100 * rng.random(dense.shape)).argmin(axis=-1)
        assert model.energy_by_term(labels) == twin.energy_by_term(labels)
    labels[0, 0] = dense[0, 0].argmax()
    assert model.energy(labels) == np.inf


@pytest.mark.parametrize("method", ["auto", *MOVES])
@pytest.mark.parametrize("kind", KINDS)
def test_moves_do_about_as_well_as_on_the_twin(kind, method):
    _, model, twin = twins(kind)
    result = cc.solve(model, method)
    assert result.energy == twin.energy(result.labels) <= 1.04 * cc.solve(twin, method).energy


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("kind", KINDS)
def test_small_models_reach_the_optimum(kind, method):
    dense, model, twin = twins(kind, (2, 3), 7, 3)
    allowed = [np.flatnonzero(row < np.inf) for row in dense.reshape(6, -1)]
    result = cc.solve(model, method)
    assert (result.energy, result.status) == (min(map(twin.energy, itertools.product(*allowed))), "optimal")


@pytest.mark.parametrize(
    "method", ["trws", "bp", "lp", cc.SoSPD(proposals="best_height"), cc.SoSPD(guaranteed=True)], ids=str
)
def test_solvers_of_dense_tables_take_a_small_model(method):
    _, model, twin = twins("potts", (4, 4), 9, 3)
    result, optimum = cc.solve(model, method), cc.solve(twin, "exact").energy
    assert result.lower_bound <= optimum <= result.energy == twin.energy(result.labels) <= 1.1 * optimum


@pytest.mark.parametrize("solver", [cc.Fusion, cc.SoSPD])
@pytest.mark.parametrize("scheme", ["gradient", "blur_random", "list", "function"])
def test_proposals_reach_candidates_that_lie_far_apart(solver, scheme):
    dense = np.full((12, 12, 600), np.inf)
    dense[..., ::100] = table(np.random.default_rng(0), (12, 12), 6, 5)
    model = cc.Model(listed(dense)).add(cc.TruncatedLinear(500), cc.Neighbors(4), 0.05)
    own = {
        "list": [np.full((12, 12), label) for label in (0, 100, 150, 200, 300)],
        "function": lambda labels, rng: np.full((12, 12), 50 * rng.integers(12)),
    }
    result = cc.solve(model, solver(proposals=own.get(scheme, scheme)))
    start, best = model.energy(dense.argmin(axis=-1)), cc.solve(model, "expansion").energy
    assert result.energy == model.energy(result.labels) < (start + best) / 2


@pytest.mark.parametrize("kind", ["potts", "label costs"])
def test_variables_outside_the_mask_need_no_candidate(kind):
    mask = np.random.default_rng(0).random((6, 8)) < 0.7
    dense, _, twin = twins(kind, mask=mask)
    dense[~mask & (np.arange(8) < 4)] = np.inf
    result = cc.solve(with_terms(cc.Model(listed(dense), mask), kind), "expansion")
    assert ((result.labels == -1) == ~mask).all()
    assert result.energy == twin.energy(result.labels) <= 1.04 * cc.solve(twin, "expansion").energy


@pytest.mark.parametrize("method", MOVES)
def test_init_is_never_worsened_and_may_be_forbidden(method):
    _, model, twin = twins("potts")
    best = cc.solve(twin, "exact")
    assert cc.solve(model, method, init=best.labels).energy == best.energy
    assert cc.solve(model, method, init=np.zeros(model.shape, int)).energy <= 1.1 * best.energy


def test_two_labels_one_label_and_no_variables():
    _, model, twin = twins("potts", (40, 40), 2, 3)
    result = cc.solve(model)
    assert (result.energy, result.status) == (cc.solve(twin).energy, "optimal")
    assert cc.solve(cc.Model(cc.Candidates([1, 0], [0, 0], [2, 3]))).energy == 5
    assert cc.solve(cc.Model(cc.Candidates([], [], []))).labels.shape == (0,)
    assert cc.solve(cc.Model(cc.Candidates([0, 1], [4, 2], [np.inf, 1]))).status == "infeasible"


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**40])
def test_the_unit_of_cost_changes_nothing(unit):
    dense, model, _ = twins("potts")
    scaled = cc.Model(listed(dense * unit)).add(cc.Potts(), cc.Neighbors(4), 4 * unit)
    assert (cc.solve(scaled, "expansion").labels == cc.solve(model, "expansion").labels).all()


def test_pickles_seeds_and_threads_give_the_same_labels():
    _, model, _ = twins("potts", (40, 40), 90)
    copy = pickle.loads(pickle.dumps(model))
    for method in ("expansion", cc.SoSPD(proposals="blur_random")):
        expected = cc.solve(model, method, seed=3, threads=1).labels
        assert (cc.solve(copy, method, seed=3, threads=2).labels == expected).all()


def test_the_arrays_are_copied_whatever_their_dtype():
    arrays = np.array([0, 0, 1], np.uint64), np.array([3, 255, 9], np.uint8), np.array([2.0, 1.0, 4.0])
    model = cc.Model(cc.Candidates(*arrays))
    for array in arrays:
        array[:] = 0
    assert (model.n_labels, cc.solve(model).labels.tolist(), model.energy([3, 9])) == (256, [255, 9], 6)


def test_a_small_model_is_written_whole(tmp_path):
    dense, model, twin = twins("potts", (3, 3), 6, 3)
    cc.write(model, tmp_path / "model.uai")
    labels = dense.argmin(axis=-1).ravel()
    assert cc.read(tmp_path / "model.uai").energy(labels) == pytest.approx(twin.energy(labels))


def wide(n=3000):
    """A ring with 100 labels for each variable, of which it lists three."""
    variables = np.arange(n).repeat(3)
    labels = (variables // 2 + np.tile(np.arange(3), n)) * 200
    costs = np.random.default_rng(0).integers(9, size=3 * n)
    edges = np.column_stack([np.arange(n), np.roll(np.arange(n), 1)])
    return cc.Model(cc.Candidates(variables, labels, costs)).add(cc.Potts(), edges, 3)


@pytest.mark.parametrize("method", ["auto", *MOVES])
def test_memory_does_not_follow_variables_times_labels(method):
    model = wide()
    cc.solve(model, method)  # compiles
    tracemalloc.start()
    result = cc.solve(model, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.energy == model.energy(result.labels) < np.inf
    assert peak < model.n_variables * model.n_labels / 4


def test_a_dense_table_of_a_large_model_is_refused_by_name(tmp_path):
    model = wide(600).add(cc.LabelCosts(1.0))  # which ties all labels together
    for method in ("trws", "bp", "lp", "exact", cc.SoSPD(proposals="best_height")):
        with pytest.raises(ValueError, match=r"Candidates.*'expansion'"):
            cc.solve(model, method)
    with pytest.raises(ValueError, match="Candidates"):
        cc.write(wide(600), tmp_path / "model.uai")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0, 1, 0], [2, 2, 2], [1, 1, 1]), {}, "variable 0 and label 2 is repeated, at positions 0 and 2"),
        (([0, 2], [1, 1], [1, 1]), {}, "variable 1 has no candidate"),
        (([0], [1], [1]), {"shape": (1, 2)}, "variable 1 has no candidate"),
        (([0, 1], [1], [1, 1]), {}, "one length"),
        (([[0]], [[1]], [[1]]), {}, "flat arrays"),
        (([0, -1], [1, 1], [1, 1]), {}, r"variables\[1\] is -1"),
        (([0, 2], [1, 1], [1, 1]), {"shape": 2}, r"variables\[1\] is 2"),
        (([0], [-3], [1]), {}, r"labels\[0\] is -3"),
        (([0], [3], [1]), {"n_labels": 3}, r"labels\[0\] is 3"),
        (([0], [0.5], [1]), {}, r"labels\[0\] is 0.5"),
        (([0], [2**40], [1]), {}, "labels: .* over the limit"),
        (([2**40], [0], [1]), {}, "variables: .* over the limit"),
        (([0], [0], [np.nan]), {}, r"costs\[0\] is nan"),
        (([0], [0], [-np.inf]), {}, r"costs\[0\] is -inf"),
        (([0], [0], [1]), {"shape": ()}, "at least one axis"),
    ],
)
def test_bad_candidates_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        cc.Model(cc.Candidates(*arguments, **options))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_not_taken_for_candidates(kind):
    with pytest.raises(TypeError, match=r"mean 0, not forbidden.*Candidates"):
        cc.Model(kind(np.eye(3)))
