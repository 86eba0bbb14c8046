"""Paint strokes on a photograph one after another, and see the segmentation after each."""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coins

import cliquecut as cc

image = coins()[:150].astype(float)
unary = np.stack([image - 135, 135 - image], axis=-1).clip(0, 30) / 100  # bright pixels lean to label 1
live = cc.Incremental(cc.Model(unary).add(cc.Potts(), cc.Neighbors(8, guide=image, sigma=12), 1.0))

strokes = {"no stroke": None, "object": (np.s_[50:58, 265:285], 1), "background": (np.s_[30:60, 320:350], 0)}
figure, panels = plt.subplots(3, figsize=(5, 6.5), layout="constrained")
for panel, (name, stroke) in zip(panels, strokes.items(), strict=True):
    painted = np.full(image.shape, np.nan)
    if stroke is not None:
        live.fix(*stroke)
        painted[stroke[0]] = stroke[1]
    result = live.solve()
    panel.imshow(image, "gray")
    panel.contour(result.labels, [0.5], colors="orange", linewidths=1)
    panel.imshow(painted, "bwr", vmin=0, vmax=1)
    panel.set(title=f"{name}: {result.status} in {result.time * 1e3:.0f} ms", xticks=[], yticks=[])
figure.savefig("painting.png", dpi=90)
