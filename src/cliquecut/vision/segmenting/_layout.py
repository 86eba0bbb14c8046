"""Telling which axes of the scores and of the image are space, classes and channels.

Every layout that the shapes allow is listed and ranked. If two rank first, or the first may be a crop, an
error names the argument that would settle it. A cell is a position in the scores, which may span many pixels.
"""

import itertools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cliquecut._checks import integer
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._label_maps import looks_like_labels
from cliquecut.vision.segmenting._scores import normalised_kind
from cliquecut.vision.segmenting._stacks import correlations, share_of_alike_slices

# An axis up to this long is more likely channels than space. RGBA has four.
_MAX_COLOUR_CHANNELS = 4
# An axis longer than this is more likely space than channels. A round choice for multispectral images.
_MAX_LIKELY_CHANNELS = 8
# A stack is a volume if over this share of its consecutive planes are alike. Volumes in colour are rare.
_ALIKE_IN_GREY = 0.25
_ALIKE_IN_COLOUR = 0.5
# Planes of scores are slices if their correlation is this share of that within a plane. Less will do if the
# image has just as many planes, which classes and bands seldom are. All of these are round choices.
_CORRELATION_OF_SLICES = 0.6
_CORRELATION_OF_MATCHING_SLICES = 0.15
_LEAST_CORRELATION = 0.1  # with less than this within a plane, the scores are too noisy to tell


class GridMatch(IntEnum):
    """The relation of the scores' grid to the image's, from the most plausible to the least."""

    EXACT = 0
    REDUCED = 1  # by one factor, slice by slice, or to a square
    SQUEEZED = 2  # by different factors, all too large for a crop
    DOUBTFUL = 3  # perhaps cropped
    IMPOSSIBLE = 4


class Axes(NamedTuple):
    """The roles of one array's axes. Any axis that is not named has length 1."""

    space: tuple[int, ...]
    channel: int | None  # the axis of an image's channels, or of the scores' classes

    def channels_last(self, array: Array) -> Array:
        """View the array as (*grid, n_channels)."""
        rest = [axis for axis in range(array.ndim) if axis not in self.space]
        return array.transpose(*self.space, *rest).reshape(*self.grid(array), -1)

    def grid(self, array: Array) -> tuple[int, ...]:
        """Return the lengths of the axes of space."""
        return tuple(array.shape[axis] for axis in self.space)

    def n_channels(self, array: Array) -> int:
        return 1 if self.channel is None else int(array.shape[self.channel])


class Layout(NamedTuple):
    """One way to read the scores and the image together."""

    scores: Axes
    image: Axes
    match: GridMatch


def find_layout(
    scores: Array,
    image: Array,
    class_axis: int | None,
    stretch: bool,
    band_axis: int | None = None,
    has_spacing: bool = False,
) -> Layout:
    """Return the one most plausible layout, or raise an error that says what is unclear.

    Args:
        has_spacing: the user gave the size of a voxel, so a stack of planes is no batch.
    """
    shapes = f"scores of shape {scores.shape} and an image of shape {image.shape}"
    _check_class_axis(scores, class_axis)
    best = _best_layouts(scores, image, class_axis, band_axis)
    is_guessed = class_axis is None and band_axis is None
    is_normalised = any(_is_normalised(scores, layout.scores) for layout in best)
    if is_guessed and (
        (not is_normalised and _may_be_batch(scores, image))
        or (not has_spacing and any(_has_unrelated_slices(scores, image, layout) for layout in best))
    ):
        raise ValueError(
            f"{shapes} look like a batch of {len(scores)}; segment each by itself, "
            "or if they are a volume give the class axis, which may have length 1"
        )
    if not best:
        given = "" if class_axis is None else f" with class_axis {class_axis}"
        raise ValueError(
            f"{shapes} do not fit{given}; expected one picture or volume, not a batch, "
            "and scores of at most the image's size, with classes first or last"
        )
    if any(layout.match is GridMatch.DOUBTFUL for layout in best) and not stretch:
        raise ValueError(
            f"{shapes} fit on some axes only. If the scores were cropped, crop the image alike; "
            "if they cover all of it, ask to stretch them; or else give the class axis"
        )
    may_have_bands_first = is_guessed and not is_normalised and _may_have_bands_first(scores, image, best[0])
    if len({layout.scores.channel for layout in best}) > 1 or may_have_bands_first:
        raise ValueError(
            f"{shapes} can be read in several ways; give the class axis, which may have length 1"
        )
    if len(best) > 1:
        raise ValueError(f"the channels of an image of shape {image.shape} could be first or last")
    if is_guessed and _may_be_classes_and_bands(scores, image, best[0]):
        raise ValueError(
            f"{shapes} may be classes and bands of one picture, or slices of a volume; "
            "give the class axis, which for a volume is an added axis of length 1"
        )
    return best[0]


