"""The demo: stereo on scikit-image's motorcycle pair (Middlebury 2014), at half size."""

from typing import TYPE_CHECKING

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.vision._arrays import Array
from cliquecut.vision._job import Job
from cliquecut.vision._matching import matching_cost
from cliquecut.vision._plots import stereo_figure
from cliquecut.vision._stereo import checked_pair, run_stereo

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In pixels. It covers the true disparities of the halved pair.
_MAX_DISPARITY = 32


def _halved(image: Array) -> Array:
    """Average each block of 2×2 pixels."""
    height = image.shape[0] // 2
    width = image.shape[1] // 2
    blocks = image[: 2 * height, : 2 * width].reshape(height, 2, width, 2, *image.shape[2:])
    return np.asarray(blocks.mean(axis=(1, 3)))


def motorcycle() -> tuple[Array, Array, Array]:
    """Return the left image, the right image and the true disparities, which are not finite where unknown."""
    with optional_import():
        from skimage.data import stereo_motorcycle

    left, right, truth = map(_halved, stereo_motorcycle())
    return np.rint(left).astype(np.uint8), np.rint(right).astype(np.uint8), truth / 2


def percent_wrong(disparity: Array, truth: Array) -> float:
    """Return the percentage of the pixels with known truth that are off by more than 1."""
    errors = np.abs(disparity - truth)[np.isfinite(truth)]
    return 100 * float((errors > 1).mean())


def run_demo(job: Job) -> None:
    """Match the pair, and leave the disparities in `job.output`."""
    left, right, _ = motorcycle()
    run_stereo(job, left, right, _MAX_DISPARITY)


def demo_report(job: Job) -> tuple["Figure", dict[str, float]]:
    """Compare the job's output with each pixel's best match alone. Returns a figure and both error rates."""
    assert job.output is not None
    left, right, truth = motorcycle()
    disparities = range(_MAX_DISPARITY + 1)
    best_match = matching_cost(*checked_pair(left, right, disparities), disparities).argmin(axis=2)
    best_match_error = percent_wrong(best_match, truth)
    error = percent_wrong(job.output, truth)
    maps = {
        f"Best match alone: {best_match_error:.1f}% wrong": best_match,
        f"With the curvature prior: {error:.1f}% wrong": job.output,
        "Truth (white: unknown)": truth,
    }
    figure = stereo_figure(left, maps, _MAX_DISPARITY, job.results[-1])
    return figure, {"error_percent": round(error, 2), "best_match_error_percent": round(best_match_error, 2)}
