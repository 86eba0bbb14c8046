"""Checks for graphs in forms that would be misread as a list of cliques, one a row.

The usual ones are a (2, edges) array, which is the transpose of an edge list, and an adjacency matrix.
Both are also valid lists of large Potts cliques, so their contents must tell which is meant.
"""

from typing import Any

import numpy as np

from cliquecut._checks import real_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_CLIQUE_SIZE
from cliquecut.model._mixed import MixedScopes, mixed_scopes
from cliquecut.model._scopes import Regions, Scope
from cliquecut.model.potentials._base import Potential

# These three are heuristics, in columns or rows of the array. They decide only what is refused.
# In rows longer than this, a repeated variable is a sign of edges even if they come in no order.
_SHORT_ROW = 5
# Fewer columns show no pattern that two triples would not have as well.
_FEWEST_EDGES = 4
# A mesh's triangles and tetrahedra may come transposed too, which makes up to this many rows.
_MOST_ROWS = 4
_IF_CLIQUES = "If the rows are cliques, say so by giving a weight for each"


def checked_scopes(on: Any, potential: Potential, weights: Any, n: int) -> Any:
    """Return `on`, as an array or `MixedScopes` if it lists cliques. Refuse what may mean something else."""
    if isinstance(on, (Scope, Regions)) or hasattr(on, "tocoo"):
        return on
    if hasattr(on, "adj") and hasattr(on, "edges"):
        raise TypeError(
            f"on is a NetworkX {type(on).__name__}; expected its edges, a row each, with the nodes numbered "
            "as the variables are: pass list(networkx.convert_node_labels_to_integers(graph).edges())"
        )
    scopes = mixed_scopes(on, potential, n) or real_array("scopes", on)
    if isinstance(scopes, MixedScopes) or scopes.ndim != 2 or scopes.shape[1] in (0, 1, 2, potential._size):
        return scopes
    count, width = scopes.shape
    reading = f"scopes has shape {scopes.shape}, which means {count} cliques of {width} members each"
    transpose = f"{reading}; if its columns are the edges or cliques, pass its transpose, scopes.T"
    triangle = f"{reading}; if it is an adjacency matrix, pass scipy.sparse.triu(matrix, 1) for its edges"
    is_adjacency = count == width == n and _looks_like_adjacency(scopes)
    if potential._size is not None:
        if count == potential._size or is_adjacency:
            raise ValueError(triangle if is_adjacency else transpose)
        return scopes
    weights_shape = np.shape(weights)
    data_rows = None if potential._data is None else len(potential._data)
    rows_are_cliques = weights_shape in ((count,), (count, 1)) or data_rows == count or _is_ranges(on)
    if rows_are_cliques:
        return scopes
    if is_adjacency:
        raise ValueError(f"{triangle}. {_IF_CLIQUES}")
    if weights_shape == (width,) or data_rows == width or _looks_transposed(scopes, potential):
        raise ValueError(f"{transpose}. {_IF_CLIQUES}")
    return scopes


def _is_ranges(on: Any) -> bool:
    """Return True if every row is a `range`, which names a run of variables and never half an edge list."""
    return isinstance(on, list | tuple) and all(isinstance(row, range) for row in on)


def _looks_transposed(scopes: Array, potential: Potential) -> bool:
    """Return True if the columns of (rows, 3 or more) scopes may well be what the user means as cliques."""
    count, width = scopes.shape
    if not 2 <= count <= _MOST_ROWS:
        return False
    if width > MAX_CLIQUE_SIZE and potential._has_costs:
        # Nothing tells disjoint edges from two large cliques. A repeat means nothing to Potts.
        return count == 2 or _has_repeats(scopes)
    if count > 2 or (scopes[0] == scopes[1]).all():
        return False
    if width > _SHORT_ROW:
        # Edges that branch repeat a variable within a row, and paths make the rows nearly one set.
        unshared = width - len(np.intersect1d(*scopes))
        return _has_repeats(scopes) or unshared <= max(1, width // 10)
    return width >= _FEWEST_EDGES and _looks_like_edges(scopes)


def _looks_like_edges(scopes: Array) -> bool:
    """Look in two short rows for a graph's patterns: both directions, a path, or sorted branches."""
    tails, heads = scopes
    edges = set(zip(tails.tolist(), heads.tolist(), strict=True))
    if (tails == heads).any() or len(edges) < len(tails):
        return False
    if edges == {(head, tail) for tail, head in edges}:
        return True
    if not _has_repeats(scopes):
        return len(tails) == _SHORT_ROW and bool((tails[1:] == heads[:-1]).all())
    return bool((tails[:-1] <= tails[1:]).all() and (tails < heads).all())


def _looks_like_adjacency(matrix: Array) -> bool:
    """Return True if a square matrix is binary, or has two of: symmetry, a zero diagonal, repeats."""
    if matrix.dtype.kind == "b" or matrix.max() <= 1:
        return True
    is_symmetric = np.array_equal(matrix, matrix.T)
    is_hollow = not matrix.diagonal().any()
    return (is_symmetric and is_hollow) or ((is_symmetric or is_hollow) and _has_repeats(matrix))


def _has_repeats(rows: Array) -> bool:
    """Return True if some row holds a value twice."""
    ordered = np.sort(rows, axis=1)
    return bool((ordered[:, 1:] == ordered[:, :-1]).any())
