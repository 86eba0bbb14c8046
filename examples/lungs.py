"""Find the lungs in a CT from strokes on one slice, through NIfTI files and the command line."""

import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np

from cliquecut.cli import main

# A synthetic chest in Hounsfield units, with voxels of 3 × 3 × 8 mm and padding around the field of view.
x, y, z = np.meshgrid(*(np.linspace(-1, 1, n) for n in (112, 112, 32)), indexing="ij")
body = np.hypot(x / 0.86, y / 0.68) < 1
heart = np.hypot(x + 0.15, y - 0.15) ** 2 + (z + 0.3) ** 2 / 3 < 0.07
lungs = (((abs(x) - 0.38) / 0.29) ** 2 + (y / 0.48) ** 2 + (z / 0.85) ** 2 < 1) & ~heart
spine = np.hypot(x, y + 0.48) < 0.1
scan = np.select([lungs, spine, body], [-850, 700, 40], -1000)
scan = scan + np.random.default_rng(0).normal(0, 60, scan.shape)
scan[np.hypot(x, y) > 1] = -3024

# Stroke 1 lies in each lung. Stroke 2 crosses the body, and the air too, since that looks like lung.
strokes = np.zeros(scan.shape, np.uint8)
strokes[[31, 32, 79, 80], 42:70, 16] = 1
strokes[55:57, 4:108, 16] = 2

affine = np.diag([3.0, 3.0, 8.0, 1.0])
nib.save(nib.Nifti1Image(scan.astype(np.int16), affine), "chest.nii.gz")
nib.save(nib.Nifti1Image(strokes, affine), "strokes.nii.gz")

# In a shell: cliquecut scribble chest.nii.gz strokes.nii.gz -o lungs.nii.gz
main(["scribble", "chest.nii.gz", "strokes.nii.gz", "-o", "lungs.nii.gz"])

result = nib.load("lungs.nii.gz")
found = result.get_fdata() == 1
assert np.allclose(result.affine, affine)
assert 2 * (found & lungs).sum() / (found.sum() + lungs.sum()) > 0.98  # Dice

views = {
    "Strokes": (np.s_[:, :, 16], strokes),
    "Lungs on another slice": (np.s_[:, :, 9], found),
    "Lungs from the front": (np.s_[:, 60], found),
}
figure, panels = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
for panel, (title, (plane, labels)) in zip(panels, views.items(), strict=True):
    options = {"origin": "lower", "extent": (0, 1, 0, 1), "interpolation": "nearest"}
    panel.imshow(scan[plane].T, "gray", vmin=-1000, vmax=700, **options)
    panel.imshow(np.ma.masked_equal(labels[plane].T, 0), "tab10", vmin=0, vmax=10, alpha=0.8, **options)
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("lungs.png", dpi=64)
