"""Label-set costs in a move (Ladický, Russell, Kohli and Torr, 2010).

A hub with supply r and endless arcs to some variables earns r if all of them go to the source side. A
hub with demand c and endless arcs from them costs c if any does.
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

# Rows of a census, by label: fixed holders, free holders, variables that it is offered to.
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
    """`excess` is what is left after a max-flow of all other terms, if no other hubs are to come."""
    census, demand = np.zeros((3, n_labels), np.int64), np.zeros(n_labels)
    _count(variables, np.empty(0, np.int64) if excess is None else excess, census, demand)
    if not census[_FREE].any():
        return
    if isinstance(move, Exchange):
        _swap(cost, move, variables, census, quanta, hubs)
        return
    used = census[_FIXED] + census[_FREE] > 0
    new = np.flatnonzero(~used & (census[_OFFERED] > 0))
    leaving = np.flatnonzero(used & (census[_FIXED] == 0) & (census[_OFFERED] == 0))
    if isinstance(move, Expand | Relabel):
        # Any change brings α in, so its fee moves no cut; the test of the true energy charges it.
        used[move.alpha] = True
    elif len(new):
        staying = used & ~np.isin(np.arange(n_labels), leaving)
        fees = quantize_all(quanta, np.maximum(cost.fees(used, new), cost.fees(staying, new)))
        _fan_labels(hubs, new[fees > 0], -fees[fees > 0], variables.other, variables)
    # The smallest region goes first. The demand would depend on which of many maximal flows was found.
    order = leaving[np.argsort(census[_FREE, leaving], kind="stable")]
    _refund(cost.refunds(used, order), order, demand / quanta.per_cost, variables, quanta, hubs)


def _refund(
    refunds: Refunds, order: Array, demand: Array, variables: Variables, quanta: Quanta, hubs: Hubs
) -> None:
    # A label whose holders' demand can absorb every refund that it is part of will stay.
    offered = refunds.single.copy()
    for labels, amount in refunds.groups:
        offered[labels] += amount
    labels = np.sort(order[offered[order] > demand[order]])
    node = np.zeros(len(demand), np.int64)
    node[labels] = _fan_labels(
        hubs, labels, -quantize_all(quanta, -refunds.single[labels]), variables.label, variables
    )
    groups = [(node[labels], amount) for labels, amount in refunds.groups if node[labels].all()]
    if groups:
        members, amounts = zip(*groups, strict=True)
        nodes = hubs.add(-quantize_all(quanta, -np.array(amounts)))
        hubs.fan(
            nodes, np.array(list(map(len, members))), np.concatenate(members), INFINITE_CAPACITY, outward=True
        )


def _fan_labels(hubs: Hubs, labels: Array, excess: Array, choice: Array, variables: Variables) -> Array:
    """A hub for each of the sorted labels, on the free variables whose `choice` it is."""
    if not len(labels):
        return labels
    members = np.flatnonzero(np.isin(choice, labels, kind="table") & (variables.role != FIXED))
    sizes, nodes = np.bincount(choice[members])[labels], hubs.add(excess)
    members = members[np.argsort(choice[members], kind="stable")]
    hubs.fan(nodes, sizes, members, INFINITE_CAPACITY, outward=choice is variables.label)
    return nodes


def _swap(
    cost: LabelSetTerm, move: Exchange, variables: Variables, census: Array, quanta: Quanta, hubs: Hubs
) -> None:
    """Only three label sets can result, so two hubs price them exactly if the cost is monotone."""
    others = census[_FIXED] + census[_FREE] > 0
    pair = [move.alpha, move.beta]
    others[pair] = census[_FIXED, pair] > 0

    def value(*labels: int) -> float:
        used = others.copy()
        used[list(labels)] = True
        return cost.value(used)

    both, members = value(*pair), np.flatnonzero(variables.role != FIXED)
    for label, sign in ((move.beta, 1), (move.alpha, -1)):
        alone = value(label)
        if alone < both:
            node = hubs.add(-sign * quantize_all(quanta, np.array([alone - both])))
            hubs.fan(node, np.array([len(members)]), members, INFINITE_CAPACITY, outward=sign > 0)
        if alone > both or both == math.inf:
            quanta.notes[VIOLATION] = math.inf


@kernel
def _count(variables: Variables, excess: Array, census: Array, demand: Array) -> None:
    """Add each variable to the `census` of its label, and what it has left of demand to `demand`."""
    for u in range(len(variables.label)):
        label = variables.label[u]
        if variables.role[u] != FIXED:
            census[_FREE, label] += 1
            census[_OFFERED, variables.other[u]] += 1
            if len(excess):
                demand[label] -= min(excess[u], 0)
        elif not len(variables.movable) or variables.movable[u]:
            census[_FIXED, label] += 1
