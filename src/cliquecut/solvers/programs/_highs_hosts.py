"""Where HiGHS runs, so that a run can end at any moment and leave nothing behind.

HiGHS may go minutes without looking at its clock or at an interrupt, so it works in a child process,
which can be killed. Starting one takes longer than most tiny programs do, so those first get a short
trial on a thread. A trial that does not finish is discarded whole: the answer is the same either way.
"""

import contextlib
import marshal
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cliquecut._jit import Array
from cliquecut.solvers._run import Run
from cliquecut.solvers.programs import _highs_job
from cliquecut.solvers.programs._highs_job import HighsJob, Message

# Rows, columns and nonzeros, in all, of a program so small that HiGHS does keep to a time limit on it.
_TINY = 2**15
# The next four are in seconds. They are round choices, which let a run end within a second of being stopped.
_TRIAL = 0.4  # the length of the trial on a thread
_GRACE = 0.25  # past its deadline, for HiGHS to hand in what it has
_STEP_INTERVAL = 0.5  # between calls of the callback while HiGHS works
_POLL = 0.02  # between two looks at the clock
# The child is sent its code, since a zip or a folder of .pyc files has no script to point it to.
_BOOTSTRAP = "import marshal, sys; sys.path[:], code = marshal.load(sys.stdin.buffer); exec(code)"


_Inbox = queue.SimpleQueue[Message]  # what HiGHS has said of one job


class Answer(NamedTuple):
    """HiGHS's last word on a job."""

    status: str  # HiGHS's name for it, or "abandoned"
    values: Array | None = None  # (n_columns,)
    duals: Array | None = None  # (n_rows,)
    is_feasible: bool = False
    bound: float = -math.inf


def run_highs(
    job: HighsJob, run: Run, until: float, progress: Callable[[Array | None, float], None] = lambda *_: None
) -> Answer:
    """Solve until the run's clock says `until`. `progress` gets each better solution or bound."""
    _highs_job.load()  # here, so that the import does not use up the trial
    until = min(until, run.time_limit)
    n_columns, n_rows, n_nonzeros = job["model"][:3]
    is_tiny = n_columns + n_rows + n_nonzeros <= _TINY
    job = job | {"options": job["options"] | {"threads": 1 if is_tiny else run.threads}}

    def within(seconds: float) -> HighsJob:
        return job | {"deadline": time.monotonic() + min(seconds, until - run.elapsed())}

    if is_tiny and run.closed not in _CHILDREN:
        trial_takes_all_time = until - run.elapsed() <= _TRIAL
        news: list[tuple[Array | None, float]] = []
        with _on_thread(within(_TRIAL)) as inbox:
            answer = _listen(inbox, run, until, lambda *item: news.append(item))
        if answer is not None and (answer.status != "kTimeLimit" or trial_takes_all_time):
            for item in news:
                progress(*item)
            return answer
    # A thread is the last resort, where no child process can be started.
    for host in (lambda job: _in_child(job, run), _on_thread):
        with host(within(math.inf)) as inbox:
            answer = _listen(inbox, run, until, progress)
        if answer is not None:
            return answer
    raise AssertionError("a thread always answers")


def _listen(inbox: _Inbox, run: Run, until: float, progress: Callable[..., None]) -> Answer | None:
    """Wait for the answer, heeding the clock and the callback. Return None if no child could be started."""
    next_step_at = run.elapsed() + _STEP_INTERVAL
    while run.elapsed() < until + _GRACE:
        if run.elapsed() < until:
            run.check()
            if run.elapsed() > next_step_at:
                run.step()
                next_step_at = run.elapsed() + _STEP_INTERVAL
        try:
            kind, content = inbox.get(timeout=_POLL)
        except queue.Empty:
            continue
        match kind:
            case "progress":
                progress(*content)
            case "answer":
                return Answer(**content)
            case "error":
                raise content
            case "unavailable":
                return None
            case "died":
                message = "HiGHS's process died, perhaps for lack of memory; its program is left unsolved"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
                break
    run.check()
    return Answer("abandoned")


