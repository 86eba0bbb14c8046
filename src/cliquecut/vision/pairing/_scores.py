"""Reading what `segment` and `fit` work on: scores or a label map, with any image and mask."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._checks import real_array
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import LABEL_MAPS, Raster, read, read_label_map, suffix_of
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.files._colour_tables import colour_codes
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._no_data import enlarged, filled, missing_scores
from cliquecut.vision.pairing._pairs import Pair, pair
from cliquecut.vision.segmenting._label_maps import looks_like_labels
from cliquecut.vision.segmenting._scene import Scene


class ScoreFiles(NamedTuple):
    """The arguments of a `Scene`, and the pair of rasters that they come from."""

    pair: Pair
    scores: Array  # (*cells, n_channels), with harmless values where there is no data
    mask: Array | None  # (*shape) bool, False outside the user's mask and where any input has no data
    kind: str | None

    @property
    def image(self) -> Array | None:
        """The (*shape, n_bands) image, if there is one."""
        return None if self.pair.image is None else self.pair.image.array

    def scene_options(self) -> dict[str, Any]:
        """Return the keywords of `Scene` that go with the scores and the image."""
        return {"kind": self.kind, "spacing": self.pair.grid.spacing, "mask": self.mask, "arranged": True}

    def scene(self, classes: Classes | None, source: Path | None, n_classes: int | None = None) -> Scene:
        """Make the scene.

        Args:
            source: the file that lists the classes, for errors.
            n_classes: as for `Scene`.
        """
        n_channels = self.scores.shape[-1]
        if classes is not None and self.scores.dtype.kind == "f" and 1 < n_channels != len(classes.names):
            raise ValueError(f"{source} names {len(classes.names)} classes, but the scores have {n_channels}")
        codes = None if classes is None else np.array(classes.codes, np.int32)
        return Scene(self.scores, self.image, codes=codes, n_classes=n_classes, **self.scene_options())

    def class_names(self, scene: Scene, classes: Classes | None) -> dict[int, str]:
        """Return the name of each code, in label order: from the classes, or else from the label map."""
        if classes is not None:
            return dict(zip(classes.codes, classes.names, strict=True))
        return {code: self.pair.companion.names.get(code, str(code)) for code in scene.codes.tolist()}


def read_scores(
    path: Path,
    image: Path | None,
    hints: Hints,
    *,
    kind: str | None = None,
    mask: Path | None = None,
    classes: Classes | None = None,
    ignore: Sequence[int] = (),
) -> ScoreFiles:
    """Read scores or a label map, and put them on one grid with the image and the mask.

    Args:
        classes: their colours are looked up in a label map that is painted.
        ignore: the values of a label map that are no class.
    """
    raster = read(path, as_seen=False)
    real_array(str(path), raster.array)
    if kind is None and _says_it_is_a_map(path, raster, classes):
        kind = "labels"
    if kind == "labels" and (raster.palette is not None or raster.n_bands > 1) and hints.class_axis is None:
        raster = read_label_map(path, classes)
        if classes is not None and classes.colours:
            raster = replace(raster, palette=None)  # its indices need not be the codes
    elif _has_class_as_alpha(raster):
        bands = raster.with_alpha_band()
        no_data = None if raster.no_data is None else np.asarray(~bands.any(axis=-1))
        raster = replace(raster, array=bands, axes=raster.pixel_axes + "C", no_data=no_data, alpha=None)

    paired = pair(raster, path, image, hints, is_map=kind == "labels")
    if kind is None and paired.is_resampled and _is_label_map(raster):
        kind = "labels"  # its codes must not be interpolated
        paired = pair(raster, path, image, hints, is_map=True)

    scores = paired.companion.array
    missing = missing_scores(paired.companion)
    if len(ignore) and scores.shape[-1] == 1:
        is_ignored = np.isin(scores[..., 0], ignore)
        if is_ignored.any() and (kind == "labels" or (kind is None and _is_label_map(paired.companion))):
            kind = "labels"
            missing = is_ignored if missing is None else missing | is_ignored
    if missing is not None and missing.all():
        raise ValueError(f"{path} has no pixel with data")

    inside = paired.mask(mask)
    if missing is not None:
        has_scores = ~enlarged(missing, paired.grid.shape)
        inside = has_scores if inside is None else inside & has_scores
    return ScoreFiles(paired, filled(scores, missing), inside, kind)


def _has_class_as_alpha(raster: Raster) -> bool:
    """Return True if alpha is the last class, which tifffile, Pillow and GDAL call so by default."""
    if raster.alpha is None:
        return False
    if raster.array.dtype.kind == "f":
        return raster.no_data is None and not (raster.alpha == 1).all()
    # Probabilities in whole numbers have the same sum everywhere, but for rounding.
    sums = raster.with_alpha_band().sum(axis=-1, dtype=np.int64)
    has_data = sums > 0 if raster.no_data is not None and sums.any() else ...
    is_opaque = raster.alpha[has_data].min() == np.iinfo(raster.alpha.dtype).max
    return bool(np.ptp(sums[has_data]) <= raster.n_bands + 1 and not is_opaque)


def _says_it_is_a_map(path: Path, raster: Raster, classes: Classes | None) -> bool:
    """Return True if a file names its values, or paints them in a palette's or the classes' colours."""
    if raster.names and raster.array.dtype.kind in "iu":
        return True
    if raster.palette is not None:
        return bool(np.ptp(raster.palette, axis=1).any()) and _is_label_map(raster)
    if raster.axes == "CYX" and raster.n_bands > 4 and raster.array.dtype.kind in "iu":
        # By default tifffile saves a volume for ImageJ as channels. Those of scores have one sum throughout.
        is_normalised = np.ptp(raster.array.sum(axis=0)) <= raster.array.max() // 16
        return not is_normalised and looks_like_labels(raster.array)
    is_rgb = raster.n_bands == 3 and raster.array.dtype == np.uint8 and bool(suffix_of(path, LABEL_MAPS))
    if is_rgb and classes is not None and classes.colours:
        is_listed = np.isin(colour_codes(raster.bands_last().array), list(classes.colours))
        return bool(is_listed.mean() > 0.5 and raster.array.max() > 1)
    return False


def _is_label_map(raster: Raster) -> bool:
    """Return True if the values look like the codes of classes."""
    if raster.n_bands > 1:
        return False
    values = raster.transposed(raster.pixel_axes).array
    if raster.no_data is not None and not raster.no_data.all():
        values = np.where(raster.no_data, values.flat[raster.no_data.argmin()], values)
    return looks_like_labels(values.squeeze())


def read_truth(path: Path, paired: Pair, classes: Classes | None) -> Array:
    """Read a true label map as (*shape) codes, with -1 where it has none."""
    truth = paired.on_grid(path, read_label_map(path, classes))
    return truth.array if truth.no_data is None else np.where(truth.no_data, -1, truth.array.astype(np.int64))
