"""Find layers that lie in order, some of which look alike. Each pixel's own best guess cannot."""

import matplotlib.pyplot as plt
import numpy as np

import cliquecut as cc

means = np.array([0.1, 0.8, 0.3, 0.8, 0.5, 0.1])
depth = np.arange(120)[:, None] + 8 * np.sin(np.arange(160) / 20)
image = means[np.digitize(depth, [20, 35, 60, 70, 100])] + np.random.default_rng(0).normal(
    0, 0.25, depth.shape
)

unary, step = (image[..., None] - means) ** 2, np.arange(6) - np.arange(6)[:, None]
model = cc.Model(unary).add(
    cc.Table(np.where((step == 0) | (step == 1), 0, np.inf)), cc.Stencil([(0, 0), (1, 0)])
)
result = cc.solve(model.add(cc.TruncatedLinear(), cc.Stencil([(0, 0), (0, 1)]), 0.2))

figure, panels = plt.subplots(1, 3, figsize=(9, 2.7), layout="constrained")
shown = {
    "scan": image,
    "cheapest labels": unary.argmin(axis=-1),
    f"{result.method}: {result.status}": result.labels,
}
for panel, (title, values) in zip(panels, shown.items(), strict=True):
    panel.imshow(values, "gray" if values is image else "viridis")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("layers.png", dpi=80)
