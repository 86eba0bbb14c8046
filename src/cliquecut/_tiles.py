"""Cutting a grid into tiles."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Window = tuple[slice, ...]


class Tile(NamedTuple):
    """A box within a grid."""

    origin: tuple[int, ...]  # its first corner
    shape: tuple[int, ...]

    def window(self, margin: int = 0) -> Window:
        """Return the tile's slices of the grid, with a margin on each side where the grid has room."""
        sides = zip(self.origin, self.shape, strict=True)
        return tuple(slice(max(0, start - margin), start + size + margin) for start, size in sides)

    def core(self, margin: int = 0) -> Window:
        """Return the tile's slices of `window(margin)`."""
        return Tile(tuple(min(start, margin) for start in self.origin), self.shape).window()


def tiles(cuts: Iterable[Iterable[int]]) -> Iterator[Tile]:
    """Yield, in row-major order, the tiles between the cuts of each axis. The cuts include both ends."""
    for spans in itertools.product(*map(itertools.pairwise, cuts)):
        yield Tile(tuple(start for start, _ in spans), tuple(stop - start for start, stop in spans))
