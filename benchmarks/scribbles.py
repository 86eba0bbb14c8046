"""`scribble` against OpenCV's GrabCut on MSRC photographs, and against a watershed on synthetic images.

The photographs' strokes are drawn from the eroded true masks.
"""

import time
from functools import partial

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion

from benchmarks import phantoms
from benchmarks.chart import record
from benchmarks.measure import header, in_new_process, peak_growth, row
from cliquecut import vision

UNLABELLED = 255


def _rows(core, rng):
    """Three lines across and three down, wherever they meet the core."""
    lines = np.zeros_like(core)
    for turned, along in ((lines, core), (lines.T, core.T)):
        for at in rng.choice(np.flatnonzero(along.any(axis=1)), 3):
            turned[at : at + 2] = True
    return lines & core


def _dabs(core, rng):
    """Three short strokes."""
    strokes, (y, x) = np.zeros_like(core), np.indices(core.shape)
    for cy, cx in rng.choice(np.argwhere(core), 3):
        angle = rng.random() * np.pi
        along, across = ((y - cy) * np.sin(angle + a) + (x - cx) * np.cos(angle + a) for a in (0, np.pi / 2))
        strokes |= (abs(along) < 30) & (abs(across) < 2)
    return strokes & core


STROKES = {"lines": _rows, "short strokes": _dabs}


def cases(folder, draw):
    """The second largest class of each photograph against the rest: image, seeds, truth and known pixels."""
    rng = np.random.default_rng(0)
    for path in sorted((folder / "labels").glob("*.png")):
        labels = np.asarray(Image.open(path))
        known = labels != UNLABELLED
        truth = labels == np.argsort(np.bincount(labels[known], minlength=2))[-2]
        cores = [binary_erosion(part, iterations=6) for part in (known & ~truth, truth)]
        if min(map(np.count_nonzero, cores)) >= 200:
            seeds = np.select([draw(core, rng) for core in cores], [0, 1], -1)
            yield np.array(Image.open(folder / "images" / f"{path.stem}.jpg")), seeds, truth, known


def grab_cut(image, seeds):
    import cv2

    cv2.setNumThreads(1)
    cv2.setRNGSeed(0)
    mask = np.select([seeds == 0, seeds == 1], [cv2.GC_BGD, cv2.GC_FGD], cv2.GC_PR_BGD).astype(np.uint8)
    cv2.grabCut(image, mask, None, np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK)
    return mask & 1


def scored(method, examples):
    """Mean IoU, and seconds an image."""
    began = time.perf_counter()
    found = [method(image, seeds) == 1 for image, seeds, _, _ in examples]
    seconds = (time.perf_counter() - began) / len(examples)
    ious = [
        (labels & truth)[known].sum() / (labels | truth)[known].sum()
        for labels, (_, _, truth, known) in zip(found, examples, strict=True)
    ]
    return np.mean(ious), seconds


PHANTOMS = {
    "lungs": phantoms.chest,
    "lungs, noise of 150 HU": partial(phantoms.chest, noise=150),
    "lungs, thick slices": partial(phantoms.chest, thickness=8),
    "lungs, with an airway, metal, a table and padding": partial(phantoms.chest, has_clutter=True),
    "a disc in a closed stroke, with its like outside": phantoms.ring,
    "a spiral of 15 turns": partial(phantoms.spiral, side=400, turns=15),
}


def compare_on_phantoms():
    from skimage.filters import sobel
    from skimage.segmentation import watershed

    header("synthetic image", "Dice", "a watershed's")
    for name, make in PHANTOMS.items():
        image, seeds, spacing, truth = make()
        ours = vision.scribble(image, seeds, spacing)
        theirs = watershed(sobel(image.astype(float)), seeds + 1) - 1
        row(name, *(f"{phantoms.dice(labels == 1, truth):.3f}" for labels in (ours, theirs)))


def bytes_per_voxel(side):
    vision.scribble(*phantoms.shells(48)[:2])  # loads the kernels
    image, seeds, _, _ = phantoms.shells(side)
    return peak_growth(lambda: vision.scribble(image, seeds, threads=1))[0] / image.size


def run(problems):
    compare_on_phantoms()
    header("volume", "labels", "peak bytes a voxel")
    row("128³", 4, round(in_new_process(bytes_per_voxel, 128)))
    header("strokes", "photographs", "IoU", "ms", "grabCut's IoU", "its ms")
    for name, draw in STROKES.items():
        examples = list(cases(problems.DATA / "msrc/test", draw))
        vision.scribble(*examples[0][:2])  # loads the kernels
        ours = scored(lambda image, seeds: vision.scribble(image, seeds, threads=1), examples)
        theirs = scored(grab_cut, examples)
        record("other jobs", f"scribble, {name}", "OpenCV's grabCut", theirs[1] / ours[1])
        row(
            name,
            len(examples),
            *(cell for iou, s in (ours, theirs) for cell in (f"{iou:.3f}", f"{s * 1e3:.0f}")),
        )
