"""Multi-label energies on generated data and scikit-image's samples, priced without cliquecut."""

from dataclasses import dataclass

import numpy as np
from skimage import data

import cliquecut as cc
from cliquecut.vision._denoise import _ALPHAS, _FILTERS, _PATCH


def _curvature(x, cap, max_step):
    is_steep = np.maximum(abs(x[0] - x[1]), abs(x[1] - x[2])) > max_step
    return np.where(is_steep, cap, np.minimum((x[0] - 2 * x[1] + x[2]) ** 2, cap))


def _experts(x, filters, alphas):
    responses = np.einsum("fk,k...->f...", filters, x)
    return np.einsum("f,f...->...", alphas, np.log(1 + responses**2 / 2))


# The cost of each potential, where x[k] holds the label of member k of every clique.
COSTS = {
    "Potts": lambda x: x[0] != x[1],
    "TruncatedLinear": lambda x, cap: abs(x[0] - x[1]).clip(max=cap),
    "TruncatedQuadratic": lambda x, cap: np.square(x[0] - x[1]).clip(max=cap),
    "Curvature": _curvature,
    "FieldOfExperts": _experts,
}


@dataclass(frozen=True)
class Term:
    potential: str
    params: dict
    offsets: list
    weights: object = 1

    def members(self, grid):
        """(members, *placements)."""
        windows = np.lib.stride_tricks.sliding_window_view(grid, np.max(self.offsets, axis=0) + 1)
        return np.array([windows[(..., *offset)] for offset in self.offsets])


@dataclass(frozen=True)
class Problem:
    unary: np.ndarray
    terms: list

    def energy(self, labels):
        x = np.reshape(labels, self.unary.shape[:-1]).astype(np.int64)
        cliques = (t.weights * COSTS[t.potential](t.members(x), **t.params) for t in self.terms)
        return sum(
            float(c.sum(dtype=float)) for c in (np.take_along_axis(self.unary, x[..., None], -1), *cliques)
        )

    def model(self):
        model = cc.Model(self.unary)
        for term in self.terms:
            model.add(getattr(cc, term.potential)(**term.params), cc.Stencil(term.offsets), term.weights)
        return model


def _lines(ndim, length):
    """A stencil of that many members along each axis."""
    return [np.outer(range(length), axis).tolist() for axis in np.eye(ndim, dtype=int)]


def _halved(image):
    height, width = np.array(image.shape[:2]) // 2 * 2
    return sum(image[y:height:2, x:width:2] / 4 for y in (0, 1) for x in (0, 1))


def volume(side=96, labels=5, seed=0):
    """Noisy blobs in a cube, under Potts with six neighbours."""
    rng, axes = np.random.default_rng(seed), np.ix_(*[np.linspace(0, 2 * np.pi, side)] * 3)
    waves = rng.uniform(1, 3, (labels, 3, 2))
    heights = [
        sum(np.sin(rate * axis + phase) for axis, (rate, phase) in zip(axes, each, strict=True))
        for each in waves
    ]
    image = np.argmax(heights, axis=0) + rng.normal(0, 0.7, (side, side, side))
    unary = (20 * np.subtract.outer(image, range(labels)) ** 2).clip(max=100).astype(np.int32)
    return Problem(unary, [Term("Potts", {}, line, 12) for line in _lines(3, 2)])


def _motorcycle(labels=32):
    """The pair at half size, which has 92,500 pixels: the left image, and the mean colour differences."""
    left, right = map(_halved, data.stereo_motorcycle()[:2])
    shifted = (right[:, np.maximum(np.arange(right.shape[1]) - d, 0)] for d in range(labels))
    return left, np.stack([abs(left - each).mean(axis=2) for each in shifted], axis=-1).clip(max=20)


def motorcycle():
    """Stereo under a truncated linear cost, which is weaker across edges of the image."""
    left, differences = _motorcycle()
    weights = (np.where(abs(np.diff(left, axis=axis)).mean(axis=2) < 8, 20, 10) for axis in (0, 1))
    terms = [Term("TruncatedLinear", {"cap": 2}, *each) for each in zip(_lines(2, 2), weights, strict=True)]
    return Problem(np.int32(np.rint(3 * differences)), terms)


def motorcycle_swap():
    """The same under a truncated quadratic cost, which is no metric."""
    terms = [Term("TruncatedQuadratic", {"cap": 7}, line, 5) for line in _lines(2, 2)]
    return Problem(motorcycle().unary, terms)


def motorcycle_curvature():
    terms = [Term("Curvature", {"cap": 4, "max_step": 10}, line, 250) for line in _lines(2, 3)]
    return Problem(np.int32(np.rint(100 * _motorcycle()[1])), terms)


def _noisy_camera():
    clean = _halved(data.camera())[24:184, 8:248].round()
    return np.rint(clean + np.random.default_rng(0).normal(0, 20, clean.shape)).clip(0, 255)


def camera_foe():
    """Denoising 160×240 pixels on 256 levels, under a Field of Experts."""
    prior = Term("FieldOfExperts", {"filters": _FILTERS, "alphas": _ALPHAS}, _PATCH)
    return Problem(np.subtract.outer(_noisy_camera(), range(256)) ** 2 / 800, [prior])


def camera_total_variation():
    """The same picture on 64 levels under total variation, which a few cuts solve exactly."""
    terms = [Term("TruncatedLinear", {"cap": 64}, line, 6) for line in _lines(2, 2)]
    return Problem(np.subtract.outer(_noisy_camera() / 4, range(64)) ** 2, terms)
