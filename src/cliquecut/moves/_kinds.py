"""The kinds of move. Each offers a variable at most one other label."""

from typing import NamedTuple

from cliquecut._jit import Array, by_type, i64


class Expand(NamedTuple):
    """α-expansion: α is offered to all."""

    alpha: int


class Exchange(NamedTuple):
    """α-β swap: the variables of either label are offered the other. The source side means β."""

    alpha: int
    beta: int


class Relabel(NamedTuple):
    """One direction of a swap: α is offered to the variables that have β."""

    alpha: int
    beta: int


class Fuse(NamedTuple):
    """Fusion: each variable is offered its label in a flat int32 proposal."""

    proposal: Array


class Offer(NamedTuple):
    """Fusion with a proposal for a few variables, in time that follows their number."""

    variables: Array
    labels: Array


class NodeOffer(NamedTuple):
    """An offer as the network takes it."""

    nodes: Array  # in rising order
    labels: Array
    costs: Array  # of those labels, so that no row of unaries need be searched
    chunks: Array  # flags of those that hold the nodes


Sweeping = Expand | Exchange | Relabel | Fuse  # those that look at every variable
NodeMove = Sweeping | NodeOffer  # what a network is built from
Move = NodeMove | Offer


def _expand(move: Expand, u: int, label: int) -> tuple[int, bool]:
    return move.alpha, False


def _exchange(move: Exchange, u: int, label: int) -> tuple[int, bool]:
    if label == move.beta:
        return move.alpha, True
    return move.beta if label == move.alpha else i64(label), False


def _relabel(move: Relabel, u: int, label: int) -> tuple[int, bool]:
    return move.alpha if label == move.beta else i64(label), False


def _fuse(move: Fuse, u: int, label: int) -> tuple[int, bool]:
    return i64(move.proposal[u]), False


# offered(move, u, label): the other label of node u, which may be its own, and whether it takes that on
# the sink side of the cut.
offered = by_type({Expand: _expand, Exchange: _exchange, Relabel: _relabel, Fuse: _fuse})
