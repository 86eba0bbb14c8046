"""The order in which expansions and swaps are made, for dense unaries and for candidate labels."""

import itertools
from collections.abc import Iterable

import numpy as np

from cliquecut._jit import Array
from cliquecut.moves._colouring import Colouring, colouring_of, known_labels
from cliquecut.moves._kinds import Exchange, Expand, Offer, Relabel
from cliquecut.moves.engine import Engine, KeyedMove


def by_popularity(engine: Engine) -> list[int]:
    """Return the labels, the most used first. Large regions then settle early, and later cuts are easy."""
    order = np.argsort(-engine.label_counts, kind="stable")
    return [int(label) for label in known_labels(engine.problem)[order]]


def expand(engine: Engine, order: Iterable[int] | None = None, *, sweeps: int | None = None) -> None:
    """Expand the labels in `order`, or else all, until none helps or each has had `sweeps` turns.

    Candidate labels that all take part are expanded by colour, and always until none helps.
    """
    labels = known_labels(engine.problem).tolist() if order is None else list(order)
    colouring = colouring_of(engine.problem, engine.run.check)
    if colouring is None:
        engine.converge([(alpha, Expand(alpha)) for alpha in labels], sweeps=sweeps, in_zones=True)
    elif len(labels) < len(colouring.known):
        engine.converge([(alpha, colouring.of_label(alpha)) for alpha in labels], sweeps=sweeps)
    else:
        _expand_colours(engine, colouring, _colours_in(colouring, labels))


def expand_among(engine: Engine, variables_by_label: list[Array]) -> None:
    """Offer each label only to the variables that are listed for it, until no label helps."""
    moves: list[KeyedMove] = [
        (alpha, Offer(variables, np.full(len(variables), alpha, np.int32)))
        for alpha in by_popularity(engine)
        if len(variables := variables_by_label[alpha])
    ]
    engine.converge(moves)


def _colours_in(colouring: Colouring, labels: list[int]) -> list[int]:
    """Return the colours of some labels, each once, in the order of their first appearance."""
    colours = colouring.colour_of(np.array(labels)).tolist()
    return [colour for colour in dict.fromkeys(colours) if colour >= 0]


def _expand_colours(engine: Engine, colouring: Colouring, colours: list[int]) -> None:
    """Expand all labels of a colour in one move, colour by colour, until none helps."""
    offers = engine.offers_by_colour(colouring)
    # A key names the labels, since a flow may outlive its colouring when weights are edited.
    moves: list[KeyedMove] = [(colouring.labels[colour].tobytes(), offers[colour]) for colour in colours]
    engine.converge(moves, in_zones=True)
    while _expand_unused_labels(engine, colouring):
        engine.converge(moves)


def _expand_unused_labels(engine: Engine, colouring: Colouring) -> bool:
    """Expand, one by one, the unused labels that a label-set cost overcharges when offered together.

    Returns:
        True if any of those moves helped.
    """
    cost = engine.label_set_cost
    summands = [] if cost is None else cost.summands()
    coupled = [part.support for part in summands if part.singles is None or part.pairs is not None]
    if not coupled:
        return False
    used = np.flatnonzero(engine.problem.unary.used(engine.labels))
    unused = np.setdiff1d(np.concatenate(colouring.labels), used)
    labels = np.intersect1d(np.concatenate(coupled), unused)
    n_helpful = sum(engine.move(Expand(int(alpha))) for alpha in labels)
    return n_helpful > 0


def swap(engine: Engine, order: list[int]) -> None:
    """Swap each pair of the labels in `order` until no swap helps."""
    colouring = colouring_of(engine.problem, engine.run.check)
    if colouring is not None:
        colours = _colours_in(colouring, order)
        n_helpful = 1
        while n_helpful:
            n_helpful = sum(_relabel_to_colour(engine, colouring, colour) for colour in colours)
    elif engine.keeps_all_flows and not engine.has_hubs:
        # A submodular move has no gain if it has none in either direction alone, and one direction
        # can start from the flow of its label's expansion.
        engine.converge([(pair, Relabel(*pair)) for pair in itertools.permutations(order, 2)])
    else:
        engine.converge([(frozenset(pair), Exchange(*pair)) for pair in itertools.combinations(order, 2)])


def _relabel_to_colour(engine: Engine, colouring: Colouring, colour: int) -> int:
    """Offer a colour to the variables of each other colour in turn, and return how many moves helped.

    Each such move is one direction of the swaps of many pairs of labels, of which no two pairs meet.
    """
    variables, labels = colouring.of_colour(colour)
    current_colours = colouring.colour_of(engine.labels[variables])
    others = np.flatnonzero(current_colours != colour)
    others = others[np.argsort(current_colours[others], kind="stable")]
    groups = np.split(others, np.flatnonzero(np.diff(current_colours[others])) + 1)
    return sum(engine.move(Offer(variables[group], labels[group])) for group in groups if len(group))
