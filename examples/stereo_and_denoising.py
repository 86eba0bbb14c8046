"""Find the disparities of a stereo pair, and remove the noise from a photograph."""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

from cliquecut import vision

left, right, _ = data.stereo_motorcycle()
disparity = vision.stereo(left[::3, ::3], right[::3, ::3], max_disparity=22)

noisy = np.random.default_rng(0).normal(data.camera()[70:198, 180:308], 20)
clean = vision.denoise(noisy, sigma=20)

figure, panels = plt.subplots(1, 4, figsize=(10, 2.3), width_ratios=(3, 3, 2, 2), layout="constrained")
panels[0].imshow(left[::3, ::3])
panels[1].imshow(disparity, "turbo")
panels[2].imshow(noisy, "gray", vmin=0, vmax=255)
panels[3].imshow(clean, "gray", vmin=0, vmax=255)
for panel, title in zip(panels, ("Left view", "Disparity", "Noisy", "Denoised"), strict=True):
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("stereo_and_denoising.png", dpi=90)
