"""The part of `segment` that solves a large picture by windows, and writes its outputs."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._limits import TooLarge
from cliquecut._tiles import Tile
from cliquecut.cli._changes import count_changes, summarise_changes
from cliquecut.cli._output import write_figure
from cliquecut.vision._arrays import Array
from cliquecut.vision._job import Job
from cliquecut.vision._plots import overlay_figure
from cliquecut.vision.files import Raster, labels_to_store
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.files._windows import Canvas
from cliquecut.vision.pairing._large import LargeFiles
from cliquecut.vision.segmenting._confidence import label_confidence
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._windows import solve_by_windows

_OVERLAY_SIDE = 1000  # the most pixels along a side of the overlay, which is about what its figure shows


class Outputs(NamedTuple):
    """The files that `segment` writes."""

    labels: Path
    confidence: Path | None
    overlay: Path | None


@contextmanager
def explaining_no_windows(options: list[str]) -> Iterator[None]:
    """If a job is refused for its size, add what kept it from going by windows: options, or its files."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        if not any(isinstance(each, TooLarge) for each in (error, error.__context__)):
            raise
        if not options:
            raise ValueError(
                f"{error}. Only an upright 2D picture, with scores or class numbers in a TIFF or a .npy, "
                "is solved by windows"
            ) from None
        raise ValueError(
            f"{error}. Or leave out {' and '.join(options)}: the costs belong to the whole picture, "
            "which can otherwise be solved by windows"
        ) from None


def output_palette(own: Array | None, classes: Classes | None) -> Array | None:
    """Return the colours of a cleaned label map: those of its classes, or else its own."""
    return classes.palette() if classes is not None and classes.colours else own


def segment_by_windows(
    files: LargeFiles, settings: Settings, classes: Classes | None, outputs: Outputs, job: Job
) -> dict[str, Any]:
    """Solve, write, and return the summary. Nothing is written before the end, so Ctrl-C leaves no file."""
    start = time.perf_counter()
    grid = files.grid
    names = files.class_names(classes)
    grid.check_holds_labels(outputs.labels, names)
    if outputs.confidence is not None:
        grid.check_writable(outputs.confidence, np.float32)
    codes = np.array(list(names))
    sample = None
    may_span_a_byte = files.kind == "probabilities" and files.outline.array.dtype == np.uint8
    if settings.colour or settings.dense or outputs.confidence is not None or may_span_a_byte:
        sample = files.picture.sample(files.kind, codes)

    status = "converged"
    energy = 0.0
    changes = np.zeros((len(codes), len(codes)), np.int64)
    preview = _Preview(grid.shape)
    signed = np.result_type(np.int32, np.min_scalar_type(-max(names) - 1))
    no_class = labels_to_store(outputs.labels, Raster(np.full(1, -1, signed), "?"), max(names))
    with ExitStack() as stack:
        labels = Canvas(outputs.labels, grid.shape, no_class.array.dtype, stack)
        gaps = Canvas(outputs.labels, grid.shape, bool, stack)
        trust = Canvas(outputs.confidence or outputs.labels, grid.shape, np.float32, stack)
        solves = solve_by_windows(files.picture, files.kind, codes, sample, grid.spacing, settings, job)
        for tile, scene, window_labels, core, tile_energy, tile_status in solves:
            found = window_labels[core]
            labels.put(tile, scene.coded(found))
            gaps.put(tile, found < 0)
            if outputs.confidence is not None:
                trust.put(tile, label_confidence(scene, window_labels, job.threads)[core])
            preview.put(tile, scene.guide[core], found)
            changes += count_changes(scene.unary[core], found)
            energy += tile_energy
            status = "time_limit" if tile_status == "time_limit" else status
        if not changes.any():
            raise ValueError("no pixel is left to label: all are masked or have no data")

        seconds = round(time.perf_counter() - start, 3)
        palette = output_palette(files.outline.palette, classes) if files.kind == "labels" else None
        grid.write_stored_labels(outputs.labels, labels.array(), gaps.array(), names, palette)
        if outputs.confidence is not None:
            grid.write_floats(outputs.confidence, trust.array(), gaps.array())
    in_order = list(names.values())
    if outputs.overlay is not None:
        figure = overlay_figure(preview.grey, preview.labels, in_order, "YX", grid.like.geometry)
        write_figure(outputs.overlay, figure)
    return {"status": status, "energy": energy, "time": seconds, **summarise_changes(changes, in_order)}


class _Preview:
    """Every few pixels of the image and of the labels, for the overlay."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._step = math.ceil(max(shape) / _OVERLAY_SIDE)
        self.labels = np.full([math.ceil(size / self._step) for size in shape], -1)
        self.grey = np.zeros((*self.labels.shape, 1))

    def put(self, tile: Tile, image: Array, labels: Array) -> None:
        picked = tuple(slice(-start % self._step, None, self._step) for start in tile.origin)
        origin = tuple(math.ceil(start / self._step) for start in tile.origin)
        window = Tile(origin, labels[picked].shape).window()
        self.labels[window] = labels[picked]
        self.grey[window] = image[picked].mean(axis=-1, keepdims=True)
