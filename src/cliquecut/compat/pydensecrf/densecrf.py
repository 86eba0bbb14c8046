"""pydensecrf's fully connected CRFs. Their arrays have a column for each point."""

import enum
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cliquecut._checks import finite_array, real_array, refuse_where
from cliquecut.compat.pydensecrf._arguments import count, label_costs, matrix, unary_rows, widths
from cliquecut.compat.pydensecrf._features import scaled_features
from cliquecut.marginals._dense_kernel import DenseKernel, Normalisation
from cliquecut.marginals._iteration import MeanField

__all__ = [
    "CONST_KERNEL",
    "DIAG_KERNEL",
    "FULL_KERNEL",
    "NORMALIZE_AFTER",
    "NORMALIZE_BEFORE",
    "NORMALIZE_SYMMETRIC",
    "NO_NORMALIZATION",
    "ConstUnary",
    "DenseCRF",
    "DenseCRF2D",
    "KernelType",
    "LogisticUnary",
    "NormalizationType",
    "Unary",
]


class KernelType(enum.IntEnum):
    """Which of a kernel's parameters could be learned. Nothing is learned, so all give the same result."""

    CONST_KERNEL = 0
    DIAG_KERNEL = 1
    FULL_KERNEL = 2


class NormalizationType(enum.IntEnum):
    """Whose sum of ties divides a tie: nobody's, the sender's, the receiver's, or the roots of both."""

    NO_NORMALIZATION = 0
    NORMALIZE_BEFORE = 1
    NORMALIZE_AFTER = 2
    NORMALIZE_SYMMETRIC = 3


CONST_KERNEL = KernelType.CONST_KERNEL
DIAG_KERNEL = KernelType.DIAG_KERNEL
FULL_KERNEL = KernelType.FULL_KERNEL

NO_NORMALIZATION = NormalizationType.NO_NORMALIZATION
NORMALIZE_BEFORE = NormalizationType.NORMALIZE_BEFORE
NORMALIZE_AFTER = NormalizationType.NORMALIZE_AFTER
NORMALIZE_SYMMETRIC = NormalizationType.NORMALIZE_SYMMETRIC

_NORMALISATIONS: dict[NormalizationType, Normalisation] = {
    NO_NORMALIZATION: "none",
    NORMALIZE_BEFORE: "before",
    NORMALIZE_AFTER: "after",
    NORMALIZE_SYMMETRIC: "symmetric",
}


class Unary:
    """The base of the unary costs that `DenseCRF.setUnary` takes."""

    _energy: NDArray[Any]  # (labels, points)


class ConstUnary(Unary):
    """The unary costs `u`, of shape `(labels, points)`."""

    def __init__(self, u: ArrayLike) -> None:
        self._energy = real_array("u", u).copy(order="K")


class LogisticUnary(Unary):
    """The unary costs `L @ f`, from weights `(labels, d)` and features `(d, points)`."""

    def __init__(self, L: ArrayLike, f: ArrayLike) -> None:
        weights = finite_array("L", L)
        features = finite_array("f", f)
        if weights.ndim != 2 or features.ndim != 2 or weights.shape[1] != len(features):
            raise ValueError(
                f"the unary weights have shape {weights.shape} and f has {features.shape}; "
                "expected (labels, d) and (d, points)"
            )
        self._energy = weights @ features


