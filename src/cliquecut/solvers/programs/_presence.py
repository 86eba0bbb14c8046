"""Exact search under a monotone label-set cost, by branching on which labels are present.

By (21) of the co-occurrence supplement, the optimum is the least, over label sets S, of C(S) plus the
optimum of the other terms with labels from S. A node has labels that are paid for and labels that are ruled
out, and so the bound C(paid) plus a message-passing bound without the ruled-out ones. The relaxation of pair
costs is much weaker.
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
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.programs._core import Core
from cliquecut.solvers.programs._highs import Effort


class _Node(NamedTuple):
    messages: Messages  # of its parent
    paid: Array
    allowed: Array
    rest: float  # a bound on the other terms
    labels: Array | None  # their best labelling, if `messages` are up to date


class PresenceSearch:
    def __init__(self, graph: FactorGraph, cost: LabelSetTerm, run: Run, effort: Effort) -> None:
        self._graph, self._cost, self._run, self._effort = graph, cost, run, effort
        problem, counts = run.problem, graph.counts()
        counted = np.arange(graph.n) < problem.n_variables
        counted[: problem.n_variables] &= True if problem.unary.inside is None else problem.unary.inside
        self._offer = partial(offer_graph_labels, run)
        self._counted = np.flatnonzero(counted)
        self._indices = np.flatnonzero(counted.repeat(counts))
        self._index_labels = (np.arange(len(graph.unary)) - graph.offset[:-1].repeat(counts))[self._indices]

    def search(self) -> None:
        run, nothing = self._run, np.zeros(self._run.problem.n_labels, bool)
        stack = [_Node(Messages(self._graph, run), nothing, ~nothing, -math.inf, None)]
        closed, proved = math.inf, True  # the least bound of the closed nodes, and whether all were solved
        while stack and run.elapsed() < self._effort.until:
            node = stack.pop()
            if node.labels is None and not self._is_beaten(self._bound(node)):
                node = self._tightened(node)
            if (
                node.labels is not None
                and not self._is_beaten(self._bound(node))
                and not self._unpaid(node).any()
            ):
                node, is_optimal = self._solved(node)
                if not self._unpaid(node).any():
                    closed, proved = min(closed, self._bound(node)), proved and is_optimal
                    continue
            if self._is_beaten(self._bound(node)):
                closed = min(closed, self._bound(node))
            else:
                label = np.arange(len(nothing)) == self._unpaid(node).argmax()
                stack += [
                    node._replace(allowed=node.allowed & ~label, labels=None),
                    node._replace(paid=node.paid | label),
                ]
            run.raise_bound(
                min(
                    closed,
                    run.energy - run.tolerance() if run.energy < math.inf else math.inf,
                    *map(self._bound, stack),
                )
            )
            run.step()
        bound = min([closed, *map(self._bound, stack)])
        if proved and not stack:
            run.exhaust(min(bound, run.energy - 1e-3 * run.tolerance()) if run.energy < math.inf else bound)

    def _bound(self, node: _Node) -> float:
        paid = self._cost.value(node.paid)
        return math.inf if paid == math.inf else node.rest + paid

    def _is_beaten(self, bound: float) -> bool:
        run = self._run
        if run.energy == math.inf or not math.isfinite(bound):
            return bound == math.inf
        return (
            math.ceil(bound - 1e-14 * abs(bound)) if run.is_whole else bound + run.tolerance()
        ) >= run.energy

    def _unpaid(self, node: _Node) -> Array:
        """How many variables use each label that is not paid for."""
        assert node.labels is not None
        return np.bincount(node.labels[self._counted], minlength=len(node.paid)) * (~node.paid & node.allowed)

    def _tightened(self, node: _Node) -> _Node:
        """Pass messages without the ruled-out labels, while that promises to close the node."""
        messages, paid = (
            node.messages.without(self._indices[~node.allowed[self._index_labels]]),
            self._cost.value(node.paid),
        )
        bounds = [-math.inf] * 2
        for _ in range(50):
            bounds.append(messages.iterate())
            if self._is_beaten(paid + bounds[-1]):
                break
            if messages.is_forest or bounds[-1] - bounds[-3] < 0.02 * min(
                self._run.energy - paid - bounds[-1], 1e300
            ):
                break
        node = node._replace(messages=messages, rest=max(node.rest, bounds[-1] - messages.error()))
        if self._is_beaten(self._bound(node)):
            return node
        labels = messages.labels()
        self._offer(labels)
        return node._replace(labels=labels)

    def _solved(self, node: _Node) -> tuple[_Node, bool]:
        """Solve the other terms exactly, unless their bound closes the node first."""
        paid, bounds, messages = self._cost.value(node.paid), [node.rest], node.messages.copy()
        for _ in range(1 if messages.is_forest else 30):
            bound = messages.iterate()
            if bound == math.inf:
                return node._replace(rest=math.inf), True
        bounds.append(bound - messages.error())

        def is_closed() -> bool:
            return self._is_beaten(paid + max(bounds))

        core = Core(self._run, self._effort, self._offer, bounds.append, is_closed)
        labels, is_optimal = core.search(messages, messages.labels())
        self._offer(labels)
        return node._replace(rest=max(bounds), labels=labels), is_optimal or is_closed()
