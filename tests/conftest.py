import math
import os
import signal

# Kernels run with bounds checks in the tests, unless NUMBA_BOUNDSCHECK=0 is set.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

import pytest
from hypothesis import settings

from benchmarks.problem_set import MISSING, load_problems

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell's background job starts with SIGINT ignored, and Python then leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def problems():
    return load_problems() or pytest.skip(MISSING)


@pytest.fixture
def callbacks_at_steps_only(monkeypatch):
    """On a slow machine the clock would otherwise have a callback heard before the first step."""
    monkeypatch.setattr("cliquecut.solvers._control._CALLBACK_INTERVAL", math.inf)


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Take the paths of large models on ones small enough to check."""
    monkeypatch.setattr("cliquecut.moves.network._layout._SMALL", 1)
    monkeypatch.setattr("cliquecut.moves.network._layout._SHIFT", 1)
    monkeypatch.setattr("cliquecut.moves.network._selection._SELECTION", 5)
