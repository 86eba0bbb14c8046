"""Claims of the two papers that no test of a single module covers. `docs/papers.md` lists them all."""

import itertools

import numpy as np
import pytest
from reference import SET_COSTS, Case, add_random_term, random_case, subsets, violation
from scipy.optimize import linprog

import cliquecut as cc
from cliquecut.flow._bounds import raise_levels
from cliquecut.moves._kinds import Expand, Fuse
from cliquecut.moves.engine import NetworkOptions
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run
from cliquecut.solvers.programs._highs import Effort
from cliquecut.solvers.programs._search import solve_whole
from cliquecut.solvers.sospd._primal_dual import PrimalDual


def begun(model):
    run = Run(prepare(model), "sospd")
    run.begin()
    return run


def triples_case(seed):
    """Random tables on three triples, so that few moves are submodular."""
    rng = np.random.default_rng(seed)
    case, table = Case(rng.integers(0, 30, (6, 4))), rng.integers(0, 40, (4, 4, 4))
    scopes = [rng.permutation(6)[:3] for _ in range(3)]
    case.add(cc.Table(table), lambda c, x: table[tuple(x)], scopes, scopes, 1)
    return case


def algorithm_1(table):
    column = np.array(table, np.int64).reshape(-1, 1)
    raise_levels(column, np.ndim(table), 1, np.empty_like(column), np.zeros(1, np.int64))
    return column.reshape(np.shape(table))


def test_algorithm_1_can_miss_the_fourth_condition():
    table = np.array([[9, 9], [0, 9]])
    assert algorithm_1(table).tolist() == [[9, 14], [5, 9]]
    assert cc.submodular_upper_bound(table).tolist() == [[9, 9], [9, 9]]


@pytest.mark.parametrize("seed", range(10))
def test_a_move_minimises_the_upper_bound(seed):
    case, rng = triples_case(seed), np.random.default_rng(seed)
    scale = 2**16  # Algorithm 1 rounds up, which the solver does in far finer steps than whole costs
    engine = PrimalDual(begun(case.model()), NetworkOptions("levels", all_tables=True))
    engine.start()
    for _ in range(4):
        before = engine.labels.copy()
        proposal = (before + rng.integers(1, 4, 6, dtype=np.int32)) % 4
        choices = np.column_stack([before, proposal])
        moved = np.indices((2,) * 6)
        bound = sum(case.rows[i, choices[i]][moved[i]] for i in range(6))
        for scope, cost in case.cliques:
            table = np.reshape([cost(x) for x in itertools.product(*choices[scope])], (2, 2, 2))
            table = algorithm_1(table * scale)
            assert violation(table) <= 0
            bound = bound + table[tuple(moved[scope])] / scale
        engine.move(Fuse(proposal))
        assert bound[tuple((engine.labels != before).astype(int))] == pytest.approx(bound.min(), abs=0.01)
        assert case.energy(engine.labels) <= bound.min() + 0.01 <= case.energy(before) + 0.01


@pytest.mark.parametrize("seed", range(10))
def test_the_duals_do_not_steer_a_move(seed):
    model, rng = triples_case(seed).model(), np.random.default_rng(seed)
    with_duals, without = (
        PrimalDual(begun(model), NetworkOptions("levels", all_tables=True)) for _ in range(2)
    )
    with_duals.start()
    for alpha in [*range(4)] * 2:
        with_duals.duals[alpha] += rng.normal(0, 50, with_duals.duals.shape[1])
        for engine in (with_duals, without):
            engine.move(Expand(alpha), alpha)
        assert (with_duals.labels == without.labels).all()


