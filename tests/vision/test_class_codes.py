"""Classes that label maps show by codes, such as 11, 21 and 82."""

import json

import numpy as np
import pytest

import cliquecut as cc
from cliquecut.cli import main
from cliquecut.vision.files._class_tables import Classes, classes_of_maps, read_costs, write_costs
from cliquecut.vision.files._colour_tables import read_classes
from cliquecut.vision.segmenting._settings_file import StoredSettings, read_settings, write_settings

COST = cc.Cooccurrence([[0, 1, 2], [1, 0, 3], [2, 3, 0]])


@pytest.mark.parametrize(
    "table",
    [
        "value,name,r,g,b\n11,open water,0,0,255\n21,town,255,0,0\n82,crops,255,255,0",
        "name,r,g,b,code\ncrops,255,255,0,82\nopen water,0,0,255,11\ntown,255,0,0,21",
        "11 0 0 255 255 open water\n21 255 0 0 255 town\n82 255 255 0 255 crops",
        "code,name,colour\n0,No Data,#000000\n11,open water,#0000ff\n21,town,#ff0000\n82,crops,#ffff00",
        "code,name\n11,open water\n21,town\n82,crops\n255,void",
        "area;name;id\n5;town;21\n7;open water;11\n9;crops;82",
        "11\topen water\n21\ttown\n82\tcrops",
    ],
)
def test_tables_with_codes(tmp_path, table):
    (tmp_path / "c.csv").write_text(table)
    classes = read_classes(tmp_path / "c.csv")
    assert classes.names == ["open water", "town", "crops"]
    assert classes.codes == [11, 21, 82]
    assert classes.colours in ({}, {0: -1, 0x0000FF: 11, 0xFF0000: 21, 0xFFFF00: 82})


@pytest.mark.parametrize("text", ["1 euro\n2 euro", "crane, bird\ncrane, machine", "cow,grass", "5\n7"])
def test_a_list_of_names_is_numbered_from_0(tmp_path, text):
    (tmp_path / "c.txt").write_text(text)
    assert read_classes(tmp_path / "c.txt").codes == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"), [("1,a\n1,b", "code 1 is listed 2"), ("1,a\n,b\n3,c", "line 2")]
)
def test_faults_in_codes_are_named(tmp_path, text, message):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_classes(tmp_path / "c.csv")


def test_sparse_values_are_codes_and_dense_ones_labels():
    assert classes_of_maps(np.array([82, -1, 11, 21, 11])).codes == [11, 21, 82]
    assert classes_of_maps(np.array([1, 2, 4])).codes == [0, 1, 2, 3, 4]


def test_costs_keep_their_codes(tmp_path):
    write_costs(tmp_path / "c.csv", COST, Classes.of_codes([11, 21, 82]))
    assert read_costs(tmp_path / "c.csv", None)[1].codes == [11, 21, 82]
    cost, _ = read_costs(tmp_path / "c.csv", Classes(["crops", "water", "town"], [82, 11, 21], {}))
    assert cost.pairs[0].tolist() == [0, 2, 3]


def test_numbers_that_name_classes_in_the_first_format_are_no_codes(tmp_path):
    (tmp_path / "c.csv").write_text("cost per pixel,7,5\n7,0,1\n5,1,0\n")
    assert read_costs(tmp_path / "c.csv", None)[1] == Classes.numbered(["7", "5"])


@pytest.mark.parametrize(("codes", "version", "stored"), [([11, 82], 3, [11, 82]), ([0, 1], 1, None)])
def test_settings_keep_codes(tmp_path, codes, version, stored):
    write_settings(tmp_path / "s.json", StoredSettings({"smoothness": 2}, ["a", "b"], codes))
    assert json.loads((tmp_path / "s.json").read_text())["version"] == version
    assert read_settings(tmp_path / "s.json") == ({"smoothness": 2}, ["a", "b"], stored)


def test_costs_from_maps_with_few_of_the_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = np.repeat([[0] * 8 + [9] * 8], 12, axis=0)
    np.save("truth.npy", truth)
    np.save("scores.npy", np.where(truth[..., None] == np.arange(11), 0.9, 0.01))
    assert main(["learn", "truth.npy", "-o", "c.csv"]) == 0
    assert main(["segment", "scores.npy", "--cooccurrence", "c.csv", "-o", "out.npy"]) == 0
    assert np.array_equal(np.load("out.npy"), truth)