class DenseCRF:
    """A fully connected CRF on `nvar` points with `nlabels` labels.

    Examples:
        The second point leans to label 1, but lies among points of label 0.

        >>> crf = DenseCRF(4, 2)
        >>> crf.setUnaryEnergy([[0, 1, 0, 3], [3, 0, 3, 0]])
        >>> crf.addPairwiseEnergy([[0.0, 0.1, 0.2, 9.0]], compat=4)
        >>> np.argmax(crf.inference(5), axis=0).tolist()
        [0, 0, 0, 1]
    """

    def __init__(self, nvar: int, nlabels: int) -> None:
        self._n_points = count("nvar", nvar, minimum=0)
        self._n_labels = count("nlabels", nlabels, minimum=1)
        self._unary = np.broadcast_to(np.float32(0), (self._n_points, self._n_labels))
        self._kernels: list[DenseKernel] = []

    def setUnaryEnergy(self, u: ArrayLike, f: ArrayLike | None = None) -> None:
        """Set the unary costs to a copy of `u`, of shape `(labels, points)`, or to `u @ f`."""
        if f is None:
            self._unary = unary_rows("u", self._by_label("u", u))
        else:
            self.setUnary(LogisticUnary(u, f))

    def setUnary(self, u: Unary) -> None:
        """Set the unary costs to a `ConstUnary` or a `LogisticUnary`."""
        if not isinstance(u, ConstUnary | LogisticUnary):
            raise TypeError(f"u must be a ConstUnary or a LogisticUnary, found {type(u).__name__}")
        self.setUnaryEnergy(u._energy)  # noqa: SLF001

    def addPairwiseEnergy(
        self,
        features: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Tie every pair of points by `exp(-|f_i - f_j|² / 2)`.

        Args:
            features: `(d, points)`, each divided by its standard deviation.
            compat: a number is the reward for equal labels. A vector `(labels,)` is the cost of equal
                labels, so its sign is the opposite. A matrix `(labels, labels)` is the cost of each pair
                of labels, and is averaged with its transpose.
            kernel: a `KernelType`, which has no effect.
            normalization: a `NormalizationType`.
        """
        KernelType(kernel)  # refuses anything else
        normalisation = _NORMALISATIONS[NormalizationType(normalization)]
        costs = label_costs(compat, self._n_labels)
        features = matrix("features", features, ("features", None), self._n_points)
        refuse_where("features", features, ~np.isfinite(features), "a finite number")
        self._kernels.append(DenseKernel(features.T, costs, normalisation))

    def inference(self, niter: int) -> NDArray[np.float32]:
        """Return the probabilities `(labels, points)` after `niter` iterations of mean field."""
        iterations = max(count("niter", niter, minimum=-np.inf), 0)
        return self._field().run(iterations).T

    def startInference(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
        """Return the probabilities under the unary costs alone, and two empty arrays for `stepInference`."""
        return self.inference(0), np.empty((0, 0), np.float32), np.empty((0, 0), np.float32)

    def stepInference(self, Q: NDArray[Any], tmp1: object = None, tmp2: object = None) -> None:
        """Overwrite the probabilities `Q` with those of the next iteration. `tmp1` and `tmp2` are unused."""
        if not (isinstance(Q, np.ndarray) and Q.dtype.kind == "f" and Q.flags.writeable):
            raise TypeError("Q must be a writable array of floats, such as the first from startInference")
        probabilities = self._probability_rows(Q)
        self._field().step(probabilities)
        if not np.may_share_memory(probabilities, Q):
            Q[...] = probabilities.T

    def klDivergence(self, Q: ArrayLike) -> float:
        """Return the expected energy under the probabilities `Q`, less their entropy.

        As in pydensecrf, each pair of points counts in both directions, so an iteration may raise it.
        """
        probabilities = self._probability_rows(Q)
        costs = self._unary.copy()
        for kernel in self._kernels:
            kernel.add_costs(probabilities, costs)
        possible = probabilities > 0
        shares = probabilities[possible]
        return float(np.sum(shares * (costs[possible] + np.log(shares)), dtype=np.float64))

    def _field(self) -> MeanField:
        return MeanField(self._unary, self._kernels)

    def _by_label(self, name: str, value: ArrayLike) -> NDArray[Any]:
        return matrix(name, value, ("labels", self._n_labels), self._n_points)

    def _probability_rows(self, Q: ArrayLike) -> NDArray[np.float32]:
        """Return `Q` as float32 (points, labels) in C order. That is a view if `inference` made it."""
        columns = self._by_label("Q", Q)
        refuse_where("Q", columns, ~np.isfinite(columns), "a probability")
        return np.require(columns.T, np.float32, ["C", "ALIGNED", "WRITEABLE"])


class DenseCRF2D(DenseCRF):
    """A fully connected CRF on an image `w` pixels wide and `h` high, with its pixels in row-major order.

    Examples:
        >>> image = np.array([[[0, 0, 0], [0, 0, 0], [255, 255, 255]]])
        >>> crf = DenseCRF2D(3, 1, 2)
        >>> crf.setUnaryEnergy([[0, 0.1, 3], [3, 0, 0]])
        >>> crf.addPairwiseBilateral(sxy=80, srgb=13, rgbim=image, compat=10)
        >>> np.argmax(crf.inference(5), axis=0).reshape(1, 3).tolist()
        [[0, 0, 1]]
    """

    def __init__(self, w: int, h: int, nlabels: int) -> None:
        self._shape = (count("h", h, minimum=0), count("w", w, minimum=0))
        super().__init__(self._shape[0] * self._shape[1], nlabels)

    def addPairwiseGaussian(
        self,
        sxy: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Tie pixels that are near each other. The other arguments are those of `addPairwiseEnergy`.

        Args:
            sxy: the standard deviation in pixels, as one number or `(x, y)`.
        """
        y, x = np.indices(self._shape, sparse=True)
        features = scaled_features([x, y], [*widths("sxy", sxy, 2, trim=True)], self._shape)
        self.addPairwiseEnergy(features, compat, kernel, normalization)

    def addPairwiseBilateral(
        self,
        sxy: ArrayLike,
        srgb: ArrayLike,
        rgbim: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Tie pixels that are near and alike in colour. The other arguments are those of `addPairwiseEnergy`.

        Args:
            sxy: the standard deviation in pixels, as one number or `(x, y)`.
            srgb: that of the colours, in the image's own units, as one number or three.
            rgbim: the image `(h, w, 3)`. For other channels, use `utils.create_pairwise_bilateral`.
        """
        image = self._rgb_image(rgbim)
        position_widths = widths("sxy", sxy, 2, trim=True)
        colour_widths = widths("srgb", srgb, 3, trim=True)
        if image.dtype.kind == "f" and 0 < np.abs(image).max(initial=0) <= 1 < colour_widths.min():
            warnings.warn(
                f"rgbim has no value above 1, so with an srgb of {colour_widths.min():g} "
                "its colours hardly count; multiply it by 255, or divide srgb by 255",
                stacklevel=2,
            )
        y, x = np.indices(self._shape, sparse=True)
        planes = [x, y, *np.moveaxis(image, -1, 0)]
        features = scaled_features(planes, [*position_widths, *colour_widths], self._shape)
        self.addPairwiseEnergy(features, compat, kernel, normalization)

    def _rgb_image(self, rgbim: ArrayLike) -> NDArray[Any]:
        image = real_array("rgbim", rgbim)
        expected = (*self._shape, 3)
        if image.shape != expected:
            advice = ""
            if image.shape[:2] == self._shape:
                advice = ". For other channels, use utils.create_pairwise_bilateral and addPairwiseEnergy"
            elif image.shape[:2] == self._shape[::-1]:
                advice = ". DenseCRF2D takes the width first, then the height"
            raise ValueError(f"rgbim has shape {image.shape}; expected (h, w, 3) = {expected}{advice}")
        refuse_where("rgbim", image, ~np.isfinite(image), "a finite number")
        return image
