"""The order of moves that recur: the one cut of two labels, expansions and swaps."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from cliquecut.moves._engine import Engine
from cliquecut.moves._kinds import Exchange, Expand, Move, Relabel

Keyed = tuple[Hashable, Move]


def cycle(engine: Engine, moves: Sequence[Keyed]) -> None:
    """Repeat keyed moves in order until none changes anything."""
    quiet = 0
    for key, move in itertools.cycle(moves):
        quiet = 0 if not engine.flows.is_settled(key) and engine.move(move, key) else quiet + 1
        if quiet == len(moves):
            return


def by_popularity(engine: Engine) -> list[int]:
    """Labels that many variables hold go first: large regions settle early, and later cuts are easy."""
    held = np.bincount(engine.labelling.variables.label, minlength=engine.problem.n_labels)
    return [int(label) for label in np.argsort(-held, kind="stable")]


def expand(engine: Engine, order: Iterable[int] | None = None) -> None:
    """Expand these labels, or all, until none helps."""
    labels = range(engine.problem.n_labels) if order is None else order
    cycle(engine, [(alpha, Expand(alpha)) for alpha in labels])


def swap(engine: Engine, order: list[int]) -> None:
    """Swap each pair of labels until none helps."""
    moves: list[Keyed]
    if engine.has_room_for_every_flow and not engine.network.has_hubs:
        # A submodular move has no gain if it has none in either direction alone, and one direction
        # can start from the flow of its label's expansion.
        moves = [(pair, Relabel(*pair)) for pair in itertools.permutations(order, 2)]
    else:
        moves = [(frozenset(pair), Exchange(*pair)) for pair in itertools.combinations(order, 2)]
    cycle(engine, moves)
