"""The command that fills the kernel cache."""

import multiprocessing
import os
import signal
import tempfile
import time

from cliquecut._host import usable_cores
from cliquecut._jit import cache_folder, require_jit, silence_notice
from cliquecut._workers import exit_with_parent
from cliquecut.cli._exercises import EXERCISES
from cliquecut.cli._output import Json, report


def compile_kernels(as_json: Json = False) -> None:
    """Compile every kernel that built-in potentials can need, so that no later solve waits for one."""
    from rich.console import Console
    from rich.progress import track

    require_jit()
    try:
        folder = cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"the kernel cache cannot be written ({error}); set NUMBA_CACHE_DIR") from None
    began, before, console = time.perf_counter(), set(folder.iterdir()), Console(stderr=True)
    workers = min(usable_cores(), len(EXERCISES))
    with multiprocessing.get_context("spawn").Pool(workers, _start, (os.getpid(),)) as pool:
        done = pool.imap_unordered(_run, range(len(EXERCISES)))
        for _ in track(done, "compiling", len(EXERCISES), console=console, disable=not console.is_terminal):
            pass
    compiled, seconds = len(set(folder.iterdir()) - before), round(time.perf_counter() - began, 1)
    report({"compiled": compiled, "time": seconds, "cache": folder}, as_json)


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    silence_notice()
    exit_with_parent(parent)


def _run(index: int) -> None:
    EXERCISES[index]()
