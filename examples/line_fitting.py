"""Fit an unknown number of lines: each of 1,000 candidates is a label, and using one has a cost."""

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

rng = np.random.default_rng(1)
ends = rng.random((4, 2, 2))
on_lines = [a + rng.random((120, 1)) * (b - a) + rng.normal(0, 0.005, (120, 2)) for a, b in ends]
points = np.vstack([*on_lines, rng.random((150, 2))])

first, second = points[np.array([rng.choice(len(points), 2, replace=False) for _ in range(1000)]).T]
normals = (second - first)[:, ::-1] * (1, -1)
normals /= np.linalg.norm(normals, axis=1, keepdims=True)
distances = points @ normals.T - (first * normals).sum(axis=1)

# Label 0 is "outlier": a flat cost for the point, and none for the label.
unary = np.column_stack([np.full(len(points), 4), (distances / 0.005) ** 2 / 2])
labels = cc.solve(cc.Model(unary).add(cc.LabelCosts([0] + [80] * 1000))).labels
assert len(np.unique(labels)) == 5

figure, panel = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
for label in np.unique(labels):
    panel.scatter(*points[labels == label].T, s=8, c=None if label else "lightgray")
panel.set(title="Four lines and outliers", xticks=[], yticks=[])
figure.savefig("line_fitting.png")
