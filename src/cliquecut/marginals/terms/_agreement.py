"""The expected costs of robust Pⁿ cliques, and of Potts cliques, which have a tolerance of 1.

A group's *dissent* from a label is the number of its members that have another. The group costs its weight,
less a reward of `slope · (tolerance - dissent)` for the label where that is greatest, if it is positive.
So a member that takes a label is paid the slope, times the chance that the others' dissent is tolerated.

That chance is exact for small groups, and for a tolerance of at most 1. Otherwise the dissent is taken to be
normally distributed. If the tolerance is over half the group, two labels can earn a reward at once; a label
must then beat the reward that its best rival gets at its mean dissent, which is an approximation too.
"""

import math
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array, f64, helper, subroutine
from cliquecut._pace import by_work, no_check
from cliquecut.marginals.terms._pairs import LARGEST_FACTOR
from cliquecut.model._groups import Groups

# The most members of a group whose dissent is counted exactly. That takes members² · tolerance steps a label.
LARGEST_EXACT = 16
# A group is on its plateau if its likeliest label is tolerated less often than this. A round choice.
_PLATEAU_CHANCE = 0.01
_SMALLEST_PROBABILITY = 1e-38  # about the least normal float32; it keeps logarithms finite
_MEMBERS_PER_STEP = 2**20  # between chances for Ctrl-C; a round choice
_NO_LABEL = -1
_SMALL = -1  # in place of a group's row of the tallies

# The tallies of a large group, for each label: sums over its members.
_MEAN = 0  # of the dissent
_VARIANCE = 1  # of the dissent
_LOG_UNANIMITY = 2  # the logarithm of the chance of no dissent; kept only for a tolerance of at most 1


class Agreements(NamedTuple):
    """All groups of a problem, by group and by variable, with their running tallies."""

    member_start: Array  # int64 (groups + 1,)
    members: Array  # int64 (memberships,): each group's distinct members
    member_votes: Array  # float64 (memberships,): how often the group lists that member
    group_start: Array  # int64 (n + 1,)
    groups: Array  # int64 (memberships,): each variable's groups
    group_votes: Array  # float64 (memberships,)
    sizes: Array  # float64 (groups,): all votes
    tolerances: Array  # float64 (groups,)
    weights: Array  # float64 (groups,)
    gamma: Array  # float64 (any rows, labels): the share of the weight that agreeing on a label still costs
    gamma_rows: Array  # int64 (groups,)
    tally_rows: Array  # int64 (groups,), or `_SMALL`
    tallies: Array  # float64 (large groups, 3, labels), written
    goals: Array  # int64 (groups,), written: the label that a group is jumping to, or `_NO_LABEL`


def as_agreements(all_groups: list[Groups], n: int, n_labels: int) -> Agreements:
    """Join the groups of all terms of a problem with n variables."""
    from scipy.sparse import csr_array

    def joined(arrays: list[Array], dtype: type) -> Array:
        return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype)

    sizes = joined([groups.sizes for groups in all_groups], np.int64)
    members = joined([groups.members for groups in all_groups], np.int64)
    by_group = csr_array((np.ones(len(members)), members, np.append(0, sizes.cumsum())), (len(sizes), n))
    by_variable = by_group.tocsc()
    by_variable.sum_duplicates()
    by_group = by_variable.tocsr()

    gamma_rows = []
    n_rows = 0
    for groups in all_groups:
        gamma_rows.append(n_rows + np.arange(len(groups.weights)) % len(groups.gamma))
        n_rows += len(groups.gamma)
    is_large = np.diff(by_group.indptr) > LARGEST_EXACT
    weights = joined([groups.weights for groups in all_groups], np.float64)
    return Agreements(
        member_start=by_group.indptr.astype(np.int64),
        members=by_group.indices.astype(np.int64, copy=False),
        member_votes=by_group.data,
        group_start=by_variable.indptr.astype(np.int64),
        groups=by_variable.indices.astype(np.int64, copy=False),
        group_votes=by_variable.data,
        sizes=sizes.astype(np.float64),
        tolerances=joined([groups.tolerance for groups in all_groups], np.float64),
        weights=weights.clip(-LARGEST_FACTOR, LARGEST_FACTOR),
        gamma=np.concatenate([np.empty((0, n_labels)), *(groups.gamma for groups in all_groups)]),
        gamma_rows=joined(gamma_rows, np.int64),
        tally_rows=np.where(is_large, is_large.cumsum() - 1, _SMALL),
        tallies=np.zeros((np.count_nonzero(is_large), 3, n_labels)),
        goals=np.full(len(sizes), _NO_LABEL),
    )


