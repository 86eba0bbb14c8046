"""The command that chooses the settings of `segment`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cliquecut._checks import integer
from cliquecut._host import usable_cores
from cliquecut.cli._class_options import (
    AxisOrder,
    BandAxis,
    ClassAxis,
    ClassFile,
    CostFile,
    Ignore,
    Kind,
    Orientation,
    Spacing,
    Stretch,
    values_to_ignore,
)
from cliquecut.cli._output import (
    Json,
    Threads,
    check_output,
    output_option,
    report,
    shows_progress,
    warnings_as_notes,
)
from cliquecut.vision.files._class_tables import read_costs
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.pairing._examples import example_files, read_examples
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.segmenting._accuracy import gain_interval, mean_iou
from cliquecut.vision.segmenting._fit import (
    BEST_SCORE_ALONE,
    choose_settings,
    cross_validate,
    fitted_keywords,
)
from cliquecut.vision.segmenting._scene import Settings
from cliquecut.vision.segmenting._settings_file import StoredSettings, write_settings
from cliquecut.vision.segmenting._trials import Trials


def fit(
    scores: Annotated[Path, typer.Argument(help="A folder of scores, with a file for each example.")],
    labels: Annotated[
        Path, typer.Option(metavar="DIR", help="The true label maps, under the same file names.")
    ],
    output: Annotated[Path, output_option("The JSON file of settings to write.")],
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The images, under the same file names.")
    ] = None,
    cooccurrence: CostFile = None,
    classes: ClassFile = None,
    ignore: Ignore = None,
    class_axis: ClassAxis = None,
    kind: Kind = None,
    spacing: Spacing = None,
    stretch: Stretch = False,
    axes: AxisOrder = None,
    band_axis: BandAxis = None,
    orientation: Orientation = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Tune 'segment' for the best mean IoU on labelled examples."""
    check_output(output, (".json",), (cooccurrence, classes))
    table = None if classes is None else read_classes(classes)
    cost = None
    if cooccurrence is not None:
        cost, table = read_costs(cooccurrence, table)
    input_options: dict[str, Any] = {
        "class_axis": class_axis,
        "kind": kind,
        "spacing": spacing,
        "stretch": stretch or None,
    }
    hints = Hints(
        class_axis=class_axis,
        band_axis=band_axis,
        axes=axes,
        orientation=orientation,
        spacing=spacing,
        stretch=stretch,
    )
    workers = usable_cores() if threads is None else integer("threads", threads, minimum=1)
    with warnings_as_notes():
        files = example_files(scores, images, labels)
        examples, table = read_examples(
            files, hints, kind, table, classes or cooccurrence, values_to_ignore(ignore, table)
        )
    trials = Trials(examples, workers, shows_progress())
    start = Settings(cooccurrence=cost, strength=0.0)
    keywords = fitted_keywords(choose_settings(trials, start))
    held_out = cross_validate(trials, start)
    best_score, default = trials.overlaps(BEST_SCORE_ALONE, start)
    names = None if table is None else table.names
    codes = None if table is None else table.codes
    write_settings(output, StoredSettings(keywords | input_options, names, codes))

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
