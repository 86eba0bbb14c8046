"""UAI evidence: observed labels.

A file is a count and its (variable, label) pairs, with or without a leading sample count of 1. A lone 0 is no
evidence, and an empty file is an error.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cliquecut._checks import integer
from cliquecut._jit import Array
from cliquecut.io._builder import ModelBuilder
from cliquecut.io._text import Numbers


def observe(builder: ModelBuilder, evidence: Path | Mapping[int, int]) -> None:
    """Check the evidence, and apply it."""
    if isinstance(evidence, Path):
        variables, labels = _read(evidence, builder.counts)
    else:
        pairs = [
            (integer("a variable of evidence", i, minimum=0), integer(f"evidence[{i}]", label, minimum=0))
            for i, label in evidence.items()
        ]
        for i, label in pairs:
            if i >= len(builder.counts) or label >= builder.counts[i]:
                raise ValueError(
                    f"evidence gives variable {i} the label {label}, which the model does not have"
                )
        variables, labels = np.array(pairs, np.int64).reshape(-1, 2).T
    builder.observe(variables, labels)


def _read(path: Path, counts: Array) -> tuple[Array, Array]:
    """Read an evidence file, and return the observed variables and their labels.

    The file holds a count and that many (variable, label) pairs. UAI's older layout puts the number of
    samples before those, and so is known by its even length.
    """
    numbers = Numbers(path)
    size = len(numbers.values)
    if not size:
        raise ValueError(f"{path} is empty; expected the number of observations, which is 0 for none")
    start = int(size % 2 == 0)
    if start and numbers.values[0] != 1:
        raise numbers.fault(0, "a count followed by that many pairs, or 1 sample of that form")
    n_pairs = size // 2 - start
    if numbers.values[start] != n_pairs:
        raise numbers.fault(start, f"the number of (variable, label) pairs that follow, which is {n_pairs}")
    places = np.arange(start + 1, size, 2)
    variables = numbers.integers(places, 0, len(counts), f"a variable below {len(counts)}")
    labels = numbers.integers(places + 1, 0, counts[variables], "one of that variable's labels")
    last = np.zeros(len(counts), np.int64)
    last[variables] = labels
    numbers.require(
        places + 1, labels == last[variables], "the same label as where that variable is observed again"
    )
    return variables, labels
