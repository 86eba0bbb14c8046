"""The energy of `segment`: one image with its scores, and the model that given settings make of them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

import cliquecut as cc
from cliquecut._checks import finite_array, integer, number, real_array, refuse_where
from cliquecut._extras import optional_import
from cliquecut._limits import check_limit
from cliquecut._memory import spare_bytes
from cliquecut.vision._arrays import MAX_COSTS, Array, guide_image
from cliquecut.vision.segmenting._boundaries import (
    GridEdges,
    axis_steps,
    checked_spacing,
    edge_ends,
    edge_similarities,
)
from cliquecut.vision.segmenting._colours import ColourBins
from cliquecut.vision.segmenting._dense import dense_features
from cliquecut.vision.segmenting._inputs import read_inputs
from cliquecut.vision.segmenting._label_costs import unary_from_labels
from cliquecut.vision.segmenting._label_maps import (
    checked_label_map,
    class_codes,
    labels_of_codes,
)
from cliquecut.vision.segmenting._scores import (
    probabilities_from_unary,
    unary_from_scores,
    upsample,
    value_of_certainty,
)

# These are round values, chosen with MSRC-21 in view (docs/benchmarks.md). Costs are in nats.
# An edge's weight for each pixel along a score cell's side, so that it means the same at any resolution of
# the image. Structures in volumes have twice the surface for their width, and get half of it.
_BOUNDARY_WEIGHT = 5.0
_EDGE_FLOOR = 0.2  # the share of that weight that is left at a sharp edge
_CONTRAST_RADIUS = 16  # contrast is measured against its mean within this many score cells
_CONFIDENT = 0.95  # neighbours with this probability for different classes count as a sharp edge
_COLOUR_BINS = 12**3  # the size of each class's colour histogram
_COLOUR_SIGMA = 0.7  # its blur, in bins
_COLOUR_FLOOR = 0.01  # added to a class's probability given a colour, which bounds the cost
_PRESENCE_WEIGHT = 0.1  # the factor on -ln(presence), for each pixel of the image
_SUPERPIXEL_WEIGHT = 0.2  # the most that a mixed superpixel costs, for each of its pixels
_SUPERPIXEL_TRUNCATION = 0.3  # the share of dissenting pixels at which that cost is reached
_DENSE_ITERATIONS = 3  # of mean field; 5 and 10 did no better on the validation images

_LEAST_REACH = 0.1  # in score cells. A round limit, far below any reach that has a use
_LEAST_PROBABILITY = 1e-20  # below this, a float32 probability from mean field may have been rounded to 0

# Estimates of peak memory. Larger jobs are refused.
_UNARY_COPIES = 3
_BYTES_PER_PIXEL = 150  # for all but the unary costs


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `segment` that weigh its terms."""

    smoothness: float = 1.0
    colour: float = 0.0
    dense: float = 0.0
    reach: float = 12.0
    superpixels: int = 0
    cooccurrence: cc.Cooccurrence | None = None
    strength: float = 1.0
    separation: float = 0.0

    def __post_init__(self) -> None:
        for name in ("smoothness", "colour", "dense", "strength", "separation"):
            number(name, getattr(self, name), minimum=0)
        number("reach", self.reach, minimum=_LEAST_REACH)
        integer("superpixels", self.superpixels, minimum=0)
        if not isinstance(self.cooccurrence, cc.Cooccurrence | None):
            raise TypeError(f"cooccurrence must be a Cooccurrence, found {type(self.cooccurrence).__name__}")
        if self.separation and self.cooccurrence is None:
            raise ValueError("separation needs cooccurrence, which tells what classes do not go together")


