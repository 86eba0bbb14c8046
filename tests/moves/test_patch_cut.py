"""Binary models on patches, against dynamic programming over the rows of a narrow image."""

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.moves._patch_cut import cut_patches
from cliquecut.problem._problem import prepare
from cliquecut.solvers._run import Run

SHAPE = (300, 4)
SQUARE = cc.Stencil([(0, 0), (0, 1), (1, 0), (1, 1)])
CORNERS = np.moveaxis(np.indices((2,) * 4), 0, -1)
# A concave function of a weighted count, less a modular one: submodular, and without any symmetry.
TABLE = 60 * np.sqrt(CORNERS @ [1.0, 2.3, 0.7, 1.6]) - CORNERS @ [31.0, 50.0, 22.0, 40.0]


def minimum(unary, table, weights):
    rows = np.indices((2,) * SHAPE[1]).reshape(SHAPE[1], -1).T
    above = rows[:, None]
    below = rows[None]
    patches = table[above[..., :-1], above[..., 1:], below[..., :-1], below[..., 1:]]
    row_costs = unary[:, np.arange(SHAPE[1]), rows].sum(axis=2)
    weights = np.broadcast_to(weights, (SHAPE[0] - 1, SHAPE[1] - 1))
    best = row_costs[0]
    for row_weights, costs in zip(weights, row_costs[1:], strict=True):
        best = (best[:, None] + patches @ row_weights).min(axis=0) + costs
    return best.min()


def costs_of(case):
    rng = np.random.default_rng(0)
    unary = 100 * rng.random((*SHAPE, 2))
    weights = 2 * rng.random((SHAPE[0] - 1, SHAPE[1] - 1))
    pinned = unary.copy()
    pinned[::17, 0, 0] = np.inf
    pinned[::13, 2, 1] = 1e30
    # Its two halves are independent, so that rounding breaks its submodularity.
    barely = (
        0.1 * np.sqrt(CORNERS @ [2, 3, 0, 0])
        + 0.3 * np.sqrt(CORNERS @ [0, 0, 5, 7])
        - CORNERS @ [0.1, 0.1, 0.5, 0.6]
    )
    return {
        "whole": (unary.round(), TABLE.round(), 1),
        "whole weights": (unary.round(), TABLE.round(), weights.round()),
        "large": (unary.round() * 1001, TABLE.round() * 1003, 7),
        "floats": (unary, TABLE, 0.7),
        "tiny": (unary * 1e-9, TABLE * 1e-9, 1),
        "float weights": (unary, TABLE, weights),
        "float weights, whole table": (unary, TABLE.round(), weights),
        "few cliques": (unary, TABLE, weights * (weights > 1.5)),
        "negative weight": (unary, -TABLE, -1),
        "pinned": (pinned, TABLE, 1),
        "barely submodular": (unary / 100, barely, 1),
    }[case]


def begun(model):
    run = Run(prepare(model), "sospd")
    run.begin()
    return run


@pytest.mark.parametrize(
    "case",
    [
        "whole",
        "whole weights",
        "large",
        "floats",
        "tiny",
        "float weights",
        "float weights, whole table",
        "few cliques",
        "negative weight",
        "pinned",
        "barely submodular",
    ],
)
def test_the_minimum_is_found_and_proved(case):
    unary, table, weights = costs_of(case)
    run = begun(cc.Model(unary).add(cc.Table(table), SQUARE, weights))
    assert cut_patches(run)
    assert run.energy == pytest.approx(minimum(unary, table, weights), rel=1e-12, abs=0)
    assert run.bound <= run.energy


@pytest.mark.parametrize("method", ["auto", "sospd", "expansion", "swap"])
def test_pairs_and_a_mask_may_come_with_the_patches(method):
    unary, table, _ = costs_of("whole")
    mask = np.ones(SHAPE, bool)
    mask[-1] = False
    model = cc.Model(unary, mask=mask).add(cc.Table(table), SQUARE)
    model.add(cc.Potts(), cc.Stencil([(0, 1), (1, 0)]), 9)
    result = cc.solve(model, method)

    unary[-1] = 0
    weights = np.ones((SHAPE[0] - 1, 1)) * mask[1:, :1]
    with_diagonal = table + 9 * (CORNERS[..., 1] != CORNERS[..., 2])
    assert (result.status, result.energy) == ("optimal", minimum(unary, with_diagonal, weights))


def test_edits_are_solved_exactly():
    unary, table, _ = costs_of("whole")
    incremental = cc.Incremental(cc.Model(unary.copy()).add(cc.Table(table), SQUARE))
    for row in (5, 100):
        label = 1 - incremental.solve().labels[row, 1]
        incremental.fix((row, 1), label)
        unary[row, 1, 1 - label] = np.inf
        assert incremental.solve().energy == minimum(unary, table, 1)


def test_other_costs_are_left_to_the_engine():
    unary, _, weights = costs_of("float weights")
    one_huge = weights.copy()
    one_huge[7, 1] = 1e15
    hard = np.where(CORNERS.sum(axis=-1) == 2, np.inf, TABLE)
    for table, each in ((-TABLE, 1), (TABLE, weights - 0.1), (TABLE, one_huge), (hard, 1)):
        run = begun(cc.Model(unary).add(cc.Table(table), SQUARE, each))
        assert not cut_patches(run)
        assert run.bound == -np.inf
