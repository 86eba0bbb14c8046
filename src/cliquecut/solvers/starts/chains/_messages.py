"""TRW-S (Kolmogorov, 2006) whose trees are the whole rows and columns of a second-order prior."""

from collections.abc import Iterator

import numpy as np

from cliquecut._jit import Array
from cliquecut._jit.vectors import new_blocks, numbers_of
from cliquecut._memory import spare_bytes
from cliquecut._pace import Check, paced
from cliquecut.model._rows import DenseRows
from cliquecut.solvers.starts.chains._lines import Line
from cliquecut.solvers.starts.chains._sweeps import (
    BACKWARD,
    FORBIDDEN,
    FORWARD,
    LANES,
    Chains,
    Scratch,
    choose,
    sweep,
    write_unaries,
)

# The units that one jump on every line costs. A variable is in three cliques of each line, so its unary
# costs are clipped just above three times this, and a belief stays within 16 bits.
_ALL_JUMPS = 4000
_CEILING = 3.1 * _ALL_JUMPS
_STEP = 2**23  # numbers of messages between checks of the clock: some milliseconds


def message_bytes(rows: DenseRows, n_lines: int, steepest: int) -> int:
    """Return about how much memory the messages and the unary costs take."""
    n_rows = len(rows.entries) * (n_lines * (2 * steepest + 1) + 1)
    return 2 * LANES * _n_blocks(rows, steepest) * n_rows


def _n_blocks(rows: DenseRows, steepest: int) -> int:
    n_labels: int = rows.entries.shape[1]
    return -(-(n_labels + steepest) // LANES)


def _blocks(count: int) -> Array:
    return new_blocks(count, np.int16, LANES)


def _repeated(units: Array) -> Array:
    """Return a block for each number, which has it in every lane."""
    blocks = _blocks(units.size)
    numbers_of(blocks)[:] = np.rint(units).repeat(LANES)
    return blocks


class ChainMessages:
    """Messages for slopes of up to `steepest` labels. They see no terms but the lines, and give no bound."""

    def __init__(self, rows: DenseRows, lines: list[Line], steepest: int, check: Check) -> None:
        needed = message_bytes(rows, len(lines), steepest)
        spare_bytes(needed, 0, "passing messages along rows and columns", "'sospd' needs less")
        self._n_variables = n_variables = len(rows.entries)
        self._check = check
        self._has_swept = False

        n_slopes = 2 * steepest + 1
        n_blocks = _n_blocks(rows, steepest)
        per_cost = _ALL_JUMPS / sum(line.jump for line in lines)
        first = len(lines[0].bends) // 2 - steepest
        kept = slice(first, first + n_slopes)
        bends = per_cost * np.array([line.bends[kept, kept] for line in lines])
        jumps = per_cost * np.array([line.jump for line in lines])
        self._savings = jumps[:, None, None] - bends
        _, before, after = np.nonzero(self._savings)
        steps = np.array([line.step for line in lines], np.int64)
        margin = int(steps.max()) + 1
        self._chains = Chains(
            n_blocks,
            n_slopes,
            int(np.abs(after - before).max()),
            steps,
            np.stack([line.weights for line in lines], axis=1),
            _repeated(jumps),
            _repeated(np.stack([bends.transpose(0, 2, 1), bends])),
            _blocks(n_variables * n_blocks),
            _blocks((margin + n_variables + 1) * len(lines) * n_slopes * n_blocks),
            margin,
        )
        decided = _blocks(n_slopes * n_blocks + 2)
        self._scratch = Scratch(
            _blocks(n_slopes),
            _blocks(len(lines) * n_blocks * (n_slopes + 1)),
            _blocks(len(lines) * n_blocks),
            _blocks(n_blocks),
            decided,
            numbers_of(decided),
        )
        costs = np.empty(rows.entries.shape[1])
        unary = numbers_of(self._chains.unary).reshape(n_variables, -1)
        for start, stop in self._spans(FORWARD):
            write_unaries(rows, start, stop, per_cost, _CEILING, costs, unary)
        # A shifted row reaches into the padding of the message before it, which may not have been sent yet.
        messages = numbers_of(self._chains.messages).reshape(-1, n_slopes * n_blocks * LANES)
        for some in paced(len(messages), check):
            messages[some, -steepest:] = FORBIDDEN

    def _spans(self, way: int) -> Iterator[tuple[int, int]]:
        """Yield the starts and stops of runs of variables, and check the clock before each."""
        chains = self._chains
        n_variables = self._n_variables
        length = max(1, _STEP // (len(chains.steps) * chains.n_slopes * chains.n_blocks * LANES))
        for start in range(0, n_variables, length)[::way]:
            self._check()
            yield start, min(start + length, n_variables)

    def iterate(self, certainty: float = 0.0) -> None:
        """Sweep there and back. The first time, the way back is enough to read labels from.

        Args:
            certainty: at 0 the lines split each belief, as in TRW-S. At 1 each gets all of it, as in belief
                propagation.
        """
        share = certainty + (1 - certainty) / len(self._chains.steps)
        for way in (FORWARD, BACKWARD) if self._has_swept else (BACKWARD,):
            for start, stop in self._spans(way):
                sweep(self._chains, start, stop, way, share, self._scratch)
        self._has_swept = True

    def labels(self) -> Array:
        """Read (n_variables,) labels from the last iteration."""
        labels = np.zeros(self._n_variables, np.int32)
        for start, stop in self._spans(FORWARD):
            choose(self._chains, start, stop, self._savings, self._scratch, labels)
        return labels
