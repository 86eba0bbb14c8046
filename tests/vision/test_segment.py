import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import cliquecut as cc
from cliquecut import vision
from cliquecut.cli import main

TRUTH = np.repeat([[0] * 20 + [1] * 28], 32, axis=0)
IMAGE = (TRUTH[..., None] * [200, 90, 0]).astype(np.uint8)
LOGITS = np.eye(3)[TRUTH] * 2 + np.random.default_rng(0).normal(size=(32, 48, 3))
COSTS = "cost per pixel,cow,grass,$ea\ncow,0,0.5,1.25\ngrass,0.5,0,2\n$ea,1.25,2,0\n"


@pytest.mark.parametrize(
    "scores",
    [
        LOGITS,
        softmax(LOGITS, 2),
        LOGITS.transpose(2, 0, 1)[None],
        softmax(LOGITS, 2).astype("f2").transpose(2, 0, 1),
        LOGITS[::2, ::2],
    ],
)
@pytest.mark.parametrize("superpixels", [0, 12])
def test_scores_in_any_form(scores, superpixels):
    assert (vision.segment(scores, IMAGE, superpixels=superpixels) == TRUTH).all()


def test_a_volume():
    truth = np.repeat(TRUTH[None], 12, axis=0)
    logits = np.eye(2)[truth] * 3 + np.random.default_rng(0).normal(size=(*truth.shape, 2))
    assert (vision.segment(logits, truth * 1000.0, superpixels=20, spacing=(2, 1, 1)) == truth).mean() > 0.999


def test_ambiguity_is_asked_about():
    with pytest.raises(ValueError, match="class axis"):
        vision.segment(np.random.default_rng(0).normal(size=(8, 8, 8)), np.zeros((16, 16)))
    with pytest.raises(ValueError, match="kind"):
        vision.segment(np.exp(LOGITS), IMAGE)
    assert (vision.segment(np.exp(LOGITS), IMAGE, kind="probabilities") == TRUTH).all()


@pytest.mark.parametrize(
    "text",
    [
        COSTS,
        "\ufeff" + COSTS.replace("\n", "\r\n"),
        "sep=;\n" + COSTS.replace(",", ";").replace(".", ","),
        "My costs,,,\n,,,\n" + COSTS.replace("\n", "\n,,,\n"),
        COSTS.replace(",", "\t").upper(),
        COSTS.replace(",", " , ").replace("\n", ",\n").replace("cost per pixel", ""),
        ',$ea,cow,grass\ncow,"1,25",,\ngrass,2,0.5,\n$ea,,,\n',
    ],
)
def test_costs_as_people_save_them(tmp_path, text):
    (tmp_path / "c.csv").write_bytes(text.encode())
    cost, _ = vision.read_cooccurrence(tmp_path / "c.csv", ["cow", "grass", "$ea"])
    assert cost.pairs.tolist() == [[0, 0.5, 1.25], [0.5, 0, 2], [1.25, 2, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COSTS.replace("cow", "horse"), "'cow'.*'horse'"),
        (COSTS.replace("0,2", "0,3"), "line 3.*mirrored"),
        (COSTS.replace("0,2", "0,two"), "line 3: 'two'"),
        (COSTS.replace("grass", "Cow"), "2 times"),
        (COSTS.replace(".", ","), "line"),
        ("", "no table"),
    ],
)
def test_faults_in_costs_are_named(tmp_path, text, message):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        vision.read_cooccurrence(tmp_path / "c.csv", ["cow", "grass", "$ea"])


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("cells", "bad"),
    [
        ("n/a 0 1 0", "line 2: 'n/a'"),
        ("1 0 2 0", "line 4: 2"),
        ("0 1 2", "line 4: 2"),
        ("1 11", "line 3: 11"),
        ("1 ? n/a", "line 3: '?'"),
        ("n/a n/a", "line 2: 'n/a'"),
        ("y n y n", "line 2: 'y'"),
        ("2 3 0 0 5 1", "line 2: 2"),
    ],
)
def test_a_bad_cell_of_label_sets_is_named(tmp_path, capsys, cells, bad, place):
    rows = [
        [cell, other][:: 1 - 2 * place]
        for cell, other in [("cow", "grass"), *((c, "1") for c in cells.split())]
    ]
    (tmp_path / "s.csv").write_text("\n".join(map(",".join, rows)))
    assert main(["learn", str(tmp_path / "s.csv"), "-o", str(tmp_path / "c.csv")]) == 1
    assert f"{bad} under 'cow'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "column",
    ["photo a b c", "photo 0 1 2 3", "photo 17 4 9", "Image_ID 1 2", " 0 1", "photo a a b b", "photo a 7 b"],
)
def test_a_column_may_name_the_examples(tmp_path, column):
    header, *names = column.split(" ")
    (tmp_path / "s.csv").write_text(f"{header},cow,grass\n" + "".join(f"{name},1,0\n" for name in names))
    assert main(["learn", str(tmp_path / "s.csv"), "-o", str(tmp_path / "c.csv")]) == 0
    assert vision.read_cooccurrence(tmp_path / "c.csv")[1] == ["cow", "grass"]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names, cost = ["=1+1", "'@x", 'a, "é"'], cc.Cooccurrence(np.full((3, 3), np.inf), [1, -2, 0])
    vision.write_cooccurrence(tmp_path / "c.csv", cost, names)
    assert ",'=1+1," in (tmp_path / "c.csv").read_text("utf-8")
    again, read_names = vision.read_cooccurrence(tmp_path / "c.csv")
    assert (read_names, again.singles.tolist(), again.pairs.tolist()) == (
        names,
        [1, -2, 0],
        cost.pairs.tolist(),
    )


def test_learn_then_segment(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("maps").mkdir()
    for name, values in (("a", [0, 1, 255]), ("b", [2, 2, 2])):
        picture = Image.fromarray(np.uint8([values]))
        picture.putpalette(bytes(range(256)) * 3)
        picture.save(f"maps/{name}.png")
    Path("names.txt").write_text("cow\r\n\r\ngrass\r\n$ea$\\\r\n")
    Path("sets.csv").write_text("image;grass;COW;$ea$\\\na;TRUE;1;\nb;0;0;1\n")
    assert main(["learn", "maps", "--classes", "names.txt", "-o", "c.csv", "--plot", "c.png"]) == 0
    assert main(["learn", "sets.csv", "--classes", "names.txt", "-o", "d.csv"]) == 0
    assert Path("c.csv").read_bytes() == Path("d.csv").read_bytes()
    logits = LOGITS.copy()
    logits[4:12, 4:12, 2] += 7
    np.save("scores.npy", logits)
    Image.fromarray(IMAGE).save("image.png")
    command = ["segment", "scores.npy", "--image", "image.png", "-o", "labels.png", "--json"]
    capsys.readouterr()
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["classes"] == ["0", "1", "2"]
    assert main([*command, "--cooccurrence", "c.csv", "--overlay", "overlay.png"]) == 0
    assert json.loads(capsys.readouterr().out)["classes"] == ["cow", "grass"]
    assert (np.asarray(Image.open("labels.png")) == TRUTH).all()
