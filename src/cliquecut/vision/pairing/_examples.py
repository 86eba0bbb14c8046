"""Finding the files of each labelled example in their folders, and reading them for `fit`."""

import warnings
from pathlib import Path

import numpy as np

from cliquecut.vision.files import LABEL_MAPS, READERS, files_in, suffix_of
from cliquecut.vision.files._class_tables import Classes
from cliquecut.vision.pairing._hints import Hints
from cliquecut.vision.pairing._scores import read_scores, read_truth
from cliquecut.vision.segmenting._trials import Example, checked_example

ExampleFiles = tuple[Path, Path | None, Path]  # the scores, the image and the true labels


def example_files(scores: Path, images: Path | None, labels: Path) -> list[ExampleFiles]:
    """Match the files of the folders by their names without endings. Files in their place are one example."""
    if not any(path is not None and path.is_dir() for path in (scores, images, labels)):
        return [(scores, images, labels)]
    score_files = _by_stem(files_in(scores, LABEL_MAPS, "scores"))
    label_files = _by_stem(files_in(labels, LABEL_MAPS, "label maps"))
    image_files = {} if images is None else _by_stem(files_in(images, tuple(READERS), "images"))
    folders = [files for files in (score_files, image_files, label_files) if files]
    stems = [stem for stem in score_files if all(stem in files for files in folders)]
    if not stems:
        samples = ", ".join(next(iter(files.values())).name for files in folders)
        raise ValueError(f"no example has one name in all the folders, which hold such as {samples}")
    unmatched = [path.name for stem, path in score_files.items() if stem not in stems]
    if unmatched:
        warnings.warn(
            f"{len(unmatched)} files of scores, such as {unmatched[0]}, "
            "lack an image or a label map and are left out",
            stacklevel=2,
        )
    return [(score_files[stem], image_files.get(stem), label_files[stem]) for stem in stems]


def _by_stem(files: list[Path]) -> dict[str, Path]:
    """Index files by their names in lower case, without endings such as .png and .seg.nrrd."""
    by_stem: dict[str, Path] = {}
    for path in files:
        stem = path.name.lower().removesuffix(suffix_of(path)).removesuffix(".seg").removesuffix(".ome")
        if stem in by_stem:
            raise ValueError(f"{by_stem[stem]} and {path} have one name; expected one file for each example")
        by_stem[stem] = path
    return by_stem


def read_examples(
    files: list[ExampleFiles],
    hints: Hints,
    kind: str | None,
    classes: Classes | None,
    source: Path | None,
    ignore: list[int],
) -> tuple[list[Example], Classes | None]:
    """Read the examples, and return them with their classes if these are listed or the truth shows them.

    Args:
        source: the file that lists the classes, for errors.
        ignore: the values of a label map that are no class.
    """
    inputs = []
    truths = []
    for scores, image, truth in files:
        ignored = () if classes is None else ignore
        inputs.append(read_scores(scores, image, hints, kind=kind, classes=classes, ignore=ignored))
        truths.append(read_truth(truth, inputs[-1].pair, classes))

    first = inputs[0].scene(classes, source)
    if classes is None and not first.is_label_map:
        # As many codes as the scores have classes stand for them in rising order, as a classifier sorts them.
        found = np.setdiff1d(np.concatenate([np.unique(truth[truth >= 0]) for truth in truths]), ignore)
        if len(found) == first.n_classes and found[-1] >= first.n_classes:
            classes = Classes.of_codes(found)
    codes = None if classes is None else np.array(classes.codes, np.int32)
    examples = [
        checked_example(
            str(paths[0]),
            (each.scores, each.image, truth),
            np.array(ignore),
            each.scene_options() | {"codes": codes},
        )
        for paths, each, truth in zip(files, inputs, truths, strict=True)
    ]
    return examples, classes
