"""Mean field under a model's own terms, against expectations that are summed over all labellings."""

import itertools

import numpy as np
import pytest
from reference import Case, add_random_term, random_cliques, random_potential, robust_cost
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import binom

import cliquecut as cc
from cliquecut.marginals._lattice import Lattice

PAIR_KINDS = ("potts", "linear", "quadratic", "experts", "table", "tables", "function")


def expected_costs(case, probabilities):
    """Each variable's expected energy for each of its labels, if all others follow `probabilities`."""
    costs = case.rows
    for scope, cost in case.cliques:
        distinct = sorted(set(scope))
        possible = [np.flatnonzero(case.rows[u] < np.inf) for u in distinct]
        for labels in itertools.product(*possible):
            paid = cost([int(labels[distinct.index(u)]) for u in scope])
            chances = probabilities[distinct, labels].astype(float)
            for place, u in enumerate(distinct):
                chance = np.delete(chances, place).prod()
                costs[u, labels[place]] += chance * paid if chance else 0
    return costs


def updated(case, probabilities, more_costs=0):
    return softmax(-expected_costs(case, probabilities) - more_costs, axis=1) * case.inside[:, None]


def flat_mean_field(case, kernels=(), **options):
    return cc.mean_field(case.model(), kernels, **options).reshape(case.rows.shape)


def exact_marginals(case):
    chances = softmax(-case.energies())
    axes = set(range(chances.ndim))
    return np.array([chances.sum(axis=tuple(axes - {u})) for u in sorted(axes)])


def blank_case(rng, shape=(2, 4), n_labels=4):
    unary = 2 * rng.random((*shape, n_labels))
    unary[..., 1:][rng.random((*shape, n_labels - 1)) < 0.15] = np.inf
    return Case(unary, rng.random(shape) < 0.8 if rng.random() < 0.4 else None)


def add_pairs(case, rng, kind):
    *shape, n_labels = case.unary.shape
    on, scopes, weights = random_cliques(rng, shape, 2, hard=False, signed=True)
    case.add(*random_potential(kind, rng, 2, len(scopes), n_labels, False), on, scopes, weights / 10)


def assert_settles(case, iterations=100):
    probabilities = flat_mean_field(case, iterations=iterations)
    np.testing.assert_allclose(probabilities, updated(case, probabilities), atol=2e-4)


@pytest.mark.parametrize("seed", range(21))
def test_pairs_settle_where_the_plain_update_does(seed):
    rng = np.random.default_rng(seed)
    case = blank_case(rng, n_labels=int(rng.integers(2, 7)))
    for kind in (PAIR_KINDS[seed % 7], *rng.choice(PAIR_KINDS, 2)):
        add_pairs(case, rng, kind)
    assert_settles(case)


@pytest.mark.parametrize("cap", [0.5, 1.5, 4, 7.5, np.inf])
@pytest.mark.parametrize(("potential", "power"), [(cc.TruncatedLinear, 1), (cc.TruncatedQuadratic, 2)])
def test_distances_with_any_cap(potential, power, cap):
    case = blank_case(np.random.default_rng(0), (4,), 9)
    edges = [(0, 1), (2, 1), (2, 3), (3, 3), (0, 1)]
    case.add(
        potential(cap), lambda c, x: min(abs(x[0] - x[1]) ** power, cap), edges, edges, [0.2] * 4 + [-0.1]
    )
    assert_settles(case)


@pytest.mark.parametrize("shape", [(3,), (4, 3)])
def test_values(shape):
    rng = np.random.default_rng(0)
    case = blank_case(rng, (4,), 3)
    case.values[0] = 3 * rng.random(shape)
    values = np.broadcast_to(case.values[0], (4, 3))
    edges = [(0, 1), (2, 1), (3, 2), (3, 0)]
    case.add(cc.TruncatedLinear(), lambda c, x: np.ptp(values[edges[c], x]), edges, edges, 0.7)
    assert_settles(case)


