"""Writing a file whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same name, which replaces `path` if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cliquecut-") as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)
