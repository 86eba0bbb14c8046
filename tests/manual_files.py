"""The files that a reader would bring to a page of the manual. Each function is named after its page."""

from pathlib import Path

import nibabel as nib
import numpy as np
import tifffile
from PIL import Image


def segmenting():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.uint8([[0] * 16 + [1] * 16]), 24, axis=0)
    photo = Image.fromarray(np.uint8(rng.normal(100 + 60 * truth, 5)))
    logits = rng.normal(2 * np.stack([1 - truth, truth])[:, ::2, ::2], 1)
    for folder in ("train_masks", "masks", "photos", "scores"):
        Path(folder).mkdir()
    for name in ("photo.jpg", "photos/a.jpg"):
        photo.save(name)
    for name in ("scores.npy", "scores/a.npy"):
        np.save(name, logits)
    for name in ("train_masks/a.png", "masks/a.png"):
        Image.fromarray(truth).save(name)
    Path("classes.txt").write_text("grass\nhorse\n")


def strokes():
    photo = np.full((24, 32, 3), 60, np.uint8)
    photo[:, 16:] = 200
    layer = np.zeros((24, 32, 4), np.uint8)
    layer[4:20, 4] = (255, 0, 0, 255)
    layer[4:20, 28] = (0, 0, 255, 255)
    Image.fromarray(photo).save("photo.jpg")
    Image.fromarray(layer).save("strokes.png")

    chest = np.full((16, 16, 8), 40, np.int16)
    chest[4:12, 4:12, 2:6] = -850
    seeds = np.zeros(chest.shape, np.uint8)
    seeds[8, 6:10, 4] = 1
    seeds[1, :, 4] = 2
    nib.save(nib.Nifti1Image(chest, np.eye(4)), "chest.nii.gz")
    nib.save(nib.Nifti1Image(seeds, np.eye(4)), "strokes.nii.gz")


def stereo():
    texture = np.random.default_rng(0).integers(256, size=(16, 63), dtype=np.uint8)
    Image.fromarray(texture[:, :60]).save("left.png")
    Image.fromarray(texture[:, 3:]).save("right.png")
    Image.fromarray(texture).save("noisy.png")


def large():
    codes = np.uint8([11, 82]).repeat(16) * np.ones((32, 1), np.uint8)
    tifffile.imwrite("map.tif", codes)
    tifffile.imwrite("image.tif", 3 * codes)
