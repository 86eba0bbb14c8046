"""Label a whole photograph from a few strokes."""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coffee
from skimage.draw import line
from skimage.segmentation import expand_labels

from cliquecut import vision

image = coffee()
strokes = {  # from (row, column) to (row, column)
    "table": [
        (20, 20, 380, 30),
        (20, 580, 380, 570),
        (30, 60, 30, 130),
        (385, 470, 300, 540),
        (392, 200, 392, 400),
    ],
    "saucer": [(200, 100, 320, 150), (320, 150, 365, 260), (130, 430, 260, 450)],
    "cup": [
        (45, 230, 35, 330),
        (90, 190, 150, 190),
        (90, 390, 150, 385),
        (215, 240, 225, 320),
        (80, 240, 80, 340),
    ],
    "coffee": [(150, 235, 150, 340), (115, 240, 115, 335)],
    "spoon": [(260, 350, 310, 360), (280, 335, 285, 390), (85, 418, 130, 410)],
}
drawn = np.zeros(image.shape[:2], int)
for label, lines in enumerate(strokes.values()):
    for ends in lines:
        drawn[line(*ends)] = label + 1
seeds = expand_labels(drawn, 3) - 1  # -1 where unknown

labels = vision.scribble(image, seeds)

figure, panels = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
for panel, title, shown, alpha in zip(panels, ("Strokes", "Labels"), (seeds, labels), (1, 0.6), strict=True):
    panel.imshow(image)
    panel.imshow(np.ma.masked_less(shown, 0), "tab10", vmin=0, vmax=10, alpha=alpha, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("scribble.png", dpi=80)
