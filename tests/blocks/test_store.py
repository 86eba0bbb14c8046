"""A store loses nothing of the user's, and never gives labels other than those of the result."""

import os
import re
import shutil
import threading
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from zarr.storage import LocalStore, MemoryStore

import cliquecut as cc
from cliquecut.blocks._store import InZarr

pytestmark = pytest.mark.usefixtures("callbacks_at_steps_only")

# Made by arithmetic, since the stores in format_1 and format_2 depend on it.
UNARY = (np.arange(24 * 24 * 3).reshape(24, 24, 3) ** 3 % 1009 % 17).astype(float)
OTHER = UNARY[..., ::-1]


def model(unary, mask=None):
    return cc.Model(unary, mask).add(cc.Potts(), cc.Neighbors(4), 4)


def solve(store, unary=UNARY, mask=None, **options):
    return cc.solve(model(da.from_array(unary, (12, 12, -1)), mask), cc.Blocks(store=store), **options)


def is_true(result, unary=UNARY, mask=None):
    return model(unary, mask).energy(result.labels.compute()) == result.energy


def stop(_):
    return True


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


@pytest.mark.parametrize("kind", [Path, str, LocalStore])
@pytest.mark.parametrize("name", ["labels", "labels/case.png", "labels/c/0/0", "zarr.json", ".zarray"])
def test_a_folder_with_a_file_in_the_way_is_refused_untouched(tmp_path, name, kind):
    mine = put(tmp_path / name)
    with pytest.raises(ValueError, match="other data"):
        solve(kind(tmp_path))
    assert files(tmp_path) == {mine: b"mine"}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_the_users_own_zarr_data_is_refused_untouched(tmp_path, zarr_format):
    zarr.create_array(tmp_path / "array", data=UNARY, zarr_format=zarr_format)
    zarr.create_group(tmp_path / "group", zarr_format=zarr_format).create_array("x", shape=2, dtype=int)
    put(tmp_path / "file")
    before = files(tmp_path)
    for name in ("array", "group", "file"):
        with pytest.raises(ValueError, match=r"other data|is a file"):
            solve(tmp_path / name)
    assert files(tmp_path) == before


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_finished_store_holds_only_the_labels(tmp_path, zarr_format):
    zarr.create_group(tmp_path, zarr_format=zarr_format)
    result = solve(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["labels"]
    assert model(UNARY).energy(zarr.open_group(tmp_path)["labels"][:]) == result.energy == solve(None).energy


def test_what_the_user_adds_at_any_time_stays(tmp_path):
    mine = [put(tmp_path / "notes.txt"), put(tmp_path / "round-a" / "x")]

    def litter(_):
        mine.extend(put(folder / "c" / "notes") for folder in tmp_path.iterdir() if folder.is_dir())
        zarr.open_group(tmp_path).attrs["during"] = 1

    solve(tmp_path, callback=litter)
    group = zarr.open_group(tmp_path)
    group.create_array("round-b", shape=(24, 24), dtype=np.int32)[:] = 7
    group["labels"].attrs["unit"] = "mm"
    assert is_true(solve(tmp_path, OTHER, callback=litter), OTHER)
    group = zarr.open_group(tmp_path)
    assert {path.read_text() for path in mine} == {"mine"}
    assert (group["round-b"][:] == 7).all()
    assert (group.attrs["during"], group["labels"].attrs["unit"]) == (1, "mm")


@pytest.mark.parametrize("how", ["edited", "replaced", "added", "added during the run"])
def test_labels_of_the_users_are_not_written_over(tmp_path, how):
    def write(_=None):
        group = zarr.open_group(tmp_path)
        if how != "edited":
            group.create_array("labels", shape=(24, 24), chunks=(12, 12), dtype=np.int32, overwrite=True)
        group["labels"][:] = 1

    solve(tmp_path, callback=stop if "added" in how else None)
    if "during" not in how:
        write()
    with pytest.raises(ValueError, match=r"other data|was changed"):
        solve(tmp_path, callback=write if "during" in how else None)
    assert (zarr.open_group(tmp_path)["labels"][:] == 1).all()


@pytest.mark.parametrize("in_memory", [False, True])
def test_earlier_results_keep_their_energy_or_raise(tmp_path, in_memory):
    store, seen = MemoryStore() if in_memory else tmp_path, []
    timed_out, stopped = solve(store, time_limit=0), solve(store, callback=stop)
    assert model(UNARY).energy(zarr.open_group(store)["labels"][:]) == timed_out.energy > stopped.energy
    finished = solve(store, callback=lambda so_far: seen.append((so_far, is_true(so_far))))
    assert all(was_true for _, was_true in seen)
    assert is_true(finished)
    assert is_true(solve(store, OTHER), OTHER)
    assert is_true(timed_out)
    assert is_true(stopped)
    for result in (finished, seen[0][0]):
        with pytest.raises(ValueError, match="later round or run"):
            result.labels.compute()


def test_a_resumed_run_takes_the_better_of_init_and_the_store(tmp_path):
    good, bad = cc.solve(model(UNARY), "expansion"), UNARY.argmax(axis=-1)
    solve(tmp_path, time_limit=0)
    assert solve(tmp_path, init=good.labels, time_limit=0).energy == good.energy
    assert solve(tmp_path, init=bad, time_limit=0).energy == good.energy
    with pytest.raises(ValueError, match="init"):
        solve(tmp_path, init=bad + 2**32)


def test_a_resumed_run_honours_the_mask_and_labels_of_its_model(tmp_path):
    left = np.broadcast_to(np.arange(24) < 9, (24, 24))
    for unary, mask in [
        (UNARY, left),
        (UNARY, ~left),
        (UNARY[..., :2], left),
        (np.add(UNARY, [np.inf, 0, 0]), left),
    ]:
        result = solve(tmp_path, unary, mask, time_limit=0)
        assert ((result.labels.compute() == -1) == ~mask).all()
        assert is_true(result, unary, mask)
        assert result.energy < np.inf


@pytest.mark.parametrize("name", ["finished", "interrupted"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_a_released_format_resumes(tmp_path, name, version):
    store = shutil.copytree(Path(__file__).parent / f"format_{version}" / name, tmp_path / name)
    group = zarr.open_group(store)
    assert group.attrs["cliquecut"]["format"] == version
    left = model(UNARY).energy(group[group.attrs["cliquecut"]["array"]][:])
    result = solve(store)
    assert result.history[0].energy == left < model(UNARY).energy(UNARY.argmin(axis=-1))
    assert model(UNARY).energy(zarr.open_group(store)["labels"][:]) == result.energy <= left


def test_a_store_of_another_shape_or_a_later_format_is_refused(tmp_path):
    solve(tmp_path, time_limit=0)
    with pytest.raises(ValueError, match="shape"):
        solve(tmp_path, UNARY[:20])
    attributes = zarr.open_group(tmp_path).attrs
    attributes["cliquecut"] = {**attributes["cliquecut"], "format": 3}
    with pytest.raises(ValueError, match="later version"):
        solve(tmp_path)


def test_a_store_may_be_a_file_url(tmp_path):
    folder = tmp_path / "my labels"
    result = solve(folder.as_uri(), time_limit=0)
    assert model(UNARY).energy(zarr.open_group(folder)["labels"][:]) == result.energy


def states_while(work, folder, monkeypatch):
    """What a kill would leave: the files before each is moved or deleted, once for each set of names."""
    states, lock = {}, threading.Lock()

    def watched(operation):
        def call(*arguments, **options):
            with lock:
                state = {path.relative_to(folder): content for path, content in files(folder).items()}
                names = sorted(re.sub(r"[0-9a-f]{12,}", "", str(path)) for path in state)
                states.setdefault(tuple(names), state)
                return operation(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "link", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        work()
    return states.values()


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_store_resumes_after_a_kill_at_any_point(tmp_path, monkeypatch, zarr_format):
    small = model(da.from_array(UNARY[:4, :4]))
    store = tmp_path / "store"
    if zarr_format == 2:
        zarr.create_group(store, zarr_format=2)
    with dask.config.set(scheduler="synchronous"):
        states = states_while(lambda: cc.solve(small, cc.Blocks(store=store)), store, monkeypatch)
        assert len(states) > 15
        for number, state in enumerate(states):
            left = tmp_path / str(number)
            for path, content in state.items():
                put(left / path).write_bytes(content)
            result = cc.solve(small, cc.Blocks(store=left), time_limit=0)
            group = zarr.open_group(left)
            assert model(UNARY[:4, :4]).energy(group["labels"][:]) == result.energy
            assert not list(left.glob("*/**/*.partial"))


def finished_store(store, zarr_format=3):
    """Return the labels of a finished run of 4 × 8 variables, with an attribute and a file of the user's."""
    zarr.create_group(store, zarr_format=zarr_format)
    cc.solve(model(da.from_array(UNARY[:4, :8])), cc.Blocks(store=store))
    labels = zarr.open_group(store)["labels"]
    labels.attrs["unit"] = "mm"
    if isinstance(store, Path):
        put(store / "labels" / "notes")
    return labels[:]


def solve_other(store, **options):
    return cc.solve(model(da.from_array(OTHER[:4, :8])), cc.Blocks(store=store), **options)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_kill_leaves_the_old_labels_or_the_new_ones_whole(tmp_path, monkeypatch, zarr_format):
    store = tmp_path / "store"
    with dask.config.set(scheduler="synchronous"):
        old = finished_store(store, zarr_format)
        states = states_while(lambda: solve_other(store), store, monkeypatch)
        new = zarr.open_group(store)["labels"][:]
        seen = set()
        for number, state in enumerate(states):
            left = tmp_path / str(number)
            for path, content in state.items():
                put(left / path).write_bytes(content)
            labels = zarr.open_group(left).get("labels")
            seen.add(None if labels is None else labels[:].tobytes())
            if not zarr.open_group(left).attrs["cliquecut"].get("replacing"):
                continue  # the test above resumes from such states
            result = solve_other(left, time_limit=0)
            labels = zarr.open_group(left)["labels"]
            assert model(OTHER[:4, :8]).energy(labels[:]) == result.energy
            assert (labels.attrs["unit"], (left / "labels" / "notes").read_text()) == ("mm", "mine")
    assert seen == {old.tobytes(), None, new.tobytes()}


@pytest.mark.parametrize("is_local", [True, False])
def test_a_full_disk_at_the_last_copy_spares_the_old_labels_or_shows(tmp_path, monkeypatch, is_local):
    def fail(*_):
        raise OSError("No space left on device")

    def publish_on_a_full_disk(self, stored):
        monkeypatch.setattr("cliquecut.blocks._chunks._write", fail)
        return publish(self, stored)

    store = tmp_path if is_local else MemoryStore()
    old = finished_store(store)
    publish = InZarr.publish
    monkeypatch.setattr(InZarr, "publish", publish_on_a_full_disk)
    with pytest.raises(OSError, match="No space"):
        solve_other(store)
    monkeypatch.undo()
    labels = zarr.open_group(store)["labels"]
    assert labels.attrs["cliquecut"].get("unfinished", False) != is_local
    assert (labels[:] == (old if is_local else -1)).all()
    result = solve_other(store)
    labels = zarr.open_group(store)["labels"]
    assert model(OTHER[:4, :8]).energy(labels[:]) == result.energy
    assert "unfinished" not in labels.attrs["cliquecut"]


class PerWorker(LocalStore):
    """The same path leads to another disk on one worker, as a node's own /tmp does."""

    def __setstate__(self, state):
        self.__dict__.update(state)
        if dask.config.get("own-disk", False):
            self.root = self.root / "elsewhere"


def test_workers_must_share_the_store(tmp_path, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        monkeypatch.chdir(tmp_path)  # the workers stay where they were
        results = [solve(store, time_limit=0) for store in ("relative", LocalStore("object"))]
        monkeypatch.undo()
        assert all(map(is_true, results))
        with pytest.raises(ValueError, match="every worker share"):
            solve(MemoryStore())
        client.run(lambda: dask.config.set({"own-disk": True}), workers=list(client.nthreads())[:1])
        with pytest.raises(ValueError, match="share"):
            solve(PerWorker(tmp_path / "some"))
    assert not (tmp_path / "some" / "elsewhere").exists()
