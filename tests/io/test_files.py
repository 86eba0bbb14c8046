import gzip
import itertools
import json
import lzma
import math
import warnings

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut._limits import TooLarge
from cliquecut.cli import main

UAI = "MARKOV\n3\n2 3 2\n3\n1 0\n2 1 0\n0\n\n2\n0.5 2\n\n6\n1 2 3\n4 0 6e-1\n1\n4\n"
ENERGIES = {
    (a, b): -math.log(4 * [0.5, 2][a] * e) if e else math.inf
    for b, row in enumerate([[1, 2], [3, 4], [0, 0.6]])
    for a, e in enumerate(row)
}
reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
infeasible_at_times = pytest.mark.filterwarnings("ignore:.*the model is infeasible")


def saved(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("m.uai", UAI),
        ("é m.UAI", "\ufeff\r\n" + UAI.lower().replace("\n", "\r\n\r\n").strip()),
        (
            "m.uai",
            "# a title\r" + UAI.replace("MARKOV", "Bayes # net").replace(" ", "\t").replace("\n", "\r"),
        ),
        ("m.uai", "c a title\r\nc\n" + UAI.replace("\n\n", "\n  C 2 tables # 3\rc---\n") + "c 7"),
        ("m.uai.gz", gzip.compress(UAI.encode(), mtime=0)),
        ("m.uai.XZ", lzma.compress(UAI.encode())),
    ],
)
def test_uai_as_people_save_it(tmp_path, name, data):
    model = cc.read(saved(tmp_path / name, data))
    assert model.label_counts.tolist() == [2, 3, 2]
    assert {x: model.energy([*x, 0]) for x in ENERGIES} == pytest.approx(ENERGIES)


def test_lg_is_told_by_its_name(tmp_path):
    assert cc.read(saved(tmp_path / "m.UAI.LG", UAI)).energy([1, 1, 0]) == -(2 + 4 + 4)


@pytest.mark.parametrize(
    "text", ["2 1 2 0 1", "c 2 seen\n2 1 2 0 1", "1\n2\n0 1\n1 2\n", "\ufeff2\r\n1 2\r\n0 1\r\n"]
)
def test_evidence_in_both_layouts(tmp_path, text):
    path = saved(tmp_path / "m.uai", UAI)
    for evidence in (saved(tmp_path / "m.evid", text), {0: 1, 1: 2}):
        assert cc.solve(cc.read(path, evidence)).energy == pytest.approx(ENERGIES[1, 2])


def test_no_evidence_is_a_zero_and_not_an_empty_file(tmp_path):
    path = saved(tmp_path / "m.uai", UAI)
    assert cc.solve(cc.read(path, saved(tmp_path / "m.evid", "0"))).energy == cc.solve(cc.read(path)).energy
    with pytest.raises(ValueError, match=r"m\.evid is empty"):
        cc.read(path, saved(tmp_path / "m.evid", "\n"))


@pytest.mark.parametrize("text", ["1 3 0", "1 0 2", "2 0 1", "2 1 0 0 1 0 1 1", "2 0 0 0 1", "x"])
def test_bad_evidence(tmp_path, text):
    with pytest.raises(ValueError, match=r"m\.evid, line 1"):
        cc.read(saved(tmp_path / "m.uai", UAI), saved(tmp_path / "m.evid", text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (UAI.replace("MARKOV", "MRF"), "starts with 'MRF'"),
        (UAI.replace("0.5", "0,5"), "line 10: '0,5' is not a number"),
        (UAI.replace("0.5", "-1"), r"line 10.*\.lg"),
        (UAI.replace("0.5", "nan"), "line 10"),
        ("c one\nc two\n" + UAI.replace("0.5", "cow"), "line 12: 'cow'"),
        (UAI.replace("2 1 0", "2 3 0"), "line 6: found 3; expected a variable below 3"),
        (UAI.replace("6\n1 2", "5\n2"), "line 12.*factor 1, which is 6"),
        (UAI[:-12], "ends early.*factor 1"),
        (UAI + "7", "line 17.*end of the file"),
        ("MARKOV 99999999999 2 2", "ends too early"),
        ("MARKOV 1 2000000000 0", "limit"),
        ("MARKOV 2 9999 9999 1 2 0 1 99980001 1", "ends early"),
    ],
)
def test_faults_have_a_place_and_a_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        cc.read(saved(tmp_path / "m.uai", text))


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