class Scene:
    """Scores and an image on one grid. The arguments are those of `segment`.

    The parts of the energy are computed when first needed and then kept, since `fit` builds many models.

    Args:
        arranged: the axes are known. The scores are (*cells, n_classes), or (*cells, 1) for one channel or a
            label map. The image is (*shape, n_bands), and every band is signal. `class_axis` and `stretch`
            are not read.
        codes: the code of each class, in label order. By default those that a label map holds, and for
            scores 0, 1, 2 and so on.
        n_classes: the number of classes that have costs of co-occurrence or presence. Without `codes`, it
            tells the classes of a label map, which need not hold them all.
        sample: if this is a window of a larger image, a scene of pixels from all over that. It gives the
            colour model and the dense kernel's widths, so that all windows have the same.

    Attributes:
        is_label_map: True if the scores are a hard label map.
        codes: (n_classes,), the value that stands for each label in the user's maps.
        shape: the image's 2 or 3 axes of space.
        guide: (*shape, channels), the image; blank if there is none.
        mask: (*shape) bool, True for the pixels to label; or None for all.
        cell_pixels: (n_axes,), the pixels along each axis that span the shortest side of a score cell.
        bytes_needed: an estimate of the peak memory of a solve.
    """

    def __init__(
        self,
        scores: ArrayLike,
        image: ArrayLike | None = None,
        *,
        class_axis: int | None = None,
        kind: str | None = None,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        stretch: bool = False,
        arranged: bool = False,
        codes: ArrayLike | None = None,
        n_classes: int | None = None,
        sample: "Scene | None" = None,
    ) -> None:
        self._sample = sample
        self._scores, pixels, self._kind = read_inputs(
            scores, image, class_axis, kind, stretch, arranged, spacing is not None
        )
        self.is_label_map = self._kind == "labels"
        self._has_image = pixels is not None
        if pixels is None:
            pixels = np.zeros((*self._scores.shape[:-1], 1), np.uint8)
        self.shape = pixels.shape[:-1]
        self.mask = None if mask is None else on_grid("mask", mask, self.shape) != 0
        if self.is_label_map:
            self._read_label_map(codes, n_classes)
        else:
            n_scored = max(2, self._scores.shape[-1])
            self.codes = np.arange(n_scored, dtype=np.int32) if codes is None else np.asarray(codes)
            if len(self.codes) != n_scored:
                raise ValueError(f"{len(self.codes)} classes are listed, but the scores have {n_scored}")
        self.n_classes = len(self.codes)

        size = math.prod(self.shape)
        check_limit("pixels times classes", size * self.n_classes, MAX_COSTS, "shrink the image")
        bytes_per_cost = 4 if self.is_label_map else np.result_type(self._scores.dtype, np.float32).itemsize
        self.bytes_needed = size * (_UNARY_COPIES * bytes_per_cost * self.n_classes + _BYTES_PER_PIXEL)
        spare_bytes(self.bytes_needed, 0, "this segmentation", "shrink the image, or segment it in parts")

        self.guide = guide_image(pixels, self.mask, may_have_alpha=False)
        self._spacing = checked_spacing(spacing, len(self.shape))
        self._n_pixels = size if self.mask is None else int(self.mask.sum())
        cell_side = (np.divide(self.shape, self._scores.shape[:-1]) * self._spacing).min()
        self.cell_pixels = cell_side / self._spacing

    def _read_label_map(self, codes: ArrayLike | None, n_classes: int | None) -> None:
        """Set the codes and each cell's label, and take the unlabelled pixels out of the mask."""
        values = checked_label_map(self._scores)
        if self.mask is not None and values.shape == self.shape:
            values = np.where(self.mask, values, -1)
        is_labelled = values >= 0
        found = np.unique(values[is_labelled])
        self.codes = class_codes(found, n_classes) if codes is None else np.asarray(codes)
        self._cell_labels = labels_of_codes("the label map", values, self.codes)
        if not is_labelled.all():
            nearest = [
                (2 * np.arange(n) + 1) * cells // (2 * n)
                for cells, n in zip(values.shape, self.shape, strict=True)
            ]
            inside = is_labelled[np.ix_(*nearest)]
            self.mask = inside if self.mask is None else self.mask & inside

    def coded(self, labels: Array) -> Array:
        """Return the code of each of the model's labels. Negative labels become -1."""
        table = np.append(self.codes, -1).astype(np.result_type(self.codes.dtype, np.int32))
        return np.asarray(table[np.maximum(labels, -1)])

    def cell_costs(self) -> Array:
        """Return the unary costs at the scores' resolution. Raises if the scores are not of their kind."""
        if self.is_label_map:
            return unary_from_labels(self._cell_labels, self.n_classes)
        scores = self._scores
        if self.mask is not None and scores.shape[:-1] == self.shape and scores.dtype.kind == "f":
            scores = np.where(np.isnan(scores) & ~self.mask[..., None], 0, scores)
        if self._kind == "probabilities" and (certainty := (self._sample or self).certainty) != 1:
            scores = scores / np.float32(certainty)
        return unary_from_scores(scores, self._kind)

    @cached_property
    def certainty(self) -> int:
        """The score that stands for 1, if the scores are taken as probabilities."""
        return value_of_certainty(self._scores)

    @cached_property
    def unary(self) -> Array:
        """The (*shape, n_classes) unary costs at the image's resolution."""
        return upsample(self.cell_costs(), self.shape)

    def unary_with_colour(self, weight: float) -> Array:
        """Return the (*shape, n_classes) unary costs plus those of the colour model, for reading only."""
        if not (weight and self._n_pixels and self._has_image):
            return self.unary
        bins, bin_costs = (self._sample or self).colour_model
        bin_of_pixel = bins.of_pixel if self._sample is None else bins.bins_of(self.guide)
        unary = (float(weight) * bin_costs)[bin_of_pixel]
        unary += self.unary
        return np.asarray(unary)

    def mean_field(self, unary: Array, weight: float, reach: float, threads: int | None) -> Array:
        """Return the probabilities for (*shape, n_classes) costs under this image's dense kernel.

        They are 0 outside the mask, and at pixels that allow no class.
        """
        inside = np.isfinite(unary.min(axis=-1))
        if self.mask is not None:
            inside &= self.mask
        if not inside.any():
            return np.zeros(unary.shape, np.float32)
        model = cc.Model(unary, None if inside.all() else inside)
        sample = None if self._sample is None else self._sample.guide
        features = dense_features(self.guide, reach * self.cell_pixels, self.mask, sample)
        kernel = cc.GaussianKernel(features, weight)
        return cc.mean_field(model, [kernel], iterations=_DENSE_ITERATIONS, threads=threads)

    def pixel_costs(self, settings: Settings, presence: ArrayLike | None, threads: int | None) -> Array:
        """Return the (*shape, n_classes) costs of the scores, the colour model and the dense kernel.

        The dense kernel is no term of a model. Its expected costs under mean field stand in for it.
        """
        unary = self.unary_with_colour(settings.colour)
        if not settings.dense:
            return unary
        if presence is not None:
            # A class that cannot occur must not take support from those that can.
            unary = np.where(np.isinf(self._presence_costs(presence)), np.inf, unary)
        probabilities = self.mean_field(unary, settings.dense, settings.reach, threads)

        # A class with next to no probability keeps its own cost, and pays the kernel in full.
        costs = unary + float(settings.dense)
        is_resolved = probabilities > _LEAST_PROBABILITY
        np.log(probabilities, out=probabilities, where=is_resolved)
        np.negative(probabilities, out=costs, where=is_resolved)
        return np.asarray(costs)

    def model(self, settings: Settings, pixel_costs: Array, presence: ArrayLike | None = None) -> cc.Model:
        """Add boundaries, superpixels, co-occurrence and presence to the result of `pixel_costs`."""
        cooccurrence = settings.cooccurrence
        if cooccurrence is not None and len(cooccurrence.pairs) != self.n_classes:
            raise ValueError(
                f"cooccurrence has {len(cooccurrence.pairs)} classes, but the scores have {self.n_classes}"
            )

        model = cc.Model(pixel_costs, self.mask)
        if settings.smoothness:
            potential = _boundary_potential(settings)
            for edges in self.edges:
                model.add(potential, edges.stencil, settings.smoothness * edges.weights)
        if settings.superpixels and self._n_pixels and self._has_image:
            ids = self._superpixels(settings.superpixels)
            sizes = np.bincount(ids[ids >= 0])
            weights = _SUPERPIXEL_WEIGHT * sizes[sizes > 0]
            model.add(cc.RobustPn(_SUPERPIXEL_TRUNCATION), cc.Regions(ids), weights)
        factor = settings.strength * self._n_pixels
        if cooccurrence is not None and factor:
            model.add(cc.Cooccurrence(factor * cooccurrence.pairs, factor * cooccurrence.singles))
        if presence is not None:
            weight = _PRESENCE_WEIGHT * max(1, self._n_pixels)
            model.add(cc.LabelCosts(weight * self._presence_costs(presence)))
        return model

    @cached_property
    def edges(self) -> list[GridEdges]:
        """The contrast-sensitive edges along each axis, at a smoothness of 1."""
        n_axes = len(self.shape)
        steps = axis_steps(n_axes)
        confident = self._confident_classes()
        radii = _CONTRAST_RADIUS * self.cell_pixels
        similarities = edge_similarities(self.guide, steps, radii, self.mask)
        edges = []
        for step, cell_side, similarity in zip(steps, self.cell_pixels, similarities, strict=True):
            first, second = edge_ends(confident, step)
            similarity[(first != second) & (first >= 0) & (second >= 0)] = 0
            weight = float(_BOUNDARY_WEIGHT / (n_axes - 1) * cell_side)
            edges.append(GridEdges(step, weight * (_EDGE_FLOOR + (1 - _EDGE_FLOOR) * similarity)))
        return edges

    def _confident_classes(self) -> Array:
        """Return each pixel's most probable class, or -1 where the classifier is not confident of it."""
        if self.is_label_map:
            return np.full(self.shape, -1, np.int8)  # a map does not say how sure it is
        probabilities = probabilities_from_unary(self.unary)
        return np.where(probabilities.max(axis=-1) >= _CONFIDENT, probabilities.argmax(axis=-1), -1)

    @cached_property
    def colour_model(self) -> tuple[ColourBins, Array]:
        """The bins of colour, and the (n_bins, n_classes) costs `-ln P(class | bin)`.

        The probabilities are estimated from this image's own scores.
        """
        bins = ColourBins(self.guide, _COLOUR_BINS, self.mask)
        inside = ... if self.mask is None else self.mask
        bin_of_pixel = bins.of_pixel[inside].ravel()
        probabilities = probabilities_from_unary(self.unary)[inside].reshape(len(bin_of_pixel), -1)
        histograms = [np.bincount(bin_of_pixel, of_class, bins.count) for of_class in probabilities.T]
        smoothed = bins.smoothed(np.stack(histograms, axis=1), _COLOUR_SIGMA)
        posterior = smoothed / np.maximum(smoothed.sum(axis=1, keepdims=True), 1e-12)
        return bins, -np.log(_COLOUR_FLOOR + posterior).astype(self.unary.dtype)

    def _presence_costs(self, presence: ArrayLike) -> Array:
        """Check the probability that each class occurs, and return the (n_classes,) costs `-ln(presence)`."""
        presence = finite_array("presence", presence).squeeze()
        if presence.shape != (self.n_classes,):
            raise ValueError(
                f"presence has shape {presence.shape}; expected one for each of {self.n_classes} classes"
            )
        refuse_where("presence", presence, (presence < 0) | (presence > 1), "a probability from 0 to 1")
        if not presence.any():
            raise ValueError("presence is 0 for every class; expected one that may occur")
        with np.errstate(divide="ignore"):
            return np.asarray(np.abs(np.log(presence)))

    def _superpixels(self, count: int) -> Array:
        """Return the (*shape) ids of about `count` SLIC superpixels, with -1 outside the mask."""
        with optional_import():
            from skimage.segmentation import slic

        # Colour is compared in Lab units, which run to 100; other channels are scaled to 0 to 1.
        compactness = 20 if self.guide.shape[-1] == 3 else 0.2
        ids = slic(self.guide.astype(np.float32), count, compactness, spacing=self._spacing, start_label=0)
        return np.asarray(ids if self.mask is None else np.where(self.mask, ids, -1))


def on_grid(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Reshape an argument to the image's grid, from which it may differ only by axes of length 1."""
    array = real_array(name, values)
    if array.squeeze().shape != tuple(size for size in shape if size > 1):
        raise ValueError(f"{name} has shape {array.shape}; expected the image's, {shape}")
    return array.reshape(shape)


def _boundary_potential(settings: Settings) -> cc.Potential:
    """Price a boundary at 1 between classes that go together, and up to `1 + separation` between others."""
    if settings.cooccurrence is None or not settings.separation:
        return cc.Potts()
    pairs = settings.cooccurrence.pairs
    highest = pairs.max(where=np.isfinite(pairs), initial=0) or 1.0
    costs = 1 + settings.separation * (pairs / highest).clip(0, 1)
    np.fill_diagonal(costs, 0)
    return cc.Table(costs)
