"""One picture with its scores, and the energy that given settings make of it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import finite_array, integer, number, real_array, refuse_where
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._job import MAX_COSTS, Array, guide_of
from cliquecut.vision.segmenting._boundaries import Boundaries, axis_steps, checked_spacing, ends, likeness
from cliquecut.vision.segmenting._colours import Palette
from cliquecut.vision.segmenting._layout import layout_of
from cliquecut.vision.segmenting._scores import enlarged, probabilities_of, unary_of

# A boundary costs this for each pixel along a score cell's side, so it means the same at any resolution of
# the image. Structures in volumes have twice the surface for their width, and get half of it.
_WEIGHT = 5.0
_EDGE_FLOOR = 0.2  # the share of it that is left at a sharp edge
_REACH = 16  # cells within which contrast is compared
_SURE = 0.95  # neighbours that are this sure of different classes count as a sharp edge
_COLOUR_BINS, _COLOUR_WIDTH, _COLOUR_FLOOR = 12**3, 0.7, 0.01
_PRESENCE_WEIGHT = 0.1  # for each pixel
_SUPERPIXEL_WEIGHT, _SUPERPIXEL_TRUNCATION = 0.2, 0.3  # the weight is for each pixel
_COPIES, _BYTES_A_PIXEL = 3, 150  # of the unaries at the peak, and all else


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `segment` that weigh its terms."""

    smoothness: float = 1.0
    colour: float = 0.0
    superpixels: int = 0
    cooccurrence: cc.Cooccurrence | None = None
    strength: float = 1.0
    separation: float = 0.0

    def __post_init__(self) -> None:
        for name in ("smoothness", "colour", "strength", "separation"):
            number(name, getattr(self, name), minimum=0)
        integer("superpixels", self.superpixels, minimum=0)
        if not isinstance(self.cooccurrence, cc.Cooccurrence | None):
            raise TypeError(f"cooccurrence must be a Cooccurrence, found {type(self.cooccurrence).__name__}")
        if self.separation and self.cooccurrence is None:
            raise ValueError("separation needs cooccurrence, which tells what classes do not go together")


