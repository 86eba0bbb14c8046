"""A picture that is too large for memory, and finding what all of its windows must agree on."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cliquecut._extras import optional_import
from cliquecut._tiles import Tile, Window, tiles
from cliquecut.vision._arrays import Array
from cliquecut.vision.segmenting._inputs import read_inputs
from cliquecut.vision.segmenting._label_maps import checked_label_map, class_codes
from cliquecut.vision.segmenting._scene import Scene
from cliquecut.vision.segmenting._scores import detect_kind

# Pictures with more unary costs than this go by windows. With 8 classes, a whole solve then takes 2 GB.
MAX_WHOLE_COSTS = 2**26
_LEAST_CLASSES = 8  # fewer count as this many, since the edges then take most of the memory

TILE_SIDE = 1024  # pixels. A round choice: with 8 classes, a window takes about 0.3 GB
_MAX_TILE_COSTS = 2**25  # with many classes, tiles shrink to hold no more unary costs than this

_SAMPLE_SIZE = 2**18  # about as many pixels are sampled: 150 for each bin of the colour model
_RUN = 32  # a sample is made of runs of this many pixels, so that it shows how neighbours differ


class Part(NamedTuple):
    """A window of the inputs, arranged for `Scene`."""

    scores: Array  # (*cells, n_channels)
    image: Array | None  # (*shape, n_bands)
    mask: Array  # (*shape) bool, True for the pixels to label

    def scores_at(self, rows: Array, columns: Array) -> Array:
        """Return the (n, n_channels) scores of the cells in which n pixels lie."""
        axes = zip((rows, columns), self.scores.shape, self.mask.shape, strict=False)
        cells = tuple((2 * index + 1) * n_cells // (2 * size) for index, n_cells, size in axes)
        return np.asarray(self.scores[cells])


def needs_windows(n_pixels: int, n_channels: int) -> bool:
    """Return True for a picture that is too large to solve whole. Free memory has no say, so runs repeat."""
    return n_pixels * max(n_channels, _LEAST_CLASSES) > MAX_WHOLE_COSTS


@dataclass
class LargePicture:
    """Scores, an image and a mask that are read by windows.

    Attributes:
        shape: the image's rows and columns.
        cells: those of the scores, which cover the same extent.
        n_channels: of the scores.
        read: takes a window of the pixels, and the matching window of the cells.
        progress: show progress bars.
    """

    shape: tuple[int, ...]
    cells: tuple[int, ...]
    n_channels: int
    read: Callable[[Window, Window], Part]
    progress: bool = False

    def find_kind(self) -> str:
        """Tell the kind of the scores. There must be a cell for each pixel."""
        samples = []
        for part in self._parts("reading the scores"):
            scores = part.scores[part.mask]
            # The kind also depends on the least and the greatest score, however rare they are.
            extremes = [scores.min(axis=1).argmin(), scores.max(axis=1).argmax()]
            samples += [self._runs(scores), scores[extremes]]
        inputs = read_inputs(np.concatenate(samples)[None], None, None, None, False, True)
        return inputs.kind or detect_kind(inputs.scores)

    def find_codes(self) -> Array:
        """Return the codes of all classes that a label map holds."""
        found = []
        for part in self._parts("finding the classes"):
            values = checked_label_map(part.scores_at(*np.nonzero(part.mask)))
            found.append(np.unique(values[values >= 0]))
        return class_codes(np.unique(np.concatenate(found)), None)

    def sample(self, kind: str, codes: Array) -> Scene:
        """Return a scene of one row, with pixels from all over the picture."""
        scores = []
        colours = []
        for part in self._parts("sampling the colours"):
            rows, columns = self._runs(np.argwhere(part.mask)).T
            scores.append(part.scores_at(rows, columns))
            if part.image is not None:
                colours.append(part.image[rows, columns])
        image = np.concatenate(colours)[None] if colours else None
        return Scene(np.concatenate(scores)[None], image, kind=kind, codes=codes, arranged=True)

    def tiles(self, n_classes: int) -> list[Tile]:
        """List the tiles in row-major order."""
        side = min(TILE_SIDE, math.isqrt(_MAX_TILE_COSTS // n_classes))
        return list(tiles([*range(0, size, side), size] for size in self.shape))

    def windows(self, tile: Tile, margin: int) -> tuple[Window, Window]:
        """Return the pixels and the cells of a tile with a margin, widened to whole cells."""
        pixel_spans = []
        cell_spans = []
        for span, n_pixels, n_cells in zip(tile.window(margin), self.shape, self.cells, strict=True):
            first = span.start * n_cells // n_pixels
            last = min(n_cells, math.ceil(span.stop * n_cells / n_pixels))
            cell_spans.append(slice(first, last))
            pixel_spans.append(slice(round(first * n_pixels / n_cells), round(last * n_pixels / n_cells)))
        return tuple(pixel_spans), tuple(cell_spans)

    def track(self, items: list[Tile], title: str) -> Iterable[Tile]:
        """Go through tiles, with a progress bar if one is wanted."""
        if not self.progress:
            return items
        with optional_import():
            from rich.console import Console
            from rich.progress import track

        return track(items, title, console=Console(stderr=True), transient=True)

    def _parts(self, title: str) -> Iterator[Part]:
        """Read every tile that has a pixel to label."""
        is_empty = True
        for tile in self.track(self.tiles(self.n_channels), title):
            part = self.read(*self.windows(tile, 0))
            if part.mask.any():
                is_empty = False
                yield part
        if is_empty:
            raise ValueError("no pixel is left to label: all are masked or have no data")

    def _runs(self, items: Array) -> Array:
        """Pick evenly spaced runs of a tile's items, and at least one."""
        # An odd period does not fall into step with the rows of a tile.
        period = max(_RUN, (_RUN * math.prod(self.shape) // _SAMPLE_SIZE) | 1)
        return np.asarray(items[np.arange(len(items)) % period < _RUN])
