"""`Problem.pair_cost` describes the same costs as enumerating the potential."""

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.problem._problem import prepare
from cliquecut.problem._tables import tabulate

N_LABELS = 5
TABLE = np.random.default_rng(0).random((N_LABELS, N_LABELS))


def prepared(potential, scopes):
    problem = prepare(cc.Model(np.zeros((3, N_LABELS))).add(potential, scopes, 2.0))
    (term,) = problem.terms
    (part,) = term.parts
    return problem, term, part


@pytest.mark.parametrize(
    "potential",
    [cc.Potts(), cc.TruncatedLinear(), cc.TruncatedLinear(1), cc.TruncatedQuadratic(5), cc.Table(TABLE)],
    ids=repr,
)
def test_pair_cost_agrees_with_the_enumerated_tables(potential):
    problem, term, part = prepared(potential, [(0, 1), (2, 1)])
    cost = problem.pair_cost(term, part, most_labels=N_LABELS)
    a, b = np.indices((N_LABELS, N_LABELS))
    described = cost.table if len(cost.table) else np.minimum(abs(a - b) ** cost.power, cost.cap)
    assert (tabulate(part, part.ids(), a.shape) == 2.0 * described).all()


def test_a_table_past_the_limit_and_a_triple_have_no_pair_cost():
    problem, term, part = prepared(cc.Table(TABLE), [(0, 1)])
    assert problem.pair_cost(term, part, most_labels=N_LABELS - 1) is None
    problem, term, part = prepared(cc.Potts(), [(0, 1, 2)])
    assert problem.pair_cost(term, part, most_labels=N_LABELS) is None
