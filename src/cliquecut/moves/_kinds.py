"""The kinds of move. Each offers a variable at most one other label."""

from typing import NamedTuple

from cliquecut._jit import Array, by_type, i64


class Expand(NamedTuple):
    """α-expansion: α is offered to every variable."""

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
    """Fusion: each variable is offered its label in a proposal."""

    proposal: Array  # (n_variables,) int32


class Offer(NamedTuple):
    """Fusion with a proposal for a few variables, in time proportional to their number."""

    variables: Array  # (n,), distinct
    labels: Array  # (n,) int32: the label offered to each


class NodeOffer(NamedTuple):
    """An `Offer` in the network's numbering, with what building its network needs."""

    nodes: Array  # (n,) uint32, in rising order
    labels: Array  # (n,) int32: the label offered to each
    costs: Array  # (n,) the unary costs of those labels, so that no row of unaries need be searched
    chunks: Array  # (n_chunks,) bool: flags of the chunks that hold the nodes


Sweeping = Expand | Exchange | Relabel | Fuse  # the moves that look at every variable
NodeMove = Sweeping | NodeOffer  # the moves that a network can be built from
Move = NodeMove | Offer


def _expand(move: Expand, u: int, label: int) -> tuple[int, bool]:
    return move.alpha, False


def _exchange(move: Exchange, u: int, label: int) -> tuple[int, bool]:
    if label == move.beta:
        return move.alpha, True
    other = move.beta if label == move.alpha else i64(label)
    return other, False


def _relabel(move: Relabel, u: int, label: int) -> tuple[int, bool]:
    other = move.alpha if label == move.beta else i64(label)
    return other, False


def _fuse(move: Fuse, u: int, label: int) -> tuple[int, bool]:
    return i64(move.proposal[u]), False


# offered(move, u, label), for kernels, returns the label offered to node u, which is its own `label` if it
# has no choice, and a flag that is True if the node takes that label on the sink side of the cut.
offered = by_type({Expand: _expand, Exchange: _exchange, Relabel: _relabel, Fuse: _fuse})
