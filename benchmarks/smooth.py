"""The default call under Fields of Experts, beside SciPy's L-BFGS on real grey levels, on one thread"""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize
from skimage import data

import cliquecut as cc
from benchmarks import energies
from benchmarks.measure import header, in_turns, row


class Restoration(NamedTuple):
    """A picture to restore on 256 levels. A pixel costs its precision times its squared change."""

    image: np.ndarray
    precision: np.ndarray  # 0 where a pixel is missing
    filters: np.ndarray
    alphas: np.ndarray
    patch: list  # the offsets of a filter's taps

    def unary(self):
        return self.precision[..., None] * (self.image[..., None] - np.arange(256)) ** 2

    def model(self):
        prior = cc.FieldOfExperts(self.filters, self.alphas)
        return cc.Model(self.unary()).add(prior, cc.Stencil(self.patch))

    def scopes(self):
        ids = np.arange(self.image.size).reshape(self.image.shape)
        height, width = np.subtract(ids.shape, np.max(self.patch, axis=0))
        return np.stack([ids[y : y + height, x : x + width].ravel() for y, x in self.patch], axis=1)

    def energy_and_gradient(self, x, scopes):
        residual = x - self.image.ravel()
        response = x[scopes] @ self.filters.T
        pull = (self.alphas * response / (1 + response**2 / 2)) @ self.filters
        energy = self.precision.ravel() @ residual**2 + np.log1p(response**2 / 2).sum(axis=0) @ self.alphas
        gradient = 2 * self.precision.ravel() * residual + np.bincount(scopes.ravel(), pull.ravel(), x.size)
        return energy, gradient

    def energy(self, labels):
        return self.energy_and_gradient(np.ravel(labels).astype(float), self.scopes())[0]

    def lbfgs(self):
        nearest = ndimage.distance_transform_edt(self.precision == 0, return_indices=True)[1]
        start = self.image[tuple(nearest)].ravel()
        options = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": 300}}
        found = optimize.minimize(self.energy_and_gradient, start, (self.scopes(),), **options)
        return found.x.round().clip(0, 255).astype(int)


def camera_foe():
    problem = energies.camera_foe()
    prior = problem.terms[0]
    noisy = problem.unary.argmin(axis=-1).astype(float)
    filters, alphas = (np.array(prior.params[name]) for name in ("filters", "alphas"))
    return Restoration(noisy, np.full(noisy.shape, 1 / 800), filters, alphas, list(prior.offsets))


def _under_cosines(image, precision, window):
    """The filters are the DCT basis without its mean."""
    basis = fft.dct(np.eye(window), norm="ortho", axis=0)
    filters = np.kron(basis, basis)[1:] / 4
    alphas = np.full(len(filters), 1.6 / len(filters))
    return Restoration(image, precision, filters, alphas, list(np.ndindex(window, window)))


def experts_denoising(side=64, window=3):
    clean = data.camera()[100 : 100 + side, 200 : 200 + side]
    noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    return _under_cosines(noisy, np.full(clean.shape, 1 / 800), window)


def experts_inpainting(side=64, window=3):
    """Scratches four pixels wide, which have no data."""
    y, x = np.indices((side, side))
    is_known = ((y + x // 2) % 20 > 3) & ((x - y // 3) % 28 > 3)
    scratched = data.camera()[100 : 100 + side, 200 : 200 + side] * is_known.astype(float)
    return _under_cosines(scratched, is_known / 2, window)


def run(problems):
    header("job", "method", "energy", "seconds", "L-BFGS's energy, rounded", "its seconds")
    for make in (camera_foe, experts_denoising, experts_inpainting):
        job = make()
        ours, theirs = in_turns([lambda job=job: cc.solve(job.model(), threads=1), job.lbfgs], 3)
        seconds, result = ours
        peer_seconds, labels = theirs
        figures = f"{job.energy(result.labels):,.1f}", f"{seconds:.2f}"
        row(make.__name__, result.method, *figures, f"{job.energy(labels):,.1f}", f"{peer_seconds:.2f}")
