"""Solving again after edits, against fresh solves of a model that is edited by hand."""

import signal

import numpy as np
import pytest
from reference import random_case, submodular_table
from scipy.ndimage import gaussian_filter

import cliquecut as cc


class Twin:
    """An `Incremental`, and the same edits made on plain arrays."""

    def __init__(self, unary, terms, method="auto", mask=None):
        self.unary, self.terms, self.mask = np.array(unary, float), [list(term) for term in terms], mask
        self.fixed = np.full(self.unary.shape[:-1], -1)
        self.live = cc.Incremental(self.model(), method, threads=1)

    def model(self):
        allowed = (self.fixed[..., None] < 0) | (self.fixed[..., None] == np.arange(self.unary.shape[-1]))
        model = cc.Model(np.where(allowed, self.unary, np.inf), self.mask)
        for term in self.terms:
            model.add(*term)
        return model

    def edit(self, rng, scale=1.0):
        shape, kind = self.fixed.shape, rng.choice(["fix", "fix", "release", "unary", "weights"])
        box = tuple(slice(start, start + rng.integers(1, 8)) for start in rng.integers(shape))
        where = box if rng.random() < 0.7 else rng.random(shape) < 0.05
        if kind == "fix":
            labels = rng.integers(self.unary.shape[-1], size=self.fixed[where].shape[: 9 * rng.integers(2)])
            if np.isfinite(self.unary[where]).all():
                self.fixed[where] = labels
                self.live.fix(where, labels)
        elif kind == "release":
            where = where if rng.random() < 0.7 else ...
            self.fixed[where] = -1
            self.live.release(where)
        elif kind == "unary":
            self.unary[where] = rng.random(self.unary[where].shape) * rng.choice([1, 5, 1e9]) * scale
            self.live.set_unary(where, self.unary[where])
        elif len(self.terms[term := rng.integers(len(self.terms))]) == 3:
            weights = self.terms[term][2]
            changes = rng.choice([0, 1, 1, 1, 1, 1, 2.5], np.shape(weights)) if np.ndim(weights) else 1.3
            self.terms[term][2] = weights * changes * rng.choice([1, 1, 0.2])
            self.live.set_weights(term, self.terms[term][2])


def smooth(rng, shape, n_labels):
    field = gaussian_filter(rng.normal(size=(*shape, n_labels)), 3, axes=range(len(shape)))
    return field / field.std() + rng.normal(size=field.shape)


