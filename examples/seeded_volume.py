"""Segment a noisy scan from a few seeds. Seeds are inf costs, and the image guides the boundary."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import cliquecut as cc

z, y, x = np.indices((32, 96, 96)) * np.reshape((3, 1, 1), (3, 1, 1, 1))  # slices are 3 apart
first, second = ((z - 48) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 < 22**2 for cy, cx in ((36, 28), (62, 68)))
scan = (first | second) + np.random.default_rng(0).normal(0, 0.5, z.shape)
smooth = gaussian_filter(scan, (0.5, 1.5, 1.5))

# Both organs look alike, so only the seeds tell them apart.
unary = np.stack([smooth**2, (smooth - 1) ** 2, (smooth - 1) ** 2], axis=-1)
seeds = {0: (16, 8, 88), 1: (16, 36, 28), 2: (16, 62, 68)}
for label, place in seeds.items():
    unary[place] = np.where(np.arange(3) == label, 0, np.inf)

model = cc.Model(unary).add(cc.Potts(), cc.Neighbors(6, spacing=(3, 1, 1), guide=smooth, floor=0.2), 0.5)
labels = cc.solve(model).labels
assert (labels == first + 2 * second).mean() > 0.99

figure, panels = plt.subplots(1, 2, figsize=(6.5, 3.3), layout="constrained")
panels[0].imshow(scan[16], "gray")
panels[0].scatter(*np.transpose(list(seeds.values()))[:0:-1], c=list(seeds), edgecolors="white", s=70)
panels[1].imshow(labels[16], interpolation="nearest")
for panel, title in zip(panels, ("Middle slice and seeds", "Labels"), strict=True):
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("seeded_volume.png")
