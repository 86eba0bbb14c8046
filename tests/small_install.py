"""What must work without any extra. `.ci/check-small` runs this file in an environment that has none."""

import copy
import importlib.util
import itertools
import pickle
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import cliquecut as cc
from cliquecut import vision
from cliquecut._extras import EXTRAS
from cliquecut.compat import gco, maxflow
from cliquecut.compat.pydensecrf import densecrf
from cliquecut.solvers.programs import _highs, _highs_hosts

N = 6
PAIRS = list(itertools.combinations(range(N), 2))
TRIPLES = [(0, 1, 2), (2, 3, 4), (1, 4, 5)]
# The arguments of `Model.add` for each kind of model, given a generator.
KINDS = {
    "potts": lambda rng: (cc.Potts(), PAIRS, 0.2),
    "repulsive": lambda rng: (cc.Potts(), PAIRS, -1),
    "ordered": lambda rng: (cc.TruncatedLinear(), PAIRS, 0.2),
    "tables": lambda rng: (cc.Tables(rng.random((len(PAIRS), 3, 3))), PAIRS),
    "hard": lambda rng: (cc.Table(np.where(np.eye(3), np.inf, 0)), [(k, (k + 1) % N) for k in range(N)]),
    "cliques": lambda rng: (cc.Tables(rng.random((3, 3, 3, 3))), TRIPLES),
    "curvature": lambda rng: (cc.Curvature(2), TRIPLES),
    "robust": lambda rng: (cc.RobustPn(0.5), [range(N)]),
    "function": lambda rng: (cc.Function(lambda x: (x[0] + x[1] + x[2]) % 2), TRIPLES),
    "label costs": lambda rng: (cc.LabelCosts([1, 2, 1]),),
    "budget": lambda rng: (cc.MaxLabels(2),),
    "label sets": lambda rng: (cc.LabelSetFunction(lambda used: len(used) % 2 * 3),),
}


def model_of(kind):
    rng = np.random.default_rng(0)
    return cc.Model(rng.random((N, 3)) * 3).add(cc.Potts(), [(0, 5)], 0.3).add(*KINDS[kind](rng))


def minimum(model):
    return min(model.energy(labels) for labels in itertools.product(range(3), repeat=N))


@pytest.fixture
def answers(monkeypatch):
    """Collect what HiGHS answers."""
    heard = []

    def run_highs(*arguments):
        heard.append(_highs_hosts.run_highs(*arguments))
        return heard[-1]

    monkeypatch.setattr(_highs, "run_highs", run_highs)
    return heard


