"""Split a photograph into dark, medium and bright regions."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.cluster.vq import kmeans
from skimage import data

import cliquecut as cc

image = data.camera()


def unary_costs(image, n_labels=3):
    values = (image - image.mean()) / image.std()
    levels, _ = kmeans(np.sort(values, axis=None)[::50], n_labels, seed=0)
    return (values[..., None] - np.sort(levels)) ** 2


model = cc.Model(unary_costs(image))

model.add(cc.Potts(), cc.Neighbors(), weights=0.5)
result = cc.solve(model)

pictures = {
    "Image": (image, "gray"),
    "Each pixel's cheapest label": (unary_costs(image).argmin(axis=-1), "viridis"),
    "With neighbours agreeing": (result.labels, "viridis"),
}
figure, panels = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for panel, (title, (picture, colours)) in zip(panels, pictures.items(), strict=True):
    panel.imshow(picture, colours, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("tutorial.png", dpi=90)
