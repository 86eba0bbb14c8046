"""The variables of a model of Dask arrays."""

import math
from typing import Any

import numpy as np

from cliquecut._checks import real_array
from cliquecut._extras import optional_import
from cliquecut._jit import Array
from cliquecut.blocks._tiling import Tiling
from cliquecut.model._deferred import Deferred, StencilTerm


class Chunked(Deferred):
    """Unaries, (*shape, n_labels), and a mask, (*shape,) or None, as Dask arrays.

    `Model` may not import this package, and finds the class among the subclasses of `Deferred`.
    """

    arrays = "Dask arrays"

    def __init__(self, unary: Any, mask: Any) -> None:
        with optional_import():
            import dask.array as da

        self.unary = da.asarray(unary)
        self.mask = None if mask is None else da.asarray(self._plain("mask", mask))
        if self.unary.ndim < 2 or not self.unary.size > 0:
            raise ValueError(
                f"unary has shape {self.unary.shape}; expected (*shape, labels), known and not empty"
            )
        if self.unary.dtype.kind not in "biuf":
            raise TypeError(f"unary must be an array of real numbers, found {self.unary.dtype}")
        self.shape = self.unary.shape[:-1]
        self.n = math.prod(self.shape)
        self.n_labels = int(self.unary.shape[-1])
        if self.mask is not None and self.mask.shape != self.shape:
            raise ValueError(
                f"mask has shape {self.mask.shape}; expected that of the variables, {self.shape}"
            )

    @staticmethod
    def takes(array: Any) -> bool:
        # An xarray object has this method whatever it holds.
        return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None

    def _plain(self, name: str, value: Any) -> Any:
        """Turn a pandas object, which Dask cannot wrap, into its array."""
        return real_array(name, value) if hasattr(value, "isna") else value

    def price(self, terms: list[StencilTerm], labels: Any) -> tuple[list[float], Array]:
        """Return the cost of the unaries and of each term, and a mask of the labels in use, (n_labels,)."""
        tally = Tiling(self.unary, self.mask, terms).tally(self.checked_labels("labels", labels))
        stencil_costs = iter(tally.costs[1:])
        term_costs = [sum(next(stencil_costs) for _ in term.stencils) for term in terms]
        return [tally.costs[0], *term_costs], tally.counts > 0

    def checked_labels(self, name: str, labels: Any) -> Any:
        """Return the argument `name` as a Dask array of the grid's shape, with -1 outside the mask."""
        import dask.array as da

        labels = da.asarray(self._plain(name, labels))
        if labels.shape != self.shape or labels.dtype.kind not in "iu":
            raise ValueError(
                f"{name} holds {labels.dtype} of shape {labels.shape}; expected integers of {self.shape}"
            )
        return labels if self.mask is None else da.where(self.mask, labels.astype(np.int64), -1)
