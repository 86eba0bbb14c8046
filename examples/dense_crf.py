"""A fully connected CRF, with superpixels and co-occurrence: mean field gives labels and their doubt."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.segmentation import slic

import cliquecut as cc

classes = ["grass", "sky", "cow", "boat"]
rng = np.random.default_rng(0)
y, x = np.indices((120, 180))
truth = np.where(y < 40 + 6 * np.sin(x / 20), 1, 0)
cows = [((x - cx) / 28) ** 2 + ((y - cy) / 15) ** 2 < 1 for cx, cy in ((45, 75), (135, 92))]
truth[cows[0] | cows[1]] = 2
image = np.array([(70, 150, 60), (140, 190, 250), (120, 70, 40)])[truth] + rng.normal(0, 8, (120, 180, 3))
image = image.clip(0, 255).astype(np.uint8)

logits = 2 * np.eye(4)[truth] + 14 * gaussian_filter(rng.normal(size=(120, 180, 4)), (4, 4, 0))
logits[cows[1], 3] += 2.8  # the classifier prefers "boat" for the second cow

# Pixels are tied if they lie within about 8 pixels, and within about 20 levels of colour.
kernel = cc.GaussianKernel(np.dstack([y / 8, x / 8, image / 20]), weight=2)
model = cc.Model(-logits)
dense = cc.mean_field(model, [kernel])

superpixels = slic(image, n_segments=25, start_label=0)
model.add(cc.RobustPn(truncation=0.5), cc.Regions(superpixels), weights=np.bincount(superpixels.ravel()))
pairs = np.zeros((4, 4))
pairs[2, 3] = pairs[3, 2] = np.inf  # cows and boats never occur together
pairs[0, 3] = pairs[3, 0] = 3000  # and boats are rare on grass
model.add(cc.Cooccurrence(pairs))
full = cc.mean_field(model, [kernel])
assert (full.argmax(axis=-1) == truth).mean() > 0.98

palette = plt.matplotlib.colors.ListedColormap(["yellowgreen", "skyblue", "sienna", "orange"])
figure, panels = plt.subplots(1, 4, figsize=(11, 2.1), layout="constrained")
results = {"Best score": logits, "Dense kernel": dense, "With both terms": full}
for panel, (title, scores) in zip(panels[:3], results.items(), strict=True):
    shown = panel.imshow(scores.argmax(axis=-1), palette, vmin=-0.5, vmax=3.5, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.colorbar(shown, ax=panels[2]).set_ticks(range(4), labels=classes)
figure.colorbar(panels[3].imshow(full.max(axis=-1), "gray", vmin=0.5, vmax=1))
panels[3].set(title="Its probability", xticks=[], yticks=[])
figure.savefig("dense_crf.png")
