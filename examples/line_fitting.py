"""Fit an unknown number of lines: each of 1,000 candidates is a label, and using one has a cost."""

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

rng = np.random.default_rng(1)
on_lines = [np.linspace(*ends, 120) for ends in rng.random((4, 2, 2))]
points = rng.normal(np.vstack([*on_lines, rng.random((150, 2))]), 0.005)

# Each candidate passes through two of the points.
first, second = rng.choice(points, (2, 1000))
angles = np.arctan2(*(second - first).T)
normals = np.column_stack([np.cos(angles), -np.sin(angles)])
distances = points @ normals.T - (first * normals).sum(axis=1)

# Label 0 is "outlier": a flat cost for the point, and none for the label.
unary = np.column_stack([np.full(len(points), 4), (distances / 0.007) ** 2])
labels = cc.solve(cc.Model(unary).add(cc.LabelCosts([0] + [80] * 1000))).labels
assert len(np.unique(labels)) == 5

figure, panel = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
for label in np.unique(labels):
    panel.scatter(*points[labels == label].T, s=8, c=None if label else "lightgray")
panel.set(title="Four lines and outliers", xticks=[], yticks=[])
figure.savefig("line_fitting.png")
