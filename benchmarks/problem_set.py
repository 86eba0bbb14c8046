"""Benchmark energies that rest on third-party data, and so live outside the repository."""

import functools
import importlib.util
import os
import sys
from pathlib import Path

from benchmarks import energies

FOLDER = Path(os.environ.get("CLIQUECUT_PROBLEMS", Path(__file__).resolve().parents[2] / "shared"))
MISSING = "third-party data is absent; set CLIQUECUT_PROBLEMS to the folder with problems.py and data/"


@functools.cache
def load_problems():
    """The module `problems`, or None."""
    if not (FOLDER / "problems.py").exists():
        return None
    spec = importlib.util.spec_from_file_location("problems", FOLDER / "problems.py")
    module = sys.modules["problems"] = importlib.util.module_from_spec(spec)
    exec(
        compile(Path(spec.origin).read_text(), spec.origin, "exec"), module.__dict__
    )  # leaves no __pycache__
    return module


def available(names, problems):
    """Each name and its energy. Those that need absent data are skipped, with a note."""
    for name in names:
        if make := getattr(energies, name, None) or getattr(problems, name, None):
            yield name, make()
        else:
            skipped(name)


def skipped(what):
    print(f"Skipped {what}: {MISSING}", file=sys.stderr)
