"""Commands under a host that has replaced the standard streams."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from cliquecut.cli import main
from tests.io.test_uai import UAI, saved


@pytest.mark.parametrize(
    "command",
    [
        "solve m.uai -o out.npy",
        "segment scores.npy --image image.npy -o out.npy",
        "fit scores.npy --images image.npy --labels truth.npy --threads 1 -o out.json",
    ],
)
def test_a_stderr_that_can_only_write(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "m.uai", UAI)
    truth = np.indices((9, 10))[1] // 5
    np.save("truth.npy", truth)
    np.save("image.npy", 100.0 * truth)
    np.save("scores.npy", 0.1 + 0.8 * np.eye(2)[truth])
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=len, flush=lambda: None))
    assert main(command.split()) == 0
    assert (tmp_path / command.split()[-1]).exists()
