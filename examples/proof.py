"""Watch the gap between the energy and its lower bound close to a proof."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import cliquecut as cc

noisy = data.camera()[60:260:2, 160:360:2] / 32 + np.random.default_rng(0).normal(0, 0.8, (100, 100))
model = cc.Model(np.rint(10 * (noisy[..., None] - np.arange(8)) ** 2))
model.add(cc.TruncatedQuadratic(4), cc.Neighbors(4), 7)
result = cc.solve(model, "exact", time_limit=120)
assert result.status == "optimal"

time, energy, bound = np.transpose(result.history)
figure, panels = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=(1, 2), layout="constrained")
panels[0].imshow(result.labels, "gray")
panels[0].set(title="The optimum", xticks=[], yticks=[])
panels[1].step(time, energy - result.energy, where="post", label="energy")
panels[1].step(time, bound - result.energy, where="post", label="lower bound")
panels[1].set(xlabel="seconds", ylabel="distance from the optimum", yscale="symlog")
panels[1].legend()
figure.savefig("proof.png")
