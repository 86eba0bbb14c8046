"""Writing a file whole or not at all."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path


def new_draft_folder(path: Path) -> Path:
    """Make an empty folder beside the file that `path` leads to, or raise an OSError that names `path`.

    This avoids `tempfile`. On Windows that retries a denied folder 2**31 times, and a file made in a
    private folder stays readable by its owner alone after it is moved out.
    """
    folder = _target(path).parent / f".cliquecut-{os.urandom(8).hex()}"
    try:
        # A new version of a private file must not be readable while it is a draft.
        folder.mkdir(0o700 if path.exists() and sys.platform != "win32" else 0o777)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    return folder


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same name, which replaces `path` if the block succeeds.

    An old file's permissions are kept, and a symbolic link stays one: the file that it leads to is replaced.
    """
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        yield path
        return
    target = _target(path)
    folder = new_draft_folder(path)
    draft = folder / path.name
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only now
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def through_memory(path: Path) -> Iterator[io.BytesIO]:
    """Yield a buffer, which is written to `path` if the block succeeds.

    NumPy, tifffile, Pillow and HDF5 write to a real file from C, where a full disk can go unreported.
    """
    buffer = io.BytesIO()
    yield buffer
    path.write_bytes(buffer.getbuffer())


def _target(path: Path) -> Path:
    """Return the file that `path` leads to, through any symbolic links."""
    return Path(os.path.realpath(path))


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the mode, the access lists and the owners, as far as this user and file system allow."""
    if sys.platform != "win32":
        status = old.stat()
        with contextlib.suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with contextlib.suppress(PermissionError):
        shutil.copystat(old, new)
        os.utime(new)  # copystat also copies the old file's times
