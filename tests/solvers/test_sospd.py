import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Case, random_case, submodular_table

import cliquecut as cc
from cliquecut.moves._kinds import Expand
from cliquecut.moves.engine import NetworkOptions
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run
from cliquecut.solvers.sospd._primal_dual import PrimalDual

seeds = st.integers(0, 2**31)


def positive_case(seed):
    """Meets the theorem's premises: no negative cost, and every mixed labelling costs something."""
    rng = np.random.default_rng(seed)
    case = Case(rng.integers(0, 15, (6, 3)))
    for size in (2, 3, 4):
        table, scopes = rng.integers(2, 9, (3,) * size), [rng.permutation(6)[:size] for _ in range(2)]
        table[(np.arange(3),) * size] = rng.integers(0, 3, 3)
        case.add(
            cc.Table(table), lambda c, x, table=table: table[tuple(x)], scopes, scopes, rng.integers(1, 3, 2)
        )
    scopes = [range(5)]
    case.add(cc.Potts(), lambda c, x: len(set(x)) > 1, scopes, scopes, 3)
    return case


@given(seeds)
def test_the_three_invariants(seed):
    case = positive_case(seed)
    run = Run(prepare(case.model()), "sospd")
    run.begin()
    engine = PrimalDual(run, NetworkOptions("levels", guaranteed=True, all_tables=True))
    engine.start()

    def cliques():
        values = [
            engine.duals_of_part(i)[:, c] for i, (_, ids) in enumerate(engine.parts) for c in range(len(ids))
        ]
        return [(scope, cost, lam) for (scope, cost), lam in zip(case.cliques, values, strict=True)]

    def assert_tight():
        heights = case.rows
        for scope, cost, lam in cliques():
            x = engine.labels[scope]
            assert lam[x, range(len(x))].sum() == pytest.approx(cost(x.tolist()), abs=1e-6)
            heights[scope] += lam.T
        assert pytest.approx(heights, abs=1e-6) == engine.heights.T
        assert heights[range(6), engine.labels].sum() == pytest.approx(case.energy(engine.labels))

    assert_tight()
    for alpha in itertools.cycle(range(3)):
        if engine._flows.is_settled(alpha):
            break
        engine.move(Expand(alpha), alpha)
        assert_tight()
    assert (engine.heights[engine.labels, range(6)] <= engine.heights.min(axis=0) + 1e-6).all()
    for scope, cost, lam in cliques():
        every = list(itertools.product(range(3), repeat=len(scope)))
        ratio = len(scope) * max(map(cost, every)) / min(cost(y) for y in every if len(set(y)) > 1)
        assert all(lam[y, range(len(y))].sum() <= ratio * cost(y) + 1e-6 for y in every)


@given(seeds, st.sampled_from(["expansion", "best_height", "gradient"]))
def test_the_guarantee_against_brute_force(seed, proposals):
    case = positive_case(seed)
    result = cc.solve(case.model(), cc.SoSPD(guaranteed=True, proposals=proposals))
    assert result.energy / result.ratio - 1e-6 <= result.lower_bound <= case.optimum()


def test_the_ratio_is_the_clique_size_for_potts_and_absent_for_curvature():
    unary, scopes = np.random.default_rng(0).random((10, 9)), [range(10)]
    assert cc.solve(cc.Model(unary).add(cc.Potts(), scopes), cc.SoSPD(guaranteed=True)).ratio == 10
    bent = cc.solve(cc.Model(unary).add(cc.Curvature(4), cc.Stencil([0, 1, 2])), cc.SoSPD(guaranteed=True))
    assert bent.ratio is None
    assert bent.lower_bound > -np.inf


@given(seeds)
def test_no_expansion_improves_a_result_whose_moves_are_submodular(seed):
    case = random_case(seed, ["potts", "linear"], hard=False, signed=False)
    result, energies = cc.solve(case.model(), "sospd"), case.energies()
    for alpha in range(case.unary.shape[-1]):
        reachable = energies[np.ix_(*([label, alpha] for label in result.labels.ravel().clip(0)))]
        assert reachable.min() >= result.energy - 1e-7


@pytest.mark.parametrize("seed", range(12))
def test_redoing_only_what_changed_gives_the_same_labels(seed, request, monkeypatch):
    rng = np.random.default_rng(seed)
    model = cc.Model(rng.integers(0, 30, (24, 30, 5)), mask=rng.random((24, 30)) < 0.97)
    potential, line = (cc.Curvature(4), [0, 1, 2]) if seed % 2 else (cc.TruncatedQuadratic(4), [0, 1])
    model.add(potential, cc.Stencil([(0, i) for i in line]), 3).add(
        potential, cc.Stencil([(i, 0) for i in line]), 3
    )
    if seed % 3 == 0:
        model.add(cc.Potts(), rng.integers(720, size=(40, 2)), 6)
    request.getfixturevalue("tiny_chunks")
    lazy = cc.solve(model, "sospd", threads=1)
    monkeypatch.setattr("cliquecut.moves.engine._engine.spare_bytes", lambda *_: 0)
    assert (lazy.labels == cc.solve(model, "sospd", threads=1).labels).all()


@pytest.mark.parametrize("size", [10, 12])
def test_the_largest_cliques_are_solved_exactly(size):
    rng = np.random.default_rng(size)
    case, table = Case(rng.integers(-9, 9, (13, 2))), submodular_table(rng, size)
    scopes = [rng.permutation(13)[:size] for _ in range(3)]
    case.add(cc.Table(table), lambda c, x: table[tuple(x)], scopes, scopes, 1)
    result = cc.solve(case.model(), "sospd")
    assert (result.status, result.energy, result.lower_bound) == ("optimal", case.optimum(), case.optimum())


def ramp_model():
    """The optimum is a ramp, which no expansion reaches from a flat start."""
    unary = np.ones((6, 6)) - np.eye(6)
    return cc.Model(unary).add(cc.Curvature(9), cc.Stencil([0, 1, 2]), 9)


def _generator(labels, rng):
    yield np.arange(6)
    assert labels.tolist() == list(range(6))


@pytest.mark.parametrize(
    "proposals",
    [
        lambda: [np.ones(6), range(6)],
        lambda: np.array([range(6)]),
        lambda: iter([range(6)]),
        lambda: itertools.repeat(range(6)),
        lambda: lambda labels, rng: np.arange(6),
        lambda: _generator,
    ],
)
def test_own_proposals(proposals):
    assert cc.solve(ramp_model(), cc.SoSPD(proposals=proposals()), init=np.zeros(6)).energy == 0


@pytest.mark.parametrize(
    "options",
    [{"proposals": "gradeint"}, {"proposals": 3}, {"proposals": [[9] * 6]}, {"bound": "x"}, {"patience": 0}],
)
def test_bad_options(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        cc.solve(ramp_model(), cc.SoSPD(**options))


@pytest.mark.parametrize(
    ("name", "proposals", "energy"),
    [("teddy_curvature", "expansion", 25_069_188), ("camera_foe", "gradient", 27_289.3)],
)
def test_the_authors_energies_are_reached(problems, name, proposals, energy):
    problem = getattr(problems, name)()
    assert problem.energy(cc.solve(problem.model(), cc.SoSPD(proposals=proposals)).labels) <= 1.001 * energy
