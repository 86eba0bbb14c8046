"""Label a point cloud: noisy scores on each point, and Potts edges to its nearest neighbours."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial import KDTree

import cliquecut as cc

rng = np.random.default_rng(0)
around, through = rng.uniform(0, 2 * np.pi, (2, 12_000))
radius = 2 + 0.7 * np.cos(through)
points = np.column_stack([radius * np.cos(around), radius * np.sin(around), 0.7 * np.sin(through)])
truth = (around / (2 * np.pi) * 5).astype(int)
unary = cc.unary_from_logits(np.eye(5)[truth] + rng.normal(size=(len(points), 5)))

nearest = KDTree(points).query(points, 9)[1][:, 1:]
edges = np.column_stack([np.arange(len(points)).repeat(8), nearest.ravel()])
labels = cc.solve(cc.Model(unary).add(cc.Potts(), edges, 0.3)).labels
assert (labels == truth).mean() > 0.97

figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), subplot_kw={"projection": "3d"}, layout="constrained")
for panel, title, shown in zip(
    panels, ("Best score", "Smoothed"), (unary.argmin(axis=1), labels), strict=True
):
    panel.scatter(*points.T, c=shown, cmap="tab10", vmax=10, s=3, depthshade=False)
    panel.set_title(f"{title}: {(shown == truth).mean():.0%} right")
    panel.set_box_aspect((4, 4, 1), zoom=1.5)
    panel.set_axis_off()
figure.savefig("point_cloud.png")
