"""The command that fills the kernel cache."""

import multiprocessing
import os
import signal
import tempfile
import time
import warnings

from cliquecut._host import usable_cores
from cliquecut._jit import cache_folder, require_jit, silence_notice
from cliquecut._workers import exit_with_parent
from cliquecut.cli._exercises import EXERCISES
from cliquecut.cli._output import Json, report


def compile_kernels(as_json: Json = False) -> None:
    """Compile the built-in kernels ahead of their first use."""
    from rich.console import Console
    from rich.progress import track

    require_jit()
    try:
        folder = cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"the kernel cache cannot be written ({error}); set NUMBA_CACHE_DIR") from None
    start_time = time.perf_counter()
    old_files = set(folder.iterdir())
    console = Console(stderr=True)
    n_workers = min(usable_cores(), len(EXERCISES))
    with multiprocessing.get_context("spawn").Pool(n_workers, _start_worker, (os.getpid(),)) as pool:
        done = pool.imap_unordered(_run_exercise, range(len(EXERCISES)))
        for _ in track(done, "compiling", len(EXERCISES), console=console, disable=not console.is_terminal):
            pass
    new_files = set(folder.iterdir()) - old_files
    seconds = round(time.perf_counter() - start_time, 1)
    report({"compiled": len(new_files), "time": seconds, "cache": folder}, as_json)


def _start_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    silence_notice()
    warnings.simplefilter("ignore", UserWarning)  # advice on the exercises' results is of no use
    exit_with_parent(parent_pid)


def _run_exercise(index: int) -> None:
    EXERCISES[index]()
