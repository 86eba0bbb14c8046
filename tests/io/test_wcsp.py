"""WCSP files, against a plain reading of the format and against toulbar2."""

import gzip
import itertools
import json
import lzma
import math
import os
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import cliquecut as cc
from cliquecut._limits import TooLarge
from cliquecut.cli import main

WCSP = "net 2 3 3 50\n2 3\n1 0 0 1\n1 4\n2 1 0 1 2\n2 0 50\n0 1 7\n0 10 0\n"
ENERGIES = [11, 11, math.inf, 21, 15, 15]
TOULBAR2 = """
import json, sys, pytoulbar2
found = []
for path in sys.argv[1:]:
    network = pytoulbar2.CFN(verbose=-1)
    network.Read(path)
    network.NoPreprocessing()
    network.Solve(allSolutions=300)
    found.append(network.GetSolutions())
print(json.dumps(found))
"""
infeasible_at_times = pytest.mark.filterwarnings("ignore:.*the model is infeasible")


def saved(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def labellings(counts):
    return list(itertools.product(*map(range, counts)))


def energies(model):
    return [model.energy(labels) for labels in labellings(model.label_counts)]


def toulbar2_solutions(paths):
    """Return up to 300 solutions of each file, with their costs.

    toulbar2 keeps its settings from one network to the next, so it gets a process of its own.
    """
    pytest.importorskip("pytoulbar2")
    printed = subprocess.check_output([sys.executable, "-c", TOULBAR2, *paths])
    return [{tuple(labels): cost for cost, labels in found} for found in json.loads(printed.splitlines()[-1])]


def random_network(seed, upper_bound):
    """Return the text of a network, and the energy of each labelling."""
    rng = np.random.default_rng(seed)
    counts = rng.choice([1, 2, 2, 2, 3], 5)
    totals = dict.fromkeys(labellings(counts), 0)
    shared = []
    lines = []

    def cost():
        return upper_bound + rng.integers(2) if rng.random() < 0.08 else rng.integers(9)

    for _ in range(8):
        scope = rng.permutation(5)[: rng.integers(6)]
        shape = counts[scope].tolist()
        default = cost()
        fitting = [k for k, (other, _, _) in enumerate(shared) if other == shape]
        if fitting:
            k = rng.choice(fitting)
            lines.append([len(scope), *scope, default, -1 - k])
            default = shared[k][1] if len(scope) <= 3 else default
            tuples = shared[k][2]
        else:
            n_tuples = rng.integers(1, 6) if shape else rng.integers(2)
            tuples = [(tuple(rng.integers(count) for count in shape), cost()) for _ in range(n_tuples)]
            is_shared = shape and rng.random() < 0.8
            if is_shared:
                shared.append((shape, default, tuples))
            lines.append([-len(scope) if is_shared else len(scope), *scope, default, n_tuples])
            lines += [[*labels, listed] for labels, listed in tuples]
        for labels in totals:
            paid = dict(tuples).get(tuple(labels[i] for i in scope), default)
            totals[labels] += paid if paid < upper_bound else math.inf
    lines = [["random", 5, counts.max(), 8, upper_bound], counts, *lines]
    text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    return text, [total if total < upper_bound else math.inf for total in totals.values()]


@infeasible_at_times
def test_every_labelling_costs_the_sum_of_its_tuples(tmp_path):
    for seed in range(60):
        text, expected = random_network(seed, [30, 1000][seed % 2])
        assert energies(cc.read(saved(tmp_path / "m.wcsp", text))) == expected


@infeasible_at_times
def test_toulbar2_finds_the_same_solutions_at_the_same_costs(tmp_path):
    texts = [random_network(seed, [35, 1000][seed % 2])[0] for seed in range(40)]
    texts += [  # which functions get a number, and tuples that are reused on other domains
        "m 2 2 4 999 2 2  -2 0 1 0 1 0 0 1  -2 0 1 0 -1  -2 0 1 0 1 1 1 100  2 0 1 0 -2\n",
        "m 2 2 3 999 2 2  -2 0 1 0 0  -2 0 1 0 1 1 1 100  2 0 1 0 -1\n",
        "m 4 2 3 999 1 1 2 2  -4 0 1 2 3 0 0  -4 0 1 2 3 0 1 0 0 1 1 100  4 0 1 2 3 0 -1\n",
        "m 5 3 2 999 1 1 1 2 3  -4 0 1 2 3 3 1 0 0 0 1 5  4 0 1 2 4 10 -1\n",
    ]
    solutions = {}
    for number, text in enumerate(texts):
        path = saved(tmp_path / f"{number}.wcsp", text)
        model = cc.read(path)
        priced = zip(labellings(model.label_counts), energies(model), strict=True)
        if allowed := {labels: energy for labels, energy in priced if energy < math.inf}:
            solutions[path] = allowed  # on the others, toulbar2 may give up while it reads
    assert toulbar2_solutions(solutions) == list(solutions.values())
    assert sum(map(len, solutions.values())) > 300


@pytest.mark.parametrize("name", ["4queens", "4queens-bis", "example", "warehouse", "zebra"])
def test_toulbar2_agrees_on_its_own_examples(name):
    path = Path(os.environ.get("WCSP_EXAMPLES", ""), f"{name}.wcsp")
    if not path.exists():
        pytest.skip("set WCSP_EXAMPLES to a folder with toulbar2's examples")
    model = cc.read(path)
    [solutions] = toulbar2_solutions([path])
    assert solutions
    assert {labels: model.energy(labels) for labels in solutions} == solutions


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("m.wcsp", WCSP),
        ("é m.WCSP", "\ufeff\r\n" + WCSP.replace("\n", " \r\n\r\n").strip()),
        ("m.wcsp", WCSP.replace(" ", "\t").replace("\n", "\r")),
        ("m.wcsp", WCSP.replace("\n", " ")),
        ("m.wcsp", "# a title\n#\n" + WCSP.replace("\n", " # 1 note\n")),
        ("m.wcsp.gz", gzip.compress(WCSP.encode(), mtime=0)),
        ("m.Wcsp.XZ", lzma.compress(WCSP.encode())),
        *(("m.wcsp", WCSP.replace("net", name)) for name in ("c", "c432.x", "404", "#1", "a#b", "réseau")),
    ],
)
def test_files_as_people_save_them(tmp_path, name, data):
    assert energies(cc.read(saved(tmp_path / name, data))) == ENERGIES


