"""The interface to lazy arrays, such as Dask's. `cliquecut.blocks` implements it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from cliquecut._jit import Array
from cliquecut.model.potentials._base import Potential


class StencilTerm(NamedTuple):
    """One call of `Model.add`, on a model of lazy arrays."""

    potential: Potential
    # Each stencil is its offsets (members, axes), none of them negative, and its weights: one number, or an
    # array that is indexed by the first corner of a placement.
    stencils: list[tuple[Array, Any]]


class Deferred(ABC):
    """The unaries and mask of a grid, of which nothing is computed until it is needed."""

    arrays: ClassVar[str]  # the name of this kind of array in error messages
    shape: tuple[int, ...]
    n: int
    n_labels: int
    mask: Any

    @abstractmethod
    def __init__(self, unary: Any, mask: Any) -> None: ...

    @staticmethod
    @abstractmethod
    def takes(array: Any) -> bool:
        """Return True if the array is of this kind."""

    @abstractmethod
    def price(self, terms: list[StencilTerm], labels: Any) -> tuple[list[float], Array]:
        """Return the costs of the unaries and of each term under a labelling, and a mask of its labels."""


def deferred_kind(*arrays: Any) -> type[Deferred] | None:
    """Return the subclass that takes one of the arrays, or None if all are in memory."""
    for kind in Deferred.__subclasses__():
        if any(map(kind.takes, arrays)):
            return kind
    return None
