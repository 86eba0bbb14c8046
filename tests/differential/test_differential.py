"""A brief, seeded run of the differential tester."""

import dataclasses
import math

import numpy as np
import pytest

import cliquecut as cc
from differential.judge import faults, trial
from differential.planted import Planted
from differential.small import Small


@pytest.mark.parametrize("first", range(0, 200, 25))
def test_small_models(first):
    for seed in range(first, first + 25):
        assert [(seed, method, found) for method, _, found in trial(Small(seed), seed) if found] == []


@pytest.mark.parametrize("seed", range(6))
def test_planted_models(seed):
    methods = ("auto", "expansion", "swap", "fusion", "trws")
    assert [(method, found) for method, _, found in trial(Planted(seed), seed, methods) if found] == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_negative_weight_on_tables_that_are_padded_with_inf():
    assert not any(found for _, _, found in trial(Small(236), 236, [cc.SoSPD(guaranteed=True)]))


def test_the_judge_sees_false_claims():
    case = Planted(0)
    start = cc.solve(case.model(), time_limit=0)
    assert start.energy > math.fsum(case.costs(case.best()))
    assert not faults(case, start, None, case.best())
    for lie in ({"status": "optimal"}, {"status": "infeasible"}, {"labels": np.zeros(case.shape, int)}):
        assert faults(case, dataclasses.replace(start, **lie), None, case.best())


@pytest.mark.parametrize("seed", [1199, 1899])
def test_a_threaded_cut_that_starts_again_in_coarser_steps(seed):
    case = Planted(seed)
    result = cc.solve(case.model(), "expansion", init=case.start(np.random.default_rng(0)), threads=2)
    assert result.energy == math.fsum(case.costs(case.best()))
