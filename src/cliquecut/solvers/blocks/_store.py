"""Where the labels rest between rounds: on Dask's workers, or in a Zarr store that outlives the run."""

from typing import Any

import numpy as np

_KEY, _FORMAT = "cliquecut", 1
_SLOTS = ("round-a", "round-b", "round-c")


class InMemory:
    def resumed(self) -> tuple[Any, int] | None:
        return None

    def hold(self, labels: Any) -> Any:
        return labels.persist()

    def keep(self, rounds: int) -> None:
        """Make the labels that were held last the ones to go on from."""

    def finish(self, labels: Any) -> Any:
        return labels


class InZarr(InMemory):
    """A group whose attributes name the array of the last finished round. In the end that is `labels`."""

    def __init__(self, store: Any, shape: tuple[int, ...], block: tuple[int, ...]) -> None:
        import zarr

        self._group: Any = zarr.open_group(store, mode="a")
        self._shape, self._block, self._held = shape, block, "labels"
        self._state = self._group.attrs.get(_KEY)
        if self._state is None and (len(self._group) or self._group.attrs):
            raise ValueError(
                f"store {store} holds other data; expected a new store, or one of an earlier run"
            )
        if self._state is not None and (self._state["format"], tuple(self._state["shape"])) != (
            _FORMAT,
            shape,
        ):
            raise ValueError(
                f"store {store} is of a run with shape {self._state['shape']}, or of a later version"
            )
        if self._state is None:
            self._record(None, 0)

    def _record(self, array: str | None, rounds: int) -> None:
        self._state = self._group.attrs[_KEY] = {
            "format": _FORMAT,
            "shape": self._shape,
            "array": array,
            "rounds": rounds,
        }

    def _open(self, name: str) -> Any:
        import dask.array as da

        # Slots are reused, so each opening needs a name of its own in Dask's graphs.
        return da.from_array(self._group[name], self._group[name].chunks, name=False)

    def _write(self, name: str, labels: Any) -> Any:
        target = self._group.create_array(
            name, shape=self._shape, chunks=self._block, dtype=np.int32, overwrite=True
        )
        labels.rechunk(self._block, method="tasks").store(target, lock=False)
        self._held = name
        return self._open(name)

    def resumed(self) -> tuple[Any, int] | None:
        return (
            None
            if self._state["array"] is None
            else (self._open(self._state["array"]), self._state["rounds"])
        )

    def hold(self, labels: Any) -> Any:
        return self._write(
            next(slot for slot in _SLOTS if slot not in (self._state["array"], self._held)), labels
        )

    def keep(self, rounds: int) -> None:
        self._record(self._held, rounds)

    def finish(self, labels: Any) -> Any:
        if self._state["array"] != "labels":
            labels = self._write("labels", labels)
            self.keep(self._state["rounds"])
        for slot in set(_SLOTS) & set(self._group):
            del self._group[slot]
        return labels
