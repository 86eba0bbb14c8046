"""Clean up class probabilities: a boat among cows is locally plausible, but the two never occur together."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import cliquecut as cc
from cliquecut import vision

classes = ["grass", "sky", "cow", "water", "boat"]
rng = np.random.default_rng(0)
y, x = np.indices((120, 180))
truth = np.where(y < 40 + 6 * np.sin(x / 20), 1, 0)
cows = [((x - cx) / 28) ** 2 + ((y - cy) / 15) ** 2 < 1 for cx, cy in ((50, 80), (130, 90))]
truth[cows[0] | cows[1]] = 2
image = np.array([(70, 150, 60), (140, 190, 250), (120, 70, 40)])[truth] + rng.normal(0, 8, (120, 180, 3))

logits = 2 * np.eye(5)[truth] + 6 * gaussian_filter(rng.normal(size=(120, 180, 5)), (2, 2, 0))
logits[cows[1], 4] += 2.8  # the classifier prefers "boat" for the second cow

seen = [{0, 1, 2}, {0, 2}, {0, 1}, {1, 3, 4}, {3, 4}, {0, 1, 3}]
costs = cc.learn_cooccurrence(cc.label_sets_of(seen, len(classes)), strength=0.01)
results = {
    "Best score": logits.argmax(axis=-1),
    "Smoothed": vision.segment(logits, image, smoothness=0.3),
    "With co-occurrence": vision.segment(logits, image, smoothness=0.3, cooccurrence=costs),
}
assert set(np.unique(results["With co-occurrence"])) == {0, 1, 2}

palette = plt.matplotlib.colors.ListedColormap(["yellowgreen", "skyblue", "sienna", "navy", "orange"])
figure, panels = plt.subplots(1, 3, figsize=(10, 2.4), layout="constrained")
for panel, (title, labels) in zip(panels, results.items(), strict=True):
    shown = panel.imshow(labels, palette, vmin=-0.5, vmax=4.5, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.colorbar(shown, ax=panels).set_ticks(range(5), labels=classes)
figure.savefig("cooccurrence.png")
