"""Denoise a roof. A prior on pairs breaks its slopes into terraces, and one on triples keeps them."""

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

roof = np.tile(24 - abs(np.arange(41) - 20), (30, 1))
noisy = np.random.default_rng(0).normal(roof, 2)
unary = (noisy[..., None] - np.arange(28)) ** 2

model = cc.Model(unary)
for line in ([(0, 0), (0, 1), (0, 2)], [(0, 0), (1, 0), (2, 0)]):
    model.add(cc.Curvature(cap=4), cc.Stencil(line), weights=10)
heights = cc.solve(model).labels
assert (heights == roof).mean() > 0.9

terraces = cc.solve(cc.Model(unary).add(cc.TruncatedLinear(cap=4), cc.Neighbors(4), weights=10)).labels

figure, panels = plt.subplots(1, 3, figsize=(9, 2.6), subplot_kw={"projection": "3d"}, layout="constrained")
surfaces = {"Noisy": noisy, "Pairs": terraces, "Triples": heights}
y, x = np.indices(roof.shape)
for panel, (title, surface) in zip(panels, surfaces.items(), strict=True):
    panel.plot_surface(x, y, surface, color="wheat")
    panel.set_title(f"{title}: mean error {abs(surface - roof).mean():.2f}")
    panel.set(zlim=(0, 28))
    panel.set_box_aspect((4, 3, 2), zoom=1.4)
    panel.set_axis_off()
figure.savefig("curvature.png", dpi=90)
