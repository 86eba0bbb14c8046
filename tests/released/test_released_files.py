"""The files that earlier releases wrote still mean the same."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import cliquecut as cc
from cliquecut import vision
from cliquecut.cli import main

HERE = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0"]
MODEL = cc.Model([[0, 1.5, 2], [2, 0, np.inf], [1, 1, -0.25], [3, 0, 1]])
MODEL.add(cc.Potts(), [(0, 1), (2, 3)], [0.5, 2])
MODEL.add(cc.Table(np.arange(27).reshape(3, 3, 3) ** 2 % 7), [(3, 0, 2)])
MODEL.add(cc.TruncatedLinear(1.5), [(1, 2)])


@pytest.mark.parametrize("name", ["model.uai", "model.LG", "model.h5"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_model_file_gives_every_labelling_its_energy(release, name):
    model = cc.read(HERE / release / name)
    for labels in itertools.product(range(3), repeat=4):
        assert model.energy(labels) == pytest.approx(MODEL.energy(labels))


@pytest.fixture
def scores(tmp_path, monkeypatch):
    """Probabilities of a cow on grass, with a patch that looks a little more like a boat."""
    monkeypatch.chdir(tmp_path)
    probabilities = np.full((24, 32, 3), [0.05, 0.9, 0.05])
    probabilities[:, :12] = [0.9, 0.05, 0.05]
    probabilities[:, 24:] = [0.01, 0.33, 0.66]
    np.save("scores.npy", probabilities)
    return probabilities


def segment(capsys, *options):
    assert main(["segment", "scores.npy", "-o", "labels.npy", "--json", *map(str, options)]) == 0
    return json.loads(capsys.readouterr().out)["classes"]


@pytest.mark.parametrize("release", RELEASES)
def test_cooccurrence_costs_remove_the_boat(release, scores, capsys):
    assert 2 in vision.segment(scores)
    assert segment(capsys, "--cooccurrence", HERE / release / "costs.csv") == ["cow", "grass"]


def test_settings_name_the_classes_and_switch_the_costs_off(scores, capsys):
    settings = HERE / "0.2.0" / "settings.json"
    assert segment(capsys, "--settings", settings) == ["cow", "grass", "boat"]
    assert segment(capsys, "--settings", settings, "--strength", 1) == ["cow", "grass"]
