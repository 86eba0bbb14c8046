"""Running Dask graphs so that they can be ended at any time, on any of Dask's schedulers."""

import atexit
import contextvars
import os
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from cliquecut._workers import exit_with_parent

# Seconds between two looks at the clock, the callback and the flags. A round choice, far below the second in
# which a run must answer Ctrl-C.
POLL_SECONDS = 0.05


class Flag(Protocol):
    """An event that the process that drives a run shares with the tasks, wherever they are."""

    def set(self) -> None: ...

    def is_set(self) -> bool: ...


class _LocalFlag(threading.Event):
    """An event for threads. Once it is sent to another process of this machine, it is also a file."""

    _file: Path | None = None

    def set(self) -> None:
        super().set()
        if self._file is not None:
            self._file.touch()

    def is_set(self) -> bool:
        return super().is_set() or (self._file is not None and self._file.exists())

    def __reduce__(self) -> tuple[Any, ...]:
        if self._file is None:
            self._file = Path(tempfile.gettempdir(), f"cliquecut-flag-{uuid.uuid4().hex}")
            atexit.register(self._file.unlink, missing_ok=True)
        if self.is_set():
            self.set()
        return _FileFlag, (self._file,)


class _FileFlag:
    """A `_LocalFlag` as another process sees it."""

    def __init__(self, file: Path) -> None:
        self.set = file.touch
        self.is_set = file.exists


class _Abandoned(Exception):
    """The exception that ends the loop of a local scheduler."""


class Scheduler:
    """Dask's current scheduler. While a graph runs, `poll` is called often; if it raises, the graph ends."""

    def __init__(self, poll: Callable[[], None]) -> None:
        import dask.array as da
        from dask.base import get_scheduler

        self._poll = poll
        self._get = get_scheduler(cls=da.Array)
        owner = getattr(self._get, "__self__", None)
        self._client: Any = owner if hasattr(owner, "gather") else None  # a distributed.Client

    def new_flag(self) -> Flag:
        """Return a flag that is not set, of a kind that reaches this scheduler's workers."""
        if self._client is None:
            return _LocalFlag()
        from distributed import Event

        flag: Flag = Event(client=self._client)
        return flag

    def compute(self, *collections: Any, optimize: bool = True) -> Any:
        """Return the values of Dask collections, as `dask.compute` does.

        Collections that share tasks must not `optimize`, since that may fuse a copy of a task into each.
        """
        import dask

        if self._client is None:
            return self._locally(partial(dask.compute, optimize_graph=optimize), collections)
        futures = self._client.compute(list(collections), optimize_graph=optimize)
        return self._await(partial(self._client.gather, futures), partial(self._client.cancel, futures))

    def persist(self, *collections: Any, optimize: bool = True) -> Any:
        """Compute collections, wait for them, and return ones that refer to their chunks on the workers."""
        import dask

        if self._client is None:
            return self._locally(partial(dask.persist, optimize_graph=optimize), collections)
        import distributed

        persisted = self._client.persist(list(collections), optimize_graph=optimize)
        self._await(partial(distributed.wait, persisted), partial(self._client.cancel, persisted))
        return persisted

    def _locally(self, evaluate: Callable[..., Any], collections: tuple[Any, ...]) -> Any:
        """Call `dask.compute` or `dask.persist` on a local scheduler, so that it can end between tasks."""
        from dask.callbacks import Callback

        abandoned = threading.Event()

        def before_task(*_: Any) -> None:
            if abandoned.is_set():
                raise _Abandoned

        # Dask's callbacks are tuples of (start, start_state, pretask, posttask, finish).
        callbacks = [*Callback.active, (None, None, before_task, None, None)]
        work = partial(
            evaluate, *collections, scheduler=self._get, callbacks=callbacks, **self._pool_options()
        )
        return self._await(work, abandoned.set)

    def _pool_options(self) -> dict[str, Any]:
        """Return options that make Dask's worker processes end with this one, unless the user set them up."""
        import dask.multiprocessing

        users_setup = dask.config.get("pool", None) or dask.config.get("multiprocessing.initializer", None)
        if self._get is not dask.multiprocessing.get or users_setup:
            return {}
        return {"initializer": partial(exit_with_parent, os.getpid())}

    def _await(self, work: Callable[[], Any], abandon: Callable[[], Any]) -> Any:
        """Do the work on another thread, and poll on this one. Call `abandon` if either raises."""
        thread = ThreadPoolExecutor(1, "cliquecut-blocks")
        try:
            future = thread.submit(contextvars.copy_context().run, work)
            while not wait([future], POLL_SECONDS).done:
                self._poll()
            return future.result()
        except BaseException:
            abandon()
            raise
        finally:
            thread.shutdown(wait=False)
