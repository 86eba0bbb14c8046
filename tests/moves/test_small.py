import numpy as np
import pytest

import cliquecut as cc
from cliquecut.moves._small import move_at_once
from cliquecut.problem._problem import prepare


@pytest.mark.parametrize("potential", [cc.Potts(), cc.TruncatedQuadratic(5)])
@pytest.mark.parametrize("is_cold", [False, True])
def test_swaps_in_one_kernel_end_as_the_engines_do(potential, is_cold):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        unary = rng.random((6, 7, 5)) if seed % 2 else rng.integers(9, size=(6, 7, 5))
        model = cc.Model(unary).add(potential, cc.Neighbors(), 0.2 if seed % 2 else 2)
        init = None if is_cold else rng.integers(5, size=(6, 7))
        assert move_at_once(prepare(model), None, swaps=True) is not None
        at_once = cc.solve(model, "swap", init=init)
        stepwise = cc.solve(model, "swap", init=init, callback=lambda _: False)
        assert at_once.labels.tolist() == stepwise.labels.tolist()
        assert at_once.energy == model.energy(at_once.labels)
