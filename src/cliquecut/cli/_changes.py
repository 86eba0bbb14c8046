"""What `segment` changed: its labels against each pixel's best-scoring class."""

from typing import Any

import numpy as np

from cliquecut.vision._arrays import Array


def count_changes(unary: Array, labels: Array) -> Array:
    """Count the pixels by their cheapest class and their label, as (n_classes, n_classes). -1 is left out."""
    n_classes = unary.shape[-1]
    pairs = (unary.argmin(axis=-1) * n_classes + labels)[labels >= 0]
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def summarise_changes(counts: Array, names: list[str]) -> dict[str, Any]:
    """Return the classes in use, the share of pixels that changed, and the classes that vanished."""
    was_used = counts.any(axis=1)
    is_used = counts.any(axis=0)
    n_pixels = int(counts.sum())
    return {
        "classes": [names[label] for label in np.flatnonzero(is_used)],
        "changed_percent": round(100 * (n_pixels - int(counts.trace())) / max(1, n_pixels), 2),
        "vanished": [names[label] for label in np.flatnonzero(was_used & ~is_used)],
    }
