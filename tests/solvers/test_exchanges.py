"""The default's exchanges of labels, against enumeration of the label sets."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cliquecut as cc

N_LABELS = 12
SETS = [list(s) for k in range(1, N_LABELS + 1) for s in itertools.combinations(range(N_LABELS), k)]


def distances(seed, n=60, n_labels=N_LABELS):
    rng = np.random.default_rng(seed)
    return cdist(rng.random((n, 2)), rng.random((n_labels, 2)))


def cost_and_plain(kind, rng):
    """Return a label-set cost, and a plain function of a list of labels with the same values."""
    fees = rng.uniform(0.5, 1.5, N_LABELS)
    pairs = np.triu(np.where(rng.random((N_LABELS, N_LABELS)) < 0.3, np.inf, rng.random(N_LABELS)), 1)

    def at_most_three(used):
        return 0 if len(used) <= 3 else np.inf

    return {
        "budget": (cc.MaxLabels(3), at_most_three),
        "function": (cc.LabelSetFunction(at_most_three), at_most_three),
        "fees": (cc.LabelCosts(fees), lambda used: fees[used].sum()),
        "pairs": (cc.Cooccurrence(pairs + pairs.T), lambda used: pairs[np.ix_(used, used)].sum()),
        "sum": (
            cc.MaxLabels(3) + cc.LabelCosts(fees) + cc.SubsetCost(range(6), 2),
            lambda used: at_most_three(used) + fees[used].sum() + 2 * (used[0] < 6),
        ),
    }[kind]


@pytest.mark.parametrize("kind", ["budget", "function", "fees", "pairs", "sum"])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_set_is_found_without_cliques(kind, seed):
    unary = distances(seed)
    cost, plain = cost_and_plain(kind, np.random.default_rng(seed))
    optimum = min(unary[:, used].min(axis=1).sum() + plain(used) for used in SETS)
    result = cc.solve(cc.Model(unary).add(cost))
    assert result.energy == pytest.approx(optimum)
    assert "exchanges" in result.method


@pytest.mark.parametrize("form", ["inf", "candidates", "mask", "tiny", "huge"])
def test_forbidden_labels_masks_and_units(form):
    unary = distances(5) * {"tiny": 1e-9, "huge": 1e12}.get(form, 1)
    inside = np.arange(len(unary)) % 3 > (0 if form == "mask" else -1)
    if form in ("inf", "candidates"):
        unary[unary > 0.55] = np.inf
    optimum = min(unary[inside][:, used].min(axis=1).sum() for used in SETS if len(used) <= 4)
    allowed = np.nonzero(unary < np.inf)
    given = cc.Candidates(*allowed, unary[allowed]) if form == "candidates" else unary
    model = cc.Model(given, mask=inside if form == "mask" else None).add(cc.MaxLabels(4))
    assert optimum < np.inf
    assert cc.solve(model).energy == pytest.approx(optimum, rel=1e-9, abs=0)


def test_no_exchange_improves_many_medians():
    unary = distances(0, 200, 80)
    result = cc.solve(cc.Model(unary).add(cc.MaxLabels(10)))
    used = np.unique(result.labels)
    assert len(used) == 10
    for place in range(10):
        rest = unary[:, np.delete(used, place)].min(axis=1, keepdims=True)
        assert np.minimum(rest, unary).sum(axis=0).min() >= result.energy - 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_a_budget_on_an_image_finds_the_best_pair_of_labels(seed):
    rng = np.random.default_rng(seed)
    image = rng.uniform(0, 7, (4, 4)).repeat(4, axis=0).repeat(4, axis=1) + rng.normal(0, 0.5, (16, 16))
    unary = (image[..., None] - np.arange(8)) ** 2

    def smooth(costs):
        return cc.Model(costs).add(cc.Potts(), cc.Neighbors(4), 0.5)

    # A cut is exact for two labels.
    optimum = min(cc.solve(smooth(unary[..., pair])).energy for pair in itertools.combinations(range(8), 2))
    model = smooth(unary).add(cc.MaxLabels(2))
    assert cc.solve(model).energy == pytest.approx(optimum)
    assert cc.solve(model, init=np.where(image < 3, 0, 7)).energy == pytest.approx(optimum)
