"""Find layers that lie in order, two of which look alike. Each pixel's own best guess cannot."""

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

rng = np.random.default_rng(0)
greys = np.array([0.1, 0.8, 0.3, 0.8])
truth = np.digitize(np.arange(60)[:, None] + 4 * np.sin(np.arange(80) / 9), [15, 30, 45])
scan = rng.normal(greys[truth], 0.3)
unary = (scan[..., None] - greys) ** 2

step = np.arange(4) - np.arange(4)[:, None]
model = cc.Model(unary)
model.add(cc.Table(np.where(np.isin(step, [0, 1]), 0, np.inf)), cc.Stencil([(0, 0), (1, 0)]))
model.add(cc.TruncatedLinear(), cc.Stencil([(0, 0), (0, 1)]), 0.2)
result = cc.solve(model)
assert result.status == "optimal"
assert (result.labels == truth).mean() > 0.95

figure, panels = plt.subplots(1, 3, figsize=(9, 2.7), layout="constrained")
shown = {"Scan": scan, "Cheapest labels": unary.argmin(axis=-1), "Layers in order": result.labels}
for panel, (title, values) in zip(panels, shown.items(), strict=True):
    panel.imshow(values, "gray" if values is scan else "viridis", interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("layers.png", dpi=80)