def find_score_axes(scores: Array, class_axis: int | None) -> Axes:
    """Return the axes of scores, or of a label map, that come without an image."""
    _check_class_axis(scores, class_axis)
    possible = list(dict.fromkeys(_possible_axes(scores, True, class_axis)))
    possible = possible or list(_possible_axes(scores, False, class_axis))[-1:]
    if not possible:
        raise ValueError(f"scores has shape {scores.shape}; expected 2 or 3 axes of space, and any classes")
    normalised = [axes for axes in possible if _is_normalised(scores, axes)]
    without_classes = [axes for axes in possible if axes.channel is None]
    if not normalised and without_classes and looks_like_labels(scores.squeeze()):
        return without_classes[0]
    best = normalised or possible
    if len(best) > 1:
        raise ValueError(
            f"scores of shape {scores.shape} can be read in several ways; give the class axis, "
            "which may have length 1, or the kind 'labels' if they are a label map"
        )
    return best[0]


def _check_class_axis(scores: Array, class_axis: int | None) -> None:
    if class_axis is not None and integer("class_axis", class_axis, minimum=-scores.ndim) >= scores.ndim:
        raise ValueError(f"class_axis is {class_axis}, but scores has shape {scores.shape}")


def best_match(scores: Array, image: Array, class_axis: int | None, band_axis: int | None) -> GridMatch:
    """Return how well the grids match under the most plausible layouts."""
    layouts = _best_layouts(scores, image, class_axis, band_axis)
    return min((layout.match for layout in layouts), default=GridMatch.IMPOSSIBLE)


def image_axes(image: Array, grid: tuple[int, ...], name: str) -> Axes:
    """Find the axes under which an image has the shape `grid`, which is that of the argument `name`."""
    for axes in (*_possible_axes(image, squeeze=False), *_possible_axes(image, squeeze=True)):
        if [size for size in axes.grid(image) if size > 1] == [size for size in grid if size > 1]:
            return axes
    raise ValueError(
        f"image has shape {image.shape} and {name} {grid}; expected an image of 2 or 3 axes and any "
        f"channels, and {name} with one number, not a colour, for each of its pixels"
    )


def _best_layouts(scores: Array, image: Array, class_axis: int | None, band_axis: int | None) -> list[Layout]:
    """List the layouts that rank first."""
    layouts = _layouts(scores, image, class_axis, band_axis)
    ranks = {
        layout: _rank(layout, scores, image)
        for layout in layouts
        if not any(_places_bands_better(other, layout, scores, image) for other in layouts)
    }
    return [layout for layout, rank in ranks.items() if rank == min(ranks.values())]


def _layouts(scores: Array, image: Array, class_axis: int | None, band_axis: int | None) -> list[Layout]:
    """List, for each choice of a class axis and a channel axis, the layout whose grids match best."""
    layouts: dict[tuple[int | None, int | None], Layout] = {}
    for squeeze in (False, True):
        pairs = itertools.product(
            _possible_axes(scores, squeeze, class_axis), _possible_axes(image, squeeze, band_axis)
        )
        for of_scores, of_image in pairs:
            grid = of_image.grid(image)
            is_one_slice = len(grid) == 3 and 1 in grid
            if is_one_slice and (of_scores.channel is None or (len(scores) == 1 and image.ndim == 4)):
                continue  # a batch of one, which the pass with `squeeze` reads
            match = _match_grids(of_scores.grid(scores), grid)
            key = (of_scores.channel, of_image.channel)
            to_beat = layouts[key].match if key in layouts else GridMatch.IMPOSSIBLE
            if match < to_beat:
                layouts[key] = Layout(of_scores, of_image, match)
    return list(layouts.values())


def _places_bands_better(first: Layout, second: Layout, scores: Array, image: Array) -> bool:
    """Return True if two layouts read the scores alike, and the image's grid fits better in the first."""

    def misfit(layout: Layout) -> tuple[int, bool]:
        cells = np.array(layout.scores.grid(scores))
        return layout.match, not _has_one_scale(cells, np.array(layout.image.grid(image)))

    is_plausible = first.match <= GridMatch.REDUCED and min(first.image.grid(image)) > _MAX_COLOUR_CHANNELS
    return first.scores == second.scores and is_plausible and misfit(first) < misfit(second)


def _rank(layout: Layout, scores: Array, image: Array) -> tuple[int, ...]:
    """List what speaks against a layout, the weightiest first. The lowest tuple is the most plausible."""
    grid = layout.image.grid(image)
    n_channels = layout.image.n_channels(image)
    has_channels_first = layout.image.channel is not None and layout.image.channel < layout.image.space[0]
    space_looks_like_colour = any(1 < size <= _MAX_COLOUR_CHANNELS for size in (grid[0], grid[-1]))
    channels_look_like_slices = has_channels_first and n_channels > _MAX_COLOUR_CHANNELS
    return (
        not _is_normalised(scores, layout.scores),
        space_looks_like_colour or channels_look_like_slices,
        min(layout.match, GridMatch.SQUEEZED),  # a possible crop ranks equal, so that it is reported
        n_channels > _MAX_LIKELY_CHANNELS,
        has_channels_first,
    )


