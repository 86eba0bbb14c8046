"""Paint strokes on a photograph one after another, and see the segmentation after each."""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coins
from skimage.filters import gaussian

import cliquecut as cc

image = coins()[:160].astype(float)
unary = np.broadcast_to([0, 0.002], (*image.shape, 2))  # without a stroke, all is background
edges = cc.Neighbors(8, guide=gaussian(image, 2), sigma=5)
live = cc.Incremental(cc.Model(unary).add(cc.Potts(), edges))
live.solve()

strokes = {
    "a stroke": (np.s_[45:58, 140:170], 1),
    "a second": (np.s_[110:140, 260:282], 1),
    "a third": (np.s_[118:130, 30:60], 1),
}
figure, panels = plt.subplots(3, figsize=(5, 6.5), layout="constrained")
for panel, (name, stroke) in zip(panels, strokes.items(), strict=True):
    live.fix(*stroke)
    painted = np.full(image.shape, np.nan)
    painted[stroke[0]] = stroke[1]
    result = live.solve()
    panel.imshow(image, "gray")
    panel.contour(result.labels, [0.5], colors="orange", linewidths=1)
    panel.imshow(painted, "bwr", vmin=0, vmax=1)
    panel.set(title=f"{name}: {result.status} in {result.time * 1e3:.0f} ms", xticks=[], yticks=[])
figure.savefig("painting.png", dpi=90)