@pytest.mark.parametrize("block", [1, 2**22])
def test_a_huge_cost_just_below_the_upper_bound_is_allowed(tmp_path, monkeypatch, block):
    monkeypatch.setattr("cliquecut.io._text._BLOCK", block)
    bound = 5 * 10**17
    text = f"m 1 4 1 {bound}\n\n\n4\n1 0 {bound} 3\n0 {bound - 1}\n1 {bound + 1}\n2 3\n"
    assert energies(cc.read(saved(tmp_path / "m.wcsp", text))) == [5e17, math.inf, 3, math.inf]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("m 2 2 1 9\n2 2\n2 0 1 -1 salldiff var 9", "line 3: function 0 is given by the keyword 'salldiff'"),
        ("m 2 2 99 9\n2 2\n0 1 0\n2 0 1 -1\n>= 1 0", "line 5: function 1 is given by the keyword '>='"),
        ("m 2 9 1 9\n2 -9\n2 0 1 -1 disj 1 1 9", "line 2: found -9; .* interval domains"),
        ("m 2 2 0 9\n2 0", "line 2: found 0; expected a variable's number of labels"),
        ("my net 1 2 0 9\n2", "line 1: found 'net'; expected the number of variables"),
        (WCSP.replace("1 4", "1 four"), "line 4: found 'four'; expected the rest of function 0"),
        (WCSP.replace("1 4", "1 -4"), "line 4: found -4; expected a cost"),
        (WCSP.replace("1 4", "1 4.5"), "line 4: found 4.5; expected a cost"),
        (WCSP.replace("1 4", "2 4"), "line 4: found 2; expected one of that variable's labels"),
        (WCSP.replace("2 1 0 1", "2 2 0 1"), "line 5: found 2; expected a variable below 2"),
        (WCSP.replace("2 1 0 1", "2 1 1 1"), "line 5: .* different variables"),
        (WCSP + "0 1 0", "line 9: found 0; expected the end of the file after 3 functions"),
        (WCSP + "end", "line 9: found 'end'; expected the end of the file"),
        ("m 1 2 2 9\n2\n1 0 0 -1\n-1 0 1 0", "line 3: found -1; .* an earlier shared function"),
        ("m 2 2 2 9\n2 2\n-1 0 1 0\n2 0 1 0 -1", "line 4: .* of the same arity"),
        ("m 2 3 2 9\n2 3\n-1 0 1 0\n1 1 0 -1", "line 4: .* as many labels"),
    ],
)
def test_errors_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        cc.read(saved(tmp_path / "m.wcsp", text))


@infeasible_at_times
def test_a_damaged_file_gives_a_model_or_an_error_that_names_it(tmp_path):
    words = WCSP.split()
    for at in range(1, len(words)):
        with pytest.raises(ValueError, match=r"m\.wcsp"):
            cc.read(saved(tmp_path / "m.wcsp", " ".join(words[:at])))
        for word in ("0", "-1", "0.5", "nan", "inf", "-inf", "1e30", "-1e30", "1e308", "x"):
            try:
                cc.read(saved(tmp_path / "m.wcsp", " ".join([*words[:at], word, *words[at + 1 :]])))
            except ValueError as error:
                assert "m.wcsp" in str(error)


