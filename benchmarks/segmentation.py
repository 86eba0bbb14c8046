"""`fit` and `confidence` on MSRC-21: cross-validated, against a tuned dense CRF, and against the softmax"""

import importlib.util
import itertools
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image
from scipy.stats import mannwhitneyu

import cliquecut as cc
from benchmarks.measure import header, row
from cliquecut import vision
from cliquecut._host import usable_cores
from cliquecut.vision.files._class_tables import read_label_sets
from cliquecut.vision.segmenting._accuracy import count_overlaps, gain_interval, mean_iou
from cliquecut.vision.segmenting._fit import BEST_SCORE_ALONE, choose_settings, cross_validate
from cliquecut.vision.segmenting._scene import Scene, Settings
from cliquecut.vision.segmenting._scores import probabilities_from_unary
from cliquecut.vision.segmenting._trials import Trials, checked_example

READING = {"class_axis": 0, "kind": "costs"}
UNLABELLED = 255
# The dense CRF's bilateral kernel: its widths in pixels and in levels, and its weight.
CRF_GRID = list(itertools.product((40, 80), (4, 8, 13), (5, 10)))


def examples(folder, scores, splits=("val", "test"), reduction=4):
    """Costs, the reduced image, and the true label at the middle of each of its pixels."""
    for split in splits:
        for path in sorted((folder / split).glob(f"scores_{scores}_*.npz")):
            for name, eighths in np.load(path).items():
                image = np.asarray(Image.open(folder / split / "images" / f"{name}.jpg").reduce(reduction))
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


def dense_crf(costs, image, widths_and_weight):
    """pydensecrf's labels after five iterations, with its usual Gaussian kernel and a bilateral one."""
    from pydensecrf import densecrf

    pixels, levels, weight = widths_and_weight
    unary = Scene(costs, image, **READING).unary
    height, width, n_classes = unary.shape
    crf = densecrf.DenseCRF2D(width, height, n_classes)
    crf.setUnaryEnergy(np.ascontiguousarray(unary.reshape(-1, n_classes).T))
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=pixels, srgb=levels, rgbim=image.copy(), compat=weight)
    return np.argmax(crf.inference(5), axis=0).reshape(height, width)


def _overlaps(labelled, method):
    tallies = []
    for costs, image, truth in labelled:
        known = np.where(truth == UNLABELLED, -1, truth.astype(int))
        tallies.append(count_overlaps(method(costs, image), known, len(costs)))
    return np.array(tallies)


def against_dense_crf(validation, test):
    """Tune both on the same validation images, and score both on the test images."""

    @cache
    def crf_overlaps(setting, on_test):
        return _overlaps(test if on_test else validation, lambda *pair: dense_crf(*pair, setting))

    @cache
    def our_overlaps(**settings):
        return _overlaps(test, lambda *pair: vision.segment(*pair, **settings))

    header("tuned on", "dense CRF", "fitted", "gain", "the CRF's settings", "ours")
    for chosen in (slice(None), slice(0, None, 6), slice(3, None, 6)):
        setting = max(CRF_GRID, key=lambda each: mean_iou(crf_overlaps(each, False)[chosen]))
        fitted = vision.fit(validation[chosen], UNLABELLED, **READING)
        theirs = crf_overlaps(setting, True)
        ours = our_overlaps(**fitted)
        ious = [f"{mean_iou(each):.1f}" for each in (theirs, ours)]
        weights = ", ".join(f"{name} {value:g}" for name, value in fitted.items() if name not in READING)
        row(len(validation[chosen]), *ious, _gain(ours, theirs), setting, weights)


def _auroc(values, is_right):
    """The chance that a right pixel has a higher value than a wrong one."""
    wins = mannwhitneyu(values[is_right], values[~is_right]).statistic
    return wins / is_right.sum() / (~is_right).sum()


def against_softmax(test):
    """Rank every seventh labelled pixel of the test images, all together."""
    header("labels", "right", "softmax's AUROC", "confidence's AUROC")
    for name, settings in (
        ("best score alone", {"smoothness": 0}),
        ("defaults", {}),
        ("with colour and the dense kernel", {"smoothness": 0.5, "colour": 1, "dense": 3}),
    ):
        samples = []
        for costs, image, truth in test:
            labels = vision.segment(costs, image, **READING, **settings)
            probabilities = probabilities_from_unary(Scene(costs, image, **READING).unary)
            softmax = np.take_along_axis(probabilities, labels[..., None], axis=-1)[..., 0]
            trust = vision.confidence(costs, image, labels, **READING)
            samples.append([each[truth != UNLABELLED][::7] for each in (labels == truth, softmax, trust)])
        is_right, *rankings = map(np.concatenate, zip(*samples, strict=True))
        row(name, f"{is_right.mean():.1%}", *(f"{_auroc(each, is_right):.3f}" for each in rankings))


def run(problems):
    folder = problems.DATA / "msrc"
    cross_validated(folder)
    validation, test = (list(examples(folder, "resnet18", [split], 1)) for split in ("val", "test"))
    against_softmax(test)
    if importlib.util.find_spec("pydensecrf") is None:
        print("Skipped the comparison with a dense CRF: install pydensecrf2", file=sys.stderr)
        return
    against_dense_crf(validation[::2], test)


def cross_validated(folder):
    """Three-fold cross-validation over all 315 images, at a quarter of the resolution."""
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
            checked_example(scores, each, np.array([UNLABELLED]), READING)
            for each in examples(folder, scores)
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
