"""Fit blurred scores to the edges of a photograph, with a dense CRF."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data, filters

import cliquecut as cc

image = data.coins()[95:]
blurred = filters.gaussian(image, 5, preserve_range=True)
logits = np.dstack([100 - blurred, blurred - 100]) / 40  # stands in for a classifier

y, x = np.indices(image.shape)
features = np.dstack([y / 10, x / 10, image / 20])
kernel = cc.GaussianKernel(features, weight=5)
model = cc.Model(-logits)
probabilities = cc.mean_field(model, [kernel])  # (height, width, labels)

figure, panels = plt.subplots(1, 3, figsize=(10, 2.1), layout="constrained")
panels[0].imshow(image, "gray")
panels[1].imshow(cc.mean_field(model)[..., 1], vmin=0, vmax=1)
figure.colorbar(panels[2].imshow(probabilities[..., 1], vmin=0, vmax=1))
for panel, title in zip(panels, ("Image", "Probability of a coin", "With the kernel"), strict=True):
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("probabilities.png", dpi=90)
