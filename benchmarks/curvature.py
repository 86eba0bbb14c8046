"""The default method under curvature priors, beside SoSPD's expansions."""

import numpy as np

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, in_turns, row
from benchmarks.problem_set import available

TRIPLES = (((0, 0), (1, 0), (2, 0)), ((0, 0), (0, 1), (0, 2)))


def slanted_planes(side=120, n_labels=64):
    """Noisy matching costs around planes whose slopes are -1, 0 or 1."""
    rng = np.random.default_rng(0)
    places = np.indices((side, side)).transpose(1, 2, 0)
    centres = rng.integers(side, size=(side * side // 500, 2))
    cell = ((places[:, :, None] - centres) ** 2).sum(axis=-1).argmin(axis=-1)
    heights = ((places - centres[cell]) * rng.integers(-1, 2, centres.shape)[cell]).sum(axis=-1)
    truth = (n_labels // 2 + heights).clip(0, n_labels - 1)
    unary = 6 * rng.random((side, side, n_labels))
    unary += np.abs(truth[..., None] - np.arange(n_labels)).clip(max=2)

    def model():
        built = cc.Model(unary)
        for offsets in TRIPLES:
            built.add(cc.Curvature(4), cc.Stencil(offsets))
        return built

    return model


def run(problems):
    models = {name: problem.model for name, problem in available(["teddy_curvature"], problems)}
    models["motorcycle_curvature"] = energies.motorcycle_curvature().model
    models["slanted_planes"] = slanted_planes()
    header("problem", "sospd's energy", "seconds", "the default's", "seconds", "passes sospd's after")
    for name, model in models.items():
        jobs = [lambda model=model, how=how: cc.solve(model(), how, threads=1) for how in ("sospd", "auto")]
        (moves_seconds, moves), (seconds, default) = in_turns(jobs, 3)
        passed = min((past.time for past in default.history if past.energy <= moves.energy), default=np.inf)
        building = seconds - default.time
        cells = f"{default.energy / moves.energy - 1:+.2%}", f"{seconds:.2f}", f"{building + passed:.3f}"
        row(name, f"{moves.energy:,.0f}", f"{moves_seconds:.2f}", *cells)
