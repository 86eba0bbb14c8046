"""`fit` on MSRC-21 at a quarter of the resolution, by three-fold cross-validation over 315 images"""

import time
from dataclasses import replace

import numpy as np
from PIL import Image

import cliquecut as cc
from benchmarks.measure import header, row
from cliquecut._host import usable_cores
from cliquecut.vision._class_tables import read_label_sets
from cliquecut.vision.segmenting._accuracy import gain_interval, mean_iou
from cliquecut.vision.segmenting._fit import BEST_SCORE_ALONE, choose_settings, cross_validate
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._trials import Trials, checked_example


def examples(folder, scores):
    """Costs, the reduced image, and the true label at the middle of each of its pixels."""
    for split in ("val", "test"):
        for path in sorted((folder / split).glob(f"scores_{scores}_*.npz")):
            for name, eighths in np.load(path).items():
                image = np.asarray(Image.open(folder / split / "images" / f"{name}.jpg").reduce(4))
                truth = Image.open(folder / split / "labels" / f"{name}.png")
                yield (
                    eighths / np.float32(8),
                    image,
                    np.asarray(truth.resize(image.shape[1::-1], Image.NEAREST)),
                )


def _gain(tallies, base):
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(
        mean_iou(tallies) - mean_iou(base), *gain_interval(tallies, base)
    )


def run(problems):
    folder, reading = problems.DATA / "msrc", {"class_axis": 0, "kind": "costs"}
    cost = cc.learn_cooccurrence(read_label_sets(folder / "train_label_sets.csv")[0])
    header(
        "scores",
        "best score alone",
        "defaults",
        "fitted",
        "gain",
        "with co-occurrence",
        "gain",
        "its own share",
        "seconds",
    )
    choices = []
    for scores in ("texture", "resnet18"):
        checked = (
            checked_example(scores, each, np.array([255]), reading) for each in examples(folder, scores)
        )
        trials, plain, began = (
            Trials(checked, usable_cores(), False),
            Settings(strength=0.0),
            time.perf_counter(),
        )
        start = replace(plain, cooccurrence=cost)
        best, seconds = choose_settings(trials, start), time.perf_counter() - began
        alone, default = trials.overlaps(BEST_SCORE_ALONE, start)
        without, both = cross_validate(trials, plain), cross_validate(trials, start)
        ious = [f"{mean_iou(each):.1f}" for each in (alone, default, without, both)]
        gains = _gain(without, default), _gain(both, default), _gain(both, without)
        row(scores, *ious[:3], gains[0], ious[3], *gains[1:], f"{seconds:.0f}")
        choices.append(
            f"{scores}: {replace(best, cooccurrence=None, separation=0)}, separation {best.separation}"
        )
    print("", *choices, sep="\n")
