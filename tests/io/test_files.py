"""What holds for model files of several formats: round trips, limits, damage and public samples."""

import gzip
import json
import lzma
import warnings

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut._limits import TooLarge
from tests.io.test_opengm import FUNCTIONS, opengm
from tests.io.test_uai import UAI, saved

reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
infeasible_at_times = pytest.mark.filterwarnings("ignore:.*the model is infeasible")


def test_a_file_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("cliquecut.io._text._FIRST_READ", 20)
    path = saved(tmp_path / "m.uai.xz", lzma.compress(UAI.encode() + b" " * 2**21))
    assert cc.read(path).n_variables == 3
    monkeypatch.setattr("cliquecut.io._text.MAX_FILE_BYTES", 2**20)
    with pytest.raises(ValueError, match="limit"):
        cc.read(path)


@infeasible_at_times
@pytest.mark.parametrize("name", ["m.uai", "m.lg.gz", "m.uai.xz", "m.h5"])
@reusing_tmp_path
@given(seed=st.integers(0, 2**31))
def test_written_files_read_back(tmp_path, name, seed):
    case = random_case(seed, [*SIZES, *GROUPS], terms=3)
    cc.write(case.model(), tmp_path / name)
    again = cc.read(tmp_path / name)
    for labels in np.random.default_rng(seed).integers(case.unary.shape[-1], size=(20, len(case.rows))):
        assert again.energy(labels * case.inside) == pytest.approx(
            case.energy(labels * case.inside), abs=1e-9
        )


@pytest.mark.parametrize(
    ("name", "term", "message"),
    [
        ("m.uai", (cc.LabelCosts(1),), "LabelCosts"),
        ("m.h5", (cc.LabelCosts(1),), "LabelCosts"),
        ("m.h5", (cc.RobustPn(), [range(40)]), "RobustPn"),
        ("m.uai", (cc.Potts(), [range(40)]), "Potts"),
        ("m.uai", (cc.TruncatedLinear(2), [(0, 1)], 1e9), "TruncatedLinear"),
        ("m.txt", (cc.Potts(), [(0, 1)]), "ends in"),
    ],
)
def test_what_a_format_cannot_hold_is_named_and_nothing_is_written(tmp_path, name, term, message):
    saved(tmp_path / name, "old")
    with pytest.raises(ValueError, match=message):
        cc.write(cc.Model(np.zeros((40, 3))).add(*term), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_limit_is_not_called_damage(tmp_path, monkeypatch):
    def refused(path):
        with pytest.raises(TooLarge, match=f"{path.name}.*over the limit") as caught:
            cc.read(path)
        assert "damaged" not in str(caught.value).replace(str(path), "")

    refused(saved(tmp_path / "m.uai", "MARKOV 1 5000000000 0"))
    refused(opengm(tmp_path / "m.h5", [2**27] * 2, 16006, [2**27] * 2, [0, 1]))
    with h5py.File(opengm(tmp_path / "m.h5", [300] * 2, 16000, [2, 300, 300], []), "r+") as file:
        del file["gm/function-id-16000/values"]
        file.create_dataset("gm/function-id-16000/values", (90_000,), float)
    refused(tmp_path / "m.h5")
    monkeypatch.setattr("cliquecut.io._opengm_reader.MAX_FILE_BYTES", 16)
    refused(tmp_path / "m.h5")


@infeasible_at_times
def test_fuzzing(tmp_path):
    rng, outcomes = np.random.default_rng(0), []

    def attempt(path):
        try:
            model = cc.read(path)
        except ValueError as error:
            outcomes.append(False)
            assert path.name in str(error)
        else:
            outcomes.append(True)
            assert model.energy(np.zeros(model.shape)) > -np.inf  # which NaN is not

    odd = ["-1", "0", "1", "2", "7", "1.5", "1e300", "inf", "nan", "", "x", "\0", "4294967296", "1e18"]
    for _ in range(1500):
        words = UAI.split()
        for place in rng.integers(len(words), size=rng.integers(1, 3)):
            words[place] = rng.choice(odd)
        attempt(saved(tmp_path / "m.uai", " ".join(words)))
    for data, name in (
        (UAI.encode(), "m.uai"),
        (gzip.compress(UAI.encode(), mtime=0), "m.uai.gz"),
        (lzma.compress(UAI.encode()), "m.uai.xz"),
    ):
        for size in range(len(data)):
            attempt(saved(tmp_path / name, data[:size]))
    for counts, kind, indices, values, _ in FUNCTIONS * 60:
        with h5py.File(opengm(tmp_path / "m.h5", counts, kind, indices, values), "r+") as file:
            dataset = file["gm"][
                rng.choice(["header", "numbers-of-states", "factors", f"function-id-{kind}/indices"])
            ]
            dataset[rng.integers(len(dataset))] = [0, 1, 2, 5, 16001, 2**40, 2**62, 2**64 - 1][
                rng.integers(8)
            ]
        attempt(tmp_path / "m.h5")
    attempt(saved(tmp_path / "m.h5", (tmp_path / "m.h5").read_bytes()[:900]))
    assert 0 < sum(outcomes) < len(outcomes)


def test_every_public_sample(problems):
    folder = problems.DATA / "uai"
    for name, known in json.loads((folder / "reference.json").read_text()).items():
        with warnings.catch_warnings(action="error"):
            model = cc.read(folder / name, known["evidence"] and folder / known["evidence"])
        labels = next(value for value in known.values() if isinstance(value, list))
        assert model.energy(labels) == pytest.approx(known["best_energy"], abs=1e-6), name
    folder = problems.DATA / "opengm"
    for name, known in json.loads((folder / "reference.json").read_text()).items():
        model = cc.read(folder / name)
        assert model.energy(np.zeros(model.shape)) == pytest.approx(known["energy_all_zero"])
        assert model.energy(np.arange(model.n_variables) % model.label_counts) == pytest.approx(
            known["energy_label_i_mod_k"]
        )