class Scene:
    """Scores and an image on one grid, `shape`, with classes and channels last. It computes when asked."""

    def __init__(
        self,
        scores: ArrayLike,
        image: ArrayLike,
        *,
        class_axis: int | None = None,
        kind: str | None = None,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        stretch: bool = False,
    ) -> None:
        values, pixels = real_array("scores", scores), real_array("image", image)
        layout = layout_of(values, pixels, class_axis, stretch)
        self._scores, self._kind = layout.scores.arranged(values), kind
        self.shape, self.n_classes = layout.image.sizes(pixels), max(2, self._scores.shape[-1])
        size, itemsize = math.prod(self.shape), np.result_type(values.dtype, np.float32).itemsize
        check_limit("pixels times classes", size * self.n_classes, MAX_COSTS, "shrink the image")
        self.bytes_needed = size * (_COPIES * itemsize * self.n_classes + _BYTES_A_PIXEL)
        spare_bytes(self.bytes_needed, 0, "this segmentation", "shrink the image, or segment it in parts")
        self.mask = None if mask is None else on_grid("mask", mask, self.shape) != 0
        self.guide = guide_of(layout.image.arranged(pixels), self.mask)
        self._lengths = checked_spacing(spacing, len(self.shape))
        self._n_pixels = size if self.mask is None else int(self.mask.sum())

    def cell_costs(self) -> Array:
        """The unaries at the scores' resolution. Raises if the scores are not of their kind."""
        scores = self._scores
        if self.mask is not None and scores.shape[:-1] == self.shape and scores.dtype.kind == "f":
            scores = np.where(np.isnan(scores) & ~self.mask[..., None], 0, scores)
        return unary_of(scores, self._kind)

    @cached_property
    def unary(self) -> Array:
        return enlarged(self.cell_costs(), self.shape)

    @cached_property
    def _edges(self) -> list[Boundaries]:
        space = len(self.shape)
        cell = (np.divide(self.shape, self._scores.shape[:-1]) * self._lengths).min()
        steps, chances = axis_steps(space), probabilities_of(self.unary)
        sure = np.where(chances.max(axis=-1) >= _SURE, chances.argmax(axis=-1), -1)
        del chances
        alike, edges = likeness(self.guide, steps, _REACH * cell / self._lengths, self.mask), []
        for step, length, factor in zip(steps, self._lengths, alike, strict=True):
            tails, heads = ends(sure, step)
            factor[(tails != heads) & (tails >= 0) & (heads >= 0)] = 0
            weight = float(_WEIGHT / (space - 1) * cell / length)
            edges.append(Boundaries(step, weight * (_EDGE_FLOOR + (1 - _EDGE_FLOOR) * factor)))
        return edges

    @cached_property
    def _colour_costs(self) -> tuple[Array, Array]:
        """Each pixel's bin, and `-ln P(class | bin)` as this image's own scores have it."""
        palette = Palette(self.guide, _COLOUR_BINS, self.mask)
        inside = ... if self.mask is None else self.mask
        bins, chances = palette.bins[inside].ravel(), probabilities_of(self.unary)[inside]
        counts = [np.bincount(bins, each, palette.size) for each in chances.reshape(len(bins), -1).T]
        spread = palette.smoothed(np.stack(counts, axis=1), _COLOUR_WIDTH)
        given = spread / np.maximum(spread.sum(axis=1, keepdims=True), 1e-12)
        return palette.bins, -np.log(_COLOUR_FLOOR + given).astype(self.unary.dtype)

    def model(self, settings: Settings, presence: ArrayLike | None = None) -> cc.Model:
        unary, cost = self.unary, settings.cooccurrence
        if cost is not None and len(cost.pairs) != self.n_classes:
            raise ValueError(
                f"cooccurrence has {len(cost.pairs)} classes, but the scores have {self.n_classes}"
            )
        if settings.colour and self._n_pixels:
            bins, costs = self._colour_costs
            unary = (float(settings.colour) * costs)[bins]
            unary += self.unary
        model = cc.Model(unary, self.mask)
        boundary = _boundary(cost, settings.separation) if cost and settings.separation else cc.Potts()
        for edges in self._edges if settings.smoothness else ():
            model.add(boundary, edges.stencil, settings.smoothness * edges.weights)
        if settings.superpixels and self._n_pixels:
            ids = self._superpixels(settings.superpixels)
            sizes = np.bincount(ids[ids >= 0])
            weights = _SUPERPIXEL_WEIGHT * sizes[sizes > 0]
            model.add(cc.RobustPn(_SUPERPIXEL_TRUNCATION), cc.Regions(ids), weights)
        if cost is not None and (factor := settings.strength * self._n_pixels):
            model.add(cc.Cooccurrence(factor * cost.pairs, factor * cost.singles))
        if presence is not None:
            model.add(cc.LabelCosts(_PRESENCE_WEIGHT * max(1, self._n_pixels) * self._surprise(presence)))
        return model

    def _surprise(self, presence: ArrayLike) -> Array:
        chances = finite_array("presence", presence).squeeze()
        if chances.shape != (self.n_classes,):
            raise ValueError(
                f"presence has shape {chances.shape}; expected one for each of {self.n_classes} classes"
            )
        refuse_where("presence", chances, (chances < 0) | (chances > 1), "a probability from 0 to 1")
        if not chances.any():
            raise ValueError("presence is 0 for every class; expected one that may occur")
        with np.errstate(divide="ignore"):
            return np.asarray(np.abs(np.log(chances)))

    def _superpixels(self, count: int) -> Array:
        from skimage.segmentation import slic

        # Colour is compared in Lab units, which run to 100; other channels are scaled to 0 to 1.
        compactness = 20 if self.guide.shape[-1] == 3 else 0.2
        ids = slic(self.guide.astype(np.float32), count, compactness, spacing=self._lengths, start_label=0)
        return np.asarray(ids if self.mask is None else np.where(self.mask, ids, -1))


def on_grid(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """An array of that shape, give or take axes of length 1."""
    array = real_array(name, values)
    if array.squeeze().shape != tuple(size for size in shape if size > 1):
        raise ValueError(f"{name} has shape {array.shape}; expected the image's, {shape}")
    return array.reshape(shape)


def _boundary(cost: cc.Cooccurrence, separation: float) -> cc.Table:
    """1 between classes that go together, rising to `1 + separation` for the dearest pair."""
    dearest = cost.pairs.max(where=np.isfinite(cost.pairs), initial=0) or 1.0
    return cc.Table((1 + separation * (cost.pairs / dearest).clip(0, 1)) * (1 - np.eye(len(cost.pairs))))
