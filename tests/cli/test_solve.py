"""The solve command."""

import json

import numpy as np

from cliquecut.cli import main
from tests.io.test_uai import UAI, saved


def test_the_solve_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "m.uai", UAI)
    saved(tmp_path / "m.uai.evid", "1 1 2")
    assert main(["solve", "m.uai", "--json", "-o", "m.MPE", "--plot", "m.png"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["labels"], json.loads(out)["status"]) == ([1, 1, 0], "optimal")
    assert "m.uai.evid was not applied" in err
    assert (tmp_path / "m.MPE").read_text() == "MPE\n3 1 1 0\n"
    assert (
        main(
            [
                "solve",
                "m.uai",
                "--evidence",
                "m.uai.evid",
                "--method",
                "exact",
                "--time-limit",
                "5",
                "-o",
                "x.npy",
            ]
        )
        == 0
    )
    assert np.load("x.npy").tolist() == [1, 2, 0]
    assert main(["solve", "m.uai", "--method", "nope"]) == 1
