"""`stereo` with its defaults, beside OpenCV's semi-global matcher: pixels off by more than 1."""

import numpy as np
from PIL import Image

from benchmarks.measure import header, row, timed
from benchmarks.problem_set import skipped
from cliquecut import vision
from cliquecut.vision._demo import motorcycle, percent_wrong
from cliquecut.vision._occlusion import filled_from_behind

# name: the largest disparity, and the grey levels of the truth for each
PAIRS = {"tsukuba": (15, 16), "venus": (19, 8), "teddy": (59, 4)}


def pairs(problems):
    for name, (largest, levels) in PAIRS.items():
        if problems is None:
            skipped(name)
            continue
        left, right, truth = (
            Image.open(problems.DATA / "stereo" / name / f"{n}.png") for n in ("left", "right", "truth")
        )
        truth = np.asarray(truth.convert("L")) / levels
        yield (
            name,
            np.asarray(left.convert("RGB")),
            np.asarray(right.convert("RGB")),
            largest,
            np.where(truth > 0, truth, np.inf),
        )
    left, right, truth = motorcycle()
    yield "motorcycle, half size", left, right, 32, truth


def semi_global(left, right, largest):
    """Eight paths, with the penalties that OpenCV's documentation suggests, and holes filled from behind."""
    import cv2

    count = -(-(largest + 1) // 16) * 16
    matcher = cv2.StereoSGBM_create(0, count, 3, 8 * 27, 32 * 27, 1, 0, 10, 100, 2, cv2.STEREO_SGBM_MODE_HH)
    padded = (np.pad(image, ((0, 0), (count, 0), (0, 0)), "edge") for image in (left, right))
    sixteenths = matcher.compute(*padded)[:, count:].astype(np.int32)
    return filled_from_behind(sixteenths, sixteenths >= 0) / 16


def run(problems):
    header("pair", "wrong", "seconds", "OpenCV", "seconds")
    for name, *pair, truth in pairs(problems):
        cells = []
        for matcher in (vision.stereo, semi_global):
            seconds, disparity = timed(lambda matcher=matcher, pair=pair: matcher(*pair), 2)
            cells += [f"{percent_wrong(disparity, truth):.1f}%", f"{seconds:.2f}"]
        row(name, *cells)
