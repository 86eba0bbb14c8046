"""Unwrap a phase with a clique cost of one's own. A label is a pixel's number of whole turns."""

import math

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

y, x = np.indices((100, 140))
truth = 25 * np.exp(-((x - 60) ** 2 + (y - 50) ** 2) / 1200) + x / 12
wrapped = (truth + np.random.default_rng(0).normal(0, 0.5, truth.shape)) % (2 * np.pi)


def jump(turns, difference):
    return abs(2 * math.pi * (turns[1] - turns[0]) + difference)


model = cc.Model(np.broadcast_to(1e-3 * np.arange(8), (*wrapped.shape, 8)))  # prefer the fewest turns
for axis, step in enumerate([(1, 0), (0, 1)]):
    model.add(cc.Function(jump, np.diff(wrapped, axis=axis).ravel()), cc.Stencil([(0, 0), step]))
result = cc.solve(
    model, cc.Fusion(proposals=lambda turns, rng: (turns + rng.choice([-1, 1])).clip(0, 7), patience=10)
)
unwrapped = wrapped + 2 * np.pi * result.labels
assert np.std(unwrapped - truth) < 0.6

figure, panels = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
for panel, title, shown, colours in zip(
    panels, ("Wrapped", "Unwrapped"), (wrapped, unwrapped), ("twilight", "viridis"), strict=True
):
    figure.colorbar(panel.imshow(shown, colours), label="radians")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("own_cost.png")
