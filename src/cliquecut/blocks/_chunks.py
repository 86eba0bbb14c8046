"""A Zarr array of labels, chunk by chunk. Each chunk is read against the checksum that it was written with.

Zarr itself would notice neither a missing chunk, which it reads as zeros, nor one that was written over.
In this file a `path` is a `zarr.storage.StorePath`, and checksums are listed in row-major order of chunks.
"""

import asyncio
import contextlib
import hashlib
import re
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from cliquecut._jit import Array
from cliquecut._tiles import Window, tiles
from cliquecut.blocks._scheduler import Scheduler

# The files that describe an array, by Zarr format.
_METADATA = {2: (".zarray", ".zattrs"), 3: ("zarr.json",)}
# The end of the name under which Zarr writes a file before moving it into place. A kill leaves it there.
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.partial$")
_SHARING = (
    "expected a store that this process and every worker share, such as a folder on a common file system "
    "or an object store"
)


def write(scheduler: Scheduler, array: Any, labels: Any, findings: Any = None) -> tuple[list[int], Any]:
    """Have the workers fill the array. Return each chunk's checksum, and the value of delayed `findings`."""
    import dask

    _delete(array.store_path, [*_chunk_keys(array), *_drafts(array.store_path)])
    # With chunks of zeros written too, a chunk that is missing was lost.
    target = dask.delayed(array.with_config({"write_empty_chunks": True}), traverse=False)
    optimize = findings is None
    chunks = labels.rechunk(array.chunks, method="tasks").to_delayed(optimize_graph=optimize).ravel()
    writes = [
        dask.delayed(_write)(target, window, chunk)
        for window, chunk in zip(_windows(array), chunks, strict=True)
    ]
    found, *checksums = scheduler.compute(dask.delayed(findings), *writes, optimize=optimize)
    arrived = len(_chunk_keys(array))
    if arrived != len(checksums):
        raise ValueError(
            f"store {array.store} holds {arrived} of the {len(checksums)} chunks that the workers wrote; "
            f"{_SHARING}"
        )
    return checksums, found


def checksums_of(scheduler: Scheduler, array: Any) -> list[int]:
    """Have the workers read the array, and return the checksum of each chunk."""
    import dask

    source = dask.delayed(array, traverse=False)
    return list(
        scheduler.compute(*(dask.delayed(_read_checksum)(source, window) for window in _windows(array)))
    )


def digest(checksums: list[int]) -> str:
    """Return one checksum for the whole array."""
    return hashlib.sha256(np.array(checksums, "<u4").tobytes()).hexdigest()


def read(array: Any, checksums: list[int]) -> Any:
    """Return a Dask array of the stored labels. Computing it raises if a chunk has another checksum."""
    import dask.array as da

    name = f"stored-labels-{uuid.uuid4().hex}"
    graph: dict[Any, Any] = {f"zarr-{name}": array}
    for index, window, checksum in zip(
        np.ndindex(array.cdata_shape), _windows(array), checksums, strict=True
    ):
        graph[name, *index] = (_read, f"zarr-{name}", window, checksum)
    return da.Array(graph, name, array.chunks, np.int32, shape=array.shape)


def remove(array: Any) -> None:
    """Delete the array's chunks, and then its metadata. Any other file in its folder stays."""
    path = array.store_path
    _delete(path, [*_chunk_keys(array), *_drafts(path)])
    _delete(path, _METADATA[array.metadata.zarr_format])
    _remove_empty_folders(path, map(array.metadata.encode_chunk_key, np.ndindex(array.cdata_shape)))


def remove_remnants(path: Any) -> None:
    """Delete what a kill left of an array that was being created or removed, unless the folder holds more."""
    keys = keys_under(path)
    if set(keys) <= {*_METADATA[2], *_drafts(path)}:
        _delete(path, keys)
        _remove_empty_folders(path, _METADATA[2])


def move_other_files(array: Any, target: Path) -> None:
    """Move all that is not the array's own from its local folder to the same place below another."""
    path = array.store_path
    own = {*_chunk_keys(array), *_drafts(path), *_METADATA[array.metadata.zarr_format]}
    others = [key for key in keys_under(path) if key not in own]
    for key in others:
        (target / key).parent.mkdir(parents=True, exist_ok=True)
        (path.store.root / path.path / key).replace(target / key)
    _remove_empty_folders(path, others)


def _remove_empty_folders(path: Any, keys: Iterable[str]) -> None:
    from zarr.storage import LocalStore

    if isinstance(path.store, LocalStore):
        root = path.store.root / path.path
        folders = {root / folder for key in keys for folder in PurePosixPath(key).parents}
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # not empty
                folder.rmdir()


def _drafts(path: Any) -> list[str]:
    """List the half-written files below a path."""
    return [key for key in keys_under(path) if _DRAFT.search(key)]


def keys_under(path: Any) -> list[str]:
    """List the files below a path, relative to it."""
    from zarr.core.sync import sync

    async def listed() -> list[str]:
        prefix = f"{path.path}/"
        return [key.removeprefix(prefix) async for key in path.store.list_prefix(prefix)]

    keys: list[str] = sync(listed())
    return keys


def exists(path: Any) -> bool:
    """Return True if the path is a file."""
    from zarr.core.sync import sync

    return bool(sync(path.exists()))


def _windows(array: Any) -> list[Window]:
    """List the place of each chunk in the array."""
    sides = zip(array.shape, array.chunks, strict=True)
    return [tile.window() for tile in tiles([*range(0, n, side), n] for n, side in sides)]


def _chunk_keys(array: Any) -> set[str]:
    """Return the names of the chunks that exist in the store."""
    possible = map(array.metadata.encode_chunk_key, np.ndindex(array.cdata_shape))
    return set(possible).intersection(keys_under(array.store_path))


def _delete(path: Any, keys: Iterable[str]) -> None:
    from zarr.core.sync import sync

    async def delete_all() -> None:
        await asyncio.gather(*((path / key).delete() for key in keys))

    sync(delete_all())


def _checksum(labels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(labels, "<i4").data)


def _require_visible(array: Any) -> None:
    """Raise if this worker does not see the array, as when it has a store of its own."""
    if not exists(array.store_path / _METADATA[array.metadata.zarr_format][0]):
        raise ValueError(f"a worker does not find {array.path!r} in store {array.store}; {_SHARING}")


def _write(array: Any, window: Window, labels: Array) -> int:
    _require_visible(array)
    array[window] = labels
    return _checksum(labels)


def _read_checksum(array: Any, window: Window) -> int:
    _require_visible(array)
    return _checksum(array[window])


def _read(array: Any, window: Window, checksum: int) -> Array:
    labels: Array = array[window]
    if _checksum(labels) != checksum:
        raise ValueError(
            f"store {array.store} does not hold these labels in {array.path!r} any more: "
            "a later round or run has replaced them, or this worker does not share the store. "
            "To keep labels, compute or copy them first"
        )
    return labels
