"""Label a whole photograph from a few strokes."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

from cliquecut import vision

image = data.coffee()
seeds = np.full(image.shape[:2], -1)  # -1 is unknown
seeds[20:, 20:26] = seeds[20:, 570:576] = seeds[394:, 20:576] = 0  # table
seeds[60:330, 190:196] = seeds[280:286, 110:440] = 1  # crockery
seeds[110:175, 285:291] = 2  # coffee
labels = vision.scribble(image, seeds)

figure, panels = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
for panel, title, shown, alpha in zip(panels, ("Strokes", "Labels"), (seeds, labels), (1, 0.6), strict=True):
    panel.imshow(image)
    panel.imshow(np.ma.masked_less(shown, 0), "tab10", vmin=0, vmax=10, alpha=alpha, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("scribble.png", dpi=80)
