"""Exact search under a monotone label-set cost, by branching on which labels are present.

By (21) of the co-occurrence supplement, the optimum is the least, over label sets S, of C(S) plus the
optimum of the other terms with labels from S. A node has labels that are paid for and labels that are ruled
out, and so the bound C(paid) plus a message-passing bound without the ruled-out ones. The linear relaxation
of costs on pairs of labels would be much weaker.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._graph import FactorGraph
from cliquecut.problem._label_sets import LabelSetTerm
from cliquecut.solvers._factor_graphs import offer_graph_labels
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._factor_messages import FactorMessages
from cliquecut.solvers.programs._core import Core
from cliquecut.solvers.programs._highs import Effort

# The next three are round choices. More passes give tighter bounds and so fewer nodes, but slower ones.
# The most iterations of message passing in a node.
_MOST_ITERATIONS = 50
# Message passing in a node ends when two iterations close less than this share of the gap to the best energy.
_STALL_SHARE = 0.02
# Further iterations before a node is solved exactly.
_ITERATIONS_BEFORE_SOLVING = 30


class _Node(NamedTuple):
    """The labellings that use only `allowed` labels, charged as if they used all `paid` ones."""

    messages: FactorMessages  # its parent's, until it is tightened
    paid: Array  # (n_labels,) bool
    allowed: Array  # (n_labels,) bool
    rest_bound: float  # a lower bound on all terms but the label-set cost
    labels: Array | None  # (graph.n,) the best labelling of those terms; None until it is tightened


class PresenceSearch:
    """Depth-first branch and bound. `graph` holds all terms but the label-set `cost`."""

    def __init__(self, graph: FactorGraph, cost: LabelSetTerm, run: Run, effort: Effort) -> None:
        self._graph = graph
        self._cost = cost
        self._run = run
        self._effort = effort
        self._offer = partial(offer_graph_labels, run)

        # The label set is that of the problem's own variables within the mask.
        problem = run.problem
        is_counted = np.arange(graph.n) < problem.n_variables
        if problem.unary.inside is not None:
            is_counted[: problem.n_variables] &= problem.unary.inside
        self._counted = np.flatnonzero(is_counted)

        # The indices in `graph.unary` of those variables' labels, and the label that each index stands for.
        counts = graph.counts()
        self._indices = np.flatnonzero(is_counted.repeat(counts))
        self._index_labels = self._indices - graph.offset[:-1].repeat(counts)[self._indices]

    def search(self) -> None:
        """Search until all nodes are closed or the effort is spent, offering labellings and bounds."""
        run = self._run
        no_labels = np.zeros(run.problem.n_labels, bool)
        stack = [_Node(FactorMessages(self._graph, run), no_labels, ~no_labels, -math.inf, None)]
        closed_bound = math.inf  # the least bound of the closed nodes
        all_were_solved = True
        nodes_left = math.inf if self._effort.nodes is None else self._effort.nodes
        while stack and nodes_left and run.elapsed() < self._effort.until:
            nodes_left -= 1
            node = stack.pop()
            if node.labels is None and not self._can_prune(self._bound(node)):
                node = self._tightened(node)
            is_open = node.labels is not None and not self._can_prune(self._bound(node))
            if is_open and not self._unpaid_counts(node).any():
                node, is_optimal = self._solved(node)
                if not self._unpaid_counts(node).any():  # there is no label to branch on
                    closed_bound = min(closed_bound, self._bound(node))
                    all_were_solved = all_were_solved and is_optimal
                    continue
            if self._can_prune(self._bound(node)):
                closed_bound = min(closed_bound, self._bound(node))
            else:
                stack += self._children(node)
            pruned_bound = run.energy - run.tolerance() if run.energy < math.inf else math.inf
            run.raise_bound(min(closed_bound, pruned_bound, *map(self._bound, stack)))
            run.step()
        if all_were_solved and not stack:
            if run.energy < math.inf:
                closed_bound = min(closed_bound, run.energy - 1e-3 * run.tolerance())
            run.exhaust(closed_bound)

    def _children(self, node: _Node) -> list[_Node]:
        """Branch on the most used label that is not paid for: rule it out, or pay for it."""
        is_chosen = np.arange(len(node.paid)) == self._unpaid_counts(node).argmax()
        return [
            node._replace(allowed=node.allowed & ~is_chosen, labels=None),
            node._replace(paid=node.paid | is_chosen),
        ]

    def _bound(self, node: _Node) -> float:
        paid_cost = self._cost.value(node.paid)
        return math.inf if paid_cost == math.inf else node.rest_bound + paid_cost

    def _can_prune(self, bound: float) -> bool:
        """Return True if a node with this bound cannot beat the best labelling."""
        run = self._run
        if run.energy == math.inf or not math.isfinite(bound):
            return bound == math.inf
        if run.is_whole:  # energies are integers, so the bound is rounded up
            return math.ceil(bound - 1e-14 * abs(bound)) >= run.energy
        return bound + run.tolerance() >= run.energy

    def _unpaid_counts(self, node: _Node) -> Array:
        """Return how many variables use each label, (n_labels,), with 0 for paid and ruled-out labels."""
        assert node.labels is not None
        counts = np.bincount(node.labels[self._counted], minlength=len(node.paid))
        return np.where(node.allowed & ~node.paid, counts, 0)

    def _tightened(self, node: _Node) -> _Node:
        """Pass messages without the ruled-out labels, while that promises to prune the node."""
        messages = node.messages.without(self._indices[~node.allowed[self._index_labels]])
        paid_cost = self._cost.value(node.paid)
        bounds = [-math.inf, -math.inf]
        for _ in range(_MOST_ITERATIONS):
            bounds.append(messages.iterate())
            if self._can_prune(paid_cost + bounds[-1]) or messages.is_forest:
                break
            gap = min(self._run.energy - paid_cost - bounds[-1], 1e300)  # finite, even with no labelling yet
            if bounds[-1] - bounds[-3] < _STALL_SHARE * gap:
                break
        rest_bound = max(node.rest_bound, messages.lower_bound())
        node = node._replace(messages=messages, rest_bound=rest_bound)
        if self._can_prune(self._bound(node)):
            return node
        labels = messages.labels()
        self._offer(labels)
        return node._replace(labels=labels)

    def _solved(self, node: _Node) -> tuple[_Node, bool]:
        """Solve the other terms exactly. Return the node, and True if it was solved or can be pruned."""
        messages = node.messages.copy()
        for _ in range(1 if messages.is_forest else _ITERATIONS_BEFORE_SOLVING):
            bound = messages.iterate()
            if bound == math.inf:
                return node._replace(rest_bound=math.inf), True
        bounds = [node.rest_bound, messages.lower_bound()]
        paid_cost = self._cost.value(node.paid)

        def can_prune() -> bool:
            return self._can_prune(paid_cost + max(bounds))

        core = Core(self._run, self._effort, self._offer, bounds.append, can_prune)
        labels, is_optimal = core.search(messages, messages.labels())
        self._offer(labels)
        return node._replace(rest_bound=max(bounds), labels=labels), is_optimal or can_prune()
