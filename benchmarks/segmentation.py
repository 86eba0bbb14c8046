"""Accuracy of `segment` on MSRC-21 at a quarter of the resolution, tuned on the validation split."""

import numpy as np
from PIL import Image

import cliquecut as cc
from benchmarks.measure import header, row
from cliquecut import vision
from cliquecut.vision._class_tables import read_label_sets

CLASSES = 21


def _load(folder, scores):
    for path in sorted(folder.glob(f"scores_{scores}_*.npz")):
        for name, eighths in np.load(path).items():
            image = Image.open(folder / "images" / f"{name}.jpg")
            truth = np.asarray(Image.open(folder / "labels" / f"{name}.png"))
            yield eighths / np.float32(8), np.asarray(image.reduce(4)), truth


def _confusions(examples, **options):
    matrices = []
    for costs, image, truth in examples:
        labels = vision.segment(costs, image, class_axis=0, kind="costs", **options)
        labels = labels.repeat(4, 0).repeat(4, 1)[: truth.shape[0], : truth.shape[1]]
        pairs = (truth.astype(int) * CLASSES + labels)[truth < CLASSES]
        matrices.append(np.bincount(pairs, minlength=CLASSES**2).reshape(CLASSES, CLASSES))
    return np.array(matrices)


def _mean_iou(matrices):
    total = matrices.sum(axis=0)
    union = total.sum(axis=0) + total.sum(axis=1) - total.diagonal()
    return 100 * (total.diagonal()[union > 0] / union[union > 0]).mean()


def _interval(matrices, base):
    """A 95% bootstrap interval, over images, of the gain in mean IoU."""
    draws = np.random.default_rng(0).integers(len(base), size=(1000, len(base)))
    return "{:+.1f} to {:+.1f}".format(
        *np.percentile([_mean_iou(matrices[d]) - _mean_iou(base[d]) for d in draws], [2.5, 97.5])
    )


def run(problems):
    folder = problems.DATA / "msrc"
    sets, _ = read_label_sets(folder / "train_label_sets.csv")
    header("scores", "model", "tuned", "pixel accuracy", "mean IoU", "gain over Potts", "labels an image")
    for scores in ("texture", "resnet18"):
        validation, test = (list(_load(folder / split, scores)) for split in ("val", "test"))

        def tuned(choices, validation=validation):
            return max(choices.items(), key=lambda item: _mean_iou(_confusions(validation, **item[1])))

        setting, potts = tuned({f"smoothness {s}": {"smoothness": s} for s in (0.125, 0.25, 0.5, 1, 2)})
        regions = {f"{n} superpixels": {**potts, "superpixels": n} for n in (10, 30, 100)}
        pairs = {
            f"strength {s}": {**potts, "cooccurrence": cc.learn_cooccurrence(sets, strength=s)}
            for s in (0.003, 0.01, 0.03, 0.1)
        }
        base = _confusions(test, **potts)
        models = {
            "best score alone": ("", {"smoothness": 0}),
            "Potts": (setting, potts),
            "with superpixels": tuned(regions),
            "with co-occurrence": tuned(pairs),
        }
        for model, (setting, options) in models.items():
            found = _confusions(test, **options)
            accuracy = 100 * np.trace(found.sum(axis=0)) / found.sum()
            gain = "" if model == "Potts" else _interval(found, base)
            labels = (found.sum(axis=1) > 0).sum(axis=1).mean()
            row(scores, model, setting, f"{accuracy:.1f}", f"{_mean_iou(found):.1f}", gain, f"{labels:.2f}")