def test_variables_with_different_numbers_of_labels():
    rng = np.random.default_rng(0)
    rows = [rng.random(count) for count in (2, 4, 3)]
    scopes = [(0, 1), (2, 1), (2, 2), (0, 2, 0)]
    tables = [rng.random([len(rows[u]) for u in scope]) for scope in scopes]
    weights = [1, -2, -1, 2]
    case = Case(np.array([np.pad(row, (0, 4 - len(row)), constant_values=np.inf) for row in rows]))
    case.add(None, lambda c, x: tables[c][tuple(x)], scopes, scopes, weights)
    probabilities = cc.mean_field(cc.Model(rows).add(cc.Tables(tables), scopes, weights), iterations=50)
    np.testing.assert_allclose(probabilities, updated(case, probabilities), atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_small_agreement_cliques_are_exact(seed):
    rng = np.random.default_rng(seed)
    case = blank_case(rng, (2, 3), 3)
    case.mask = None
    truncation = rng.choice([0.1, 0.3, 0.5])
    gamma = rng.random((3, 3))
    scopes = rng.integers(6, size=(3, rng.choice([2, 5, 9])))
    weights = rng.uniform(-2, 4, 3)
    case.add(
        cc.RobustPn(truncation, gamma),
        lambda c, x: robust_cost(x, truncation, gamma[c]),
        scopes,
        scopes,
        weights,
    )
    scopes = rng.integers(6, size=(3, rng.choice([3, 4, 7, 14])))
    case.add(cc.Potts(), lambda c, x: len(set(x)) > 1, scopes, scopes, weights)
    assert_settles(case)


def test_kernels_and_terms_together():
    rng = np.random.default_rng(3)
    case = blank_case(rng, (3, 4), 3)
    case.mask = None
    add_pairs(case, rng, "table")
    add_random_term(case, rng, "potts", signed=False)
    features = 2 * rng.random((3, 4, 2))
    ties = Lattice(features.reshape(12, 2)).blur(np.eye(12, dtype=np.float32))
    ties = ties / np.sqrt(np.outer(ties.sum(axis=1), ties.sum(axis=1)))
    probabilities = flat_mean_field(case, [cc.GaussianKernel(features, 1.5)], iterations=100)
    np.testing.assert_allclose(
        probabilities, updated(case, probabilities, -1.5 * ties @ probabilities), atol=1e-3
    )


@pytest.mark.parametrize(
    ("size", "truncation", "lead", "weight", "error"),
    [
        (40, None, 4.0, 2, 1e-5),
        (300, 0.2, 1.3, 5, 0.01),
        (2000, 0.1, 2.15, 14, 0.01),
        (300, 1, 0.5, 60, 0.01),
    ],
)
def test_large_cliques_against_the_binomial_distribution(size, truncation, lead, weight, error):
    potential = cc.Potts() if truncation is None else cc.RobustPn(truncation)
    model = cc.Model(np.tile([0, lead], (size, 1))).add(potential, [np.arange(size)], weight)
    probabilities = cc.mean_field(model, iterations=60).astype(float)
    ones = np.arange(size + 1)
    costs = weight * np.minimum(np.minimum(ones, size - ones) / (truncation * size if truncation else 1), 1)
    pull = binom.pmf(ones[:-1], size - 1, probabilities[0, 1]) @ np.diff(costs)
    assert pull > 0.02
    np.testing.assert_allclose(
        np.log(probabilities[:, 0] / probabilities[:, 1]) - lead, pull, rtol=5 * error, atol=1e-5
    )


@pytest.mark.parametrize("potential", [cc.Potts(), cc.RobustPn(0.1)])
def test_a_large_clique_agrees_only_if_that_is_worth_it(potential):
    unary = np.tile([[0, 1, 1], [0, 1, 1], [1, 0, 1]], (1000, 1))
    everyone = [np.arange(3000)]
    assert (cc.mean_field(cc.Model(unary).add(potential, everyone, 6000))[:, 0] > 0.99).all()
    weak = cc.mean_field(cc.Model(unary).add(potential, everyone, 300))
    np.testing.assert_allclose(weak, softmax(-unary, axis=1), atol=1e-5)


def test_strong_pairs_do_not_oscillate():
    chequers = np.indices((20, 20)).sum(axis=0) % 2
    unary = np.stack([np.zeros((20, 20)), np.where(chequers, -1.0, 1.5)], axis=-1)
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 3)
    for iterations in (5, 6):
        assert (cc.mean_field(model, iterations=iterations)[..., 0] > 0.9).all()


