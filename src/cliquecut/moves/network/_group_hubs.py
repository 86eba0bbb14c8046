"""Groups (robust Pⁿ and large Potts cliques) in a move: two hubs each, and arcs to their members.

A group costs the least, over labels l, of a function that is linear in who has l. One hub stands for
the label that the source side suits best and one for the sink side's; every other label is priced as if
only fixed members had it. That is an upper bound, tight at the current labelling. It is exact for swaps,
and for expansions if the tolerance is at most half the size.
"""

import numpy as np

from cliquecut._jit import Array, helper, kernel
from cliquecut.flow._hubs import INFINITE_CAPACITY, Hubs
from cliquecut.model._groups import Groups, dissent_cost
from cliquecut.moves.network._quanta import VIOLATION, Quanta, quantize_all
from cliquecut.moves.network._variables import FIXED, FLIPPED, Variables

_SINK, _SOURCE = range(2)


def add_group_hubs(groups: Groups, variables: Variables, quanta: Quanta, hubs: Hubs) -> None:
    """Add the hubs and arcs that price these groups in the current move."""
    count = len(groups.weights)
    savings = np.zeros((2, count))
    slopes = np.zeros((2, count))
    sizes = np.zeros((2, count), np.int64)
    members = np.empty((2, len(groups.members)), np.uint32)
    counts = np.zeros((3, groups.gamma.shape[1]), np.int64)
    _choose_labels(groups, variables, counts, savings, slopes, sizes, members)
    nodes = np.zeros((2, count), np.int64)
    for side, sign in ((_SINK, -1), (_SOURCE, 1)):
        active = sizes[side] > 0
        nodes[side, active] = hubs.add(-sign * quantize_all(quanta, -savings[side, active]))
        listed = members[side, : sizes[side].sum()]
        capacity = quantize_all(quanta, slopes[side, active])
        hubs.fan(nodes[side, active], sizes[side, active], listed, capacity, outward=side == _SOURCE)
    both = sizes.all(axis=0)
    hubs.link(
        nodes[_SOURCE, both], nodes[_SINK, both], INFINITE_CAPACITY
    )  # only one of the savings can be had
    if groups.weights.min() < 0:  # those groups were left out, so the cut proves nothing
        quanta.notes[VIOLATION] = np.inf


@helper
def _label_on(variables: Variables, u: int, side: int) -> int:
    """Return the label that u has if it ends on this side of the cut."""
    keeps = (side == _SINK) != (variables.role[u] == FLIPPED)
    return int(variables.label[u] if keeps else variables.other[u])


@kernel
def _choose_labels(
    groups: Groups,
    variables: Variables,
    counts: Array,
    savings: Array,
    slopes: Array,
    sizes: Array,
    listed: Array,
) -> None:
    """Choose, for each group and each side of the cut, the label that would cost the group least.

    Args:
        counts: (3, n_labels) zeros, used as scratch space: the members with each label on either side, and
            the fixed ones.
        savings: (2, n_groups) zeros, written: what the label saves if all free members are on that side.
        slopes: (2, n_groups) zeros, written: the cost of each member that does not take the label.
        sizes: (2, n_groups) zeros, written: the number of free members that would take it.
        listed: (2, n_members), written: those members, group by group.
    """
    fixed = counts[2]
    filled = (0, 0)
    for g in range(len(groups.weights)):
        if groups.weights[g] < 0:
            continue
        members = groups.members[groups.start[g] : groups.start[g + 1]]
        ceiling = 1.0
        for u in members:
            if variables.role[u] == FIXED:
                current = variables.label[u]
                fixed[current] += 1
                ceiling = min(ceiling, dissent_cost(groups, g, current, fixed[current]))
            else:
                for side in range(2):
                    counts[side, _label_on(variables, u, side)] += 1
        for side in range(2):
            best = -1
            least = ceiling
            for u in members:
                label = _label_on(variables, u, side)
                if counts[side, label]:
                    cost = dissent_cost(groups, g, label, fixed[label] + counts[side, label])
                    if cost < least:
                        best = label
                        least = cost
                    counts[side, label] = 0
            for u in members:
                if variables.role[u] != FIXED and _label_on(variables, u, side) == best:
                    listed[side, filled[side] + sizes[side, g]] = u
                    sizes[side, g] += 1
            if best >= 0:
                savings[side, g] = groups.weights[g] * (ceiling - least)
                gamma = groups.gamma[min(g, len(groups.gamma) - 1), best]
                slopes[side, g] = min(savings[side, g], groups.weights[g] * (1 - gamma) / groups.tolerance[g])
        filled = filled[0] + sizes[0, g], filled[1] + sizes[1, g]
        for u in members:
            fixed[variables.label[u]] = 0
