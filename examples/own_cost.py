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


model = cc.Model(np.zeros((*wrapped.shape, 8)))
for axis, step in enumerate([(1, 0), (0, 1)]):
    model.add(cc.Function(jump, np.diff(wrapped, axis=axis)), cc.Stencil([(0, 0), step]))
# The default method finds the optimum. On a large image it says "converged" and not "optimal",
# since a proof would have to look at every edge's costs.
turns = cc.solve(model).labels
unwrapped = wrapped + 2 * np.pi * turns  # known up to a whole number of turns, the same everywhere
assert np.std(unwrapped - truth) < 0.6

figure, panels = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
for panel, title, shown, colours in zip(
    panels, ("Wrapped", "Unwrapped"), (wrapped, unwrapped), ("twilight", "viridis"), strict=True
):
    figure.colorbar(panel.imshow(shown, colours, interpolation="nearest"), label="radians")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("own_cost.png", dpi=90)
