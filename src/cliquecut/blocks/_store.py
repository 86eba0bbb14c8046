"""Where the labels rest between rounds: on Dask's workers, or in a Zarr store that outlives the run.

A store of format 2 is a Zarr group of int32 arrays: `labels`, and a `round-*` array for each round that is
still needed. The group's attribute `cliquecut` holds:

- `format`: 2.
- `shape`: the model's.
- `array`: the name of the array to go on from, or null. When a run ends, that is `labels`.
- `rounds`: the number of rounds that led to it.
- `scratch`: the `round-*` arrays that a run deletes once they are not `array`.
- `creating`: true while `labels` is being created; may be absent.
- `replacing`: while `labels` is being renamed, the `round-*` names of the new array and of the old one;
  otherwise null or absent.

Each array that cliquecut wrote has an attribute `cliquecut` too. Its `checksum` is the SHA-256 of the chunks'
CRC-32s, in row-major order and with all numbers little-endian, or null while that is not known. While an
array is being written, the attribute also has `unfinished`, and a missing chunk reads as -1, or as 0 in an
array that release 0.2.0 or earlier created.

In a local folder, new labels are written under another name and then renamed to `labels`. So a kill or a full
disk leaves the old ones whole, and a kill between the two renames leaves no `labels` until the next run.
Other stores, and a `labels` that is a link or a mount point, are written in place.

Format 1 has no `scratch` and no attributes on its arrays, and names its rounds `round-a`, `round-b` and
`round-c`. A run on such a store resumes it, makes it format 2, and leaves those three arrays in place.
"""

import os
import re
import uuid
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut._extras import optional_import
from cliquecut.blocks import _chunks
from cliquecut.blocks._scheduler import Scheduler

_KEY = "cliquecut"  # the attribute that marks our group and our arrays
_FORMAT = 2  # the version of the store's layout
_FINAL = "labels"  # the array in which the user finds the result
_UNFINISHED = {"checksum": None, "unfinished": True}  # the attribute of an array while it is written


class StoredLabels(NamedTuple):
    """Labels that have been computed."""

    labels: Any  # a Dask array that is cheap to compute
    name: str | None = None  # the name of its array, if it is in a Zarr store
    findings: Any = None  # what else the tasks that made them have found


