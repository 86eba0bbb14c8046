"""Models of Dask arrays."""

import copy
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from test_large import blobs, potts

import cliquecut as cc


@pytest.mark.parametrize("lazy", ["unary", "weights", "guide"])
def test_any_dask_input_gives_the_same_energy_and_no_seams(lazy):
    rng, unary = np.random.default_rng(0), blobs((70, 90))
    arrays = {"unary": unary, "weights": rng.random((68, 90)) * 2, "guide": rng.random((70, 90, 3))}
    mask = rng.random((70, 90)) < 0.98

    def built(unary, weights, guide):
        model = cc.Model(unary, mask).add(cc.TruncatedLinear(2), cc.Stencil([(0, 1), (1, 0)]), 2)
        model.add(cc.Potts(), cc.Neighbors(8, guide=guide), 8)
        return model.add(cc.Potts(), cc.Stencil([(0, 0), (1, 0), (2, 0)]), weights)

    whole, chunked = built(**arrays), built(**{**arrays, lazy: da.from_array(arrays[lazy], 30)})
    result = cc.solve(chunked, cc.Blocks(block=32))
    labels = result.labels.compute()
    assert result.energy == pytest.approx(whole.energy(labels)) == chunked.energy(labels)
    assert chunked.energy_by_term(labels) == pytest.approx(whole.energy_by_term(labels))
    assert ((labels == -1) == ~mask).all()
    assert result.energy <= 1.001 * cc.solve(whole, "expansion").energy
    assert (np.diff([record.energy for record in result.history]) <= 0).all()


def test_label_costs_drop_a_label_from_all_blocks():
    unary, cost = blobs((60, 60)), cc.LabelCosts([0, 0, 0, 10**5])
    result = cc.solve(potts(da.from_array(unary, 25)).add(cost))
    assert 3 not in result.labels.compute()
    assert result.energy <= 1.001 * cc.solve(potts(unary).add(cost), "expansion").energy


def test_faults_in_dask_models():
    with pytest.raises(TypeError, match="Stencil"):
        cc.Model(da.zeros((9, 2))).add(cc.Potts(), [(0, 1)])
    with pytest.raises(ValueError, match=r"block that starts at.*nan"):
        cc.solve(potts(da.full((9, 9, 2), np.nan)))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_a_lost_worker_and_an_interrupted_run(cluster, tmp_path):
    unary = blobs((40, 40, 40))
    zarr.create_array(tmp_path / "unary", data=unary, chunks=(20, 20, 20, 4))
    model = potts(da.from_zarr(tmp_path / "unary"))
    with dask.config.set(scheduler="synchronous"):
        expected = cc.solve(model).labels.compute()
    assert potts(unary).energy(expected) <= 1.001 * cc.solve(potts(unary), "expansion").energy

    def lose_a_worker(so_far):
        if len(so_far.history) == 3 and not lost:
            lost.append(next(iter(cluster.scheduler_info()["workers"])))
            cluster.restart_workers(lost)

    lost = []
    assert (cc.solve(model, callback=lose_a_worker).labels.compute() == expected).all()
    assert lost

    def interrupt(so_far):
        if len(so_far.history) == 4:
            raise KeyboardInterrupt

    stored = cc.Blocks(store=tmp_path / "labels")
    with pytest.raises(KeyboardInterrupt) as caught:
        cc.solve(model, stored, callback=interrupt)
    resumed = cc.solve(model, stored)
    assert resumed.history[0].energy == caught.value.result.energy
    assert (zarr.open_group(tmp_path / "labels")["labels"][:] == expected).all()
    with pytest.raises(ValueError, match="other data"):
        zarr.open_group(tmp_path / "mine").attrs["owner"] = "me"
        cc.solve(model, cc.Blocks(store=tmp_path / "mine"))


def test_a_dask_model_is_priced_copied_and_pickled_as_one_in_memory():
    rng = np.random.default_rng(0)
    unary, labels = rng.random((9, 8, 3)), rng.integers(3, size=(9, 8))
    lazy, plain = (
        cc.Model(array).add(cc.LabelCosts(2)).add(cc.Potts(), cc.Neighbors(8), 0.5)
        for array in (da.from_array(unary, (5, 4, 3)), unary)
    )
    copy.copy(lazy).add(cc.TruncatedLinear(), cc.Neighbors(4))
    for model in (lazy, pickle.loads(pickle.dumps(lazy))):
        assert model.energy_by_term(labels) == pytest.approx(plain.energy_by_term(labels))
    assert repr(lazy) == "Model(shape=(9, 8), 3 labels, LabelCosts(2), Potts() in blocks)"
    with pytest.raises(TypeError, match=r"holds Dask arrays.*compute the arrays first"):
        cc.Incremental(lazy)
