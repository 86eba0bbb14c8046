"""Opening the files of `segment` to be read by windows, if they hold a picture too large to solve whole."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cliquecut._tiles import Window
from cliquecut.vision._arrays import Array
from cliquecut.vision.files import Raster, missing_pixels
from cliquecut.vision.files._aligning import align_source
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.files._colour_tables import labels_of_colours
from cliquecut.vision.files._raster import Source
from cliquecut.vision.files._windows import open_source, picture_size
from cliquecut.vision.pairing._axes import is_placed
from cliquecut.vision.pairing._grid import Grid
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._no_data import enlarged, filled, missing_scores
from cliquecut.vision.pairing._pairs import with_finer_geometry
from cliquecut.vision.segmenting._layout import find_layout, find_score_axes
from cliquecut.vision.segmenting._survey import LargePicture, Part, needs_windows


class LargeFiles(NamedTuple):
    """Inputs that are ready to be solved by windows."""

    picture: LargePicture
    kind: str
    grid: Grid
    outline: Raster  # of the scores, with their number of channels, and any names and palette

    def class_names(self, classes: Classes | None) -> dict[int, str]:
        """Return the name of each code, in label order: from the classes, or else from the scores."""
        if classes is not None:
            return dict(zip(classes.codes, classes.names, strict=True))
        if self.kind != "labels":
            return {label: str(label) for label in range(max(2, self.outline.n_bands))}
        return {code: self.outline.names.get(code, str(code)) for code in self.picture.find_codes().tolist()}


def is_large(scores: Path, image: Path | None) -> bool:
    """Tell from the headers alone whether the files may need windows."""
    n_cells, n_channels = picture_size(scores)
    return needs_windows(max(n_cells, 0 if image is None else picture_size(image)[0]), n_channels)


def open_large(
    path: Path,
    image_path: Path | None,
    hints: Hints,
    stack: ExitStack,
    *,
    kind: str | None,
    mask: Path | None,
    classes: Classes | None,
    ignore: Sequence[int],
    progress: bool,
) -> LargeFiles | None:
    """Do as `read_scores` does, for reading by windows until `stack` closes.

    Returns None for what is always solved whole: a volume, a turned photograph, or a map painted in RGB.
    """
    pictures = _open_pictures(path, image_path, hints, stack)
    inside = None if mask is None else open_source(mask, stack, as_seen=False)
    if pictures is None or (inside is not None and not _is_picture(inside)):
        return None
    scores, image = pictures
    corner = scores.read((slice(0, 1), slice(0, 1)))
    is_rgb = corner.n_bands == 3 and corner.array.dtype == np.uint8
    if is_rgb and (corner.alpha is not None or (classes is not None and classes.colours)):
        return None

    if kind is None:
        kind = _picture_of(scores, None, None, (), progress).find_kind()
    if is_rgb and kind == "labels":
        return None
    outline = scores.outline
    n_scored = max(2, outline.n_bands)
    if classes is not None and kind != "labels" and len(classes.names) != n_scored:
        raise ValueError(f"{len(classes.names)} classes are listed, but {path} has scores for {n_scored}")
    if kind == "labels" and outline.palette is not None and classes is not None and classes.colours:
        scores = _coded_by_colour(scores, outline.palette, classes, progress)
    like = outline
    if image is not None:
        like = image.outline
        is_aligned = is_placed(outline) and is_placed(like)
        is_scores = kind != "labels"
        scores = align_source(
            scores, like, is_scores=is_scores, may_stay_coarse=True, names=(path, image_path)
        )
        find_layout(scores.outline.array, like.array, 2, hints.stretch or is_aligned, 2)  # refuses a crop
        if outline.geometry is not None and not is_placed(like):
            like = with_finer_geometry(like, outline)
    if inside is not None:
        inside = align_source(inside, like, names=(mask, image_path or path))
        if inside.outline.array.shape[:2] != like.array.shape[:2]:
            raise ValueError(
                f"{mask} has shape {inside.outline.array.shape[:2]}; "
                f"expected that of {image_path or path}, {like.array.shape[:2]}"
            )
    picture = _picture_of(scores, image, inside, ignore if kind == "labels" else (), progress)
    return LargeFiles(picture, kind, Grid.of(like, hints.spacing), outline)


def _coded_by_colour(indices: Source, palette: Array, classes: Classes, progress: bool) -> Source:
    """Let the colours of a palette decide the classes, as `read_label_map` does if all in use are listed."""
    used = _picture_of(indices, None, None, (), progress).find_codes()
    if len(labels_of_colours(palette.take(used, axis=0, mode="clip"), classes.colours)[1]):
        return indices
    codes, _ = labels_of_colours(palette, classes.colours)

    def read(window: Window) -> Raster:
        part = indices.read(window)
        return replace(part, array=codes.take(part.array, mode="clip"), palette=None)

    return Source(indices.outline, read)


def _is_picture(source: Source) -> bool:
    return source.outline.axes == "YXC" and source.outline.orientation == 1


def _open_pictures(
    path: Path, image_path: Path | None, hints: Hints, stack: ExitStack
) -> tuple[Source, Source | None] | None:
    """Open the scores and any image, and find their channels. Return None unless both are pictures."""
    scores = open_source(path, stack, as_seen=False, band_axis=hints.class_axis)
    image = None
    if image_path is not None:
        image = open_source(image_path, stack, as_seen=True, band_axis=hints.band_axis)
    sources = [scores] if image is None else [scores, image]
    if not all(_is_picture(source) or set(source.outline.axes) == {"?"} for source in sources):
        return None
    if all(map(_is_picture, sources)):
        return scores, image

    class_axis = 2 if _is_picture(scores) else hints.class_axis
    if image is None or image_path is None:
        class_axis = find_score_axes(scores.outline.array, class_axis).channel
    else:
        band_axis = 2 if _is_picture(image) else hints.band_axis
        layout = find_layout(scores.outline.array, image.outline.array, class_axis, hints.stretch, band_axis)
        class_axis = layout.scores.channel
        if not _is_picture(image):
            image = open_source(image_path, stack, as_seen=True, band_axis=layout.image.channel)
    if not _is_picture(scores):
        scores = open_source(path, stack, as_seen=False, band_axis=class_axis)
    return (scores, image) if _is_picture(scores) and (image is None or _is_picture(image)) else None


def _picture_of(
    scores: Source, image: Source | None, mask: Source | None, ignore: Sequence[int], progress: bool
) -> LargePicture:
    """Combine aligned sources. A pixel is labelled if it is in the mask and all of them have data there."""

    def read(pixels: Window, cells: Window) -> Part:
        inside = np.ones([span.stop - span.start for span in pixels], bool)
        values = scores.read(cells)
        missing = missing_scores(values)
        if len(ignore):
            is_ignored = np.isin(values.array[..., 0], ignore)
            missing = is_ignored if missing is None else missing | is_ignored
        if missing is not None:
            inside &= ~enlarged(missing, inside.shape)

        bands = None if image is None else image.read(pixels)
        if bands is not None and (lacks_bands := missing_pixels(bands)) is not None:
            inside &= ~lacks_bands
        if mask is not None:
            marks = mask.read(pixels)
            inside &= marks.array.any(axis=-1)
            if (lacks_marks := missing_pixels(marks)) is not None:
                inside &= ~lacks_marks
            if marks.alpha is not None:
                inside &= marks.alpha > 0
        array = filled(values.array, missing) if inside.any() else values.array
        return Part(array, None if bands is None else bands.array, inside)

    shape = (image or scores).outline.array.shape[:2]
    return LargePicture(shape, scores.outline.array.shape[:2], scores.outline.n_bands, read, progress)
