"""What a result may and may not claim."""

import contextlib
import math
from unittest import mock

import numpy as np

import cliquecut as cc

METHODS = [
    *("auto", "exact", "expansion", "swap", "fusion", "sospd", "trws", "bp", "lp", "annealing"),
    cc.Fusion(proposals="jump"),
    cc.Exact(formulation="full"),
    cc.LP(formulation="full"),
    cc.SoSPD(guaranteed=True),
    cc.SoSPD(proposals="best_height"),
    cc.SoSPD(proposals="gradient", bound="flat"),
    cc.Fusion(proposals="blur_random"),
]


def faults(case, result, init, best):
    """What is wrong with a result. Sums are exact; each cost may be off by a few units in its last place."""
    paid, least = case.costs(result.labels), case.costs(best)
    energy, optimum = math.fsum(paid), math.fsum(least)
    noise, optimum_noise = (2e-15 * sum(abs(c) for c in costs if c < math.inf) for costs in (paid, least))
    allowed = 1e-7 * case.unit * len(paid) + 1e-11 * case.typical + 1e-13 * abs(optimum)
    # The manual's rule for the gap, with room for large cliques, which count several times.
    widest_gap = allowed + 1e-6 * case.typical * len(paid) + 1e-7 * abs(energy)
    checks = {
        "the energy is not that of the labels": result.energy != energy
        and not abs(result.energy - energy) <= 4 * noise,
        "labels outside the mask": ((result.labels.ravel() < 0) == case.inside).any(),
        "a bound above the optimum": max(r.lower_bound for r in result.history) > optimum + optimum_noise,
        "a false 'optimal'": result.status == "optimal" and not energy - optimum <= allowed,
        "'optimal' beside a gap": result.status == "optimal" and not result.gap <= widest_gap,
        "a false 'infeasible'": result.status == "infeasible" and optimum < math.inf,
        "worse than init": init is not None and energy > math.fsum(case.costs(init)) + noise + allowed,
    }
    return [f"{fault}: {result}, optimum {optimum!r}" for fault, found in checks.items() if found]


def trial(case, seed, methods=METHODS):
    """Each method's result on a case, with its faults. The seed picks `init`, the threads and the path."""
    rng, model, best = np.random.default_rng([seed, 1]), case.model(), case.best()
    limit = None if model.n_variables < 100 else 1
    for method in methods:
        init = case.start(rng) if rng.random() < 0.5 else None
        # Without elimination, small models take the path of wide ones: messages, then HiGHS.
        wide = mock.patch("cliquecut.factors._elimination._OVERHEAD", math.inf)
        with wide if rng.random() < 0.4 else contextlib.nullcontext():
            result = cc.solve(
                model, method, init=init, seed=seed, threads=int(rng.integers(1, 4)), time_limit=limit
            )
        yield method, result, faults(case, result, init, best)
