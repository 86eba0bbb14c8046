"""Graphs in forms that would be misread as a list of cliques, one a row."""

import warnings
from typing import Any

import numpy as np

from cliquecut._checks import real_array
from cliquecut._jit import Array
from cliquecut.model._scopes import Regions, Scope


def checked_scopes(on: Any, size: int | None, weights: Any, n: int) -> Any:
    """`on`, as an array if it lists cliques. `size` is the one that the potential needs, if any."""
    if isinstance(on, (Scope, Regions)) or hasattr(on, "tocoo"):
        return on
    if hasattr(on, "adj") and hasattr(on, "edges"):
        raise TypeError(
            f"on is a NetworkX {type(on).__name__}; expected its edges, a row each, with the nodes numbered "
            "as the variables are: pass list(networkx.convert_node_labels_to_integers(graph).edges())"
        )
    scopes = real_array("scopes", on)
    if scopes.ndim != 2 or scopes.shape[1] in (0, 1, 2, size):
        return scopes
    count, width = scopes.shape
    reading = f"scopes has shape {scopes.shape}, which means {count} cliques of {width} members each"
    if count == 2:
        advice = f"{reading}; if its columns are edges, pass its transpose, scopes.T"
        if size == 2 or np.shape(weights) == (width,):
            raise ValueError(advice)
        if _columns_look_like_edges(scopes):
            warnings.warn(advice, stacklevel=3)
    elif count == width == n and _looks_like_adjacency(scopes):
        advice = f"{reading}; if it is an adjacency matrix, pass scipy.sparse.triu(matrix, 1) for its edges"
        if size == 2:
            raise ValueError(advice)
        warnings.warn(advice, stacklevel=3)
    return scopes


def _columns_look_like_edges(scopes: Array) -> bool:
    """Edges that branch repeat a variable within a row, and long paths make the rows nearly one set."""
    width = scopes.shape[1]
    if width < 4 or (scopes[0] == scopes[1]).all():
        return False
    shared = len(np.intersect1d(scopes[0], scopes[1]))
    return _has_repeats(scopes) or (width > 4 and width - shared <= max(1, width // 10))


def _looks_like_adjacency(matrix: Array) -> bool:
    if matrix.dtype.kind == "b" or matrix.max() <= 1:
        return True
    is_symmetric, is_hollow = np.array_equal(matrix, matrix.T), not matrix.diagonal().any()
    return (is_symmetric and is_hollow) or ((is_symmetric or is_hollow) and _has_repeats(matrix))


def _has_repeats(rows: Array) -> bool:
    ordered = np.sort(rows, axis=1)
    return bool((ordered[:, 1:] == ordered[:, :-1]).any())
