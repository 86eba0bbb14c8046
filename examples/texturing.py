"""Texture a surface: each face chooses among the few photographs that show it, with few seams."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.tri import Triangulation
from scipy.spatial import KDTree

import cliquecut as cc

rng = np.random.default_rng(0)
mesh = Triangulation(*rng.random((2, 8000)))
centres = np.column_stack([mesh.x[mesh.triangles].mean(axis=1), mesh.y[mesh.triangles].mean(axis=1)])
edges = np.column_stack([np.arange(len(centres)).repeat(3), mesh.neighbors.ravel()])
edges = edges[edges[:, 0] < edges[:, 1]]

# Each face is seen by its 10 nearest of 300 cameras. Near ones are sharper, give or take some glare.
distances, views = KDTree(rng.random((300, 2))).query(centres, 10)
faces = np.arange(len(centres)).repeat(10)
costs = 10 * distances.ravel() + rng.normal(0, 0.2, len(faces))

model = cc.Model(cc.Candidates(faces, views.ravel(), costs))
sharpest = cc.solve(model).labels
labels = cc.solve(model.add(cc.Potts(), edges, 1.0)).labels
assert (labels[:, None] == views).any(axis=1).all()

figure, panels = plt.subplots(1, 2, figsize=(8, 4.4), layout="constrained")
colours = ListedColormap(rng.uniform(0.2, 0.95, (300, 3)))
for panel, title, shown in zip(panels, ("Sharpest view", "With seam costs"), (sharpest, labels), strict=True):
    panel.tripcolor(mesh, facecolors=shown, cmap=colours, vmin=0, vmax=300)
    panel.set_title(f"{title}: {np.not_equal(*shown[edges.T]).sum():,} seams")
    panel.set_aspect("equal")
    panel.set_axis_off()
figure.savefig("texturing.png")
