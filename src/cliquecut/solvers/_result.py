"""What `solve` returns."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cliquecut._jit import Array

Status = Literal["optimal", "converged", "time_limit", "stopped", "infeasible", "running"]


class Record(NamedTuple):
    """The best energy and lower bound after `time` seconds."""

    time: float
    energy: float
    lower_bound: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The best labelling found, and what is known about it.

    Attributes:
        labels: an int32 array in the model's shape, with -1 outside the mask.
        energy: `model.energy(labels)`.
        lower_bound: no labelling has less energy; `-inf` if nothing is known.
        status: why the run ended. `"optimal"` and `"infeasible"` are proved. `"converged"` means that the
            method can do no more. `"time_limit"` and `"stopped"` (by the callback, Ctrl-C or a refused step)
            mean that it ended early. Only a callback sees `"running"`.
        method: the steps that ran, and any step that was "too large" to finish.
        history: `(time, energy, lower_bound)` at the start, at each improvement and at the end.
        ratio: ρ of SoSPD's guarantee `energy ≤ ρ · optimum`, where it was asked for and exists.

    Notes:
        `"optimal"` is proved up to rounding: `gap` is at most 1e-7 of the summed sizes of the costs that
        the labelling pays, and usually far less. With integer costs, a gap below 1 is a proof. A binary
        submodular model of pairs gets its minimum to float64's precision, however its costs range.

        Every bound is first lowered by what its arithmetic may have lost. If that leaves a wider gap,
        the status is `"converged"`.

    Examples:
        >>> model = cc.Model([[0, 3], [1, 0], [0, 3]]).add(cc.Potts(), [(0, 1), (1, 2)])
        >>> result = cc.solve(model)
        >>> result.labels.tolist()
        [0, 0, 0]
        >>> result.energy, result.lower_bound, result.gap
        (1.0, 1.0, 0.0)
    """

    labels: Array
    energy: float
    lower_bound: float
    status: Status
    method: str
    history: tuple[Record, ...]
    ratio: float | None = None

    @property
    def gap(self) -> float:
        """The most that could still be gained: `energy - lower_bound`."""
        return 0.0 if self.energy == self.lower_bound else self.energy - self.lower_bound

    @property
    def time(self) -> float:
        """Seconds spent solving, without compilation."""
        return self.history[-1].time

    def __repr__(self) -> str:
        bound = f", lower_bound={self.lower_bound:.10g}" if self.lower_bound > -math.inf else ""
        return (
            f"Result(status={self.status!r}, energy={self.energy:.10g}{bound}, method={self.method!r}, "
            f"time={self.time:.3g} s, labels of shape {self.labels.shape})"
        )
