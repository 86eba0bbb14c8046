"""`values=`: a potential prices what the labels stand for."""

import itertools
import pickle

import numpy as np
import pytest

import cliquecut as cc

SHAPE = (2, 3)
N_LABELS = 3
FILTERS = np.array([[1.0, -2.0, 0.5], [0.0, 1.0, -1.0]])


def bend(v):
    return min(abs(v[0] - 2 * v[1] + v[2]), 1.5)


def scaled_cross(v, scale):
    return scale[1] * abs(v[0, 0] * v[1, 1] - v[0, 1] * v[1, 0]) + scale[0]


def curvature(v):
    return 4 if np.abs(np.diff(v, axis=0)).max() > 2 else min((np.diff(v, 2, axis=0) ** 2).sum(), 4)


# A potential, its clique size, and its cost of values (members, components) in plain NumPy.
BUILT_IN = [
    (cc.Potts(), 3, lambda v: float((v != v[0]).any())),
    (cc.TruncatedLinear(2.5), 2, lambda v: min(np.abs(v[0] - v[1]).sum(), 2.5)),
    (cc.TruncatedQuadratic(5), 2, lambda v: min(((v[0] - v[1]) ** 2).sum(), 5)),
    (cc.Curvature(4, max_step=2), 3, curvature),
    (cc.FieldOfExperts(FILTERS, [1, 2]), 3, lambda v: ([1, 2] @ np.log1p((FILTERS @ v) ** 2 / 2)).sum()),
]


def plain_energy(labels, values, scopes, cost):
    components = values if isinstance(values, tuple) else (values,)
    every = np.stack([np.broadcast_to(each, (*SHAPE, N_LABELS)) for each in components], axis=-1)
    chosen = every.reshape(6, N_LABELS, -1)[np.arange(6), np.ravel(labels)]
    return sum(cost(chosen[list(scope)]) for scope in scopes)


@pytest.mark.parametrize("shapes", [[(3,)], [(2, 3, 3)], [(2, 1, 3)], [(3,), (3,)], [(2, 3, 3), (3,)]])
@pytest.mark.parametrize(("potential", "size", "cost"), BUILT_IN)
def test_built_in_potentials_price_numbers_and_vectors(potential, size, cost, shapes):
    rng = np.random.default_rng(0)
    arrays = tuple(rng.integers(-2, 3, shape) * 0.75 for shape in shapes)
    values = arrays if len(arrays) > 1 else arrays[0]
    listed = rng.integers(1, 6, size=(5, size))  # with repeated members
    in_rows = [range(first, first + size) for first in range(6) if first % 3 + size <= 3]
    model = cc.Model(np.zeros((*SHAPE, N_LABELS)))
    model.add(potential, cc.Stencil([(0, j) for j in range(size)]), values=values)
    model.add(potential, listed, values=values)
    for labels in rng.integers(N_LABELS, size=(20, 6)):
        assert model.energy(labels) == pytest.approx(plain_energy(labels, values, [*in_rows, *listed], cost))


@pytest.mark.parametrize("shape", [(3,), (2, 3, 3)])
def test_a_function_gets_vectors_and_its_own_data(shape):
    rng = np.random.default_rng(1)
    values = (rng.random(shape), rng.random(N_LABELS))
    scales = rng.random((2, 2))
    scopes = [(0, 4), (5, 2)]
    model = cc.Model(np.zeros((*SHAPE, N_LABELS)))
    model.add(cc.Function(scaled_cross, scales), scopes, values=values)
    for labels in rng.integers(N_LABELS, size=(10, 6)):
        costs = [lambda v, scale=scale: scaled_cross(v, scale) for scale in scales]
        expected = sum(plain_energy(labels, values, [s], c) for s, c in zip(scopes, costs, strict=True))
        assert model.energy(labels) == pytest.approx(expected)


@pytest.fixture(scope="module")
def planes():
    """A model, and the energy of each of its labellings."""
    rng = np.random.default_rng(2)
    unary = rng.random((*SHAPE, N_LABELS))
    depth = 2 * rng.random(unary.shape)
    model = cc.Model(unary).add(cc.Function(bend), cc.Stencil([(0, 0), (0, 1), (0, 2)]), values=depth)
    edges = [(0, 3), (1, 4), (2, 5), (0, 5)]
    for edge in edges:  # one by one, so that solvers merge them
        model.add(cc.TruncatedLinear(1), [edge], values=depth)
    energies = {
        labels: unary.reshape(6, -1)[np.arange(6), labels].sum()
        + plain_energy(labels, depth, [(0, 1, 2), (3, 4, 5)], lambda v: bend(v[:, 0]))
        + plain_energy(labels, depth, edges, lambda v: min(abs(v[0, 0] - v[1, 0]), 1))
        for labels in itertools.product(range(N_LABELS), repeat=6)
    }
    return model, energies


