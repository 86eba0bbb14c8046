import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import Case, random_case

import cliquecut as cc

seeds = st.integers(0, 2**31)


def assert_no_swap_helps(case, result):
    energies = case.energies()
    for pair in itertools.combinations(range(case.unary.shape[-1]), 2):
        choices = (pair if label in pair else [max(label, 0)] for label in result.labels.ravel())
        assert energies[np.ix_(*choices)].min() >= result.energy - 1e-7


@given(seeds)
def test_no_swap_improves_the_result_of_swap(seed):
    case = random_case(seed, ["potts", "quadratic"], hard=False, signed=False)
    assert_no_swap_helps(case, cc.solve(case.model(), "swap", init=np.zeros(case.unary.shape[:-1])))


def test_nor_when_it_goes_one_direction_at_a_time(tiny_chunks):
    for seed in range(150):
        case = random_case(seed, ["quadratic", "linear"], shape=(2, 4), hard=False, signed=False)
        assert_no_swap_helps(case, cc.solve(case.model(), "swap", init=np.zeros((2, 4))))


@settings(max_examples=200)
@given(seeds)
def test_fusing_is_exact_on_a_tree_whatever_the_costs(seed):
    rng = np.random.default_rng(seed)
    case, tables = Case(rng.random((7, 4))), rng.random((6, 4, 4)) * 3
    edges = [(rng.integers(i), i) for i in range(1, 7)]
    case.add(cc.Tables(tables), lambda c, x: tables[c][tuple(x)], edges, edges, 1)
    first, second = rng.integers(4, size=(2, 7))
    fused = cc.fuse(case.model(), first, second)
    assert ((fused.labels == first) | (fused.labels == second)).all()
    assert fused.energy == pytest.approx(case.energies()[np.ix_(*zip(first, second, strict=True))].min())


@given(seeds)
def test_fusing_never_loses_to_either_labelling(seed):
    case = random_case(seed, n_labels=3)
    pair = np.random.default_rng(seed).integers(3, size=(2, *case.unary.shape[:-1]))
    assert cc.fuse(case.model(), *pair).energy <= min(map(case.energy, pair)) + 1e-9


def test_the_improve_step_decides_what_the_roof_leaves_open():
    # An odd cycle of repulsions without unaries: roof duality alone labels nothing.
    model = cc.Model(np.zeros((9, 3))).add(cc.Table(np.eye(3)), [(i, (i + 1) % 9) for i in range(9)])
    assert cc.fuse(model, np.zeros(9), np.ones(9)).energy == 1


@pytest.mark.parametrize(
    ("name", "method", "peer"), [("tsukuba", "expansion", 371_297), ("venus", "swap", 3_142_501)]
)
def test_the_peers_energies_are_reached(problems, name, method, peer):
    problem = getattr(problems, name)()
    assert problem.energy(cc.solve(problem.model(), method).labels) <= 1.002 * peer
