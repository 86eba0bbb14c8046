"""Restore a noisy binary picture with a program for PyMaxflow, of which only the import is changed."""

import matplotlib.pyplot as plt
import numpy as np

from cliquecut.compat import maxflow  # in place of: import maxflow

y, x = np.mgrid[-60:60, -80:80]
rings = np.hypot(x, y) // 20 % 2
noisy = rings + np.random.default_rng(0).normal(0, 0.6, rings.shape)

graph = maxflow.Graph[float]()
nodes = graph.add_grid_nodes(noisy.shape)
graph.add_grid_edges(nodes, 0.6)
graph.add_grid_tedges(nodes, 1 - noisy, noisy)
flow = graph.maxflow()
restored = graph.get_grid_segments(nodes)
assert (restored == rings).mean() > 0.97

pictures = {"Noisy": noisy, "Thresholded": noisy > 0.5, "Restored by one cut": restored}
figure, panels = plt.subplots(1, 3, figsize=(8, 2.4), layout="constrained")
for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
    panel.imshow(picture, cmap="gray", interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("migrating.png")