def test_large_costs_survive_uai(tmp_path):
    cc.write(cc.Model([[0, 5000], [-3000, 1]]).add(cc.Potts(), [(0, 1)], 900), tmp_path / "m.uai")
    assert cc.read(tmp_path / "m.uai").energy([1, 0]) == pytest.approx(2900)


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


@pytest.mark.parametrize("name", ["m.uai", "m.LG", "m.LG.gz"])
def test_toulbar2_reads_our_files(tmp_path, name):
    pytoulbar2 = pytest.importorskip("pytoulbar2")
    for seed in range(30):
        case = random_case(seed, [*SIZES, *GROUPS], hard=seed % 2)
        if seed % 3 == 0:
            case.unary[..., 0] += 4e4 if name == "m.uai" else 10.0 ** (10 * seed)
        if (optimum := case.optimum()) > 1e9:  # past what toulbar2's integers hold
            continue
        cc.write(case.model(), tmp_path / name)
        network = pytoulbar2.CFN(resolution=7, verbose=-1)
        network.Read(str(tmp_path / name))
        assert case.energy(network.Solve()[0]) == pytest.approx(optimum, abs=1e-4)


def test_lg_keeps_huge_costs_apart_from_forbidden_ones(tmp_path):
    costs = [np.inf, 1e30, 1e308, np.finfo(float).max, 0]
    cc.write(cc.Model([costs]), tmp_path / "m.LG")
    assert "inf" not in (tmp_path / "m.LG").read_text()
    released = "MARKOV\n1\n5\n1\n1 0\n\n5\n-inf -1e+30 -1e+308 -1.7976931348623157e+308 0.0\n"
    for path in (tmp_path / "m.LG", saved(tmp_path / "old.lg", released)):
        assert [cc.read(path).energy([label]) for label in range(5)] == costs