class InMemory:
    """Labels that are persisted on Dask's workers. They are freed once nothing refers to them."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def resumed(self) -> tuple[Any, int]:
        """Return the labels that an earlier run left, or None, and the number of rounds that it made."""
        return None, 0

    def save(self, labels: Any, findings: Any = None) -> StoredLabels:
        """Compute a Dask array of labels, and store it as scratch. Delayed `findings` share its tasks."""
        if findings is None:
            return StoredLabels(*self._scheduler.persist(labels))
        labels, findings = self._scheduler.persist(labels, findings, optimize=False)
        return StoredLabels(labels, None, *self._scheduler.compute(findings))

    def keep(self, stored: StoredLabels, rounds: int, *, for_good: bool = False) -> None:
        """Make these the labels to go on from. If `for_good`, they are never deleted."""

    def delete_scratch(self) -> None:
        """Delete all saved labels but the kept ones."""

    def publish(self, stored: StoredLabels) -> StoredLabels:
        """Put the labels where the user looks for them."""
        return stored


class InZarr(InMemory):
    """Labels in a Zarr group, with a new array for each round.

    Only `labels` is ever replaced, and only arrays that bear our attribute are written or deleted.
    """

    def __init__(
        self, scheduler: Scheduler, store: Any, shape: tuple[int, ...], block: tuple[int, ...]
    ) -> None:
        super().__init__(scheduler)
        self._path = _store_path(store)
        self._shape = shape
        self._block = block
        state = self._checked_state()
        if state["format"] == 1:
            self._mark_arrays_of_format_1(state["array"])
        if state.get("creating") and not self._is_marked(_FINAL):
            _chunks.remove_remnants(self._path / _FINAL)
        self._own(_FINAL)  # refuse now, and not after the run, if the name is taken
        self._state = {"scratch": [], **state}
        self._record(format=_FORMAT, creating=False)
        if state.get("replacing"):
            self._end_replacement(*state["replacing"])

    def _checked_state(self) -> dict[str, Any]:
        """Return the group's attribute, or that of a new store. Raise if the store does not fit this run."""
        shape = self._shape
        group = self._group()
        state = None if group is None else group.attrs.get(_KEY)
        if state is None:
            if _chunks.exists(self._path / ".zarray") or (group is not None and _has_content(group)):
                raise self._other_data("a Zarr array or attribute")
            state = {"format": _FORMAT, "shape": shape, "array": None, "rounds": 0}
        elif not (isinstance(state, dict) and {"format", "shape", "array", "rounds"} <= state.keys()):
            raise self._other_data(f"the attribute {_KEY!r}")
        if state["format"] not in (1, _FORMAT):
            raise ValueError(
                f"store {self._path} has format {state['format']}, of a later version; expected 1 or 2"
            )
        if tuple(state["shape"]) != shape:
            raise ValueError(f"store {self._path} is of a run with shape {state['shape']}; expected {shape}")
        return dict(state)

    def resumed(self) -> tuple[Any, int]:
        array = None if self._state["array"] is None else self._own(self._state["array"])
        if array is None:
            return None, 0
        return _chunks.read(array, self._verified_checksums(array)), self._state["rounds"]

    def save(self, labels: Any, findings: Any = None) -> StoredLabels:
        return self._write(self._create(self._new_scratch()), labels, findings)

    def keep(self, stored: StoredLabels, rounds: int, *, for_good: bool = False) -> None:
        scratch = self._state["scratch"]
        if for_good:
            scratch = [name for name in scratch if name != stored.name]
        self._record(array=stored.name, rounds=rounds, scratch=scratch)

    def delete_scratch(self) -> None:
        scratch = self._state["scratch"]
        kept = self._state["array"]
        for name in scratch:
            if name == kept:
                continue
            array = self._array(name)
            if array is None or not array.attrs:
                _chunks.remove_remnants(self._path / name)
            elif list(array.attrs) == [_KEY]:
                _chunks.remove(array)
        self._record(scratch=[name for name in scratch if name == kept])

    def publish(self, stored: StoredLabels) -> StoredLabels:
        array = self._own(_FINAL)
        if array is not None:
            self._verified_checksums(array)
        folder = self._folder(_FINAL)
        if folder is None or folder.is_symlink() or os.path.ismount(folder):
            return self._publish_in_place(array, stored.labels)
        return self._publish_by_renaming(array, folder, stored.labels)

    def _publish_in_place(self, array: Any, labels: Any) -> StoredLabels:
        """Write over `labels`, or create it if `array` is None. Until it is whole, its attribute says so."""
        if array is None:
            self._record(creating=True)  # until the array bears our attribute, only this shows whose it is
            array = self._create(_FINAL)
            self._record(creating=False)
        else:
            array.attrs[_KEY] = _UNFINISHED
        return self._write(array, labels)

    def _publish_by_renaming(self, former: Any, folder: Path, labels: Any) -> StoredLabels:
        """Write a new array, and only then give it the folder of `labels`. `former` is that array or None."""
        new = self._new_scratch()
        old = self._new_scratch()
        array = self._create(new, None if former is None else former.chunks)
        checksums, _ = _chunks.write(self._scheduler, array, labels)
        self._record(replacing=[new, old])
        try:
            users_attributes = {} if former is None else dict(former.attrs)
            array.attrs.put({**users_attributes, _KEY: {"checksum": _chunks.digest(checksums)}})
            if folder.exists():
                folder.replace(folder.with_name(old))
            folder.with_name(new).replace(folder)
        finally:
            self._end_replacement(new, old)
        return StoredLabels(_chunks.read(self._array(_FINAL), checksums), _FINAL)

    def _end_replacement(self, new: str, old: str) -> None:
        """Leave a whole `labels` and no spare copy, wherever a kill or an error has stopped the renaming."""
        folder = self._folder(_FINAL)
        if folder is not None:  # else the store was copied elsewhere, and the two arrays are plain scratch
            if folder.with_name(old).exists() and folder.with_name(new).exists() and not folder.exists():
                folder.with_name(new).replace(folder)
            if (unused := self._array(new)) is not None:
                _chunks.remove(unused)
            if (former := self._array(old)) is not None:
                _chunks.move_other_files(former, folder)
                _chunks.remove(former)
        self._record(replacing=None)

    def _folder(self, name: str) -> Path | None:
        """Return the folder of the array of this name, or None if the store is not a local one."""
        from zarr.storage import LocalStore

        store = self._path.store
        return store.root / self._path.path / name if isinstance(store, LocalStore) else None

    def _new_scratch(self) -> str:
        """Return a new name for an array, which is deleted unless it is kept."""
        name = f"round-{uuid.uuid4().hex[:12]}"
        self._record(scratch=[*self._state["scratch"], name])
        return name

    def _other_data(self, what: str) -> ValueError:
        return ValueError(
            f"store {self._path} holds other data, which cliquecut did not write: {what}; "
            "expected a new store, or one of an earlier run"
        )

    def _group(self) -> Any:
        """Open the group, or return None. A cached one would overwrite attributes that the user adds."""
        import zarr

        if not any(_chunks.exists(self._path / key) for key in ("zarr.json", ".zgroup")):
            return None
        try:
            return zarr.open_group(self._path, mode="r+", use_consolidated=False)
        except (ValueError, TypeError, KeyError, AssertionError) as error:
            raise self._other_data("metadata that is not that of a Zarr group") from error

    def _record(self, **changes: Any) -> None:
        """Update the state, and write it to the group's attribute."""
        import zarr

        self._state |= changes
        group = self._group()
        if group is None:
            group = zarr.create_group(self._path)
        group.attrs[_KEY] = self._state

    def _array(self, name: str) -> Any:
        """Return the array of this name, whoever wrote it, or None."""
        import zarr

        if not any(_chunks.exists(self._path / name / key) for key in ("zarr.json", ".zarray")):
            return None
        node = self._group().get(name)
        return node if isinstance(node, zarr.Array) else None

    def _is_marked(self, name: str) -> bool:
        array = self._array(name)
        return array is not None and _KEY in array.attrs

    def _own(self, name: str) -> Any:
        """Return our array of this name, or None if the name is free. Raise if other data has the name."""
        array = self._array(name)
        if array is not None and _KEY in array.attrs and array.shape == self._shape:
            return array
        if _chunks.exists(self._path / name) or _chunks.keys_under(self._path / name):
            raise self._other_data(repr(name))
        return None

    def _mark_arrays_of_format_1(self, last: str | None) -> None:
        """Mark our arrays in a store of format 1: the `last` one, and a `labels` with the same metadata."""
        named = None if last is None else self._array(last)
        final = self._array(_FINAL)
        if named is None or (named.shape, named.dtype) != (self._shape, np.int32):
            return
        if last != _FINAL and final is not None and final.metadata.to_dict() == named.metadata.to_dict():
            final.attrs[_KEY] = {"checksum": None}
        named.attrs[_KEY] = {"checksum": None}

    def _create(self, name: str, chunks: tuple[int, ...] | None = None) -> Any:
        return self._group().create_array(
            name,
            shape=self._shape,
            chunks=chunks or self._block,
            dtype=np.int32,
            fill_value=-1,  # a chunk that is missing must not read as a label
            attributes={_KEY: _UNFINISHED},
        )

    def _write(self, array: Any, labels: Any, findings: Any = None) -> StoredLabels:
        checksums, found = _chunks.write(self._scheduler, array, labels, findings)
        array.attrs[_KEY] = {"checksum": _chunks.digest(checksums)}
        return StoredLabels(_chunks.read(array, checksums), array.basename, found)

    def _verified_checksums(self, array: Any) -> list[int]:
        """Return the checksums of the array's chunks. Raise if it has changed since it was written."""
        checksums = _chunks.checksums_of(self._scheduler, array)
        if array.attrs[_KEY]["checksum"] not in (None, _chunks.digest(checksums)):
            raise ValueError(
                f"{array.basename!r} in store {self._path} was changed after cliquecut wrote it, "
                "or the workers see another copy; to go on from it, pass it as init and use a new store"
            )
        return checksums


def _store_path(store: Any) -> Any:
    """Return a `StorePath` that means the same in any working directory."""
    from urllib.request import url2pathname

    with optional_import():
        from zarr.core.sync import sync
        from zarr.storage import LocalStore, StorePath
        from zarr.storage._common import make_store_path

    if isinstance(store, str) and store.startswith("file://"):
        # Zarr would write through fsspec, which makes no folders and does not replace a file in one step.
        store = Path(url2pathname(re.sub(r"^file://(localhost(?=/))?", "", store)))
    try:
        path = sync(make_store_path(os.fspath(store) if isinstance(store, os.PathLike) else store, mode="a"))
    except (FileExistsError, NotADirectoryError):
        raise ValueError(f"store {store} is a file, or lies in one; expected a folder") from None
    if path.store.read_only or not path.store.supports_deletes:
        raise ValueError(
            f"store {store} cannot be written and deleted from; expected one that can, such as a folder"
        )
    if isinstance(path.store, LocalStore) and not path.store.root.is_absolute():
        return StorePath(LocalStore(Path.cwd() / path.store.root), path.path)
    return path


def _has_content(group: Any) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Zarr warns of each plain file
        return bool(len(group) or group.attrs)
