"""A model keeps its meaning, or is refused, whatever happens to the arrays that it was built from."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import cliquecut as cc
from cliquecut.model._checksum import ChecksummedArray

RNG = np.random.default_rng


@pytest.fixture
def nothing_is_copied(monkeypatch):
    monkeypatch.setattr("cliquecut.model._dense.LARGEST_COPY", 0)
    monkeypatch.setattr("cliquecut.model._neighbors.LARGEST_COPY", 0)


def test_small_buffers_may_be_reused():
    rng, buffers = RNG(0), []

    def kept(array):
        buffers.append(array)
        return array

    prices, fees = kept(rng.random(3)), {0: 1.0, 1: 2.0, 2: 4.0}
    matrix = scipy.sparse.coo_array(np.eye(12, k=2))
    kept(matrix.data)
    terms = [
        (cc.Potts(), cc.Neighbors(4, guide=kept(rng.random((3, 4)))), kept(rng.random((3, 4)))),
        (cc.Table(kept(rng.random((3, 3)))), kept(rng.integers(12, size=(5, 2))), kept(rng.random(5))),
        (cc.RobustPn(0.5, kept(rng.random(3))), cc.Regions(kept(rng.integers(2, size=(3, 4)))), 2),
        (cc.Potts(), [kept(np.arange(2)), kept(np.arange(9))], kept(rng.random(2))),
        (cc.Potts(), matrix, 3),
    ]
    model = cc.Model(kept(rng.random((3, 4, 3))), kept(np.arange(12).reshape(3, 4) != 11))
    for term in terms:
        model.add(*term)
    model.add(cc.LabelCosts(prices))
    model.add(cc.LabelSetFunction(lambda used: sum(prices[label] * fees[label] for label in used)))
    labels, weights = rng.integers(3, size=(3, 4)), [np.copy(term[2]) for term in terms]
    before, live = model.energy_by_term(labels), cc.Incremental(model)
    for buffer in buffers:
        buffer[...] = 0
    fees.clear()
    for position, same in enumerate(weights):
        live.set_weights(position, same)
    assert model.energy_by_term(labels) == live.model.energy_by_term(labels) == before


@pytest.mark.usefixtures("nothing_is_copied")
def test_changed_unaries_are_refused_wherever_they_would_be_read(tmp_path):
    unary, labels = RNG(0).random((4, 5, 3)), np.zeros((4, 5), int)
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4)).add(cc.LabelCosts(1))
    before, live, twin = model.energy(labels), cc.Incremental(model), pickle.loads(pickle.dumps(model))
    unary[2, 3] = unary[2, 3, ::-1]
    for call in (
        cc.solve,
        cc.Incremental,
        cc.pairwise_form,
        lambda model: model.energy(labels),
        lambda model: cc.solve(model, cc.Blocks()),
        lambda model: cc.solve_many([model], "expansion"),
        lambda model: cc.write(model, tmp_path / "m.h5"),
    ):
        with pytest.raises(ValueError, match="unary has changed"):
            call(model)
    assert live.model.energy(labels) == twin.energy(labels) == before


@pytest.mark.usefixtures("nothing_is_copied")
def test_a_changed_guide_is_refused_only_where_it_would_be_read():
    guide, labels = RNG(0).random((5, 4)).T, RNG(1).integers(2, size=(4, 5))
    live = cc.Incremental(cc.Model(np.zeros((4, 5, 2))).add(cc.Potts(), cc.Neighbors(4, guide=guide)))
    before = live.model.energy(labels)
    guide[1, 1] = 0
    with pytest.raises(ValueError, match="guide has changed"):
        live.set_weights(0, 1)
    assert live.model.energy(labels) == before


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_the_checksum_sees_each_entry_and_its_place(dtype, monkeypatch):
    monkeypatch.setattr("cliquecut.model._checksum._SLAB_BYTES", 10_000)
    array = np.zeros((1501, 3), dtype)
    array[0, 0] = 1
    watched = ChecksummedArray("array", array)
    for place in range(1, array.size):
        array.flat[[0, place]] = 0, 1
        with pytest.raises(ValueError, match="changed"):
            watched.check()
        array.flat[[0, place]] = 1, 0
    watched.check()


@pytest.mark.parametrize("mask", [None, np.arange(20).reshape(4, 5) != 7])
def test_the_terms_of_a_pairwise_form_keep_their_grid(mask):
    rng = RNG(0)
    terms = [
        (cc.Potts(), cc.Neighbors(8, guide=rng.random((4, 5)))),
        (cc.TruncatedLinear(), cc.Stencil([(0, 0), (1, 1)])),
        (cc.RobustPn(0.5, rng.random(3)), cc.Regions(rng.integers(3, size=(4, 5)))),
        (cc.Potts(), scipy.sparse.eye(20, k=3)),
        (cc.Potts(), [[0, 1], range(8, 20)]),
    ]
    unary, forms = rng.random((4, 5, 3)), []
    for weight in (1, 2):
        model = cc.Model(unary, mask).add(cc.LabelCosts(1))
        for term in terms:
            model.add(*term, weight)
        forms.append(cc.pairwise_form(model).model)
    live, labels = cc.Incremental(forms[0]), np.append(rng.integers(3, size=20), 7)
    for position in range(len(terms)):
        live.set_weights(position, 2)
    assert live.model.energy_by_term(labels) == forms[1].energy_by_term(labels)
