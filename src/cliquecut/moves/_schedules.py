"""The order of moves that recur: the one cut of two labels, expansions and swaps."""

import itertools
from collections.abc import Iterable

import numpy as np

from cliquecut.moves._colouring import Colouring, colouring_of, known_labels
from cliquecut.moves._kinds import Exchange, Expand, Offer, Relabel
from cliquecut.moves.engine import Engine, KeyedMove


def by_popularity(engine: Engine) -> list[int]:
    """Labels that many variables hold go first: large regions settle early, and later cuts are easy."""
    known = known_labels(engine.problem)
    held = engine.label_counts
    return [int(label) for label in known[np.argsort(-held, kind="stable")]]


def expand(engine: Engine, order: Iterable[int] | None = None) -> None:
    """Expand these labels, or all, until none helps."""
    labels = known_labels(engine.problem).tolist() if order is None else list(order)
    colouring = colouring_of(engine.problem, engine.run.check)
    if colouring is None:
        engine.converge([(alpha, Expand(alpha)) for alpha in labels], in_zones=True)
    elif len(labels) < len(colouring.known):
        engine.converge([(alpha, colouring.of_label(alpha)) for alpha in labels])
    else:
        _expand_colours(engine, colouring, _colours_in(colouring, labels))


def _colours_in(colouring: Colouring, labels: list[int]) -> list[int]:
    """Each colour, in the order of its first label."""
    return [colour for colour in dict.fromkeys(colouring.colour_of(np.array(labels)).tolist()) if colour >= 0]


def _expand_colours(engine: Engine, colouring: Colouring, colours: list[int]) -> None:
    # A key names the labels, since a flow may outlive its colouring when weights are edited.
    offers = engine.offers_by_colour(colouring)
    moves: list[KeyedMove] = [(colouring.labels[c].tobytes(), offers[c]) for c in colours]
    engine.converge(moves, in_zones=True)
    while _admit_singly(engine, colouring):
        engine.converge(moves)


def _admit_singly(engine: Engine, colouring: Colouring) -> bool:
    """Expand unused labels one by one, if a label-set cost charges them too much when offered together."""
    cost = engine.label_set_cost
    parts = [] if cost is None else cost.summands()
    coupled = [part.support for part in parts if part.singles is None or part.pairs is not None]
    if not coupled:
        return False
    waiting = np.setdiff1d(
        np.concatenate(colouring.labels), np.flatnonzero(engine.problem.unary.used(engine.labels))
    )
    labels = np.intersect1d(np.concatenate(coupled), waiting)
    return sum(engine.move(Expand(int(alpha))) for alpha in labels) > 0


def swap(engine: Engine, order: list[int]) -> None:
    """Swap each pair of labels until none helps."""
    if (colouring := colouring_of(engine.problem, engine.run.check)) is not None:
        colours = _colours_in(colouring, order)
        while sum(_relabel_to_colour(engine, colouring, colour) for colour in colours):
            pass
        return
    moves: list[KeyedMove]
    if engine.keeps_all_flows and not engine.has_hubs:
        # A submodular move has no gain if it has none in either direction alone, and one direction
        # can start from the flow of its label's expansion.
        moves = [(pair, Relabel(*pair)) for pair in itertools.permutations(order, 2)]
    else:
        moves = [(frozenset(pair), Exchange(*pair)) for pair in itertools.combinations(order, 2)]
    engine.converge(moves)


def _relabel_to_colour(engine: Engine, colouring: Colouring, colour: int) -> int:
    """Offer a colour to the holders of each other colour in turn. Returns how many moves helped.

    Each such move is one direction of the swaps of many pairs of labels, of which no two pairs meet.
    """
    variables, labels = colouring.of_colour(colour)
    held = colouring.colour_of(engine.labels[variables])
    order = np.flatnonzero(held != colour)
    order = order[np.argsort(held[order], kind="stable")]
    holders = np.split(order, np.flatnonzero(np.diff(held[order])) + 1)
    return sum(engine.move(Offer(variables[some], labels[some])) for some in holders if len(some))