@pytest.mark.parametrize(
    ("n", "count", "n_functions", "message"),
    [
        (9, 10, 1, "table entries of function 0"),
        (16, 1000, 1, "table entries of function 0"),
        (7, 10, 30, "entries of all tables"),
        (40, 2, 1, "arity of function 0"),
    ],
)
def test_large_tables_are_refused_before_they_are_built(tmp_path, n, count, n_functions, message):
    function = f"{n} {' '.join(map(str, range(n)))} 1 0\n"
    text = f"m {n} {count} {n_functions} 9\n" + f"{count} " * n + function * n_functions
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match=message):
            cc.read(saved(tmp_path / "m.wcsp", text))
        assert tracemalloc.get_traced_memory()[1] < 2**28  # one buffer for reading the file
    finally:
        tracemalloc.stop()


def test_a_shared_table_counts_once(tmp_path):
    text = "m 4 20 2001 9999\n20 20 20 20\n-4 0 1 2 3 1 1\n1 2 3 4 0\n" + "4 3 2 1 0 2 -1\n" * 2000
    model = cc.read(saved(tmp_path / "m.wcsp", text))
    assert [model.energy([1, 2, 3, 4]), model.energy([4, 3, 2, 1])] == [4000, 1]


def test_evidence_and_warnings(tmp_path):
    path = saved(tmp_path / "m.wcsp", WCSP)
    assert energies(cc.read(path, {0: 1})) == [math.inf] * 3 + ENERGIES[3:]
    with pytest.warns(UserWarning, match="forbids every entry"):
        cc.read(saved(path, "m 2 2 1 9\n2 2\n2 0 1 9 0"))


@infeasible_at_times
@pytest.mark.parametrize("method", ["auto", "exact", "expansion", "trws"])
def test_results_hold_for_the_energy_under_the_upper_bound(tmp_path, method):
    statuses = set()
    for seed in range(20):
        text, expected = random_network(seed, 35)
        model = pickle.loads(pickle.dumps(cc.read(saved(tmp_path / "m.wcsp", text))))
        running = []
        results = [cc.solve(model, method, callback=running.append), cc.Incremental(model, method).solve()]
        for result in [*results, *cc.solve_many([model], method), *running]:
            assert result.energy == model.energy(result.labels)
            assert result.lower_bound <= min(expected)
            assert result.history[-1][1:] == (result.energy, result.lower_bound)
            assert all(energy < 35 or energy == math.inf for _, energy, _ in result.history)
            assert result.status != "optimal" or result.energy == min(expected) < math.inf
            assert result.status != "infeasible" or min(expected) == math.inf
        statuses.add(results[0].status)
    assert method not in ("auto", "exact") or statuses == {"optimal", "infeasible"}


def test_a_total_at_the_bound_is_not_infeasible_until_that_is_proved(tmp_path):
    model = cc.read(saved(tmp_path / "m.wcsp", WCSP.replace("50", "15")))
    stopped = cc.solve(model, init=[1, 1], time_limit=0)
    assert (stopped.energy, stopped.status) == (math.inf, "time_limit")
    assert cc.solve(model, init=[1, 1]).energy == 11


def test_the_bound_outlasts_evidence_edits_and_the_pairwise_form(tmp_path):
    path = saved(tmp_path / "m.wcsp", WCSP.replace("50", "15"))
    assert cc.solve(cc.read(path, {0: 1})).status == "infeasible"
    live = cc.Incremental(cc.read(path))
    live.fix(0, 1)
    assert live.solve().status == "infeasible"
    assert min(energies(live.model)) == math.inf
    live.release(0)
    assert live.solve().energy == 11
    for label_cost, least in [(3, 14), (4, math.inf)]:
        form = cc.pairwise_form(cc.read(path).add(cc.LabelCosts(label_cost)))
        assert min(energies(form.model)) == least


def test_blocks_keep_the_bound(tmp_path):
    pytest.importorskip("dask")
    model = cc.read(saved(tmp_path / "m.wcsp", "m 2 2 2 6\n2 2\n1 0 3 0\n1 1 3 0\n"))
    assert cc.solve(model, cc.Blocks()).energy == math.inf


def test_writing_warns_only_if_a_total_may_reach_the_bound(tmp_path, recwarn):
    cc.write(cc.read(saved(tmp_path / "m.wcsp", WCSP.replace("50", "22"))), tmp_path / "m.lg")
    assert not recwarn
    with pytest.warns(UserWarning, match="upper bound of 21"):
        cc.write(cc.read(saved(tmp_path / "m.wcsp", WCSP.replace("50", "21"))), tmp_path / "m.lg")
    assert energies(cc.read(tmp_path / "m.lg")) == ENERGIES


@pytest.mark.parametrize(("upper_bound", "status"), [(11, "infeasible"), (12, "optimal")])
def test_the_command_keeps_the_upper_bound(tmp_path, capsys, upper_bound, status):
    path = saved(tmp_path / "m.wcsp", WCSP.replace("50", str(upper_bound)))
    assert main(["solve", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["status"] == status