def work_of_groups(agreements: Agreements) -> Array:
    """Return about how many operations each variable's groups take for one label, (n,)."""
    exact_work = np.diff(agreements.member_start) * np.ceil(agreements.tolerances)
    work = np.where(agreements.tally_rows == _SMALL, exact_work, LARGEST_EXACT)
    running = np.append(0, work[agreements.groups].cumsum())
    return np.diff(running[agreements.group_start])


def choose_jumps(agreements: Agreements, probabilities: Array) -> None:
    """Set `goals`, given the tallies of `probabilities` (n, labels).

    A large group with too much dissent is on a plateau: no member gains by changing alone. It jumps to its
    likeliest label if pulling all members there at once lowers the free energy.
    """
    from scipy.special import ndtr

    agreements.goals[:] = _NO_LABEL
    large = np.flatnonzero(agreements.tally_rows != _SMALL)
    labels = agreements.tallies[:, _MEAN].argmin(axis=1)
    mean, variance, _ = agreements.tallies[np.arange(len(large)), :, labels].T
    tolerances = agreements.tolerances[large]
    rewards = agreements.weights[large] * (1 - agreements.gamma[agreements.gamma_rows[large], labels])
    chances = ndtr((tolerances - mean) / np.sqrt(np.abs(variance) + _SMALLEST_PROBABILITY))
    stuck = np.flatnonzero((chances < _PLATEAU_CHANCE) & (rewards > 0))
    counts = np.diff(agreements.member_start)[large[stuck]]
    for batch in by_work(counts, _MEMBERS_PER_STEP, no_check):
        rows = stuck[batch]
        owner = np.arange(len(rows)).repeat(counts[batch])
        shifts = agreements.member_start[large[rows]] - (counts[batch].cumsum() - counts[batch])
        places = np.arange(len(owner)) + shifts[owner]
        agrees = probabilities[agreements.members[places], labels[rows][owner]].astype(np.float64)
        pulls = (rewards[rows] / tolerances[rows])[owner] * agreements.member_votes[places]
        with np.errstate(divide="ignore"):
            rises = -np.logaddexp(np.log(agrees), np.log1p(-agrees) - pulls)
        jumping = rows[np.bincount(owner, rises, len(rows)) < rewards[rows]]
        agreements.goals[large[jumping]] = labels[jumping]


@subroutine
def tally(agreements: Agreements, u: int, probabilities: Array, sign: float) -> None:
    """Add variable u to the tallies of its large groups, or take it out if `sign` is -1."""
    row = probabilities[u]
    for place in range(agreements.group_start[u], agreements.group_start[u + 1]):
        g = agreements.groups[place]
        if agreements.tally_rows[g] == _SMALL:
            continue
        tallies = agreements.tallies[agreements.tally_rows[g]]
        votes = agreements.group_votes[place]
        for a in range(tallies.shape[1]):
            dissent = 1.0 - row[a]
            tallies[_MEAN, a] += sign * votes * dissent
            tallies[_VARIANCE, a] += sign * votes * votes * dissent * row[a]
        if agreements.tolerances[g] <= 1:
            for a in range(tallies.shape[1]):
                tallies[_LOG_UNANIMITY, a] += sign * math.log(max(f64(row[a]), _SMALLEST_PROBABILITY))


