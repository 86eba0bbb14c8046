import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import away, random_case

import cliquecut as cc

ROW = cc.Stencil([(0, 0), (0, 1)])
GRID = np.random.default_rng(0).integers(0, 20, (2, 5, 3))


@given(st.integers(0, 2**31))
def test_energy_matches_the_plain_evaluator(seed):
    case = random_case(seed, shape=(3, 4))
    model = case.model()
    labels = np.random.default_rng(seed).integers(model.n_labels, size=model.shape)
    assert model.energy(labels) == pytest.approx(case.energy(labels), rel=1e-13, abs=1e-13)
    split = model.energy_by_term(labels)
    assert len(split) == 1 + len(case.terms)
    assert sum(split.values()) == pytest.approx(model.energy(labels))


@pytest.mark.parametrize("name", ["teddy_curvature", "camera_foe", "tsukuba", "penguin"])
def test_benchmark_problems(problems, name):
    problem = getattr(problems, name)()
    labels = problem.unary.argmin(axis=-1)
    assert problem.model().energy(labels) == pytest.approx(problem.energy(labels), rel=1e-13)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f4", "i8"])
def test_large_unaries_are_read_in_place(monkeypatch, dtype):
    expected = cc.solve(cc.Model(GRID).add(cc.Potts(), ROW, 4)).labels
    monkeypatch.setattr("cliquecut.model._dense.LARGEST_COPY", 0)
    assert (cc.solve(cc.Model(GRID.astype(dtype)).add(cc.Potts(), ROW, 4)).labels == expected).all()


def test_small_inputs_are_copied():
    unary, edges, weights = np.zeros((2, 2)), np.array([[0, 1]], np.uint32), np.array([2.0])
    model = cc.Model(unary).add(cc.Potts(), edges, weights)
    unary += 1
    edges *= 0
    weights *= 0
    assert model.energy([0, 1]) == 2


def test_nan_outside_the_mask_is_ignored():
    model = cc.Model([[np.nan, np.nan], [2, 1], [0, 5]], mask=[0, 1, 1]).add(cc.Potts(), [(0, 1), (1, 2)], 9)
    assert cc.solve(model).labels.tolist() == [-1, 0, 0]


def test_a_short_table_is_enough_where_the_other_labels_are_forbidden():
    model = cc.Model([[0, 0, np.inf], [0, 0, 0]]).add(cc.Table([[4, 5, 6], [7, 8, 1]]), [(0, 1)])
    assert (model.energy([1, 2]), model.energy([2, 2])) == (1, np.inf)


