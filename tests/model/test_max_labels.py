"""A budget of labels, in every method and form, against enumeration."""

import itertools

import dask.array as da
import numpy as np
import pytest

import cliquecut as cc

METHODS = ["auto", "expansion", "swap", "fusion", "sospd", "trws", "bp", "annealing", "lp", "exact"]


def chain(seed, n_labels, k, weight, *, has_fees=False):
    """Return a model on a chain of four variables, and its optimum."""
    rng = np.random.default_rng(seed)
    unary = rng.integers(30, size=(4, n_labels))
    fees = rng.integers(-2, 6, n_labels) * has_fees
    model = cc.Model(unary).add(cc.MaxLabels(k) + cc.LabelCosts(fees) if has_fees else cc.MaxLabels(k))
    if weight:
        model.add(cc.Potts(), cc.Neighbors(), weight)
    labellings = np.indices((n_labels,) * 4).reshape(4, -1).T
    used = (labellings[..., None] == np.arange(n_labels)).any(axis=1)
    seams = np.count_nonzero(np.diff(labellings), axis=1)
    energies = unary[np.arange(4), labellings].sum(axis=1) + weight * seams + used @ fees
    return model, energies[used.sum(axis=1) <= k].min()


def test_values():
    cost = cc.MaxLabels(2)
    for labels in itertools.product([0, 3, 999], repeat=3):
        assert cost(labels) == (0 if len(set(labels)) <= 2 else np.inf)
    assert (cost + cc.LabelCosts(3)).is_monotone(1000)


@pytest.mark.parametrize("k", [0, -1, 1.5, "2", None])
def test_bad_budgets_are_refused(k):
    with pytest.raises((TypeError, ValueError), match=r"^k "):
        cc.MaxLabels(k)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_the_budget(method):
    for seed, (n_labels, k, weight) in enumerate(itertools.product([2, 5, 18], [1, 2], [0, 2])):
        model, optimum = chain(seed, n_labels, k, weight, has_fees=seed % 3 == 0)
        result = cc.solve(model, method)
        assert len(np.unique(result.labels)) <= k
        assert result.lower_bound <= optimum <= result.energy
        if method in ("auto", "exact"):
            assert (result.energy, result.status) == (optimum, "optimal")


@pytest.mark.parametrize("method", METHODS[:-2])
def test_many_labels_come_down_to_the_budget(method):
    unary = np.random.default_rng(0).random((5, 5, 20))
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.02).add(cc.MaxLabels(3))
    assert len(np.unique(cc.solve(model, method).labels)) <= 3


def test_a_budget_that_cannot_be_kept_is_proved_so():
    model = cc.Model(np.where(np.eye(20), 0, np.inf)).add(cc.MaxLabels(19))
    assert cc.solve(model).status == "infeasible"


@pytest.mark.parametrize(("n_labels", "k"), [(4, 2), (17, 1), (17, 2), (17, 17)])
def test_the_pairwise_form_has_the_same_optimum(n_labels, k):
    model, optimum = chain(1, n_labels, k, 2)
    form = cc.pairwise_form(model)
    result = cc.solve(form.model, "exact")
    assert result.energy == model.energy(form.labels(result.labels)) == optimum


def test_files_refuse_it_by_name(tmp_path):
    with pytest.raises(ValueError, match=r"MaxLabels\(2\) cannot be written"):
        cc.write(chain(0, 4, 2, 1)[0], tmp_path / "model.uai")


def test_blocks_keep_the_budget():
    unary = da.from_array(np.random.default_rng(0).random((12, 12, 6)), (6, 12, 6))
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.1).add(cc.MaxLabels(2))
    result = cc.solve(model)
    assert len(np.unique(np.asarray(result.labels))) <= 2
    assert result.energy < np.inf