@pytest.mark.parametrize("weight", [1e-9, 1])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_inf_in_a_table_is_obeyed_and_leaves_the_other_labels_alone(weight, unit):
    truth = np.arange(30).repeat(10).reshape(30, 10) // 10
    unary = unit * (np.random.default_rng(0).normal(size=(30, 10, 3)) - 3 * np.eye(3)[truth])
    layers = cc.Table([[0, 0, np.inf], [0, 0, 0], [np.inf, 0, 0]])
    model = cc.Model(unary).add(layers, cc.Neighbors(4), weight)
    assert model.energy(unary.argmin(axis=-1)) == np.inf
    labels = cc.mean_field(model).argmax(axis=-1)
    assert model.energy(labels) < np.inf
    assert (labels == truth).mean() > 0.9


@pytest.mark.parametrize("cost", [-3, 0.5, 4, 60, np.inf])
@pytest.mark.parametrize("labels", [{1}, {0, 2}])
def test_one_label_set_cost_is_exact(labels, cost):
    case = Case(3 * np.random.default_rng(0).random((5, 4)))
    term = cc.LabelCosts([0, cost, 0, 0]) if len(labels) == 1 else cc.SubsetCost(labels, cost)
    case.terms.append((term,))
    case.set_costs.append(lambda used: cost if used & labels else 0)
    np.testing.assert_allclose(flat_mean_field(case), exact_marginals(case), atol=1e-5)


@pytest.mark.parametrize("cost", [50, np.inf])
def test_cooccurrence_keeps_the_better_of_two_labels(cost):
    case = Case(np.array([[0, 9, 9], [9, 0, 4], [9, 0, 9], [9, 9, 0], [0, 9, 9]]))
    case.terms.append((cc.Cooccurrence([[0, 0, 0], [0, 0, cost], [0, cost, 0]]),))
    case.set_costs.append(lambda used: cost if {1, 2} <= used else 0)
    np.testing.assert_allclose(flat_mean_field(case), exact_marginals(case), atol=0.03)


@pytest.mark.parametrize("unit", [1, 1e4])
def test_one_of_two_equal_labels_stays(unit):
    unary = unit * np.repeat([[0, 0, 5, 5], [5, 5, 0, 5], [5, 5, 1, 0]], [100, 100, 5], axis=0)
    used = cc.mean_field(cc.Model(unary).add(cc.LabelCosts(100 * unit))).sum(axis=0)
    np.testing.assert_allclose([*sorted(used[:2]), *used[2:]], [0, 100, 105, 0], atol=1)


@pytest.mark.parametrize("seed", range(12))
def test_huge_costs_and_contradictions_still_give_probabilities(seed):
    rng = np.random.default_rng(seed)
    huge = [1e9, 1e38, 1e150][seed % 3]
    case = blank_case(rng, (4, 5), 3)
    model = cc.Model(case.unary * (huge if seed % 2 else 1), case.mask)
    model.add(cc.Table(rng.choice([0, huge, -huge, np.inf], (3, 3))), cc.Neighbors(4), huge)
    model.add(cc.RobustPn(rng.choice([0.01, 0.3, 1])), [np.arange(20)], huge * rng.choice([-1, 1]))
    model.add(cc.Cooccurrence(np.full((3, 3), np.inf), rng.choice([huge, -huge, np.inf], 3)))
    model.add(cc.SubsetCost({0, 1}, np.inf))
    probabilities = cc.mean_field(model, iterations=40).reshape(20, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), case.inside, atol=1e-5)
    assert not probabilities[case.rows == np.inf].any()