@subroutine
def _counted_votes(
    agreements: Agreements,
    g: int,
    u: int,
    label: int,
    probabilities: Array,
    room: float,
    votes: float,
    chances: Array,
) -> float:
    """Return the expectation of `clip(room - dissent, 0, votes)`, over the members of group g other than u.

    `chances` is scratch space for the distribution of the dissent, with an entry for each value below `room`.
    """
    n_values = math.ceil(room)
    chances[0] = 1.0
    for dissent in range(1, n_values):
        chances[dissent] = 0.0
    for place in range(agreements.member_start[g], agreements.member_start[g + 1]):
        if agreements.members[place] != u:
            agrees = f64(probabilities[agreements.members[place], label])
            step = int(agreements.member_votes[place])
            for dissent in range(n_values - 1, -1, -1):
                chances[dissent] *= agrees
                if dissent >= step:
                    chances[dissent] += chances[dissent - step] * (1 - agrees)
    total = 0.0
    for dissent in range(n_values):
        total += chances[dissent] * min(room - dissent, votes)
    return total


@helper
def _estimated_votes(mean: float, variance: float, room: float, votes: float) -> float:
    """Approximate the expectation of `clip(room - dissent, 0, votes)` for a normally distributed dissent."""
    ramp = min(votes, room)
    # The ramp counts as a step at a uniformly random place, whose variance is ramp² / 12.
    excess = (mean + ramp / 2 - room) / math.sqrt(2 * (abs(variance) + ramp * ramp / 12))
    return 0.0 if excess > 6 else ramp * math.erfc(excess) / 2  # erfc(6) is 2e-17


@subroutine
def _mean_rewards(
    agreements: Agreements, g: int, u: int, votes: float, probabilities: Array, rewards: Array
) -> None:
    """Set `rewards` (labels,) to `(1 - γ) · (tolerance - mean dissent)` in group g, where u dissents."""
    row = agreements.tally_rows[g]
    for a in range(len(rewards)):
        dissent = votes
        if row == _SMALL:
            for place in range(agreements.member_start[g], agreements.member_start[g + 1]):
                member = agreements.members[place]
                if member != u:
                    dissent += agreements.member_votes[place] * (1 - probabilities[member, a])
        else:
            dissent += agreements.tallies[row, _MEAN, a]
        rewards[a] = (1 - agreements.gamma[agreements.gamma_rows[g], a]) * (
            agreements.tolerances[g] - dissent
        )


@subroutine
def add_group_costs(
    agreements: Agreements, u: int, probabilities: Array, rewards: Array, chances: Array, costs: Array
) -> None:
    """Add the expected costs of variable u's groups to `costs` (labels,). The tallies must leave u out.

    `rewards` (labels,) and `chances` are scratch space.
    """
    for place in range(agreements.group_start[u], agreements.group_start[u + 1]):
        g = agreements.groups[place]
        votes = agreements.group_votes[place]
        tolerance = agreements.tolerances[g]
        slope = agreements.weights[g] / tolerance
        gamma = agreements.gamma[agreements.gamma_rows[g]]
        goal = agreements.goals[g]
        if goal != _NO_LABEL:
            costs[goal] -= slope * (1 - gamma[goal]) * votes
            continue

        leader = _NO_LABEL
        best = 0.0
        second_best = 0.0
        if 2 * tolerance > agreements.sizes[g]:
            _mean_rewards(agreements, g, u, votes, probabilities, rewards)
            for a in range(len(costs)):
                second_best = max(second_best, min(best, rewards[a]))
                if rewards[a] > best:
                    leader = a
                    best = rewards[a]

        row = agreements.tally_rows[g]
        for a in range(len(costs)):
            rival = second_best if a == leader else best
            if (1 - gamma[a]) * tolerance <= rival:
                continue
            room = tolerance - rival / (1 - gamma[a])  # the dissent at which the label stops earning
            if room <= 0:
                continue
            if row == _SMALL:
                paid = _counted_votes(agreements, g, u, a, probabilities, room, votes, chances)
            elif tolerance <= 1:
                paid = room * math.exp(min(agreements.tallies[row, _LOG_UNANIMITY, a], 0.0))
            else:
                tallies = agreements.tallies[row]
                paid = _estimated_votes(tallies[_MEAN, a], tallies[_VARIANCE, a], room, votes)
            costs[a] -= slope * (1 - gamma[a]) * paid
