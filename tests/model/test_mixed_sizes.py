"""Lists of cliques that differ in size."""

import itertools

import numpy as np
import pytest
from reference import SPREAD, Case, robust_cost, spread

import cliquecut as cc

SCOPES = [[0, 1, 2], [4, 5], [0, 1, 2, 3, 4, 5, 6], [3], [6, 2], [5, 5, 1], [7, 6, 5, 4, 3, 2, 1, 0]]


def case_of(kind, masked):
    rng = np.random.default_rng(0)
    tables = [rng.random((2,) * len(scope)) for scope in SCOPES]
    gamma = rng.random((len(SCOPES), 2))
    potential, cost = {
        "potts": (cc.Potts(), lambda c, x: len(set(x)) > 1),
        "robust": (cc.RobustPn(0.4, gamma), lambda c, x: robust_cost(x, 0.4, gamma[c])),
        "tables": (cc.Tables(tables), lambda c, x: tables[c][tuple(x)]),
    }[kind]
    case = Case(2 * rng.random((8, 2)), np.arange(8) != 7 if masked else None)
    case.add(potential, cost, SCOPES, SCOPES, rng.random(len(SCOPES)))
    return case


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("kind", ["potts", "robust", "tables"])
def test_energies_and_the_optimum_are_those_of_the_definition(kind, masked, tmp_path):
    case = case_of(kind, masked)
    model = case.model()
    every = list(itertools.product(range(2), repeat=8))
    assert [model.energy(x) for x in every] == pytest.approx([case.energy(x) for x in every])
    result = cc.solve(model)
    assert result.energy == pytest.approx(case.optimum())
    assert len(model.energy_by_term(result.labels)) == 2
    cc.write(model, tmp_path / "m.uai")
    assert cc.read(tmp_path / "m.uai").energy(np.maximum(result.labels, 0)) == pytest.approx(result.energy)


def test_a_function_sees_each_cliques_members_and_data():
    labels, scopes = np.array([0, 2, 1, 1]), [[0, 1], [1, 2, 3], [2, 0]]
    model = cc.Model(np.zeros((4, 3))).add(SPREAD, scopes)
    model.add(cc.Function(lambda x, scale: scale * x.sum(), [1, 10, 100]), scopes)
    assert model.energy(labels) == sum(spread(labels[scope]) for scope in scopes) + 2 + 40 + 100


def test_sets_are_cliques_where_order_does_not_matter():
    assert cc.Model(np.zeros((4, 2))).add(cc.Potts(), [{0, 1}, {2, 3}]).energy([0, 1, 1, 1]) == 1


@pytest.mark.parametrize(
    ("potential", "scopes", "message"),
    [
        (cc.Potts(), [[0, 1], [1, 2, 9]], r"scopes\[1\] holds 9"),
        (cc.Potts(), [[0, 1], []], r"scopes\[1\] has shape"),
        (cc.TruncatedLinear(), [[0, 1], [1, 2, 3]], "takes cliques of 2 members"),
        (cc.Table(np.eye(2)), [{0, 1}], "order"),
        (cc.Tables([np.eye(2), np.ones(2)]), [[0, 1], [1, 2]], "numbers of axes"),
        (cc.Tables([np.eye(2), np.ones(2)]), [[0], [1, 2]], "takes cliques of"),
    ],
)
def test_faults_are_named(potential, scopes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cc.Model(np.zeros((4, 2))).add(potential, scopes)
