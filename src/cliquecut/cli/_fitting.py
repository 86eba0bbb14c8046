"""The command that chooses the settings of `segment`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from cliquecut._checks import integer
from cliquecut._host import usable_cores
from cliquecut.cli._class_options import (
    AxisOrder,
    ClassAxis,
    ClassFile,
    CostFile,
    Ignore,
    Kind,
    Spacing,
    Stretch,
    ignored,
)
from cliquecut.cli._output import Json, Threads, check_output, note, output_option, report, stderr_is_terminal
from cliquecut.cli._subject import Subject
from cliquecut.vision._class_tables import read_cooccurrence
from cliquecut.vision._colour_tables import read_classes
from cliquecut.vision._images import ARRAYS, LABEL_MAPS, PICTURES, TIFF, files_in, read_image, read_label_map
from cliquecut.vision._nifti import NIFTI
from cliquecut.vision.segmenting._accuracy import gain_interval, mean_iou
from cliquecut.vision.segmenting._fit import BEST_SCORE_ALONE, chosen, cross_validated, keywords_of
from cliquecut.vision.segmenting._layout import misfit
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._settings_file import Fitted, write_settings
from cliquecut.vision.segmenting._trials import Example, Trials, checked_example


def fit(
    scores: Annotated[Path, typer.Argument(help="A folder of scores, with a file for each example.")],
    images: Annotated[Path, typer.Option(metavar="DIR", help="Their images, under the same names.")],
    labels: Annotated[Path, typer.Option(metavar="DIR", help="Their true label maps, likewise.")],
    output: Annotated[Path, output_option("The JSON file of settings to write.")],
    cooccurrence: CostFile = None,
    classes: ClassFile = None,
    ignore: Ignore = None,
    class_axis: ClassAxis = None,
    kind: Kind = None,
    spacing: Spacing = None,
    stretch: Stretch = False,
    axes: AxisOrder = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Choose the settings of 'segment' that give labelled examples the highest mean IoU."""
    check_output(output, (".json",), (cooccurrence, classes))
    table, cost = None if classes is None else read_classes(classes), None
    names = None if table is None else table.names
    if cooccurrence is not None:
        cost, names = read_cooccurrence(cooccurrence, names)
    reading: dict[str, Any] = {
        "class_axis": class_axis,
        "kind": kind,
        "spacing": spacing,
        "stretch": stretch or None,
    }

    def example(score_file: Path, image_file: Path, label_file: Path) -> Example:
        values = read_image(score_file, keep_axes=True)
        subject = Subject(image_file, score_file, axes, lambda pixels: misfit(values, pixels, class_axis))
        truth = subject.aligned(label_file, read_label_map(label_file, table))
        own = reading | {"spacing": subject.spacing(spacing)}
        return checked_example(
            str(score_file), (values, subject.pixels, truth), np.array(ignored(ignore, names)), own
        )

    workers = usable_cores() if threads is None else integer("threads", threads, minimum=1)
    trials = Trials(
        (example(*files) for files in _matched(scores, images, labels)), workers, stderr_is_terminal()
    )
    if names is not None and len(names) != trials.n_classes:
        raise ValueError(
            f"{classes or cooccurrence} names {len(names)} classes, but the scores have {trials.n_classes}"
        )
    start = Settings(cooccurrence=cost, strength=0.0)
    keywords = keywords_of(chosen(trials, start))
    held_out, (alone, default) = cross_validated(trials, start), trials.of(BEST_SCORE_ALONE, start)
    write_settings(output, Fitted(keywords | reading, names))
    keywords.pop("cooccurrence", None)
    summary = {
        "examples": trials.n_examples,
        **keywords,
        "best_score_iou": round(float(mean_iou(alone)), 2),
        "default_iou": round(float(mean_iou(default)), 2),
        "cross_validated_iou": round(float(mean_iou(held_out)), 2),
        "gain": round(float(mean_iou(held_out) - mean_iou(alone)), 2),
        "gain_interval": [round(end, 2) for end in gain_interval(held_out, alone)],
    }
    report({**summary, "output": output}, as_json)


def _matched(scores: Path, images: Path, labels: Path) -> list[tuple[Path, Path, Path]]:
    """The files of each example, by their names without endings. Three files are one example."""
    if not any(path.is_dir() for path in (scores, images, labels)):
        return [(scores, images, labels)]
    found = [
        _by_name(files_in(scores, (*ARRAYS, *TIFF, *NIFTI), "scores")),
        _by_name(files_in(images, (*PICTURES, *ARRAYS, *NIFTI), "images")),
        _by_name(files_in(labels, LABEL_MAPS, "label maps")),
    ]
    names = [name for name in found[0] if name in found[1] and name in found[2]]
    if not names:
        examples = ", ".join(next(iter(files.values())).name for files in found)
        raise ValueError(f"no example has one name in all three folders, which hold such as {examples}")
    if lone := [path.name for name, path in found[0].items() if name not in names]:
        note(f"{len(lone)} files of scores, such as {lone[0]}, lack an image or a label map and are left out")
    return [(found[0][name], found[1][name], found[2][name]) for name in names]


def _by_name(files: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in files:
        name = Path(path.name.lower().removesuffix(".gz")).stem
        if named.setdefault(name, path) != path:
            raise ValueError(f"{named[name]} and {path} have one name; expected one file for each example")
    return named
