"""Segmenting a picture that is too large for memory, window by window.

The tiles are solved in rows, each with a margin all round. Above and to the left the margin is finished and
is held fixed, so that boundaries go on without a seam. Below and to the right it is solved, and thrown away.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import cliquecut as cc
from cliquecut._tiles import Tile, Window
from cliquecut.vision._arrays import Array
from cliquecut.vision._job import Job
from cliquecut.vision.segmenting._boundaries import edge_ends
from cliquecut.vision.segmenting._scene import Scene, Settings
from cliquecut.vision.segmenting._survey import LargePicture

_MARGIN_CELLS = 36  # twice the radius over which contrast is judged, and a little more
_MARGIN_REACHES = 3  # the margin also spans this many widths of the dense kernel
_MAX_MARGIN = 512  # pixels. It bounds a window's memory where cells are very large


class Solved(NamedTuple):
    """A finished tile."""

    tile: Tile
    scene: Scene  # of the tile with its margin
    labels: Array  # (*scene.shape), with -1 outside the mask
    core: Window  # the tile's slices of those
    energy: float  # the tile's share; the shares add up to the picture's energy
    status: str


def solve_by_windows(
    picture: LargePicture,
    kind: str,
    codes: Array,
    sample: Scene | None,
    spacing: Array | None,
    settings: Settings,
    job: Job,
) -> Iterator[Solved]:
    """Yield the tiles in row-major order.

    Args:
        codes: (n_classes,), as for `Scene`.
        sample: from `LargePicture.sample`, for the colour model, the dense kernel and scores in bytes.
        settings: without superpixels and co-occurrence, which belong to the whole picture.
        job: gives the threads, and the time limit, of which each tile has an even share.
    """
    cell_side = np.divide(picture.shape, picture.cells).max()
    reach = _MARGIN_REACHES * settings.reach if settings.dense else 0
    margin = min(math.ceil(cell_side * max(_MARGIN_CELLS, reach)), _MAX_MARGIN)
    tiles = picture.tiles(len(codes))
    finished = _FinishedRows(picture.shape[1], margin + math.ceil(cell_side))
    seconds_left = math.inf if job.time_limit is None else job.time_limit

    for n_done, tile in enumerate(picture.track(tiles, "solving")):
        pixels, cells = picture.windows(tile, margin)
        part = picture.read(pixels, cells)
        # Where nothing is to be labelled, the scores may hold anything.
        scores = part.scores if part.mask.any() else np.zeros_like(part.scores)
        mask = None if part.mask.all() else part.mask
        try:
            scene = Scene(
                scores,
                part.image,
                kind=kind,
                spacing=spacing,
                mask=mask,
                arranged=True,
                codes=codes,
                sample=sample,
            )
            costs = scene.pixel_costs(settings, None, job.threads)
        except ValueError as error:
            raise ValueError(f"from row {cells[0].start} and column {cells[1].start} on: {error}") from None

        finished.begin(tile)
        model = scene.model(settings, _held_fixed(costs, finished.labels(pixels)))
        seconds = max(0, seconds_left) / (len(tiles) - n_done)
        result = cc.solve(model, "expansion", time_limit=seconds, threads=job.threads)
        seconds_left -= result.time

        offset = tuple(start - span.start for start, span in zip(tile.origin, pixels, strict=True))
        core = Tile(offset, tile.shape).window()
        finished.add(tile, result.labels[core])
        energy = _energy_of_core(scene, settings, costs, result.labels, core)
        yield Solved(tile, scene, result.labels, core, energy, result.status)


class _FinishedRows:
    """The labels of the current row of tiles and of `margin` rows above it; -1 where there is none yet."""

    def __init__(self, width: int, margin: int) -> None:
        self._margin = margin
        self._top = -margin  # the picture's row that is the first here
        self._rows = np.full((margin, width), -1, np.int32)

    def begin(self, tile: Tile) -> None:
        """Move down, if this tile is the first of its row."""
        if tile.origin[1] == 0:
            kept = self._rows[-self._margin :]
            self._rows = np.pad(kept, ((0, tile.shape[0]), (0, 0)), constant_values=-1)
            self._top = tile.origin[0] - self._margin

    def labels(self, window: Window) -> Array:
        """View a window's labels. Its rows below the current row of tiles are left out."""
        rows, columns = window
        return self._rows[rows.start - self._top : rows.stop - self._top, columns]

    def add(self, tile: Tile, labels: Array) -> None:
        self.labels(tile.window())[...] = labels


def _held_fixed(costs: Array, labels: Array) -> Array:
    """Copy (*shape, n_classes) costs, and allow only the given labels, which cover the upper rows."""
    held = costs.copy()
    rows, columns = np.nonzero(labels >= 0)
    held[rows, columns] = np.inf
    held[rows, columns, labels[rows, columns]] = 0
    return held


def _energy_of_core(scene: Scene, settings: Settings, costs: Array, labels: Array, core: Window) -> float:
    """Sum the unary costs in the core, and the edges whose second end lies there. Their first is finished."""
    is_counted = np.zeros(labels.shape, bool)
    is_counted[core] = labels[core] >= 0
    energy = costs[*np.nonzero(is_counted), labels[is_counted]].sum(dtype=np.float64)
    for edges in scene.edges if settings.smoothness else []:
        first, second = edge_ends(labels, edges.step)
        is_cut = (first != second) & (first >= 0) & edge_ends(is_counted, edges.step)[1]
        energy += settings.smoothness * edges.weights[is_cut].sum(dtype=np.float64)
    return float(energy)