@pytest.mark.parametrize("seed", range(20))
def test_opengm_headers_list_only_the_types_in_use(tmp_path, seed):
    """OpenGM takes a listed type that it lacks for its own first type, and wants rising variables."""
    cc.write(random_case(seed, [*SIZES, *GROUPS], terms=3).model(), tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        header, factors = file["gm/header"][:].tolist(), file["gm/factors"][:].tolist()
        assert [f"function-id-{kind}" for kind in header[5:-1:2]] == [n for n in file["gm"] if "-id-" in n]
    used = set()
    while factors:
        function, position, size, *rest = factors
        assert function < header[6 + 2 * position]
        assert rest[:size] == sorted(set(rest[:size]))
        used.add(position)
        factors = rest[size:]
    assert used == set(range(header[4]))


def network_text(order, digits):
    """Variable 2 depends on 0 and 1, and 1 on 0. Returns the file and the joint probabilities."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.dirichlet([5] * s[-1], s[:-1]).round(digits) for s in [(2,), (2, 3), (2, 3, 4)])
    laid_out = {
        "last-fastest": (a, b, c),
        "first-fastest": (a, b.T, c.T),
        "parents-reversed": (a, b, c.transpose(1, 0, 2)),
    }
    tables = "".join(f"{t.size} {' '.join(map(str, t.ravel()))}\n" for t in laid_out[order])
    return "BAYES 3 2 3 4 3 1 0 2 0 1 3 0 1 2\n" + tables, np.einsum("a,ab,abc->abc", a, b, c)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("digits", [2, 16])
@pytest.mark.parametrize("order", ["last-fastest", "first-fastest", "parents-reversed"])
def test_every_table_order(tmp_path, order, digits):
    text, joint = network_text(order, digits)
    model = cc.read(saved(tmp_path / "m.uai", text), table_order=order)
    assert [model.energy(x) for x in np.ndindex(joint.shape)] == pytest.approx(-np.log(joint).ravel())
    wrong = "last-fastest" if order == "first-fastest" else "first-fastest"
    with pytest.raises(ValueError, match=f"sum to 1.*table_order='(?!{wrong})"):
        cc.read(tmp_path / "m.uai", table_order=wrong)
    cc.read(saved(tmp_path / "m.uai", text.replace("BAYES", "MARKOV")), table_order=wrong)


@pytest.mark.parametrize("digits", [2, 16])
@pytest.mark.parametrize(
    ("order", "scopes"),
    [
        ("last-fastest", "1 0 2 0 1 3 0 1 2"),
        ("last-fastest", "\n1 0 # a\n2 0 1 # b\n3 0 1 2 # c"),
        ("last-fastest", "1 0 2 1 0 3 2 1 0"),  # the child first, and fastest
        ("first-fastest", "1 0 2 0 1 3 0 1 2"),
        ("first-fastest", "1 0 2 1 0 3 2 1 0"),  # the child first, and slowest
        ("parents-reversed", "\n1 0   # a\n2 0 1   # b\n3 0 1 2   # c"),
    ],
)
def test_a_network_is_read_in_the_order_that_it_shows(tmp_path, order, scopes, digits):
    text, joint = network_text(order, digits)
    model = cc.read(saved(tmp_path / "m.uai", text.replace("1 0 2 0 1 3 0 1 2", scopes)))
    assert [model.energy(x) for x in np.ndindex(joint.shape)] == pytest.approx(-np.log(joint).ravel())


def test_an_order_that_the_tables_leave_open_is_asked_for(tmp_path):
    path = saved(tmp_path / "m.uai", "BAYES 2 2 2 2 1 0 2 0 1 2 0.5 0.5 4 0.3 0 0.7 0")
    with pytest.raises(ValueError, match=r"m\.uai.*table_order"):
        cc.read(path)
    assert cc.read(path, table_order="last-fastest").energy([1, 0]) == pytest.approx(-np.log(0.35))
    assert cc.read(path, table_order="first-fastest").energy([0, 1]) == pytest.approx(-np.log(0.35))


def test_the_command_line_finds_the_table_order_or_takes_it(tmp_path, capsys):
    text, joint = network_text("first-fastest", 16)
    command = ["solve", str(saved(tmp_path / "m.uai", text)), "--json"]
    for flag in ([], ["--table-order", "first-fastest"]):
        assert main([*command, *flag]) == 0
        out, err = capsys.readouterr()
        assert (json.loads(out)["energy"], err) == (pytest.approx(-np.log(joint.max())), "")
    assert main([*command, "--table-order", "F"]) == 1


@pytest.mark.parametrize(
    ("text", "evidence", "cause"),
    [
        (UAI.replace("0.5 2", "0 0"), None, "factor 0, on variable 0,"),
        (UAI.replace("1 2 3\n4 0 6e-1", "0 " * 6), None, r"factor 1, on variables \[1, 0\]"),
        (UAI[:-2] + "0", None, "factor 2"),
        ("MARKOV 2 2 2 2 1 1 1 1 2 0 1 2 1 0", {1: 0}, "variable 1 .*its factors"),
        (UAI.replace("0.5", "0"), {0: 0}, "variable 0 .*the evidence"),
        (UAI, {0: 0, 1: 2}, r"variables \[1, 0\].*the evidence"),
        (UAI.replace("6e-1", "0"), {1: 2}, r"variables \[1, 0\].*the evidence"),
    ],
)
def test_what_allows_nothing_is_named(tmp_path, text, evidence, cause):
    with pytest.warns(UserWarning, match=f"infeasible.*{cause}"):
        model = cc.read(saved(tmp_path / "m.uai", text), evidence)
    assert cc.solve(model).status == "infeasible"


@pytest.mark.parametrize(("kind", "indices", "size"), [(16000, [2, 2, 2], 4), (16006, [2, 2], 2)])
def test_an_empty_opengm_function_is_named(tmp_path, capsys, kind, indices, size):
    main(["solve", str(opengm(tmp_path / "m.h5", [2, 2], kind, indices, [np.inf] * size))])
    out, err = capsys.readouterr()
    assert "infeasible" in out
    assert "factor 0, on variables [0, 1]" in err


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


def opengm(path, counts, kind, indices, values, *, uses=1):
    """One function on all variables, after a type that has no functions."""
    with h5py.File(path, "w") as file:
        file["gm/header"] = np.uint64([2, 0, len(counts), uses, 2, 15999, 0, kind, 1, 1])
        file["gm/numbers-of-states"] = np.uint64(counts)
        file["gm/factors"] = np.uint64([0, 1, len(counts), *range(len(counts))] * uses)
        file[f"gm/function-id-{kind}/indices"] = np.uint64(indices)
        file[f"gm/function-id-{kind}/values"] = np.float64(values)
    return path


def partition_rank(*x):
    mask = sum((x[i] == x[j]) << bit for bit, (i, j) in enumerate((i, j) for j in range(4) for i in range(j)))
    return [0, 1, 2, 4, 7, 8, 12, 16, 18, 25, 32, 33, 42, 52, 63].index(mask)


FUNCTIONS = [
    ([2, 3, 4], 16000, [3, 2, 3, 4], range(24), lambda a, b, c: a + 2 * b + 6 * c),
    ([2, 3], 16001, [2, 2, 3, 2, 5, 2], [9, 1, 4], lambda a, b: {5: 1, 2: 4}.get(a + 2 * b, 9)),
    ([3, 4], 16002, [3, 4], [-2], lambda a, b: -2 * abs(a - b)),
    ([3, 4], 16003, [3, 4], [2, 5], lambda a, b: 5 * min(abs(a - b), 2)),
    ([3, 4], 16003, [3, 4], [2, np.inf], lambda a, b: np.inf if a != b else 0),
    ([3, 4], 16004, [3, 4], [3], lambda a, b: 3 * (a - b) ** 2),
    ([3, 4], 16005, [3, 4], [5, 2], lambda a, b: 2 * min((a - b) ** 2, 5)),
    ([3, 4], 16006, [3, 4], [7, 2], lambda a, b: 7 if a == b else 2),
    ([3, 4], 16006, [3, 4], [7, np.inf], lambda a, b: 7 if a == b else np.inf),
    ([2, 3, 2], 16007, [3, 2, 3, 2], [1, 6], lambda *x: 1 if len(set(x)) == 1 else 6),
    ([2, 3], 16008, [2, 2, 3], [4], lambda a, b: 4),
    ([4] * 4, 16011, [4] * 5, range(15), partition_rank),
    (
        [3, 3],
        16033,
        [2, 2, 3],
        [1, -2, 3, 1, 5, 7],
        lambda a, b: 5 * math.log1p((a - 2 * b) ** 2 / 2) + 7 * math.log1p((3 * a + b) ** 2 / 2),
    ),
]


@pytest.mark.parametrize(("counts", "kind", "indices", "values", "formula"), FUNCTIONS)
def test_every_opengm_function_type(tmp_path, counts, kind, indices, values, formula):
    model = cc.read(opengm(tmp_path / "m.h5", counts, kind, indices, values, uses=2))
    cc.write(model, tmp_path / "again.h5")
    expected = {x: 2 * formula(*x) for x in itertools.product(*map(range, counts))}
    for read in (model, cc.read(tmp_path / "again.h5")):
        assert {x: read.energy(x) for x in expected} == pytest.approx(expected)
        assert cc.solve(read).energy == pytest.approx(min(expected.values()))


def test_opengm_tables_are_written_first_variable_fastest_and_shared(tmp_path):
    model = cc.Model([[0, 0], [0, 0, 0], [0, 0, 0]]).add(cc.Table([[1, 2], [3, 4], [5, 6]]), [(1, 0), (2, 0)])
    cc.write(model, tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        assert file["gm/function-id-16000/values"][8:].tolist() == [1, 2, 3, 4, 5, 6]
        assert file["gm/factors"][-10:].tolist() == [3, 0, 2, 0, 1, 3, 0, 2, 0, 2]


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
