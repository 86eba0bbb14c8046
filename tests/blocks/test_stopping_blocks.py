"""Blocks that would never end by themselves are ended, and leave no task running."""

import _thread
import contextlib
import itertools
import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import cliquecut as cc
from cliquecut.solvers._solver import Solver

UNARY = np.random.default_rng(0).random((24, 24, 3))


def model(unary):
    return cc.Model(unary).add(cc.Potts(), cc.Neighbors(4), 0.3)


@dataclass(frozen=True, kw_only=True)
class Endless(Solver):
    """Expansion, and then idling until it is stopped. A file in the folder shows that it is idling."""

    _name = "endless"
    folder: Path

    def _minimize(self, run):
        run.delegate(cc.Expansion())
        with tempfile.NamedTemporaryFile(dir=self.folder):
            wait_until(run.check)
        (self.folder / "never stopped").touch()


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return True
        time.sleep(0.01)
    return False


@pytest.fixture(scope="module", params=["synchronous", "threads", "processes", "distributed"])
def scheduler(request):
    with contextlib.ExitStack() as stack:
        if request.param == "distributed":
            options = {
                "host": "127.0.0.1",
                "dashboard_address": None,
                "worker_dashboard_address": "127.0.0.1:0",
            }
            cluster = stack.enter_context(LocalCluster(n_workers=1, threads_per_worker=2, **options))
            stack.enter_context(Client(cluster))
        elif request.param == "processes":  # one pool, to spare starting one for each graph
            pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            stack.enter_context(dask.config.set(scheduler="processes", pool=pool))
        else:
            stack.enter_context(dask.config.set(scheduler=request.param))
        cc.solve(model(da.from_array(UNARY, 12)))  # the workers load the kernels
        yield


@pytest.mark.parametrize("how", ["time_limit", "callback", "Ctrl-C"])
def test_a_round_is_ended(scheduler, tmp_path, how):
    def is_idling(_=None):
        return any(tmp_path.iterdir())

    def solve(**options):
        return cc.solve(model(da.from_array(UNARY, 12)), Endless(folder=tmp_path), **options)

    if how == "Ctrl-C":
        threading.Thread(target=lambda: wait_until(is_idling) and _thread.interrupt_main()).start()
        with pytest.raises(KeyboardInterrupt) as caught:
            solve()
        result = caught.value.result
    else:
        result = solve(time_limit=0.5) if how == "time_limit" else solve(callback=is_idling)
    assert result.status == ("time_limit" if how == "time_limit" else "stopped")
    assert result.energy == pytest.approx(model(UNARY).energy(result.labels.compute()))
    assert wait_until(lambda: not is_idling())


@dataclass(frozen=True, kw_only=True)
class Starved(Solver):
    """Expansion, and then a step that runs out of memory."""

    _name = "starved"
    is_optional: bool = False

    def _minimize(self, run):
        run.delegate(cc.Expansion())
        run.step()
        if self.is_optional:
            run.attempt("more", self.run_out)
        else:
            self.run_out()

    def run_out(self):
        raise MemoryError


def test_a_block_that_runs_out_of_memory_stops_the_run_and_its_work_is_kept(scheduler):
    result = cc.solve(model(da.from_array(UNARY, 12)), Starved())
    assert result.status == "stopped"
    assert result.method == "blocks of starved too large (short of memory)"
    assert result.energy == pytest.approx(model(UNARY).energy(result.labels.compute()))
    assert result.energy < model(UNARY).energy(UNARY.argmin(axis=-1))


def test_a_step_that_a_block_goes_on_without_is_noted():
    with dask.config.set(scheduler="synchronous"):
        result = cc.solve(model(da.from_array(UNARY, 12)), Starved(is_optional=True))
    assert (result.status, result.method) == ("converged", "blocks of starved (short of memory)")


def test_a_block_that_cannot_begin_raises_only_in_the_first_round(monkeypatch):
    def starve_blocks(_):
        monkeypatch.setattr("cliquecut.blocks._block_solver.prepare", lambda _: Starved().run_out())

    with dask.config.set(scheduler="synchronous"):
        result = cc.solve(model(da.from_array(UNARY, 12)), callback=starve_blocks)
        assert result.status == "stopped" and "short of memory" in result.method
        assert result.energy < model(UNARY).energy(UNARY.argmin(axis=-1))
        with pytest.raises(MemoryError):
            cc.solve(model(da.from_array(UNARY, 12)))


def test_a_round_that_the_time_limit_cuts_short_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("cliquecut.blocks._block_run._GRACE", 60)
    # The clock passes the limit when the block begins to idle.
    clock = itertools.accumulate(iter(lambda: 9.0 * any(tmp_path.iterdir()), None), max)
    monkeypatch.setattr("cliquecut.blocks._block_run.BlockRun.elapsed", lambda _: next(clock))
    with dask.config.set(scheduler="synchronous"):
        result = cc.solve(model(da.from_array(UNARY, -1)), Endless(folder=tmp_path), time_limit=5)
    assert result.energy == pytest.approx(cc.solve(model(UNARY), "expansion").energy)


def test_ctrl_c_ends_the_first_labels():
    read, interrupted = [], threading.Event()

    def slowly(chunk):
        read.append(chunk)
        _thread.interrupt_main()
        interrupted.wait(60)
        return chunk

    unary = da.from_array(UNARY, 12).map_blocks(slowly, meta=UNARY[:0])
    with dask.config.set(scheduler="synchronous"), pytest.raises(KeyboardInterrupt):
        cc.solve(model(unary))
    interrupted.set()
    assert wait_until(lambda: not any("cliquecut-blocks" in thread.name for thread in threading.enumerate()))
    assert len(read) == 1