def binary_twin(seed, scale):
    rng, shape = np.random.default_rng(seed), (40, 50)
    edges = rng.integers(2000, size=(3000, 2))
    terms = [
        [(cc.Potts(), cc.Neighbors(8), 0.4 * scale)],
        [(cc.Table([[0, 1], [3, 0.5]]), edges, rng.random(3000) * scale)],
        [(cc.Potts(), cc.Stencil([(0, 0), (1, 0)]), rng.random((39, 50)) * scale)],
        [(cc.Table(submodular_table(rng, 3)), cc.Stencil([(0, 0), (0, 1), (1, 1)]), 0.2 * scale)],
        [(cc.Table(submodular_table(rng, 4)), rng.integers(2000, size=(300, 1)) // 4 * 4 + range(4), scale)],
    ][seed % 5]
    if seed % 5 > 1:
        terms.append((cc.Potts(), cc.Stencil([(0, 0), (0, 1)]), 0.5 * scale))
    mask = rng.random(shape) < 0.9 if seed % 3 == 0 else None
    return Twin(smooth(rng, shape, 2) * scale, terms, ["auto", "expansion", "swap", "sospd"][seed % 4], mask)


@pytest.mark.parametrize("seed", range(15))
def test_binary_submodular_models_stay_optimal(seed):
    scale, rng = [1, 1e-9, 1e12][seed // 5], np.random.default_rng(seed)
    twin = binary_twin(seed, scale)
    for _ in range(25):
        result, model = twin.live.solve(), twin.model()
        assert result.energy == pytest.approx(model.energy(result.labels), rel=1e-15)
        assert result.energy == pytest.approx(
            cc.solve(model, "expansion").energy, rel=1e-12, abs=1e-6 * scale
        )
        assert result.status == "optimal"
        for _ in range(rng.integers(1, 3)):
            twin.edit(rng, scale)


@pytest.mark.parametrize("method", ["auto", "expansion", "swap", "sospd", "fusion"])
@pytest.mark.parametrize("on", ["grid", "graph"])
def test_others_end_at_a_local_optimum(method, on):
    rng = np.random.default_rng(0)
    edges = rng.permutation(1200)[(np.arange(1200)[:, None] + [[0, 1], [0, 7]] * 600) % 1200]
    scope, weights = (cc.Neighbors(4), 0.5) if on == "grid" else (edges.repeat(2, 0), rng.random(2400))
    twin = Twin(smooth(rng, (30, 40), 4), [(cc.TruncatedLinear(2), scope, weights)], method)
    for _ in range(20):
        result, model = twin.live.solve(), twin.model()
        assert result.energy == pytest.approx(model.energy(result.labels), rel=1e-15)
        again = cc.solve(model, "expansion" if method == "auto" else method, init=result.labels)
        assert again.energy >= result.energy - 1e-4 - 1e-12 * abs(result.energy)
        twin.edit(rng)


@pytest.mark.parametrize(
    "method", ["auto", "expansion", "swap", cc.SoSPD(guaranteed=True), "fusion"], ids=str
)
def test_every_kind_of_term(method, tiny_chunks):
    for seed in range(30):
        case, rng = random_case(seed), np.random.default_rng(seed)
        twin = Twin(case.unary, case.terms, method, case.mask)
        for _ in range(5):
            result, model = twin.live.solve(), twin.model()
            assert result.energy == pytest.approx(model.energy(result.labels), rel=1e-14, abs=1e-14)
            assert result.energy == pytest.approx(twin.live.model.energy(result.labels), abs=1e-14)
            best = cc.solve(model, "exact").energy
            assert result.lower_bound <= best + 1e-9
            assert result.status != "optimal" or result.energy == pytest.approx(best)
            twin.edit(rng)


def test_an_edit_is_solved_only_where_it_reaches(monkeypatch):
    from cliquecut.moves.network._worker import Worker

    unary = smooth(np.random.default_rng(0), (300, 300), 2)
    live = cc.Incremental(cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.5), threads=1)
    label, chunks, build = live.solve().labels[100, 100], [], Worker.build

    def counted(self, task, opened, *rest):
        chunks.append(len(opened))
        build(self, task, opened, *rest)

    monkeypatch.setattr(Worker, "build", counted)
    live.fix((100, 100), 1 - label)
    assert live.solve().labels[100, 100] == 1 - label
    assert 0 < 32 * sum(chunks) < 300 * 300 / 10


def test_nothing_of_the_users_changes():
    unary = np.random.default_rng(0).random((600, 600, 3), np.float32)  # large enough to be read in place
    model, original = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.01), unary.copy()
    live = cc.Incremental(model, "expansion")
    first, snapshot = live.solve(), live.model
    labels = first.labels.copy()
    live.fix(np.s_[:50], 1)
    live.set_unary(np.s_[-5:], [0, 9, 9])
    live.set_weights(0, 0.02)
    second = live.solve()
    assert (second.labels[:50] == 1).all() and (second.labels[-5:] == 0).all()
    assert (unary == original).all() and (first.labels == labels).all()
    assert model.energy(labels) == snapshot.energy(labels) == first.energy


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("fix", ((99, 0), 1), "where"),
        ("fix", ((1, 1), 2), "label"),
        ("fix", (0, [1, 0]), "shape"),
        ("fix", (0, 0.5), "integer"),
        ("fix", (np.s_[:3], 0), r"\(1, 1\).*forbid"),
        ("set_unary", (0, [np.nan, 0]), "nan"),
        ("set_unary", (0, [0, 1, 2]), "shape"),
        ("set_weights", (1, 1), "term"),
        ("set_weights", (0, [1, 2]), "shape"),
        ("release", ("all",), "where"),
    ],
)
def test_a_bad_edit_changes_nothing(call, arguments, message):
    twin = binary_twin(0, 1)
    twin.live.set_unary((1, 1), [np.inf, 0])
    before = twin.live.solve()
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(twin.live, call)(*arguments)
    assert (twin.live.solve().labels == before.labels).all()


@pytest.mark.parametrize("place", ["_network.MoveNetwork.cut", "_network.MoveNetwork.price", "accept", "add"])
def test_an_interrupted_solve_leaves_it_usable(place, monkeypatch):
    twin, target = binary_twin(10, 1), f"cliquecut.moves.network._move{place}"
    target = {"accept": "cliquecut.moves.engine._labelling.Labelling.accept"}.get(place, target)
    target = {"add": "cliquecut.moves.engine._labelling.Labelling._add"}.get(place, target)
    for step in range(3):
        twin.unary[10 * step : 10 * step + 9, :20] = [3, 0]
        twin.live.set_unary(..., twin.unary)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(target, lambda *_, **__: signal.raise_signal(signal.SIGINT))
            twin.live.solve()
        assert twin.live.solve(time_limit=0).status == "time_limit"
        result = twin.live.solve()
        assert (result.status, result.energy) == ("optimal", pytest.approx(cc.solve(twin.model()).energy))


def test_an_edit_from_the_callback_is_refused():
    live = binary_twin(0, 1).live
    with pytest.raises(RuntimeError, match="busy"):
        live.solve(callback=lambda _: live.fix((0, 0), 1))
    assert live.solve().status == "optimal"


@pytest.mark.parametrize("ratio", [1e-2, 1e-3])
def test_weights_far_above_the_unaries_and_nodes_of_high_degree(ratio):
    rng = np.random.default_rng(0)
    edges = np.concatenate([rng.integers(5000, size=(9000, 2)), np.c_[np.zeros(5000, int), range(5000)]])
    twin = Twin(rng.random((5000, 2)) * ratio, [(cc.Potts(), edges, rng.random(len(edges)))])
    for where, label in ((np.s_[1:40], 0), (np.s_[50:90], 1), (np.s_[:20], 1)):
        twin.live.fix(where, label)
        twin.fixed[where] = label
        result, fresh = twin.live.solve(), cc.solve(twin.model(), "expansion")
        assert (result.status, fresh.status) == ("optimal", "optimal")
        assert result.energy == pytest.approx(fresh.energy, rel=1e-12)
