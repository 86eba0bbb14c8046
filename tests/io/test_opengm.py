"""OpenGM's HDF5 files."""

import itertools
import math

import h5py
import numpy as np
import pytest
from reference import GROUPS, SIZES, random_case

import cliquecut as cc
from cliquecut.cli import main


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


@pytest.mark.parametrize(("kind", "indices", "size"), [(16000, [2, 2, 2], 4), (16006, [2, 2], 2)])
def test_an_empty_opengm_function_is_named(tmp_path, capsys, kind, indices, size):
    main(["solve", str(opengm(tmp_path / "m.h5", [2, 2], kind, indices, [np.inf] * size))])
    out, err = capsys.readouterr()
    assert "infeasible" in out
    assert "factor 0, on variables [0, 1]" in err
