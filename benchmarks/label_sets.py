"""The default call under label-set costs, on one thread: scenes of 150 classes, and what such a cost adds"""

from functools import partial

import numpy as np
from scipy import ndimage, spatial

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, in_turns, row

SIDE = 48
CELL = 6  # the reference pools the unaries over squares of this side
CLASSES = 150


def scene_parsing(seed, *, hard):
    """Return weak unaries for the classes of 25 kinds of scene, and pair costs learned from such scenes.

    If `hard`, classes that were never seen together are forbidden.
    """
    rng = np.random.default_rng(seed)
    scenes = np.array([rng.choice(CLASSES, 16, replace=False) for _ in range(25)])
    seen = np.zeros((5000, CLASSES), bool)
    np.put_along_axis(seen, rng.permuted(scenes[rng.integers(25, size=5000)], axis=1)[:, :8], True, axis=1)

    pixels = np.indices((SIDE, SIDE)).transpose(1, 2, 0)
    objects = spatial.KDTree(rng.uniform(0, SIDE, (14, 2))).query(pixels)[1]
    truth = rng.choice(scenes[0, :9], 14)[objects]
    noise = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE, CLASSES)), (4, 4, 0))
    scores = noise / noise.std() + 2.0 * (truth[..., None] == np.arange(CLASSES))

    together = seen.T.astype(float) @ seen
    given = np.divide(
        together, together.diagonal(), out=np.ones_like(together), where=together.diagonal() > 0
    )
    either_given_other = (1 - (1 - given) * (1 - given.T)).clip(1e-6, 1)
    pairs = (0.003 if hard else 0.03) * SIDE**2 * np.abs(np.log(either_given_other))
    pairs[hard & (together == 0) & (pairs > 0)] = np.inf
    return scores.max(axis=-1, keepdims=True) - scores, pairs


def grown(pooled, pairs, first):
    """From one label, add the most useful one while that helps. Return the cost and the labels."""
    used = [first]
    paid = 0.0
    while True:
        least = pooled[:, used].min(axis=1)
        fees = pairs[used].sum(axis=0)
        totals = np.minimum(least[:, None], pooled).sum(axis=0) + fees
        if totals.min() > least.sum() - 1e-6:
            return least.sum() + paid, used
        used.append(totals.argmin())
        paid += fees[used[-1]]


def compare(seed, *, hard):
    unary, pairs = scene_parsing(seed, hard=hard)
    model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(4)).add(cc.Cooccurrence(pairs))

    def set_first():
        pooled = unary.reshape(SIDE // CELL, CELL, -1, CELL, CLASSES).sum(axis=(1, 3)).reshape(-1, CLASSES)
        used = np.array(min(grown(pooled, pairs, label) for label in range(CLASSES))[1])
        return cc.solve(model, "expansion", init=used[unary[..., used].argmin(axis=-1)], threads=1)

    ours, theirs = in_turns([lambda: cc.solve(model, threads=1), set_first], 2)
    figures = [
        text for seconds, result in (ours, theirs) for text in (f"{result.energy:,.1f}", f"{seconds:.2f}")
    ]
    row(f"scene {seed}, {'hard' if hard else 'soft'}", ours[1].method, *figures)


def added_time(make):
    """Time the default under a mild cost for each label, a strong one and a budget, against none."""
    problem = make()
    plain = cc.solve(problem.model(), threads=1)
    n_used = len(np.unique(plain.labels))
    costs = [cc.LabelCosts(share * plain.energy / n_used) for share in (0.001, 0.2)]
    models = [problem.model(), *(problem.model().add(cost) for cost in (*costs, cc.MaxLabels(n_used // 4)))]
    (seconds, _), *others = in_turns([partial(cc.solve, model, threads=1) for model in models], 2)
    cells = [f"{time / seconds:.1f}×, {len(np.unique(result.labels))} labels" for time, result in others]
    row(make.__name__, f"{seconds:.2f} s, {n_used} labels", *cells)


def run(problems):
    header("job", "method", "energy", "seconds", "the reference's energy", "its seconds")
    for seed in (1, 4):
        for hard in (False, True):
            compare(seed, hard=hard)
    header("problem", "no label-set cost", "0.1% of the energy", "20%", "a budget of a quarter")
    for make in (
        energies.motorcycle,
        energies.motorcycle_swap,
        energies.motorcycle_curvature,
        energies.camera_foe,
        energies.camera_total_variation,
    ):
        added_time(make)
