"""Label a point cloud: noisy scores on each point, and Potts edges to its nearest neighbours."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree

import cliquecut as cc

rng = np.random.default_rng(0)
points = rng.normal(size=(5000, 3))
points /= np.linalg.norm(points, axis=1, keepdims=True)
truth = abs(points).argmax(axis=1)
unary = cc.unary_from_logits(rng.normal(np.eye(3)[truth]))

nearest = KDTree(points).query(points, 9)[1][:, 1:]
edges = np.column_stack([np.arange(5000).repeat(8), nearest.ravel()])
labels = cc.solve(cc.Model(unary).add(cc.Potts(), edges, weights=0.3)).labels
assert (labels == truth).mean() > 0.9

is_near = points @ [0.43, -0.75, 0.5] > 0  # the half that faces the viewer
figure, panels = plt.subplots(1, 2, figsize=(7, 3.2), subplot_kw={"projection": "3d"}, layout="constrained")
for panel, title, shown in zip(
    panels, ("Best score", "Smoothed"), (unary.argmin(axis=1), labels), strict=True
):
    panel.scatter(*points[is_near].T, c=shown[is_near], cmap="tab10", vmax=10, s=10, depthshade=False)
    panel.set_title(f"{title}: {(shown == truth).mean():.0%} right")
    panel.set_box_aspect((1, 1, 1), zoom=1.5)
    panel.set_axis_off()
figure.savefig("point_cloud.png", dpi=80)