@pytest.mark.parametrize("method", ["auto", "exact", "sospd", "expansion", "swap", "fusion", "trws", "bp"])
def test_solvers_take_values(planes, method):
    model, energies = planes
    result = cc.solve(model, method)
    assert result.energy == pytest.approx(energies[tuple(result.labels.ravel())])
    if method in ("auto", "exact"):
        assert result.energy == pytest.approx(min(energies.values()))


def test_values_survive_files_pickles_and_new_weights(planes, tmp_path):
    model, energies = planes
    cc.write(model, tmp_path / "planes.uai")
    edited = cc.Incremental(model)
    edited.set_weights(0, 3)
    edited.set_weights(0, 1)
    assert edited.solve().energy == pytest.approx(min(energies.values()))
    for twin in (cc.read(tmp_path / "planes.uai"), pickle.loads(pickle.dumps(model))):
        for labels in list(energies)[::50]:
            assert twin.energy(labels) == pytest.approx(energies[labels])


def test_values_are_copied_and_may_be_missing_outside_the_mask():
    depth = np.array([[0.0, 1.0], [3.0, 7.0], [np.nan, np.nan]])
    model = cc.Model(np.zeros((3, 2)), mask=[True, True, False])
    model.add(cc.TruncatedLinear(), cc.Neighbors(), values=depth)
    depth[:] = 0
    assert model.energy([1, 1, -1]) == 6


def test_cliques_of_mixed_sizes_take_values():
    values = np.array([[0, 1], [1, 0]] * 4)
    model = cc.Model(np.zeros((8, 2))).add(cc.Potts(), [(0, 1), range(8)], [1, 10], values=values)
    assert model.energy([0, 1] * 4) == 0
    assert model.energy([0] * 8) == 11


def test_a_model_of_dask_arrays_takes_only_shared_values():
    unary = np.random.default_rng(3).random((4, 4, 3))
    lazy = cc.Model(pytest.importorskip("dask.array").from_array(unary, (2, 4, 3)))
    with pytest.raises(TypeError, match="values differs by variable"):
        lazy.add(cc.TruncatedLinear(), cc.Neighbors(4), values=unary)
    levels = np.array([0, 0.1, 0.5])
    result = cc.solve(lazy.add(cc.TruncatedLinear(), cc.Neighbors(4), values=levels))
    table = cc.Model(unary).add(cc.Table(abs(levels - levels[:, None])), cc.Neighbors(4))
    assert result.energy == pytest.approx(table.energy(np.asarray(result.labels)))


@pytest.mark.parametrize(
    ("potential", "on", "values", "error", "message"),
    [
        (cc.Table(np.eye(2)), [(0, 1)], [0, 1], TypeError, "takes no values"),
        (cc.RobustPn(), [(0, 1)], [0, 1], TypeError, "takes no values"),
        (cc.LabelCosts(1), None, [0, 1], TypeError, "nor values"),
        (cc.Potts(), cc.Regions([0, 0, 1]), [0, 1], TypeError, "Regions takes no values"),
        (cc.Potts(), [(0, 1)], [0, 1, 2], ValueError, r"values has shape \(3,\)"),
        (cc.Potts(), [(0, 1)], (0, 1), ValueError, "the same for every label"),
        (cc.Potts(), [(0, 1)], (), ValueError, "the same for every label"),
        (cc.Potts(), [(0, 1)], [[0, 1], [np.nan, 1], [0, 1]], ValueError, r"values\[1, 0\] is nan"),
        (cc.Curvature(1), [(0, 1)], [0, 1], ValueError, "takes cliques of 3"),
    ],
)
def test_bad_values_are_refused(potential, on, values, error, message):
    with pytest.raises(error, match=message):
        cc.Model(np.zeros((3, 2))).add(potential, on, values=values)


@pytest.mark.parametrize("as_data", [False, True])
def test_the_default_builds_no_large_table_for_each_clique(as_data):
    rng = np.random.default_rng(4)
    depth = 3 * rng.random((24, 24, 14))
    model = cc.Model(4 * rng.random(depth.shape))
    for line in ([(0, 0), (0, 1), (0, 2)], [(0, 0), (1, 0), (2, 0)]):
        if as_data:
            weighted = cc.Function(
                lambda x, scale: scale * (x[0] != x[1] or x[1] != x[2]), rng.random(22 * 24)
            )
            model.add(weighted, cc.Stencil(line))
        else:
            model.add(cc.Curvature(1), cc.Stencil(line), values=depth)
    result = cc.solve(model)
    assert "trws" not in result.method
    assert result.energy <= cc.solve(model, "sospd").energy
