"""Label-set costs in a move (Ladický, Russell, Kohli and Torr, 2010).

A hub with supply r and infinite arcs to some variables earns r if all of them go to the source side: that is
the refund for a label that falls out of use. A hub with demand c and infinite arcs from them costs c if any
goes there: that is the fee for a new label.

A swap can end in only three label sets, so two hubs price a monotone cost exactly. An expansion gets a hub
for each label that might vanish. Its refunds are exact for `LabelCosts` and `SubsetCost` that are not
negative. A pair's cost is refunded to the label with the smaller region, and any other function is refunded
in the same order. Both of those are upper bounds that are tight at the current labelling.
"""

import math

import numpy as np

from cliquecut._jit import Array, kernel
from cliquecut.flow._hubs import INFINITE_CAPACITY, Hubs
from cliquecut.model.label_sets._base import Refunds
from cliquecut.moves._kinds import Exchange, Expand, NodeMove, Relabel
from cliquecut.moves.network._quanta import VIOLATION, Quanta, quantize_all
from cliquecut.moves.network._variables import FIXED, Variables
from cliquecut.problem._label_sets import LabelSetTerm

# Rows of the (3, n_labels) counts: the fixed variables with each label, the free variables with it, and the
# variables that it is offered to.
_FIXED, _FREE, _OFFERED = range(3)


def add_label_set_hubs(
    cost: LabelSetTerm,
    n_labels: int,
    move: NodeMove,
    variables: Variables,
    excess: Array | None,
    quanta: Quanta,
    hubs: Hubs,
) -> None:
    """Add the hubs and arcs that price a label-set cost in the current move.

    Args:
        excess: (nodes + 1,) what is left after a max-flow of all other terms, or None if other hubs take
            part. It shows which labels are sure to stay, and so need no hub.
    """
    counts = np.zeros((3, n_labels), np.int64)
    demand = np.zeros(n_labels)
    _count_labels(variables, np.empty(0, np.int64) if excess is None else excess, counts, demand)
    if not counts[_FREE].any():
        return
    if isinstance(move, Exchange):
        _add_swap_hubs(cost, move, variables, counts, quanta, hubs)
        return
    used = counts[_FIXED] + counts[_FREE] > 0
    new = np.flatnonzero(~used & (counts[_OFFERED] > 0))
    leaving = np.flatnonzero(used & (counts[_FIXED] == 0) & (counts[_OFFERED] == 0))
    if isinstance(move, Expand | Relabel):
        # Any change brings α in, so its fee moves no cut; the test of the true energy charges it.
        used[move.alpha] = True
    elif len(new):
        staying = used & ~np.isin(np.arange(n_labels), leaving)
        fees = quantize_all(quanta, np.maximum(cost.fees(used, new), cost.fees(staying, new)))
        _fan_labels(hubs, new[fees > 0], -fees[fees > 0], variables.other, variables)
    # The smallest region goes first. The demand would depend on which of many maximal flows was found.
    order = leaving[np.argsort(counts[_FREE, leaving], kind="stable")]
    _add_refunds(cost.refunds(used, order), order, demand / quanta.per_cost, variables, quanta, hubs)


def _add_refunds(
    refunds: Refunds, order: Array, demand: Array, variables: Variables, quanta: Quanta, hubs: Hubs
) -> None:
    """Add hubs for what is saved if labels fall out of use, singly or in groups.

    Args:
        order: (count,) the labels that may do so.
        demand: (n_labels,) the demand left on each label's variables, in units of cost.
    """
    # A label stays if the demand on its variables can absorb every refund that it is part of.
    offered = refunds.single.copy()
    for labels, amount in refunds.groups:
        offered[labels] += amount
    labels = np.sort(order[offered[order] > demand[order]])
    node = np.zeros(len(demand), np.int64)
    supply = -quantize_all(quanta, -refunds.single[labels])
    node[labels] = _fan_labels(hubs, labels, supply, variables.label, variables)
    groups = [(node[labels], amount) for labels, amount in refunds.groups if node[labels].all()]
    if groups:
        members, amounts = zip(*groups, strict=True)
        nodes = hubs.add(-quantize_all(quanta, -np.array(amounts)))
        hubs.fan(
            nodes, np.array(list(map(len, members))), np.concatenate(members), INFINITE_CAPACITY, outward=True
        )


def _fan_labels(hubs: Hubs, labels: Array, excess: Array, choice: Array, variables: Variables) -> Array:
    """Add a hub for each label, joined to the free variables whose `choice` it is. Return the hubs.

    Args:
        labels: (count,) ascending.
        excess: (count,) that of each hub.
        choice: `variables.label` for refunds, or `variables.other` for fees.
    """
    if not len(labels):
        return labels
    members = np.flatnonzero(np.isin(choice, labels, kind="table") & (variables.role != FIXED))
    sizes = np.bincount(choice[members])[labels]
    nodes = hubs.add(excess)
    members = members[np.argsort(choice[members], kind="stable")]
    hubs.fan(nodes, sizes, members, INFINITE_CAPACITY, outward=choice is variables.label)
    return nodes


def _add_swap_hubs(
    cost: LabelSetTerm, move: Exchange, variables: Variables, counts: Array, quanta: Quanta, hubs: Hubs
) -> None:
    """Add the hubs of a swap. Only three label sets can result, so two hubs price a monotone cost exactly."""
    others = counts[_FIXED] + counts[_FREE] > 0
    pair = [move.alpha, move.beta]
    others[pair] = counts[_FIXED, pair] > 0

    def value(*labels: int) -> float:
        used = others.copy()
        used[list(labels)] = True
        return cost.value(used)

    both = value(*pair)
    members = np.flatnonzero(variables.role != FIXED)
    for label, sign in ((move.beta, 1), (move.alpha, -1)):
        alone = value(label)
        if alone < both:
            node = hubs.add(-sign * quantize_all(quanta, np.array([alone - both])))
            hubs.fan(node, np.array([len(members)]), members, INFINITE_CAPACITY, outward=sign > 0)
        if alone > both or both == math.inf:
            quanta.notes[VIOLATION] = math.inf


@kernel
def _count_labels(variables: Variables, excess: Array, counts: Array, demand: Array) -> None:
    """Add each variable to `counts`, (3, n_labels), and its remaining demand to `demand`, (n_labels,).

    `excess` is (nodes + 1,), or empty if no demand is known.
    """
    for u in range(len(variables.label)):
        label = variables.label[u]
        if variables.role[u] != FIXED:
            counts[_FREE, label] += 1
            counts[_OFFERED, variables.other[u]] += 1
            if len(excess):
                demand[label] -= min(excess[u], 0)
        elif not len(variables.movable) or variables.movable[u]:
            counts[_FIXED, label] += 1
