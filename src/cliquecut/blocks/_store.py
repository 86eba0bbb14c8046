"""Where the labels rest between rounds: on Dask's workers, or in a Zarr store that outlives the run."""

import os
import re
import uuid
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cliquecut.blocks import _chunks
from cliquecut.blocks._scheduler import Scheduler

_KEY, _FORMAT, _FINAL = "cliquecut", 2, "labels"


class StoredLabels(NamedTuple):
    labels: Any  # a Dask array that is cheap to compute
    name: str | None = None  # of its array in the store


class InMemory:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def resumed(self) -> tuple[Any, int]:
        """The labels that an earlier run left, or None, and the rounds that it made."""
        return None, 0

    def hold(self, labels: Any) -> StoredLabels:
        """Compute the labels."""
        return StoredLabels(self._scheduler.persist(labels))

    def keep(self, held: StoredLabels, rounds: int, *, for_good: bool = False) -> None:
        """Make these the labels to go on from. If `for_good`, they are never swept."""

    def sweep(self) -> None:
        """Let go of all labels but the kept ones."""

    def publish(self, held: StoredLabels) -> StoredLabels:
        """Put the labels where the user looks for them."""
        return held


class InZarr(InMemory):
    """A group with a new array for each round; docs/large.md gives the format.

    Only `labels` is ever written twice, and only arrays that bear our attribute are written or deleted.
    """

    def __init__(
        self, scheduler: Scheduler, store: Any, shape: tuple[int, ...], block: tuple[int, ...]
    ) -> None:
        super().__init__(scheduler)
        self._path, self._shape, self._block = _located(store), shape, block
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
        if state["format"] == 1:
            self._mark_arrays_of_format_1(state["array"])
        if state.get("creating") and not self._is_marked(_FINAL):
            _chunks.remove_remnants(self._path / _FINAL)
        self._own(_FINAL)
        self._state = {"scratch": [], **state}
        self._record(format=_FORMAT, creating=False)

    def resumed(self) -> tuple[Any, int]:
        array = None if self._state["array"] is None else self._own(self._state["array"])
        if array is None:
            return None, 0
        return _chunks.read(array, self._verified_checksums(array)), self._state["rounds"]

    def hold(self, labels: Any) -> StoredLabels:
        name = f"round-{uuid.uuid4().hex[:12]}"
        self._record(scratch=[*self._state["scratch"], name])
        return self._write(self._create(name), labels)

    def keep(self, held: StoredLabels, rounds: int, *, for_good: bool = False) -> None:
        scratch = [name for name in self._state["scratch"] if not (for_good and name == held.name)]
        self._record(array=held.name, rounds=rounds, scratch=scratch)

    def sweep(self) -> None:
        scratch, kept = self._state["scratch"], self._state["array"]
        for name in scratch:
            if name == kept:
                continue
            array = self._array(name)
            if array is None or not array.attrs:
                _chunks.remove_remnants(self._path / name)
            elif list(array.attrs) == [_KEY]:
                _chunks.remove(array)
        self._record(scratch=[name for name in scratch if name == kept])

    def publish(self, held: StoredLabels) -> StoredLabels:
        array = self._own(_FINAL)
        if array is None:
            self._record(creating=True)  # until the array bears our attribute, only this shows whose it is
            array = self._create(_FINAL)
            self._record(creating=False)
        else:
            self._verified_checksums(array)
            array.attrs[_KEY] = {"checksum": None}
        return self._write(array, held.labels)

    def _other_data(self, what: str) -> ValueError:
        return ValueError(
            f"store {self._path} holds other data, which cliquecut did not write: {what}; "
            "expected a new store, or one of an earlier run"
        )

    def _group(self) -> Any:
        """Opened afresh each time, lest attributes that the user has added since be written away."""
        import zarr

        if not any(_chunks.exists(self._path / key) for key in ("zarr.json", ".zgroup")):
            return None
        try:
            return zarr.open_group(self._path, mode="r+", use_consolidated=False)
        except (ValueError, TypeError, KeyError, AssertionError) as error:
            raise self._other_data("metadata that is not that of a Zarr group") from error

    def _record(self, **changes: Any) -> None:
        import zarr

        self._state |= changes
        group = self._group()
        (zarr.create_group(self._path) if group is None else group).attrs[_KEY] = self._state

    def _array(self, name: str) -> Any:
        import zarr

        if not any(_chunks.exists(self._path / name / key) for key in ("zarr.json", ".zarray")):
            return None
        node = self._group().get(name)
        return node if isinstance(node, zarr.Array) else None

    def _is_marked(self, name: str) -> bool:
        array = self._array(name)
        return array is not None and _KEY in array.attrs

    def _own(self, name: str) -> Any:
        """Our array of this name, or None if the name is free. Raises if the name is taken."""
        array = self._array(name)
        if array is not None and _KEY in array.attrs and array.shape == self._shape:
            return array
        if _chunks.exists(self._path / name) or _chunks.keys_under(self._path / name):
            raise self._other_data(repr(name))
        return None

    def _mark_arrays_of_format_1(self, last: str | None) -> None:
        """Format 1 marks no array. Ours are the one that it names, and a `labels` made in the same way."""
        named, final = None if last is None else self._array(last), self._array(_FINAL)
        if named is None or (named.shape, named.dtype) != (self._shape, np.int32):
            return
        if last != _FINAL and final is not None and final.metadata.to_dict() == named.metadata.to_dict():
            final.attrs[_KEY] = {"checksum": None}
        named.attrs[_KEY] = {"checksum": None}

    def _create(self, name: str) -> Any:
        return self._group().create_array(
            name, shape=self._shape, chunks=self._block, dtype=np.int32, attributes={_KEY: {"checksum": None}}
        )

    def _write(self, array: Any, labels: Any) -> StoredLabels:
        checksums = _chunks.write(self._scheduler, array, labels)
        array.attrs[_KEY] = {"checksum": _chunks.digest(checksums)}
        return StoredLabels(_chunks.read(array, checksums), array.basename)

    def _verified_checksums(self, array: Any) -> list[int]:
        checksums = _chunks.checksums_of(self._scheduler, array)
        if array.attrs[_KEY]["checksum"] not in (None, _chunks.digest(checksums)):
            raise ValueError(
                f"{array.basename!r} in store {self._path} was changed after cliquecut wrote it, "
                "or the workers see another copy; to go on from it, pass it as init and use a new store"
            )
        return checksums


def _located(store: Any) -> Any:
    """A `StorePath` that means the same in any working directory."""
    from urllib.request import url2pathname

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
