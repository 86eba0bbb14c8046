"""Threads and memory."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import random_case
from scipy.ndimage import gaussian_filter

import cliquecut as cc


def blobs(shape, n_labels=4, seed=0):
    rng = np.random.default_rng(seed)
    truth = gaussian_filter(rng.normal(size=(*shape, n_labels)), 4, axes=range(len(shape))).argmax(axis=-1)
    return np.minimum(20 * (rng.normal(truth, 0.7)[..., None] - np.arange(n_labels)) ** 2, 100).astype(
        np.int32
    )


def potts(unary):
    return cc.Model(unary).add(cc.Potts(), cc.Neighbors(), 12)


@pytest.mark.parametrize(
    "method", ["expansion", "swap", "sospd", cc.SoSPD(proposals="gradient"), cc.SoSPD(guaranteed=True)]
)
def test_the_labels_do_not_depend_on_the_threads(method, tiny_chunks, monkeypatch):
    monkeypatch.setattr("cliquecut.moves.network._slabs._LEAST_NODES", 4)
    monkeypatch.setattr("cliquecut.moves.network._slabs._MOST_SEAM", 1)
    for seed in range(20):
        model = random_case(seed, shape=(20, 6), hard=False).model()
        assert len({cc.solve(model, method, threads=threads).labels.tobytes() for threads in (1, 2, 7)}) == 1


def test_threads_at_full_size():
    model = potts(blobs((300, 300)))
    assert (
        cc.solve(model, "expansion", threads=1).labels == cc.solve(model, "expansion", threads=4).labels
    ).all()
    one, four = (cc.solve(model, cc.TRWS(iterations=40), threads=threads) for threads in (1, 4))
    assert four.lower_bound == pytest.approx(one.lower_bound, rel=1e-3)
    assert four.lower_bound <= one.energy


def _energy(seed):
    return cc.solve(potts(blobs((200, 200), seed=seed)), "expansion", threads=2).energy


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_from_several_threads_and_after_a_fork():
    expected = list(map(_energy, range(4)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(_energy, range(4))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(_energy, range(4)).get(120) == expected


def test_processes_that_share_an_empty_cache(tmp_path):
    model = "cc.Model([[0, 1, 2], [2, 1, 0]]).add(cc.Potts(), [(0, 1)], 3)"
    job = f"import cliquecut as cc; print({model}.energy([0, 0]))"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    cold = [
        subprocess.Popen([sys.executable, "-c", job], env=environment, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    printed = [process.communicate()[0] for process in cold]
    assert (
        list(map(float, [*printed, subprocess.check_output([sys.executable, "-c", job], env=environment)]))
        == [2] * 4
    )


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_memory_mapped_unaries_are_read_in_place(tmp_path, dtype):
    unary = blobs((520, 520))
    np.save(tmp_path / "u.npy", unary.astype(dtype))
    mapped = np.load(tmp_path / "u.npy", mmap_mode="r")
    assert np.shares_memory(potts(mapped)._unary.costs, mapped)
    assert cc.solve(potts(mapped), "expansion").energy == cc.solve(potts(unary), "expansion").energy


def test_flows_for_only_some_labels_change_nothing(monkeypatch):
    model = potts(blobs((60, 60), 9))
    expected = cc.solve(model, "expansion").labels
    monkeypatch.setattr("cliquecut.moves.engine._engine.spare_bytes", lambda *_: 100_000)
    assert (cc.solve(model, "expansion").labels == expected).all()


@pytest.mark.parametrize("method", ["expansion", "trws"])
def test_what_cannot_fit_is_refused(monkeypatch, method):
    monkeypatch.setattr("cliquecut._memory.available_bytes", lambda: 10**8)
    with pytest.raises(ValueError, match=r"about \d\.\d GB.*0.1 GB is free; .*(Dask|expansion)"):
        cc.solve(potts(np.zeros((3000, 3000, 3), np.uint8)), method)
