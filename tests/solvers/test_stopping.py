"""Every method can be stopped, in set-up too, and leaves nothing running. No test here is timed."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import zipfile
import zipimport
from pathlib import Path

import numpy as np
import psutil
import pytest
from reference import random_case
from test_conformance import check

import cliquecut as cc
from cliquecut.factors._build import clique_factors, relaxed_factors
from cliquecut.factors._graph import Builder
from cliquecut.factors._restrict import restrict
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import prepare
from cliquecut.solvers.programs import _highs_hosts, _highs_job

FULL = cc.Exact(formulation="full")


def dense_model(n, n_labels, seed=0):
    rng = np.random.default_rng(seed)
    edges = list(itertools.combinations(range(n), 2))
    tables = rng.integers(10, size=(len(edges), n_labels, n_labels))  # with many ties
    return cc.Model(rng.integers(10, size=(n, n_labels))).add(cc.Tables(tables), edges)


def least_energy(model):
    return min(map(model.energy, itertools.product(range(model.n_labels), repeat=model.n_variables)))


def highs_threads():
    return [thread for thread in threading.enumerate() if thread.name == "cliquecut-highs"]


@pytest.fixture
def children(monkeypatch):
    """The processes that are started for HiGHS."""
    started, popen = [], subprocess.Popen

    def record(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    yield started
    for thread in highs_threads():
        thread.join()


@pytest.fixture
def no_trial(monkeypatch):
    monkeypatch.setattr(_highs_hosts, "_TINY", 0)


def test_tiny_programs_start_no_process(children, monkeypatch):
    monkeypatch.setattr(_highs_hosts, "_TRIAL", 600)
    model = dense_model(6, 3)
    assert cc.solve(model, FULL).energy == least_energy(model)
    assert not children and not highs_threads()


@pytest.mark.parametrize("method", [FULL, "lp"])
@pytest.mark.parametrize("seed", range(2))
def test_the_result_is_the_same_wherever_highs_runs(method, seed, monkeypatch, children):
    model, results = dense_model(7, 3, seed), []
    for trial, frozen in ((600, False), (0, False), (0, True)):
        monkeypatch.setattr(_highs_hosts, "_TRIAL", trial)
        monkeypatch.setattr(sys, "frozen", frozen, raising=False)
        result = cc.solve(model, method, threads=1)
        results.append((result.labels.tolist(), result.lower_bound, result.status))
    assert results[0] == results[1] == results[2]
    assert result.lower_bound <= least_energy(model) <= result.energy
    assert len(children) <= 1


def test_one_child_serves_a_run_and_ends_with_it(no_trial, children, monkeypatch):
    jobs, submit = [], _highs_hosts._Child.submit
    monkeypatch.setattr(_highs_hosts._Child, "submit", lambda *a: (jobs.append(a[1]), submit(*a)))
    monkeypatch.setattr("cliquecut.factors._elimination._OVERHEAD", np.inf)
    rng = np.random.default_rng(0)
    triangles = [(i + a, i + b) for i in (0, 3, 6) for a, b in ((0, 1), (1, 2), (0, 2))]
    model = cc.Model(rng.random((30, 2)) / 100).add(cc.Potts(), triangles, -1)
    model.add(cc.Potts(), [(i, i + 1) for i in range(9, 29)])
    assert cc.solve(model, "exact", threads=3).status == "optimal"
    assert len(jobs) > 1 and len(children) == 1
    assert {job["options"]["threads"] for job in jobs} == {3}
    children[0].wait(60)


def test_any_thread_count_may_follow_another(no_trial, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    model = dense_model(6, 3)
    assert {cc.solve(model, FULL, threads=n).status for n in (1, 3, 2)} == {"optimal"}


@pytest.mark.parametrize("executable", ["", "/no/such/python", "/usr/bin/qgis"])
def test_highs_works_where_python_cannot_be_started(executable, no_trial, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    model = dense_model(6, 3)
    assert cc.solve(model, FULL).energy == least_energy(model)


def test_the_child_starts_from_a_zip(tmp_path, no_trial, children, monkeypatch):
    with zipfile.ZipFile(tmp_path / "library.zip", "w") as archive:
        archive.write(_highs_job.__file__, "_highs_job.py")
    loader = zipimport.zipimporter(str(tmp_path / "library.zip"))
    monkeypatch.setattr(_highs_job.__spec__, "loader", loader)
    monkeypatch.setattr(_highs_hosts, "_on_thread", None)
    model = dense_model(6, 3)
    assert cc.solve(model, FULL).energy == least_energy(model)
    assert len(children) == 1


@pytest.mark.parametrize("method", [FULL, "lp"])
def test_a_callback_ends_highs(method, children):
    result = cc.solve(dense_model(80, 6), method, callback=lambda _: bool(children))
    assert result.status == "stopped"
    assert children[0].poll() is not None and not highs_threads()


def test_ctrl_c_ends_highs(children):
    model = dense_model(80, 6)
    with pytest.raises(KeyboardInterrupt) as caught:
        cc.solve(model, FULL, callback=lambda _: children and signal.raise_signal(signal.SIGINT))
    assert caught.value.result.energy == model.energy(caught.value.result.labels)
    assert children[0].poll() is not None and not highs_threads()


def test_a_killed_child_costs_a_warning_and_proves_nothing(children):
    def kill(_):
        if any(not child._greeting for child in list(_highs_hosts._CHILDREN.values())):
            children[0].kill()

    with pytest.warns(RuntimeWarning, match="HiGHS's process died"):
        assert cc.solve(dense_model(80, 6), "lp", callback=kill).status == "converged"


def test_the_child_dies_with_its_parent():
    script = """if True:
        import cliquecut as cc, test_stopping as t
        def tell(_):
            if any(not child._greeting for child in t._highs_hosts._CHILDREN.values()):
                print(flush=True)
        cc.solve(t.dense_model(80, 6), t.FULL, callback=tell)
    """
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": paths}
    ) as parent:
        try:
            parent.stdout.readline()
            (child,) = [p for p in psutil.Process(parent.pid).children(True) if not p.children()]
        finally:
            parent.kill()
    for _ in range(600):
        try:
            if child.status() == "zombie":  # in a container, nobody may collect it
                return
            child.wait(0.1)
        except psutil.TimeoutExpired:
            continue
        except psutil.NoSuchProcess:
            return
    child.kill()
    pytest.fail("the child outlived its parent")


class Enough(Exception):
    pass


def stop_after(count):
    calls = itertools.count()

    def count_down():
        if next(calls) == count:
            raise Enough

    return count_down


def test_tabulating_stops_part_way(monkeypatch):
    priced, costs = [], Cliques.costs
    monkeypatch.setattr(
        Cliques, "costs", lambda self, ids, x: (priced.append(len(ids)), costs(self, ids, x))[1]
    )
    model = cc.Model(np.zeros((4, 100))).add(cc.FieldOfExperts(np.ones((1, 4)), [1]), [range(4)])
    with pytest.raises(Enough):
        clique_factors(prepare(model), stop_after(20)).build()
    assert 0 < sum(priced) < 100**4 / 10


def test_enumerating_label_sets_stops_part_way():
    seen = []
    model = cc.Model(np.zeros((3, 16))).add(cc.LabelSetFunction(lambda used: seen.append(used) or 0.0))
    with pytest.raises(Enough):
        relaxed_factors(prepare(model), stop_after(100)).build()
    assert 0 < len(seen) < 200


@pytest.mark.parametrize("method", ["lp", "exact", FULL])
def test_a_limit_refuses_before_any_table_is_built(method, monkeypatch):
    monkeypatch.setattr(Builder, "build", None)
    model = cc.Model(np.zeros((5, 100))).add(cc.FieldOfExperts(np.ones((1, 4)), [1]), [range(4)])
    if method != "lp":
        model.add(cc.FieldOfExperts(np.ones((1, 5)), [1]), [range(5)])
    with pytest.raises(ValueError, match="over the limit"):
        cc.solve(model, method)


@pytest.mark.parametrize("seed", range(6))
def test_the_size_of_steps_changes_no_result(seed, monkeypatch):
    case = random_case(seed, ["tables"], shape=(2, 4), n_labels=3, terms=4)

    def results():
        found = [check(case, method) for method in ("exact", "trws", cc.SoSPD(guaranteed=True))]
        return [(r.labels.tolist(), r.status, pytest.approx(r.lower_bound)) for r in found]

    whole = results()
    for module in (
        "factors._elimination",
        "factors._restrict",
        "solvers.sospd._guarantee",
    ):
        monkeypatch.setattr(f"cliquecut.{module}._STEP", 2)
    for module in ("_lists", "_factor_messages"):
        monkeypatch.setattr(f"cliquecut.solvers.messages.{module}.STEP", 2)
    monkeypatch.setattr("cliquecut._pace._FIRST", 1)
    assert results() == whole


def test_tables_are_gathered_alike_in_small_steps(monkeypatch):
    monkeypatch.setattr("cliquecut.factors._restrict._STEP", 30)
    model, rng = dense_model(6, 3), np.random.default_rng(0)
    graph = clique_factors(prepare(model)).build()
    part = restrict(graph, np.arange(graph.n_factors), np.arange(graph.n), graph.unary)
    for labels in rng.integers(3, size=(20, 6), dtype=np.int32):
        assert part.graph.energy(labels) == model.energy(labels)


@pytest.mark.parametrize("method", ["auto", "exact", "trws", "lp"])
def test_padding_of_ragged_tables_is_no_inf_under_a_negative_weight(method):
    rng = np.random.default_rng(0)
    small, large = rng.random((2, 2)), rng.random((3, 3))
    model = cc.Model([[0, 1], [0, 1, 2]]).add(cc.Tables([small, large]), [(0, 0), (1, 1)], -5)
    least = (np.arange(2) - 5 * small.diagonal()).min() + (np.arange(3) - 5 * large.diagonal()).min()
    assert cc.solve(model, method).energy == pytest.approx(least)
