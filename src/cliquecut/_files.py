"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path


def new_draft_folder(path: Path) -> Path:
    """Make an empty folder beside `path`, or raise an OSError that names `path`.

    This avoids `tempfile`. On Windows that retries a denied folder 2**31 times, and a file made in one of
    its folders stays readable by its owner alone after it is moved out.
    """
    folder = path.parent / f".cliquecut-{os.urandom(8).hex()}"
    try:
        folder.mkdir()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    return folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same name, which replaces `path` if the block succeeds."""
    folder = new_draft_folder(path)
    try:
        yield folder / path.name
        (folder / path.name).replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
