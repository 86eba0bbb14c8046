"""A sequence of solves that share one time limit, and that leave an answer after Ctrl-C."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import cliquecut as cc
from cliquecut._checks import integer, number
from cliquecut.vision._arrays import Array


@dataclass
class Job:
    """The options and the results of one call of `stereo`, `denoise`, `segment` or `scribble`.

    The first Ctrl-C only sets `interrupted`, so that the caller can make an output of the labels reached.
    `finish` then raises it again.
    """

    time_limit: float | None = None  # seconds, for all solves together
    progress: bool = False
    threads: int | None = None
    output: Array | None = None  # set by `finish`
    results: list[cc.Result] = field(default_factory=list)
    interrupted: bool = False

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            number("time_limit", self.time_limit, minimum=0, finite=False)
        if self.threads is not None:
            integer("threads", self.threads, minimum=1)

    def solve(
        self,
        model: cc.Model,
        method: str | cc.Solver,
        *,
        share: float = 1,
        init: Any = None,
        last_step: str | None = None,
    ) -> Array:
        """Solve a model within a share of the time that is left, and return its labels.

        Args:
            last_step: a name in `Result.method`. The solve counts as converged once it goes on past that.
        """
        seconds = None
        if self.interrupted:
            seconds = 0.0
        elif self.time_limit is not None:
            seconds = max(0.0, self.time_limit - self.time) * share

        def has_gone_on(result: cc.Result) -> bool:
            return last_step in result.method.split("+")[:-1]

        def solve() -> cc.Result:
            result = cc.solve(
                model,
                method,
                init=init,
                time_limit=seconds,
                threads=self.threads,
                progress=self.progress,
                callback=None if last_step is None else has_gone_on,
            )
            return replace(result, status="converged") if has_gone_on(result) else result

        return self._record(solve)

    def _record(self, solve: Callable[[], cc.Result]) -> Array:
        """Call `solve`, keep its result even after Ctrl-C, and return the labels."""
        try:
            result = solve()
        except KeyboardInterrupt as interrupt:
            if self.interrupted or not hasattr(interrupt, "result"):
                raise
            result = interrupt.result
            self.interrupted = True
        self.results.append(result)
        return result.labels

    def finish(self, output: Array) -> Array:
        """Store and return the output. After Ctrl-C, raise `KeyboardInterrupt` with it as `result`."""
        self.output = output
        if self.interrupted:
            interrupt = KeyboardInterrupt()
            interrupt.result = output  # type: ignore[attr-defined]
            raise interrupt
        return output

    @property
    def time(self) -> float:
        """The seconds spent solving so far."""
        return sum(result.time for result in self.results)
