"""Sum-product decoding of parity checks (Gallager, 1962).

A flip breaks or mends every check of its variable, so moves and annealing find no slope to follow.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut._pace import Check
from cliquecut.model._cliques import Cliques
from cliquecut.problem._problem import Problem
from cliquecut.problem._tables import USER_FUNCTION_ERRORS, folded_unary

_PROBES = 12  # random labellings at which a clique must cost what its parity says
_ITERATIONS = 200  # near a code's threshold, few words that are still undecoded by then ever are
# The mean size of a log-likelihood ratio near the threshold of a code of rate 1/2. Costs in other units than
# nats are scaled to it.
_USUAL_EVIDENCE = 3.2
_SUREST = 1 - 1e-12  # the largest mean of a spin, which keeps messages finite
_VAGUEST = 1e-15  # the least size of such a mean, so that one can divide by it


class Checks(NamedTuple):
    """Cliques of one size, whose costs depend only on the parity of their labels."""

    members: Array  # (size, n_checks)
    odd_costs: Array  # (n_checks,) the cost of odd parity less that of even; may be inf or -inf


def parity_checks(problem: Problem, check: Check) -> list[Checks]:
    """Return the cliques that seem to be checks, if they are most of the cliques of three or more."""
    parts = [part for part in problem.parts() if part.size > 1]
    try:
        found = [_checks_among(part, check) for part in parts]
    except USER_FUNCTION_ERRORS:
        return []
    n_cliques = sum(np.count_nonzero(part.present) for part in parts if part.size > 2)
    n_checks = sum(len(checks.odd_costs) for checks in found if len(checks.members) > 2)
    return found if 2 * n_checks > n_cliques else []


def _checks_among(part: Cliques, check: Check) -> Checks:
    rng = np.random.default_rng(0)
    ids = part.ids()
    labels = np.zeros((part.size, len(ids)), np.int32)
    even = part.costs(ids, labels)
    labels[0] = 1
    odd = part.costs(ids, labels)
    left = np.flatnonzero(even != odd)
    for _ in range(_PROBES):
        check()
        probe = rng.integers(2, size=(part.size, len(left)))
        expected = np.where(probe.sum(axis=0) % 2, odd[left], even[left])
        left = left[part.costs(ids[left], probe) == expected]
    return Checks(part.members(ids[left]), odd[left] - even[left])


def decode(problem: Problem, all_checks: list[Checks], check: Check) -> tuple[Array, bool]:
    """Return a labelling, (n_variables,), and whether it gives every check its cheaper parity."""
    unary = folded_unary(problem.unary, problem.parts(), check)
    with np.errstate(invalid="ignore"):
        evidence = np.nan_to_num(unary[:, 1] - unary[:, 0], posinf=math.inf, neginf=-math.inf)
    labels, is_decoded = _sum_product(evidence, all_checks, 1.0, check)
    sizes = np.abs(evidence[np.isfinite(evidence) & (evidence != 0)])
    if not is_decoded and len(sizes):
        labels, is_decoded = _sum_product(evidence, all_checks, sizes.mean() / _USUAL_EVIDENCE, check)
    inside = problem.unary.inside
    return labels if inside is None else labels * inside, is_decoded


def _sum_product(
    evidence: Array, all_checks: list[Checks], temperature: float, check: Check
) -> tuple[Array, bool]:
    """Pass messages until all checks hold. `evidence`, (n,), is label 1's cost less label 0's."""
    priors = evidence / temperature
    beliefs = priors
    strengths = [_SUREST * np.tanh(checks.odd_costs / (2 * temperature)) for checks in all_checks]
    all_messages = [np.zeros(checks.members.shape) for checks in all_checks]
    for _ in range(_ITERATIONS):
        check()
        updated = priors.copy()
        for checks, strength, messages in zip(all_checks, strengths, all_messages, strict=True):
            means = np.tanh((beliefs[checks.members] - messages) / 2)
            means[np.abs(means) < _VAGUEST] = _VAGUEST
            messages[:] = 2 * np.arctanh(strength * means.prod(axis=0) / means)
            updated += np.bincount(checks.members.ravel(), messages.ravel(), len(priors))
        beliefs = updated
        labels = (beliefs < 0).astype(np.int32)
        if all(_hold(checks, labels) for checks in all_checks):
            return labels, True
    return labels, False


def _hold(checks: Checks, labels: Array) -> bool:
    return bool((labels[checks.members].sum(axis=0) % 2 == (checks.odd_costs < 0)).all())
