"""`mean_field` on unary costs and Gaussian kernels: its numbers, its input, threads and stopping."""

import threading

import numpy as np
import pytest
from scipy.special import softmax

import cliquecut as cc
from cliquecut import _memory
from cliquecut.marginals import _iteration, _work


def cloud(n_labels=3, n=60):
    rng = np.random.default_rng(n_labels)
    return rng.random((n, n_labels)) * 4, rng.normal(size=(n, 2))


def run(unary, features, mask=None, **options):
    return cc.mean_field(cc.Model(unary, mask), [cc.GaussianKernel(features, 3)], **options)


@pytest.mark.parametrize("n_labels", [1, 2, 4, 5, 8, 9, 16, 17, 24, 25, 150])
def test_without_kernels_it_is_the_softmax(n_labels):
    unary = cloud(n_labels)[0] * 15
    unary[::3, 1::2] = np.inf
    found = cc.mean_field(cc.Model(unary))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, softmax(-unary, axis=1), rtol=2e-5)


@pytest.mark.parametrize("shape", [(400,), (20, 20), (8, 7, 7)])
def test_it_is_near_the_iteration_with_exact_sums(shape):
    rng = np.random.default_rng(0)
    position = np.moveaxis(np.indices(shape), 0, -1) / 2
    unary = rng.random((*shape, 3)) * 2 + np.sin(position[..., :1] + [0, 2, 4])
    matrix = rng.random((3, 3))
    terms = [(position, 2, None), (np.concatenate([position / 4, unary[..., :1]], axis=-1), 3, matrix)]
    flat = unary.reshape(-1, 3)
    expected = softmax(-flat, axis=1)
    for _ in range(5):
        total = flat.copy()
        for features, weight, costs in terms:
            points = features.reshape(len(flat), -1)
            ties = np.exp(-((points[:, None] - points) ** 2).sum(axis=-1) / 2)
            ties /= np.sqrt(np.outer(ties.sum(axis=1), ties.sum(axis=1)))
            total += weight * ties @ expected @ (1 - np.eye(3) if costs is None else costs).T
        expected = softmax(-total, axis=1)
    found = cc.mean_field(cc.Model(unary), [cc.GaussianKernel(*term) for term in terms])
    assert found.shape == unary.shape
    error = np.abs(found.reshape(-1, 3) - expected).mean()
    effect = np.abs(softmax(-flat, axis=1) - expected).mean()
    assert error < min(0.015, effect / 8)


@pytest.mark.parametrize("n_labels", [3, 21, 40])
def test_a_mask_is_the_same_as_leaving_points_out(n_labels):
    unary, features = cloud(n_labels)
    mask = np.arange(60) % 3 > 0
    unary[~mask] = features[~mask] = np.nan
    found = run(unary, features, mask)
    np.testing.assert_array_equal(found[mask], run(unary[mask], features[mask]))
    assert not found[~mask].any()
    assert not run(unary, features, np.zeros(60, bool)).any()


def test_no_weight_outvotes_a_forbidden_label():
    unary = [[0, np.inf]] * 5 + [[np.inf, 1e300]]
    found = cc.mean_field(cc.Model(unary), cc.GaussianKernel(np.zeros((6, 1)), 1e20))
    assert found.tolist() == [[1, 0]] * 5 + [[0, 1]]


def test_the_form_of_the_input_does_not_matter():
    unary, features = (np.round(each * 2) for each in cloud())
    expected = run(unary, features)
    variables, labels = np.indices(unary.shape).reshape(2, -1)
    for same in (unary + 1e14, unary.astype(np.uint8), cc.Candidates(variables, labels, unary.ravel())):
        np.testing.assert_array_equal(run(same, features), expected)
    for same in (features.tolist(), features.astype(">i2"), np.asfortranarray(features, np.float16)):
        np.testing.assert_array_equal(run(unary, same), expected)
    assert run(unary[:0], features[:0]).shape == (0, 3)


def test_large_arrays_are_read_in_place_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    unary = rng.random((600, 450, 4), np.float32)
    features = np.dstack([*np.indices((600, 450)) / 20, rng.random((600, 450, 2))])
    model = cc.Model(unary)
    kernel = cc.GaussianKernel(features, 3)
    found = [cc.mean_field(model, kernel, iterations=1, threads=threads) for threads in (1, 3)]
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(run(unary.astype(float), features, iterations=1), found[0], atol=1e-6)
    features[0, 0, 0] = 1
    with pytest.raises(ValueError, match="features has changed"):
        cc.mean_field(model, kernel)


def test_ctrl_c_drops_the_remaining_tasks_and_ends_the_threads(monkeypatch):
    interrupted = threading.Event()
    calls = []

    def interrupt(*_):
        calls.append(None)
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()

    monkeypatch.setattr(_work, "_TASK_NUMBERS", 1)
    monkeypatch.setattr(_iteration, "narrow_costs", interrupt)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        cc.mean_field(cc.Model(np.zeros((50_000, 2))), threads=3)
    assert len(calls) < 50_000
    assert set(threading.enumerate()) <= before


def test_what_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(_memory, "available_bytes", lambda: 60_000)
    with pytest.raises(ValueError, match="mean field needs about"):
        run(*cloud(n=2000))
    unary, features = cloud(24, n=400)
    run(unary, features)
    with pytest.raises(ValueError, match="wider kernels"):  # the points fit, but not their vertices
        run(unary, features * 1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0], [np.nan]],), r"kernels\[0\]'s features\[1, 0\] is nan"),
        (([[-np.inf], [0]],), r"features\[0, 0\] is -inf"),
        (([0, 1],), r"expected \(\*shape, d\)"),
        ((np.zeros((3, 2)),), r"expected \(2, d\)"),
        ((np.zeros((2, 0)),), "at least one"),
        ((np.zeros((2, 65)),), "limit of 64"),
        ((np.eye(2), np.nan), "weight is nan"),
        ((np.eye(2), 1e300), "weighted cost"),
        ((np.eye(2), 1, np.eye(3)), r"costs of shape \(3, 3\); expected \(2, 2\)"),
        ((np.eye(2), 1, [[0, np.inf], [1, 0]]), r"costs\[0, 1\] is inf"),
    ],
)
def test_bad_kernels(arguments, message):
    with pytest.raises(ValueError, match=message):
        cc.mean_field(cc.Model(np.eye(2)), [cc.GaussianKernel(*arguments)])


def test_other_bad_arguments():
    model = cc.Model(np.eye(2))
    with pytest.raises(TypeError, match="GaussianKernel, found Potts"):
        cc.mean_field(model, [cc.Potts()])
    with pytest.raises(ValueError, match="iterations is -1"):
        cc.mean_field(model, iterations=-1)
    with pytest.raises(ValueError, match="threads is 0"):
        cc.mean_field(model, threads=0)
    with pytest.raises(ValueError, match="every label of variable 1"):
        cc.mean_field(cc.Model([[0, 1], [np.inf, np.inf]]))
