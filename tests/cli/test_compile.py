"""`cliquecut compile`, a cache for other processors, and the notice of compiling."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cliquecut._jit import _notice
from cliquecut.cli import main

ROOT = Path(__file__).parents[2]

# The cache is shared with other tests, so what counts is each request to it, not each miss.
ORDINARY_WORK = """
import warnings
import numpy as np
import cliquecut as cc
from benchmarks import curvature, jobs, smooth
from cliquecut import vision
from cliquecut._jit._cache import KernelCache
from cliquecut.cli._exercises import EXERCISES
from cliquecut.compat import gco, maxflow
from differential.judge import trial
from differential.planted import Planted
from differential.small import Small

for exercise in EXERCISES:
    exercise()
load = KernelCache.load_overload
KernelCache.load_overload = lambda self, *a: print(self._dispatcher.__name__, a[0]) or load(self, *a)
warnings.simplefilter("ignore")

for seed in range(30):
    list(trial(Small(seed), seed))
for seed in range(4):
    list(trial(Planted(seed), seed, ["auto", "swap", "fusion"]))
for job in (
    jobs.layers(40, 40), jobs.nested(12), jobs.total_variation(70), jobs.quadratic(40), jobs.max_cut(2000),
    jobs.spin_glass(40), jobs.clustering(300, 5), jobs.texturing(40, 200), jobs.small_mesh(),
):
    cc.solve(job.model())
rng = np.random.default_rng(1)
image = rng.integers(256, size=(290, 300, 3), dtype=np.uint8)
scores = np.asfortranarray(rng.random((290, 300, 14), np.float32) + 9 * (np.arange(14) == 3))
model = cc.Model(scores, mask=image[..., 0] > 9).add(cc.Potts(), cc.Neighbors(8, guide=image))
cc.solve_many([model, jobs.small_mesh(4).model()], "expansion")
cc.solve(cc.Model(scores).add(cc.Potts(), cc.Stencil([(0, 0), (1, 0)]), image[1:, :, 0] // 99), "sospd")
for potential in (cc.Potts(), cc.TruncatedQuadratic(30), cc.Table(rng.random((14, 14)))):
    cc.solve(cc.Model(scores[:140, :140]).add(potential, cc.Neighbors(4), 0.1))
cc.solve(curvature.slanted_planes(40)())
cc.solve(smooth.experts_inpainting(24).model())
patch = cc.Stencil(list(np.ndindex(2, 2)))
spread = cc.Table(np.indices((2,) * 4).std(axis=0))
cc.solve(cc.Model(scores[:60, :60, :2]).add(spread, patch), "sospd")
vision.segment(scores, image, kind="logits", superpixels=9)
vision.stereo(image[:40, :60], np.roll(image[:40, :60], -2, axis=1), 5)
vision.denoise(image[:40, :40], 20)
vision.scribble(image, np.where(image[..., 0] < 3, image[..., 0], np.int8(-1)))
gco.cut_grid_graph_simple(scores[:5, :5], 1 - np.eye(14), algorithm="swap")
for number, weights in ((int, 9), (float, image[..., 1] / 7)):
    graph = maxflow.Graph[number]()
    nodes = graph.add_grid_nodes(image.shape[:2])
    graph.add_grid_edges(nodes, weights)
    graph.add_grid_tedges(nodes, image[..., 0], image[..., 2])
    graph.maxflow(), graph.maxflow(reuse_trees=True)
"""

ON_A_PROCESSOR = """
import sys
import llvmlite.binding

if sys.argv[1] == "another":
    llvmlite.binding.get_host_cpu_name = lambda: "generic"
    llvmlite.binding.get_host_cpu_features = llvmlite.binding.targets.FeatureMap
import cliquecut as cc

cc.Model([[1, 2]]).energy([0])
"""


def python(*arguments, **environment):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    environment = {**os.environ, "PYTHONPATH": paths, **environment}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def test_ordinary_work_needs_no_kernel_that_the_command_lacks():
    assert json.loads(python("-m", "cliquecut", "compile", "--json"))["compiled"] >= 0
    assert python("-c", ORDINARY_WORK) == ""


def test_a_cache_that_cannot_be_written_is_an_error(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    assert main(["compile"]) == 1
    assert "set NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.mark.parametrize("is_generic", [True, False])
def test_a_generic_cache_serves_another_processor(tmp_path, is_generic):
    settings = {"NUMBA_CPU_NAME": "generic"} if is_generic else {}
    counts = []
    for processor in ("this", "another"):
        python("-c", ON_A_PROCESSOR, processor, NUMBA_CACHE_DIR=str(tmp_path), **settings)
        counts.append(len(list(tmp_path.rglob("*.nbc"))))
    assert counts[1] == counts[0] * (1 if is_generic else 2) > 0


@pytest.mark.parametrize(
    ("module", "is_terminal", "count"), [("io", True, 1), ("ipykernel.iostream", False, 1), ("io", False, 0)]
)
def test_the_notice_is_given_once_to_whoever_watches(monkeypatch, tmp_path, module, is_terminal, count):
    from cliquecut._jit import kernel

    stream = type("Stream", (io.StringIO,), {"isatty": lambda _: is_terminal, "__module__": module})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_notice, "_is_due", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def double(x):
        return 2 * x

    double.__module__ = "cliquecut.test"
    assert (kernel(double)(1), kernel(double)(1.5)) == (2, 3)
    assert stream.getvalue().count("compiling") == count
