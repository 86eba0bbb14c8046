"""Turn a classifier's coarse and noisy scores into labels that follow the image."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

from cliquecut import vision

# Stand-ins for your image, and for your network's (classes, height, width) output.
rng = np.random.default_rng(0)
truth = ~data.horse()[::2, ::2]
image = rng.normal(100 + 60 * truth, 12)
logits = rng.normal(2 * np.stack([~truth, truth])[:, 1::3, 1::3], 1)

smooth = vision.segment(logits, image)
labels = vision.segment(logits, image, colour=1, dense=3, smoothness=0.5)
assert (labels == truth).mean() > 0.99

pictures = {
    "Image": image,
    "Best score": logits.argmax(axis=0),
    "Defaults": smooth,
    "With colour and dense": labels,
}
figure, panels = plt.subplots(1, 4, figsize=(10, 2.4), layout="constrained")
for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
    panel.imshow(picture, "gray", interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("class_scores.png", dpi=90)
