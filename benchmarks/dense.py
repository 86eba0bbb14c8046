"""Fully connected CRFs beside pydensecrf: a spatial and a bilateral kernel, five iterations, one thread"""

import importlib.util
import sys

import numpy as np
from PIL import Image

import cliquecut as cc
from benchmarks.measure import header, in_new_process, in_turns, peak_growth, row

# Each kernel's widths in pixels and in grey levels, and its weight: the values in pydensecrf's manual.
KERNELS = ((3, None, 3), (80, 13, 10))
ITERATIONS = 5
N_IMAGES = 12


def photographs(folder):
    """Costs (height, width, 21) and the image, for MSRC-21 test images spread over its classes."""
    scores = np.load(folder / "test" / "scores_resnet18_0.npz")
    for name in scores.files[:: len(scores.files) // N_IMAGES][:N_IMAGES]:
        image = Image.open(folder / "test" / "images" / f"{name}.jpg")
        planes = [Image.fromarray(plane / np.float32(8)) for plane in scores[name]]
        yield np.dstack([plane.resize(image.size, Image.BILINEAR) for plane in planes]), np.array(image)


def mosaic(folder):
    """Ten photographs, one below the other."""
    pairs = [pair for pair in photographs(folder) if pair[1].shape[1] == 320][:10]
    yield tuple(np.concatenate(arrays) for arrays in zip(*pairs, strict=True))


def volume(_folder):
    """Four noisy shells in 80³ voxels."""
    rng = np.random.default_rng(0)
    truth = np.minimum(np.linalg.norm(np.indices((80, 80, 80)) - 40, axis=0) // 12, 3)
    costs = (truth[..., None] != np.arange(4)) + rng.normal(size=(*truth.shape, 4))
    yield costs.astype(np.float32), rng.normal(50 * truth, 10)[..., None].astype(np.float32)


def _features(image, pixels, levels):
    """(d, *shape): the position, with the last axis first, and the colour if it has a width."""
    position = np.indices(image.shape[:-1], np.float32)[::-1] / np.float32(pixels)
    colour = [] if levels is None else [np.moveaxis(image, -1, 0) / np.float32(levels)]
    return np.concatenate([position, *colour])


def ours(costs, image):
    """Return the job. Its input is laid out beforehand, as is the peer's."""
    features = [np.moveaxis(_features(image, *widths), 0, -1).copy() for *widths, _ in KERNELS]

    def job():
        kernels = [
            cc.GaussianKernel(each, weight) for each, (*_, weight) in zip(features, KERNELS, strict=True)
        ]
        return cc.mean_field(cc.Model(costs), kernels, iterations=ITERATIONS, threads=1)

    return job


def peer(costs, image):
    from pydensecrf import densecrf

    unary = costs.reshape(-1, costs.shape[-1]).T.copy()
    features = [_features(image, *widths).reshape(-1, unary.shape[1]).copy() for *widths, _ in KERNELS]

    def job():
        crf = densecrf.DenseCRF(*unary.shape[::-1])
        crf.setUnaryEnergy(unary)
        for each, (*_, weight) in zip(features, KERNELS, strict=True):
            crf.addPairwiseEnergy(each, compat=weight)
        return np.asarray(crf.inference(ITERATIONS)).T.reshape(costs.shape)

    return job


def _bytes_each(library, inputs, folder):
    costs, image = next(inputs(folder))
    library(costs[:8], image[:8])()  # loads the kernels
    growth, _ = peak_growth(library(costs, image))
    return round(growth / costs[..., 0].size)


def run(problems):
    if importlib.util.find_spec("pydensecrf") is None:
        print("Skipped the suite dense: install pydensecrf2", file=sys.stderr)
        return
    folder = problems.DATA / "msrc"
    header(
        "input",
        "µs a variable",
        "pydensecrf",
        "times as fast",
        "labels equal",
        "mean largest difference",
        "bytes a variable",
        "pydensecrf",
    )
    for inputs in (photographs, mosaic, volume):
        seconds = np.zeros(2)
        is_equal = []
        differences = []
        for costs, image in inputs(folder):
            (our_time, found), (peer_time, expected) = in_turns([ours(costs, image), peer(costs, image)], 3)
            seconds += our_time, peer_time
            is_equal += [(found.argmax(axis=-1) == expected.argmax(axis=-1)).ravel()]
            differences += [np.abs(found - expected).max(axis=-1).ravel()]
        row(
            inputs.__name__,
            *(f"{each * 1e6 / sum(map(len, is_equal)):.2f}" for each in seconds),
            f"{seconds[1] / seconds[0]:.1f}",
            f"{np.concatenate(is_equal).mean():.3%}",
            f"{np.concatenate(differences).mean():.1e}",
            *(in_new_process(_bytes_each, library, inputs, folder) for library in (ours, peer)),
        )