@contextlib.contextmanager
def _on_thread(job: HighsJob) -> Iterator[_Inbox]:
    """Run a job on a new thread, and yield its inbox.

    Leaving the context asks HiGHS to stop and waits for it, since a thread that ran on would crash the exit.
    """
    inbox: _Inbox = queue.SimpleQueue()
    stop = threading.Event()
    thread = threading.Thread(target=_highs_job.work, args=(job, inbox.put, stop), name="cliquecut-highs")
    try:
        thread.start()
        yield inbox
    finally:
        stop.set()
        if thread.is_alive():
            thread.join()


@contextlib.contextmanager
def _in_child(job: HighsJob, run: Run) -> Iterator[_Inbox]:
    """Run a job in the run's child process, and yield its inbox.

    Leaving the context kills a child that is still at work. One that has answered serves the next program.
    """
    inbox: _Inbox = queue.SimpleQueue()
    child = _CHILDREN.get(run.closed) or _start_child(run.closed)
    if child is None:
        inbox.put(("unavailable", None))
        yield inbox
        return
    try:
        child.submit(job, inbox)
        yield inbox
    finally:
        if child.is_busy:
            child.end()


class _Child:
    """A Python process that runs `_highs_job`, and the thread that talks to it until the run closes."""

    def __init__(self, closed: threading.Event) -> None:
        self.is_busy = False
        self._closed = closed
        self._jobs: queue.SimpleQueue[tuple[HighsJob, _Inbox]] = queue.SimpleQueue()
        self._ended = threading.Event()
        loader: Any = _highs_job.__spec__.loader
        # What `_BOOTSTRAP` reads. It is emptied once the child has said that it is ready.
        self._greeting = marshal.dumps((list(map(str, sys.path)), loader.get_code(_highs_job.__name__)))
        # In a group of its own, the child does not get the terminal's Ctrl-C.
        own_group: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            own_group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-S", "-c", _BOOTSTRAP],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            **own_group,
        )
        self._thread = threading.Thread(target=self._talk, name="cliquecut-highs", daemon=True)
        _CHILDREN[closed] = self
        self._thread.start()

    def submit(self, job: HighsJob, inbox: _Inbox) -> None:
        self.is_busy = True
        self._jobs.put((job, inbox))

    def end(self) -> None:
        """Kill the process, and wait until it is cleaned up."""
        self._ended.set()
        self._process.kill()
        self._thread.join()

    def _talk(self) -> None:
        """Relay jobs until the run closes or the child is ended, and then clean up the process."""
        try:
            while not self._closed.is_set() and not self._ended.is_set():
                with contextlib.suppress(queue.Empty):
                    self._relay(*self._jobs.get(timeout=_POLL))
        finally:
            del _CHILDREN[self._closed]
            self._process.kill()
            self._process.wait()
            for pipe in (self._process.stdin, self._process.stdout):
                with contextlib.suppress(OSError):
                    pipe.close()

    def _relay(self, job: HighsJob, inbox: _Inbox) -> None:
        """Send one job, and pass on what the child says of it."""
        jobs = self._process.stdin
        messages = self._process.stdout
        try:
            if self._greeting:
                jobs.write(self._greeting)
                jobs.flush()
                pickle.load(messages)  # "ready"
                self._greeting = b""
            pickle.dump(job, jobs, pickle.HIGHEST_PROTOCOL)
            jobs.flush()
            while self.is_busy:
                message = pickle.load(messages)
                self.is_busy = message[0] == "progress"
                inbox.put(message)
        except Exception:  # a stream that is cut short can fail in many ways
            inbox.put(("unavailable" if self._greeting else "died", None))


_CHILDREN: dict[threading.Event, _Child] = {}  # by the event that closes a run and its delegates


def _start_child(closed: threading.Event) -> _Child | None:
    """Start a child process, or return None if that cannot be done.

    In a frozen or embedding application, `sys.executable` would start that application again.
    """
    if getattr(sys, "frozen", False) or "python" not in Path(sys.executable or "").name.lower():
        return None
    try:
        return _Child(closed)
    except OSError:
        return None
