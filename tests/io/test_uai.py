"""UAI and LG files, with their evidence and their orders of tables."""

import gzip
import json
import lzma
import math

import numpy as np
import pytest
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut.cli import main

UAI = "MARKOV\n3\n2 3 2\n3\n1 0\n2 1 0\n0\n\n2\n0.5 2\n\n6\n1 2 3\n4 0 6e-1\n1\n4\n"
ENERGIES = {
    (a, b): -math.log(4 * [0.5, 2][a] * e) if e else math.inf
    for b, row in enumerate([[1, 2], [3, 4], [0, 0.6]])
    for a, e in enumerate(row)
}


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


def test_large_costs_survive_uai(tmp_path):
    cc.write(cc.Model([[0, 5000], [-3000, 1]]).add(cc.Potts(), [(0, 1)], 900), tmp_path / "m.uai")
    assert cc.read(tmp_path / "m.uai").energy([1, 0]) == pytest.approx(2900)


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
