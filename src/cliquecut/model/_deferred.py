"""What a model needs of arrays that are not in memory. `cliquecut.blocks` provides it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from cliquecut._jit import Array
from cliquecut.model.potentials._base import Potential


class StencilTerm(NamedTuple):
    """One call of `Model.add`, on deferred variables."""

    potential: Potential
    # Offsets, of which none is negative, and weights: a number, or an array by a placement's first corner.
    stencils: list[tuple[Array, Any]]


class Deferred(ABC):
    """The unaries and mask of a grid, of which nothing is computed until it is needed."""

    arrays: ClassVar[str]  # what messages call them
    shape: tuple[int, ...]
    n: int
    n_labels: int
    mask: Any

    @abstractmethod
    def __init__(self, unary: Any, mask: Any) -> None: ...

    @staticmethod
    @abstractmethod
    def takes(array: Any) -> bool:
        """Whether the array is one of this kind."""

    @abstractmethod
    def price(self, terms: list[StencilTerm], labels: Any) -> tuple[list[float], Array]:
        """What the unaries and each term cost under a user's labelling, and a mask of the labels in use."""


def deferred_kind(*arrays: Any) -> type[Deferred] | None:
    """The subclass that takes one of the arrays, or None if all are in memory."""
    for kind in Deferred.__subclasses__():
        if any(map(kind.takes, arrays)):
            return kind
    return None
