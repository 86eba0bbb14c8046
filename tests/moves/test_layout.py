"""The order of the nodes."""

import numpy as np
import pytest

import cliquecut as cc
from benchmarks.graphs import mesh, point_cloud


@pytest.mark.parametrize("build", [point_cloud, mesh])
@pytest.mark.parametrize("method", ["expansion", "swap", "fusion"])
def test_renumbering_a_shuffled_graph_changes_nothing(build, method, monkeypatch):
    unary, edges, weights = build(1500, 4)
    shuffle, mask = np.random.default_rng(0).permutation(len(unary)), np.arange(len(unary)) % 50 > 0
    model = cc.Model(unary, mask).add(cc.Potts(), shuffle[edges], weights)
    renumbered = cc.solve(model, method, threads=1)
    monkeypatch.setattr("cliquecut.moves.network._layout._local_order", lambda parts, n: None)
    assert (renumbered.labels == cc.solve(model, method, threads=1).labels).all()
