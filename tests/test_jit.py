"""The private parts of Numba that the package uses. These must pass before its version cap is raised."""

import ast
import collections
import cProfile
import os
import subprocess
import sys
import types
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import overload, register_jitable

import cliquecut as cc
from cliquecut import _jit
from cliquecut._jit import bits_float, call_address, fingerprint, float_bits, multiply_add, read_only
from cliquecut._jit._cache import KernelCache
from cliquecut.solvers._clock import CLOCK


def test_only_one_package_imports_numbas_insides():
    for path in Path(cc.__file__).parent.rglob("*.py"):
        if path.parent.name != "_jit":
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    names = [f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names]
                    inside = {name for name in names if name.startswith(("numba.", "llvmlite"))}
                    assert inside <= {"numba.extending.is_jitted"}, path


def test_a_profiler_does_not_change_the_fingerprint():
    double = _jit.kernel(lambda x: 2 * x)
    before = fingerprint(double)
    assert (double(1), cProfile.Profile().runcall(double, 2)) == (2, 4)
    assert fingerprint(double) == before


def test_intrinsics():
    @_jit.kernel
    def run(values):
        return float_bits(values[0]), bits_float(1), multiply_add(2.0, 3.0, 4.0), _jit.least(values)

    values = np.array([1.5, -2.0, np.inf])
    assert run(values) == (values.view(np.int64)[0], 5e-324, 10, -2)


def test_kernels_have_no_reference_counting():
    with pytest.raises(Exception, match="NRT"):
        _jit.kernel(lambda n: np.zeros(n)[0])(3)


@pytest.mark.parametrize("decorator", [_jit.helper, _jit.subroutine])
def test_a_helper_runs_and_raises_with_no_machine_code_of_its_own(decorator):
    @decorator
    def halve(value):
        if value < 0:
            raise ValueError("negative")
        return value / 2

    twice = _jit.kernel(lambda value: halve(halve(value)))
    assert twice(10.0) == 2.5
    with pytest.raises(ValueError, match="negative"):
        twice(-1.0)
    (compiled,) = halve.overloads.values()
    assert not compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def test_a_read_only_array_cannot_be_written():
    def write(array):
        read_only(array)[0] = 2

    assert numba.njit(lambda n: read_only(np.ones(n)).sum())(2) == 2
    with pytest.raises(numba.TypingError, match="readonly"):
        numba.njit(write)(np.ones(2))


def test_a_call_by_address_runs_and_raises():
    @_jit.kernel
    def store(out, value):
        if value < 0:
            raise ValueError("negative")
        out[0] = value

    call = _jit.kernel(lambda address, out, value: call_address(address, (out, value)))
    address, out = _jit.address_of(store, (numba.float64[::1], numba.float64)), np.zeros(1)
    call(address, out, 4.0)
    assert out[0] == 4
    with pytest.raises(ValueError, match="negative"):
        call(address, out, -1.0)


Left, Right = collections.namedtuple("Left", "a"), collections.namedtuple("Right", "a")


def chooser(factor):
    return _jit.by_type({Left: lambda side: side.a, Right: lambda side: factor * side.a})


def test_a_helper_is_chosen_by_type():
    choose = chooser(2)
    assert _jit.kernel(lambda left, right: choose(left) + choose(right))(Left(1), Right(10)) == 21
    assert fingerprint(choose) == fingerprint(chooser(2)) != fingerprint(chooser(3))


def test_the_clock_sees_the_compiler():
    seen = []

    def probe():
        raise NotImplementedError

    @overload(probe)
    def _():
        seen.append(CLOCK.is_compiling)
        return lambda: 0

    assert numba.njit(lambda: probe())() == 0
    assert set(seen) == {True} and not CLOCK.is_compiling
    assert _jit.is_overloaded(probe)
    assert not _jit.is_overloaded(register_jitable(lambda: 0)) and not _jit.is_overloaded(lambda: 0)


SOURCE = """
import collections, numpy as np
from cliquecut._jit import helper, kernel
LIMIT, TABLE, UNUSED = 1, np.array([1, 2]), 5
Pair = collections.namedtuple("Pair", "a b")
@helper
def inner(x, step=1):
    return min(x + step, LIMIT) + TABLE[0] + Pair(3, 4).a + other.SHIFT
@kernel
def outer(x):
    return inner(x)
"""


def outer(source=SOURCE, shift=0):
    scope = {"__name__": "example", "other": types.ModuleType("other")}
    scope["other"].SHIFT = shift
    exec(source, scope)
    return scope["outer"]


@pytest.mark.parametrize(
    "edit",
    [
        ("= 1,", "= 2,"),
        ("= 1,", "= 1.0,"),
        ("[1, 2]", "[2, 2]"),
        ("a b", "b a"),
        ("min(", "max("),
        ("step=1", "step=2"),
        ("3, 4", "4, 3"),
        ("@helper", "@kernel"),
    ],
)
def test_the_fingerprint_covers_what_a_kernel_reaches(edit):
    assert fingerprint(outer(SOURCE.replace(*edit))) != fingerprint(outer())


def test_the_fingerprint_covers_modules_and_fields_but_not_unreached_code():
    assert fingerprint(outer("# a comment" + SOURCE.replace(", 5", ", 6"))) == fingerprint(outer())
    assert fingerprint(outer(shift=1)) != fingerprint(outer())
    one, other = (numba.typeof((collections.namedtuple("Pair", f)(1, 2.0),)) for f in ("a b", "b a"))
    assert fingerprint(one) != fingerprint(other)


def test_every_kernel_has_the_same_fingerprint_in_each_process():
    job = """
import sys, cliquecut.cli
from cliquecut._jit import fingerprint
for name, module in sorted(sys.modules.items()):
    for key, value in vars(module).items() if name.startswith("cliquecut.") else ():
        if hasattr(value, "py_func"):
            print(name, key, fingerprint(value))
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", job], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert b"total_cost" in first and first.splitlines() == second.splitlines()


@pytest.fixture
def is_cached(tmp_path, monkeypatch):
    """Run a fresh copy of a kernel, and tell whether it came from the cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def successor(x):
        return x + 1

    def run():
        fresh = _jit.kernel(successor)
        fresh._cache = KernelCache(fresh)
        assert fresh(1) == 2
        return bool(fresh.stats.cache_hits)

    return run


def test_a_damaged_file_is_replaced(is_cached, tmp_path):
    assert [is_cached(), is_cached()] == [False, True]
    (path,) = tmp_path.rglob("*.nbc")
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 500, len(good) // 2)]
    for damaged in (b"", good[:100], *flipped):
        path.write_bytes(damaged)
        assert [is_cached(), is_cached()] == [False, True]


@pytest.mark.parametrize("setting", ["OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "BOUNDSCHECK"])
def test_settings_of_the_compiler_are_in_the_key(is_cached, monkeypatch, setting):
    is_cached()
    value = getattr(numba.config, setting)
    monkeypatch.setattr(numba.config, setting, type(value or 0)(not value))
    assert not is_cached()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no user database")
def test_without_a_home_nothing_is_cached(is_cached, monkeypatch, tmp_path):
    for name in ("HOME", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert [is_cached(), is_cached()] == [False, False] and not list(tmp_path.iterdir())