def with_nan():
    unary = GRID.astype(float)
    unary[1, 3, 2] = np.nan
    return unary


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: cc.Model(with_nan()), r"unary\[1, 3, 2\] is nan"),
        (lambda m: cc.Model([[0, -np.inf]]), r"unary\[0, 1\] is -inf"),
        (lambda m: cc.Model([1, 2]), "unary has shape"),
        (lambda m: cc.Model(GRID * 1j), "real numbers"),
        (lambda m: cc.Model(None), "real numbers"),
        (lambda m: cc.Model(np.ma.masked_less(GRID, 3)), "mask="),
        (lambda m: cc.Model(GRID, mask=[1, 0]), "mask has shape"),
        (lambda m: cc.Model(np.broadcast_to(0.0, (2**16, 2**16, 2))), "limit"),
        (lambda m: m.add(cc.Potts, ROW), "not called"),
        (lambda m: m.add(cc.Potts()), "on is missing"),
        (lambda m: m.add(cc.Potts(), [(0, 1), (2, 10)]), r"scopes\[1, 1\] is 10"),
        (lambda m: m.add(cc.Potts(), [(0, -1)]), r"scopes\[0, 1\] is -1"),
        (lambda m: m.add(cc.Potts(), [(0, 1.5)]), "integer"),
        (lambda m: m.add(cc.Potts(), [(0, 1), (2,)]), "unequal"),
        (lambda m: m.add(cc.Potts(), ROW, np.ones((2, 5))), r"\(2, 4\)"),
        (lambda m: m.add(cc.Potts(), ROW, np.nan), "weights is nan"),
        (lambda m: m.add(cc.Potts(), cc.Stencil([(0,), (1,)])), "axes"),
        (lambda m: m.add(cc.Curvature(4), ROW), "3 members"),
        (
            lambda m: m.add(
                cc.FieldOfExperts(np.ones((1, 17)), [1]), [range(17)] * np.ones((1, 1), int) % 10
            ),
            "limit",
        ),
        (lambda m: m.add(cc.Table(np.ones((2, 3))), ROW), "has 2 labels"),
        (lambda m: m.add(cc.Table(np.ones((4, 4))), ROW), "4 labels"),
        (lambda m: m.add(cc.Table(np.full((3, 3), np.inf)), ROW, -1), "-inf"),
        (lambda m: m.add(cc.Tables(np.ones((5, 3, 3))), ROW), "there are 8"),
        (lambda m: cc.Table([[0, np.nan]]), r"costs\[0, 1\] is nan"),
        (lambda m: cc.Table(np.broadcast_to(0.0, (256,) * 5)), "limit"),
        (lambda m: cc.TruncatedLinear(-1), "cap is -1"),
        (lambda m: m.energy(np.full((2, 5), 3)), r"labels\[0, 0\] is 3"),
        (lambda m: m.energy(np.zeros((5, 2), int)), "shape"),
        (lambda m: cc.Model(np.full((2, 1), 1e308)).energy([0, 0]), "overflows"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(build, message):
    model = cc.Model(GRID)
    with pytest.raises((ValueError, TypeError), match=message):
        build(model)
    assert repr(model) == "Model(shape=(2, 5), 3 labels)"


def _double(value):
    return 2 * value


def test_function_with_data_helpers_and_outside_values():
    data = np.arange(16.0).reshape(8, 2)
    labels = GRID[..., 0] % 3
    pairs = np.stack([labels[:, :-1].ravel(), labels[:, 1:].ravel()], axis=1)
    blank, lookup = np.zeros((2, 5, 3)), np.array([1.0, 5.0, 7.0])
    model = cc.Model(blank).add(cc.Function(away, data), ROW)
    assert model.energy(labels) == sum(map(away, pairs, data))
    model = cc.Model(blank).add(cc.Function(lambda x, d, e=1: _double(lookup[x[0]]) * d + e, data[:, 0]), ROW)
    expected = (2 * lookup[pairs[:, 0]] * data[:, 0] + 1).sum()
    lookup *= 0
    assert model.energy(labels) == pickle.loads(pickle.dumps(model)).energy(labels) == expected


def test_function_recompiles_no_library_kernel():
    from cliquecut.moves.network._writers import write_edges

    cc.solve(cc.Model(GRID).add(cc.Potts(), ROW), "sospd")
    before = list(write_edges.signatures)
    own = cc.solve(cc.Model(GRID).add(cc.Function(lambda x: len(np.unique(x)) - 1), ROW, 4), "sospd")
    assert write_edges.signatures == before
    assert own.energy == cc.solve(cc.Model(GRID).add(cc.Potts(), ROW, 4), "sospd").energy


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: open(x), "cannot be compiled(.|\n)*open"),  # noqa: PTH123, SIM115
        (lambda a, b: a - b, r"f\(x\)"),
        (lambda x: x, "one real number"),
        (abs, "def or lambda"),
    ],
)
def test_function_that_cannot_be_compiled_says_why(f, message):
    with pytest.raises(TypeError, match=message):
        cc.Model(GRID).add(cc.Function(f), ROW)


@pytest.mark.parametrize(
    ("f", "error"),
    [
        (lambda x: x[2], IndexError),
        (lambda x: 1 / (x[0] - x[1]), ZeroDivisionError),
        (lambda x: np.nan, ValueError),
    ],
)
def test_faults_inside_a_function_are_raised(f, error):
    with pytest.raises(error):
        cc.solve(cc.Model(GRID).add(cc.Function(f), ROW))


def test_tables_and_data_may_keep_the_axes_of_a_stencil():
    tables, labels = np.random.default_rng(0).random((2, 4, 3, 3)), GRID[..., 0] % 3
    expected = cc.Model(GRID).add(cc.Tables(tables.reshape(8, 3, 3)), ROW).energy(labels)
    for potential in (cc.Tables(tables), cc.Function(lambda x, table: table[x[0], x[1]], tables)):
        assert cc.Model(GRID).add(potential, ROW).energy(labels) == expected
