"""The orders in which programs lay out a UAI table, and the sign that a file is read in the wrong one."""

import numpy as np

from cliquecut._jit import Array
from cliquecut.io._tabulate import by_rows

STANDARD, FIRST_FASTEST, PARENTS_REVERSED = TABLE_ORDERS = (
    "last-fastest",
    "first-fastest",
    "parents-reversed",
)
# Rounded probabilities may miss 1 by this much; a miss below the second is not worth a word.
_ROUNDING, _NOISE = 0.05, 1e-5


def slowest_first(scopes: Array, order: str) -> Array:
    """The members of each scope, as the axes of its table in C order."""
    if order == PARENTS_REVERSED:
        return np.hstack([scopes[:, -2::-1], scopes[:, -1:]])
    return scopes[:, ::-1] if order == FIRST_FASTEST else scopes


def order_note(costs: Array, factors: list[tuple[Array, Array]], counts: Array, order: str) -> str | None:
    """What to tell the reader of a Bayesian network whose rows sum to 1 only in another order.

    `factors` holds, for each clique size, the scopes as written and where their tables start in `costs`.
    """
    conditional = [(scopes, origins) for scopes, origins in factors if scopes.shape[1] > 1]
    children = [child for scopes, _ in factors for child in scopes[:, -1:].ravel().tolist()]
    if len(set(children)) < len(children):  # the last members are not the children, so rows tell nothing
        return None
    child_fastest = child_slowest = 0.0  # how far from 1 a sum over the child gets
    for scopes, origins in conditional:
        for shape, places in by_rows(counts[scopes]):
            with np.errstate(over="ignore"):
                tables = np.exp(-costs[origins[places, None] + np.arange(shape.prod())])
                fast = tables.reshape(len(places), -1, shape[-1]).sum(axis=2)
                slow = tables.reshape(len(places), shape[-1], -1).sum(axis=1)
            child_fastest = max(child_fastest, np.abs(fast - 1).max())
            child_slowest = max(child_slowest, np.abs(slow - 1).max())
    if order == FIRST_FASTEST:
        miss, other_miss, other = child_slowest, child_fastest, STANDARD
        cause = "last variable fastest, as the format has it"
    else:
        miss, other_miss, other = child_fastest, child_slowest, FIRST_FASTEST
        cause = "first variable fastest, as pgmpy writes them"
    if other_miss > _ROUNDING or miss <= max(_NOISE, 3 * other_miss):
        return None
    return (
        f"the rows of its BAYES tables sum to 1 only in another order than the one read: with the {cause}; "
        f"read it with table_order={other!r}, or --table-order {other}"
    )
