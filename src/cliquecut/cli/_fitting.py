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
    values_to_ignore,
)
from cliquecut.cli._input_image import InputImage
from cliquecut.cli._output import Json, Threads, check_output, note, output_option, report, stderr_is_terminal
from cliquecut.vision._images import ARRAYS, LABEL_MAPS, PICTURES, TIFF, files_in, read_image, read_label_map
from cliquecut.vision.files._class_tables import read_cooccurrence
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.files._nifti import NIFTI
from cliquecut.vision.segmenting._accuracy import gain_interval, mean_iou
from cliquecut.vision.segmenting._fit import (
    BEST_SCORE_ALONE,
    choose_settings,
    cross_validate,
    fitted_keywords,
)
from cliquecut.vision.segmenting._layout import best_match
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._settings_file import StoredSettings, write_settings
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
    table = None if classes is None else read_classes(classes)
    names = None if table is None else table.names
    cost = None
    if cooccurrence is not None:
        cost, names = read_cooccurrence(cooccurrence, names)
    input_options: dict[str, Any] = {
        "class_axis": class_axis,
        "kind": kind,
        "spacing": spacing,
        "stretch": stretch or None,
    }

    def read_example(score_file: Path, image_file: Path, label_file: Path) -> Example:
        values = read_image(score_file, keep_axes=True)
        image = InputImage(
            image_file, score_file, axes, lambda pixels: best_match(values, pixels, class_axis)
        )
        truth = image.aligned(label_file, read_label_map(label_file, table))
        ignored = np.array(values_to_ignore(ignore, names))
        options = input_options | {"spacing": image.spacing(spacing)}
        return checked_example(str(score_file), (values, image.pixels, truth), ignored, options)

    workers = usable_cores() if threads is None else integer("threads", threads, minimum=1)
    examples = (read_example(*files) for files in _example_files(scores, images, labels))
    trials = Trials(examples, workers, stderr_is_terminal())
    if names is not None and len(names) != trials.n_classes:
        raise ValueError(
            f"{classes or cooccurrence} names {len(names)} classes, but the scores have {trials.n_classes}"
        )
    start = Settings(cooccurrence=cost, strength=0.0)
    keywords = fitted_keywords(choose_settings(trials, start))
    held_out = cross_validate(trials, start)
    best_score, default = trials.overlaps(BEST_SCORE_ALONE, start)
    write_settings(output, StoredSettings(keywords | input_options, names))

    keywords.pop("cooccurrence", None)
    summary = {
        "examples": trials.n_examples,
        **keywords,
        "best_score_iou": round(float(mean_iou(best_score)), 2),
        "default_iou": round(float(mean_iou(default)), 2),
        "cross_validated_iou": round(float(mean_iou(held_out)), 2),
        "gain": round(float(mean_iou(held_out) - mean_iou(best_score)), 2),
        "gain_interval": [round(end, 2) for end in gain_interval(held_out, best_score)],
    }
    report({**summary, "output": output}, as_json)


def _example_files(scores: Path, images: Path, labels: Path) -> list[tuple[Path, Path, Path]]:
    """Match the files of three folders by their names without endings. Three files are one example."""
    if not any(path.is_dir() for path in (scores, images, labels)):
        return [(scores, images, labels)]
    score_files = _by_stem(files_in(scores, (*ARRAYS, *TIFF, *NIFTI), "scores"))
    image_files = _by_stem(files_in(images, (*PICTURES, *ARRAYS, *NIFTI), "images"))
    label_files = _by_stem(files_in(labels, LABEL_MAPS, "label maps"))
    stems = [stem for stem in score_files if stem in image_files and stem in label_files]
    if not stems:
        firsts = (next(iter(files.values())) for files in (score_files, image_files, label_files))
        samples = ", ".join(path.name for path in firsts)
        raise ValueError(f"no example has one name in all three folders, which hold such as {samples}")
    unmatched = [path.name for stem, path in score_files.items() if stem not in stems]
    if unmatched:
        note(
            f"{len(unmatched)} files of scores, such as {unmatched[0]}, "
            "lack an image or a label map and are left out"
        )
    return [(score_files[stem], image_files[stem], label_files[stem]) for stem in stems]


def _by_stem(files: list[Path]) -> dict[str, Path]:
    """Index files by their names in lower case, without endings such as .png and .nii.gz."""
    by_stem: dict[str, Path] = {}
    for path in files:
        stem = Path(path.name.lower().removesuffix(".gz")).stem
        if stem in by_stem:
            raise ValueError(f"{by_stem[stem]} and {path} have one name; expected one file for each example")
        by_stem[stem] = path
    return by_stem