def test_no_extra_is_installed():
    assert not [name for name in EXTRAS if importlib.util.find_spec(name)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_is_solved(kind, capsys):
    model = model_of(kind)
    least = minimum(model)
    for method in ("auto", "exact", cc.Exact(formulation="full")):
        for time_limit in (None, 60):
            result = cc.solve(model, method, time_limit=time_limit, progress=True)
            assert result.energy == pytest.approx(least)
            assert result.status == "optimal"
            assert "energy" in capsys.readouterr().err
    assert -np.inf < cc.solve(model, "lp").lower_bound <= least + 1e-9


def test_the_relaxation_is_tight_on_a_chain(answers):
    rng = np.random.default_rng(0)
    model = cc.Model(rng.random((N, 3))).add(cc.Tables(rng.random((5, 3, 3))), [(k, k + 1) for k in range(5)])
    assert cc.solve(model, "lp").lower_bound == pytest.approx(minimum(model))
    assert answers


def test_highs_answers_from_a_child_process(answers, monkeypatch):
    monkeypatch.setattr(_highs_hosts, "_TINY", 0)
    monkeypatch.setattr(_highs_hosts, "_on_thread", None)
    model = model_of("tables")
    assert cc.solve(model, cc.Exact(formulation="full")).energy == pytest.approx(minimum(model))
    assert answers[-1].status == "kOptimal"


def test_highs_proves_that_nothing_is_allowed(answers):
    model = cc.Model(np.zeros((N, 3))).add(cc.Table(np.where(np.eye(3), np.inf, 0)), PAIRS)
    assert cc.solve(model, cc.Exact(formulation="full")).lower_bound == np.inf
    assert answers[-1].status == "kInfeasible"


def test_the_default_mends_hard_constraints_with_highs():
    rng = np.random.default_rng(0)
    colours = rng.integers(3, size=90)
    edges = rng.integers(90, size=(330, 2))
    edges = edges[colours[edges[:, 0]] != colours[edges[:, 1]]]
    model = cc.Model(rng.random((90, 3))).add(cc.Table(np.where(np.eye(3), np.inf, 0)), edges)
    with pytest.warns(UserWarning, match=r'pip install "\.\[exact\]"'):  # it stops at the first solution
        result = cc.solve(model)
    assert (result.labels[edges[:, 0]] != result.labels[edges[:, 1]]).all()
    assert "scipy (unfinished)" in result.method


def test_many_models_and_edits():
    models = [model_of(kind) for kind in ("potts", "tables", "label costs")]
    assert [result.energy for result in cc.solve_many(models)] == pytest.approx(list(map(minimum, models)))
    live = cc.Incremental(models[0])
    live.solve()
    live.fix(0, 2)
    least = min(models[0].energy((2, *rest)) for rest in itertools.product(range(3), repeat=N - 1))
    assert live.solve(progress=True).energy == pytest.approx(least)


def test_mean_field_without_pairs_is_the_softmax():
    unary = np.random.default_rng(0).random((N, 3))
    softmax = np.exp(-unary) / np.exp(-unary).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(cc.mean_field(cc.Model(unary)), softmax, rtol=1e-4)
    crf = densecrf.DenseCRF2D(3, 2, 3)
    crf.setUnaryEnergy(np.ascontiguousarray(unary.T, np.float32))
    crf.addPairwiseGaussian(sxy=1, compat=0)
    np.testing.assert_allclose(np.array(crf.inference(2)).T, softmax, rtol=1e-4)


def test_compat():
    graph = maxflow.Graph[int]()
    graph.add_nodes(2)
    graph.add_edge(0, 1, 2, 0)
    graph.add_tedge(0, 5, 1)
    graph.add_tedge(1, 0, 4)
    assert graph.maxflow() == 3
    unary = np.array([[[0, 9], [1, 0], [0, 9]]], np.int32)
    assert not gco.cut_simple(unary, 1 - np.eye(2, dtype=np.int32)).any()


@pytest.mark.parametrize("kind", ["function", "label sets"])
def test_functions_are_copied_and_pickled(kind):
    model = model_of(kind)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert cc.solve(twin).energy == pytest.approx(minimum(model))


@pytest.mark.parametrize("name", ["model.uai", "model.LG", "model.uai.gz"])
def test_text_files(name, tmp_path):
    model = model_of("cliques")
    cc.write(model, tmp_path / name)
    assert cc.solve(cc.read(tmp_path / name)).energy == pytest.approx(minimum(model))


def test_a_wcsp_file(tmp_path):
    (tmp_path / "pair.wcsp").write_text("pair 2 2 1 9\n2 2\n2 0 1 5 1\n1 0 2\n")
    assert cc.solve(cc.read(tmp_path / "pair.wcsp")).energy == 2


def test_segment_takes_arrays():
    probabilities = np.full((8, 8, 2), [0.9, 0.1])
    probabilities[4, 4] = [0.45, 0.55]
    assert not vision.segment(probabilities, progress=True).any()


@pytest.mark.parametrize(
    ("extra", "call"),
    [
        ("hdf5", lambda: cc.write(model_of("potts"), "model.h5")),
        ("dask", lambda: cc.solve(cc.Model(np.zeros((4, 4, 2))), cc.Blocks())),
        ("images", lambda: vision.segment(np.full((8, 8, 2), 0.5), np.eye(8), superpixels=4)),
        ("networkx", lambda: maxflow.Graph[int]().get_nx_graph()),
    ],
)
def test_a_missing_extra_is_named(extra, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        call()
    assert not list(tmp_path.iterdir())


def test_the_command_says_how_to_install_it():
    command = Path(sysconfig.get_path("scripts"), "cliquecut")
    done = subprocess.run([command, "compile"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert 'pip install ".[cli]"' in done.stderr