def ring_case(seed, signed):
    """Four variables in a ring, with three labels, random pair costs and one label-set cost."""
    rng = np.random.default_rng(seed)
    case, tables = Case(rng.integers(0, 12, (4, 3))), rng.integers(0, 9, (4, 3, 3))
    ring = [(i, (i + 1) % 4) for i in range(4)]
    case.add(cc.Tables(tables), lambda c, x: tables[c][tuple(x)], ring, ring, 1)
    values = dict(zip(subsets(3), [0, *rng.integers(0, 30, 7).tolist()], strict=True))
    if not signed:
        values = {used: max(v for part, v in values.items() if part <= used) for used in values}
    case.terms.append((cc.LabelSetFunction(values.get),))
    case.set_costs.append(values.get)
    return case


def supplements_program(case, integral):
    """The least value of (4) under (5) to (10), line by line, and under (11) or else (12)."""
    (n, n_labels), (set_cost,) = case.rows.shape, case.set_costs
    labels, sets = range(n_labels), subsets(n_labels)
    costs = {(i, a): case.rows[i, a] for i in range(n) for a in labels}
    costs |= {used: set_cost(used) for used in sets}
    equations = [(dict.fromkeys([(i, a) for a in labels], 1), 1) for i in range(n)]  # (7)
    equations.append((dict.fromkeys(sets, 1), 1))  # (9)
    for (i, j), cost in case.cliques:
        costs |= {(i, j, a, b): cost([a, b]) for a in labels for b in labels}
        equations += [({(i, j, a, b): 1 for a in labels} | {(j, b): -1}, 0) for b in labels]  # (5)
        equations += [({(i, j, a, b): 1 for b in labels} | {(i, a): -1}, 0) for a in labels]  # (6)
    at_most_zero = [{(i, a): -1 for i in range(n)} | {used: 1} for used in sets for a in used]  # (8)
    for i, a in itertools.product(range(n), labels):
        at_most_zero.append({used: -1 for used in sets if a in used} | {(i, a): 1})  # (10)

    def matrix(rows):
        return [[row.get(column, 0) for column in costs] for row in rows]

    left, right = zip(*equations, strict=True)
    inequalities = matrix(at_most_zero), np.zeros(len(at_most_zero))
    return linprog(list(costs.values()), *inequalities, matrix(left), right, (0, 1), integrality=integral).fun


@pytest.mark.parametrize("seed", range(20))
def test_the_full_program_is_the_supplements(seed):
    case = ring_case(seed, signed=seed % 2)
    optimum = case.optimum()
    assert supplements_program(case, integral=1) == pytest.approx(optimum)
    exact = cc.solve(case.model(), cc.Exact(formulation="full"))
    assert (exact.energy, exact.status) == (optimum, "optimal")
    relaxed = cc.solve(case.model(), cc.LP(formulation="full"))
    assert supplements_program(case, integral=0) - 1e-6 <= relaxed.lower_bound <= optimum


@pytest.mark.parametrize("seed", range(20))
def test_the_compact_program_finds_the_optimum(seed):
    """HiGHS gets the program itself, since `Exact` would first try moves and messages."""
    case = random_case(seed, ["tables", *SET_COSTS], hard=False, terms=3)
    add_random_term(case, np.random.default_rng(seed), "cooccurrence")
    run = begun(case.model())
    solve_whole(run, Effort(), full=False)
    run.close()
    assert run.energy == pytest.approx(case.optimum()) == run.bound


@pytest.mark.parametrize("seed", range(10))
def test_messages_run_on_the_pairwise_form(seed):
    case = ring_case(seed, signed=False)
    form = cc.pairwise_form(case.model())
    assert {part.size for part in prepare(form.model).parts()} == {2}
    for method in ("bp", "trws"):
        result = cc.solve(form.model, method)
        assert case.energy(form.labels(result.labels)) <= result.energy
    assert -np.inf < result.lower_bound <= case.optimum()


def test_one_cost_for_all_subsets_of_a_set():
    """This is (28) and (29), less a constant: a reward for using any label outside the set."""
    cost = cc.SubsetCost([2, 3], -5)
    assert [5 + cost(used) for used in subsets(4)] == [5 * (used <= {0, 1}) for used in subsets(4)]
