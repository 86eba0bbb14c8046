"""Neither a lack of memory nor Ctrl-C loses anything, and nothing outlives its last reference."""

import gc
import itertools
import sys

import numpy as np
import pytest

import cliquecut as cc
from cliquecut._memory import ShortOfMemory
from cliquecut.problem._problem import Problem
from cliquecut.solvers._drive import METHODS


def grid(n_labels, potential, weight, side=10):
    unary = np.random.default_rng(0).random((side, side, n_labels))
    return cc.Model(unary).add(potential, cc.Neighbors(8), weight)


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [MemoryError, ShortOfMemory])
@pytest.mark.parametrize(
    ("place", "model", "step"),
    [
        ("solvers.auto._steps.roof_dual", grid(2, cc.Potts(), -0.3), "roof duality"),
        ("solvers.auto._steps.potts_graph", grid(3, cc.Potts(), -1), "annealing"),
        ("factors._build.spare_bytes", grid(5, cc.TruncatedQuadratic(4), 0.1), "trws"),
    ],
)
def test_the_default_goes_on_without_a_step_and_says_so(place, model, step, error, monkeypatch):
    monkeypatch.setattr("cliquecut.solvers.auto._facts.MEDIUM", 0)
    monkeypatch.setattr(f"cliquecut.{place}", failing(error))
    result = cc.solve(model)
    assert f"{step} too large" in result.method and result.method.endswith("(short of memory)")
    assert result.energy == model.energy(result.labels) <= cc.solve(model, "expansion").energy


@pytest.mark.parametrize("method", ["auto", "expansion", "swap", "fusion", "sospd", "trws", "bp", "exact"])
def test_running_out_of_memory_keeps_the_best_labelling(method, callbacks_at_steps_only):
    model, seen = grid(5, cc.TruncatedQuadratic(4), 0.1), []

    def run_out_from_the_third_step_on(so_far):
        seen.append(so_far.energy)
        if len(seen) >= 3:
            raise MemoryError

    result = cc.solve(model, method, callback=run_out_from_the_third_step_on)
    assert result.energy == model.energy(result.labels) <= min(seen)
    assert result.status == "stopped" and "short of memory" in result.method


class Interrupter:
    """Raises KeyboardInterrupt at the n-th place where Python would look for a signal."""

    def __init__(self, n):
        self.left = n

    def __call__(self, frame, event, _):
        if event in ("call", "c_return") and "cliquecut" in frame.f_globals.get("__name__", ""):
            self.left -= 1
            if self.left == 0:
                raise KeyboardInterrupt


def is_interrupted(n, action):
    try:
        sys.setprofile(Interrupter(n))
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("action", ["solve", "fix", "set_unary", "set_weights"])
def test_ctrl_c_anywhere_leaves_an_incremental_right(action, tiny_chunks):
    rng = np.random.default_rng(0)
    live = cc.Incremental(grid(2, cc.Potts(), 0.1, side=4), threads=1)
    actions = {
        "solve": live.solve,
        "fix": lambda: live.fix(rng.integers(4), rng.integers(2)),
        "set_unary": lambda: live.set_unary(rng.integers(4), rng.random(2)),
        "set_weights": lambda: live.set_weights(0, 0.2 * rng.random()),
    }
    live.solve()
    for n in itertools.count(1, 23 if action == "solve" else 5):
        live.release(...)
        live.set_unary(rng.integers(4), rng.random((4, 2)))
        was_interrupted = is_interrupted(n, actions[action])
        result, model = live.solve(), live.model
        assert result.energy == model.energy(result.labels)
        assert result.energy == pytest.approx(cc.solve(model, "expansion").energy)
        if not was_interrupted:
            break
    assert n > 1


@pytest.mark.parametrize("method", [*METHODS, "incremental"])
def test_a_solved_model_is_freed_without_the_collector(method):
    def solve():
        model = grid(3, cc.TruncatedQuadratic(3), 0.1, side=5).add(cc.LabelCosts(0.5))
        if method == "incremental":
            cc.Incremental(model).solve()
        else:
            cc.solve(model, method)

    def count_problems():
        return sum(type(each) is Problem for each in gc.get_objects())

    solve()  # compiling leaves cycles of its own
    gc.collect()
    gc.disable()
    try:
        before = count_problems()
        solve()
        assert count_problems() == before
    finally:
        gc.enable()
