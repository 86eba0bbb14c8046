"""Which axes of the scores and of the image are space, classes and channels.

Every reading that the shapes allow is listed and ranked. If two rank first, or the first is doubtful, the
user is asked.
"""

import itertools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cliquecut._checks import integer
from cliquecut.vision._job import Array
from cliquecut.vision.segmenting._scores import kind_by_sum

_COLOURS = 4  # an axis this short is channels sooner than space
_BANDS = 8  # and one that is longer is space sooner than channels


class Fit(IntEnum):
    """How the grid of the scores relates to that of the image."""

    EXACT = 0
    REDUCED = 1  # by one factor, slice by slice, or to a square
    SQUEEZED = 2  # by unlike factors, all too large for a crop
    DOUBTFUL = 3  # perhaps cropped


class Axes(NamedTuple):
    """One array's reading. Any axis that it does not name has length 1."""

    space: tuple[int, ...]
    other: int | None  # of the classes or channels

    def arranged(self, array: Array) -> Array:
        """A view with the space first, and then one axis for the classes or channels."""
        rest = [axis for axis in range(array.ndim) if axis not in self.space]
        return array.transpose(*self.space, *rest).reshape(*self.sizes(array), -1)

    def sizes(self, array: Array) -> tuple[int, ...]:
        return tuple(array.shape[axis] for axis in self.space)

    def count(self, array: Array) -> int:
        return 1 if self.other is None else int(array.shape[self.other])


class Reading(NamedTuple):
    scores: Axes
    image: Axes
    fit: Fit


def layout_of(scores: Array, image: Array, class_axis: int | None, stretch: bool) -> Reading:
    shapes = f"scores of shape {scores.shape} and an image of shape {image.shape}"
    if class_axis is not None and integer("class_axis", class_axis, minimum=-scores.ndim) >= scores.ndim:
        raise ValueError(f"class_axis is {class_axis}, but scores has shape {scores.shape}")
    best = best_layouts(scores, image, class_axis)
    if class_axis is None and _may_be_batch(scores, image) and not any(_sums(scores, b) for b in best):
        raise ValueError(
            f"{shapes} look like a batch of {len(scores)}; segment each by itself, "
            "or give the class axis if they are a volume"
        )
    if not best:
        given = "" if class_axis is None else f" with class_axis {class_axis}"
        raise ValueError(
            f"{shapes} do not fit{given}; expected one picture or volume, not a batch, "
            "and scores of at most the image's size, with classes first or last"
        )
    if any(each.fit is Fit.DOUBTFUL for each in best) and not stretch:
        raise ValueError(
            f"{shapes} fit on some axes only. If the scores were cropped, crop the image alike; "
            "if they cover all of it, ask to stretch them; or else give the class axis"
        )
    if len({each.scores.other for each in best}) > 1:
        raise ValueError(
            f"{shapes} can be read in several ways; give the class axis, which may have length 1"
        )
    if len(best) > 1:
        raise ValueError(f"the channels of an image of shape {image.shape} could be first or last")
    return best[0]


def best_layouts(scores: Array, image: Array, class_axis: int | None) -> list[Reading]:
    """The readings that rank first."""
    layouts: dict[tuple[int | None, int | None], Reading] = {}
    for drop_ones in (False, True):
        pairs = itertools.product(_readings(scores, drop_ones, class_axis), _readings(image, drop_ones))
        for own, other in pairs:
            is_slice = len(other.space) == 3 and 1 in other.sizes(image)
            if is_slice and (own.other is None or (len(scores) == 1 and image.ndim == 4)):
                continue  # a batch of one, which the pass that drops such axes reads
            if (fit := _fit(own.sizes(scores), other.sizes(image))) is not None:
                old = layouts.setdefault((own.other, other.other), Reading(own, other, fit))
                if fit < old.fit:
                    layouts[own.other, other.other] = Reading(own, other, fit)

    def rank(layout: Reading) -> tuple[int, ...]:
        grid, channels = layout.image.sizes(image), layout.image.count(image)
        is_first = layout.image.other is not None and layout.image.other < layout.image.space[0]
        is_odd = any(1 < size <= _COLOURS for size in (grid[0], grid[-1])) or (
            is_first and channels > _COLOURS
        )
        return not _sums(scores, layout), is_odd, min(layout.fit, Fit.SQUEEZED), channels > _BANDS, is_first

    ranks = {layout: rank(layout) for layout in layouts.values()}
    return [layout for layout, each in ranks.items() if each == min(ranks.values())]


def misfit(scores: Array, image: Array, class_axis: int | None) -> int:
    """The `Fit` of the best reading, or more if there is none."""
    return min((layout.fit for layout in best_layouts(scores, image, class_axis)), default=len(Fit))


def image_axes(image: Array, grid: tuple[int, ...], name: str) -> Axes:
    """The reading of an image whose space has exactly the shape `grid`, that of the argument `name`."""
    for axes in (*_readings(image, False), *_readings(image, True)):
        if [size for size in axes.sizes(image) if size > 1] == [size for size in grid if size > 1]:
            return axes
    raise ValueError(
        f"image has shape {image.shape} and {name} {grid}; expected the same 2 or 3 axes, and any channels"
    )


def _readings(array: Array, drop_ones: bool, given: int | None = None) -> Iterator[Axes]:
    axes = [axis for axis, size in enumerate(array.shape) if size > 1 or not drop_ones]
    for other in [*axes[-1:], *axes[:1], None] if given is None else [given % array.ndim]:
        space = tuple(axis for axis in axes if axis != other)
        if len(space) in (2, 3) and array.size:
            yield Axes(space, other if other is not None and array.shape[other] > 1 else None)


def _fit(cells: tuple[int, ...], grid: tuple[int, ...]) -> Fit | None:
    if len(cells) != len(grid) or np.greater(cells, grid).any():
        return None
    if cells == grid:
        return Fit.EXACT
    own, full = np.array(cells), np.array(grid)
    is_less = own < full
    is_halved = 2 * (own - 1) < full
    by_slice = is_less.sum() == 2 and is_halved[is_less].all() and _is_uniform(own[is_less], full[is_less])
    is_square = is_less.all() and cells == cells[:1] * 2
    if (_is_uniform(own, full) and (is_less | (full <= _COLOURS)).all()) or by_slice or is_square:
        return Fit.REDUCED
    return Fit.SQUEEZED if is_halved.all() else Fit.DOUBTFUL


def _is_uniform(cells: Array, grid: Array) -> bool:
    """Whether one factor serves on every axis, to within a cell."""
    return bool(((cells - 1) / grid).max() < ((cells + 1) / grid).min())


def _sums(scores: Array, layout: Reading) -> bool:
    return layout.scores.other is not None and kind_by_sum(layout.scores.arranged(scores)) is not None


def _may_be_batch(scores: Array, image: Array) -> bool:
    """Whether the scores read as (pictures, classes, height, width), and the image as as many pictures."""
    if scores.ndim != 4 or image.ndim not in (3, 4) or not len(scores) == len(image) > 1:
        return False
    return any(
        axes.count(image[0]) <= _COLOURS
        and _fit(scores.shape[2:], axes.sizes(image[0])) in (Fit.EXACT, Fit.REDUCED)
        for axes in _readings(image[0], False)
    )
