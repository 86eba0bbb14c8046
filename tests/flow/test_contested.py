"""The cut of cliques that share tables, against brute force."""

import numpy as np
import pytest

from cliquecut._pace import no_check
from cliquecut.flow import _contested, _diffusion
from cliquecut.flow._contested import cut_shared_tables
from cliquecut.flow._diffusion import SharedTable

N_NODES = 14


def bits(size):
    """Return (2**size, size): bit j of each number."""
    return (np.arange(2**size)[:, None] >> np.arange(size)) & 1


def random_table(rng, size):
    """Return an even submodular table: concave functions of weighted counts, and a modular one."""
    table = bits(size) @ rng.integers(-9, 3, size)
    for _ in range(3):
        table += np.minimum(bits(size) @ rng.integers(6, size=size), rng.integers(1, 9))
    return 8 * table


def random_part(rng, dtype):
    size = rng.integers(1, 8)
    if rng.random() < 0.5:
        offsets = rng.permutation(8)[:size]
        count = N_NODES - offsets.max()
        scopes = np.empty((0, 0))
    else:
        offsets = np.zeros(size)
        count = rng.integers(1, 9)
        scopes = np.column_stack([rng.permutation(N_NODES)[:size] for _ in range(count)])
    return SharedTable(
        scopes.astype(np.uint32),
        offsets.astype(np.uint32),
        random_table(rng, size).astype(dtype),
        rng.integers(3, size=count).astype(dtype),
        np.empty((size, count), dtype),
    )


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("sweeps", "margins"), [(7, (0, 1, 1, 2)), (0, (0,) * 40), (1, (0,)), (1, ())])
def test_the_cut_is_the_smallest_minimum(monkeypatch, dtype, sweeps, margins):
    monkeypatch.setattr(_diffusion, "_SWEEPS", sweeps)
    monkeypatch.setattr(_contested, "_MARGINS", margins)
    rng = np.random.default_rng(sweeps)
    sets = bits(N_NODES)
    for _ in range(25):
        parts = [random_part(rng, dtype) for _ in range(rng.integers(1, 4))]
        excess = 8 * rng.integers(-25, 25, N_NODES) * rng.integers(2, size=N_NODES)
        costs = -sets @ excess
        for part in parts:
            members = part.members(np.arange(len(part.weights)))
            for scope, weight in zip(members.T, part.weights, strict=True):
                costs += weight * part.table[sets[:, scope] @ (1 << np.arange(len(scope)))]
        smallest = sets[costs == costs.min()].all(axis=0)
        assert cut_shared_tables(parts, excess.astype(dtype), no_check).tolist() == smallest.tolist()