def test_superpixels_and_cooccurrence_each_improve_on_a_dense_kernel():
    rng = np.random.default_rng(0)
    y, x = np.indices((48, 72))
    truth = x // 24
    scores = 2 * np.eye(4)[truth] + 7 * gaussian_filter(rng.normal(size=(48, 72, 4)), (2, 2, 0))
    scores[:24, 48:, 3] += 3
    kernel = cc.GaussianKernel(np.stack([y, x], axis=-1) / 2, 2)
    model = cc.Model(-scores)

    def errors():
        return (cc.mean_field(model, [kernel]).argmax(axis=-1) != truth).sum()

    alone = errors()
    pairs = np.zeros((4, 4))
    pairs[0, 3] = pairs[3, 0] = 1500
    model.add(cc.Cooccurrence(pairs))
    with_cooccurrence = errors()
    model.add(cc.RobustPn(0.3), cc.Regions(y // 24 * 3 + x // 24), 400)
    assert 4 * errors() < 2 * with_cooccurrence < alone
    np.testing.assert_array_equal(*(cc.mean_field(model, [kernel], threads=threads) for threads in (1, 3)))


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ((cc.Curvature(3), [(0, 1, 2)]), "Curvature"),
        ((cc.MaxLabels(2),), "MaxLabels"),
        ((cc.LabelSetFunction(len),), "LabelSetFunction"),
    ],
)
def test_a_term_that_is_not_taken_is_named(term, name):
    with pytest.raises(TypeError, match=f"cannot take {name}"):
        cc.mean_field(cc.Model(np.zeros((3, 3))).add(*term))


@pytest.mark.parametrize(("n", "n_labels", "inside"), [(20, 1, True), (20, 3, False), (1, 3, True)])
def test_models_with_hardly_a_choice(n, n_labels, inside):
    model = cc.Model(np.zeros((n, n_labels)), np.full(n, inside))
    model.add(cc.TruncatedLinear(), [(0, n - 1)]).add(cc.RobustPn(), [range(n)]).add(cc.LabelCosts(3))
    np.testing.assert_allclose(cc.mean_field(model), inside / n_labels, atol=1e-5)


def test_a_function_sees_only_the_candidates():
    unary = cc.Candidates([0, 0, 1, 1], [1, 2, 1, 3], [0.0, 0.5, 1.0, 0.0])
    inverse = cc.Function(lambda x: np.nan if x[0] * x[1] == 0 else 1 / (x[0] * x[1]))
    case = Case(np.array([[np.inf, 0, 0.5, np.inf], [np.inf, 1, np.inf, 0]]))
    case.add(None, lambda c, x: 1 / (x[0] * x[1]), None, [(0, 1)], 1)
    probabilities = cc.mean_field(cc.Model(unary).add(inverse, [(0, 1)]), iterations=20)
    np.testing.assert_allclose(probabilities, updated(case, probabilities), atol=1e-5)


def test_a_huge_price_that_must_be_paid_changes_nothing():
    unary = np.array([[0, 1, np.inf], [0, 2, 1]])
    probabilities = cc.mean_field(cc.Model(unary).add(cc.SubsetCost({0, 1}, 1e12)))
    np.testing.assert_allclose(probabilities, softmax(-unary, axis=1), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_constraints_hold_where_single_updates_cannot_meet_them(seed):
    rng = np.random.default_rng(seed)
    model = cc.Model(5 * rng.random((8, 6, 5)), rng.random((8, 6)) < 0.9)
    model.add(cc.Table(np.where(np.tri(5, k=-1), np.inf, 0)), cc.Stencil([(0, 0), (1, 0)]))
    probabilities = cc.mean_field(model)
    chances_of_breach = np.einsum("yxa,ab,yxb->yx", probabilities[:-1], np.tri(5, k=-1), probabilities[1:])
    assert chances_of_breach.max() < 1e-4
    assert ((probabilities > 0.1) & (probabilities < 0.9)).any()
