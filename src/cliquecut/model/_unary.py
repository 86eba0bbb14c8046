"""The unary costs, of either kind. `UnaryCosts` describes their interface."""

from typing import Any

from cliquecut.model._candidates import Candidates
from cliquecut.model._dense import DenseUnary
from cliquecut.model._sparse import SparseUnary

Unary = DenseUnary | SparseUnary


def new_unary(unary: Any, mask: Any) -> Unary:
    """Build the unary costs of a model in memory from the arguments of `Model`."""
    if hasattr(unary, "tocoo"):
        raise TypeError(
            "unary is a sparse matrix, whose missing entries mean 0, not forbidden; pass unary.toarray(), "
            "or to allow only the stored entries, Candidates(m.row, m.col, m.data) with m = unary.tocoo()"
        )
    return SparseUnary(unary, mask) if isinstance(unary, Candidates) else DenseUnary(unary, mask)