def _possible_axes(array: Array, squeeze: bool, channel_axis: int | None = None) -> Iterator[Axes]:
    """Yield the ways to read 2 or 3 axes of space, with the channels last, first or absent.

    Args:
        squeeze: ignore axes of length 1.
        channel_axis: the only axis to try for the channels.
    """
    axes = [axis for axis, size in enumerate(array.shape) if size > 1 or not squeeze]
    channels = [*axes[-1:], *axes[:1], None] if channel_axis is None else [channel_axis % array.ndim]
    for channel in channels:
        space = tuple(axis for axis in axes if axis != channel)
        if len(space) in (2, 3) and array.size:
            has_several = channel is not None and array.shape[channel] > 1
            yield Axes(space, channel if has_several else None)


def _match_grids(score_grid: tuple[int, ...], image_grid: tuple[int, ...]) -> GridMatch:
    """Judge from the two shapes how a classifier may have made the scores from the image."""
    if len(score_grid) != len(image_grid) or np.greater(score_grid, image_grid).any():
        return GridMatch.IMPOSSIBLE
    if score_grid == image_grid:
        return GridMatch.EXACT
    cells = np.array(score_grid)
    pixels = np.array(image_grid)
    is_smaller = cells < pixels
    is_halved = 2 * (cells - 1) < pixels  # or smaller still, to within a cell

    is_too_short_to_reduce = pixels <= _MAX_COLOUR_CHANNELS
    by_one_factor = _has_one_scale(cells, pixels) and (is_smaller | is_too_short_to_reduce).all()
    by_slice = (
        is_smaller.sum() == 2
        and is_halved[is_smaller].all()
        and _has_one_scale(cells[is_smaller], pixels[is_smaller])
    )
    to_square = is_smaller.all() and len(cells) == 2 and cells[0] == cells[1]
    if by_one_factor or by_slice or to_square:
        return GridMatch.REDUCED
    return GridMatch.SQUEEZED if is_halved.all() else GridMatch.DOUBTFUL


def _has_one_scale(cells: Array, pixels: Array) -> bool:
    """Return True if one factor takes the (n_axes,) pixels to the cells on every axis, to within a cell."""
    return bool(((cells - 1) / pixels).max() < ((cells + 1) / pixels).min())


def _is_normalised(scores: Array, axes: Axes) -> bool:
    """Return True if the scores give probabilities that sum to 1 along the class axis."""
    return axes.channel is not None and normalised_kind(axes.channels_last(scores)) is not None


def _has_unrelated_slices(scores: Array, image: Array, layout: Layout) -> bool:
    """Return True if the layout reads as a volume what seem to be separate pictures along the first axis."""
    is_stack = len(layout.image.space) == 3 and layout.image.space[0] == layout.scores.space[0] == 0
    if not is_stack or not 1 < len(scores) == len(image):
        return False
    least_share = _ALIKE_IN_COLOUR if layout.image.n_channels(image) in (3, 4) else _ALIKE_IN_GREY
    return share_of_alike_slices(layout.image.channels_last(image)) <= least_share


def _may_be_classes_and_bands(scores: Array, image: Array, layout: Layout) -> bool:
    """Return True if what the layout reads as a volume of logits may be a picture's classes and bands."""
    is_volume_of_one_channel = len(layout.scores.space) == 3 and layout.scores.channel is None
    if not is_volume_of_one_channel or scores.ndim > 3 or scores.dtype.kind != "f" or not (scores < 0).any():
        return False
    for picture in _layouts(scores, image, None, None):
        if len(picture.scores.space) == 2 and picture.match <= GridMatch.REDUCED:
            planes = np.moveaxis(picture.scores.channels_last(scores), -1, 0)
            across, within = correlations(planes)
            is_matching = len(planes) == picture.image.n_channels(image)
            least_share = _CORRELATION_OF_MATCHING_SLICES if is_matching else _CORRELATION_OF_SLICES
            if within > _LEAST_CORRELATION and across < least_share * within:
                return True
    return False


def _may_have_bands_first(scores: Array, image: Array, layout: Layout) -> bool:
    """Return True if the layout has more bands than rows, and classes and bands fit as well the other way."""
    if layout.image.n_channels(image) <= max(layout.image.grid(image)[0], _MAX_LIKELY_CHANNELS):
        return False
    return any(
        other.scores.channel not in (None, layout.scores.channel)
        and other.image.channel not in (None, layout.image.channel)
        and other.match <= min(layout.match, GridMatch.REDUCED)
        for other in _layouts(scores, image, None, None)
    )


def _may_be_batch(scores: Array, image: Array) -> bool:
    """Return True if the scores may be (pictures, classes, height, width), and the image as many pictures."""
    if scores.ndim != 4 or image.ndim not in (3, 4) or len(scores) != len(image) or len(scores) <= 1:
        return False
    picture = image[0]
    return any(
        axes.n_channels(picture) <= _MAX_COLOUR_CHANNELS
        and _match_grids(scores.shape[2:], axes.grid(picture)) <= GridMatch.REDUCED
        for axes in _possible_axes(picture, squeeze=False)
    )
