"""The interfaces of gco-wrapper and pygco.

Each call starts from label 0 everywhere, as theirs do, and `n_iter` counts sweeps over the same moves in the
same order. pygco's three functions take the arguments of its release on PyPI; `label_cost` is an added
keyword. These cases differ:

| Case | gco-wrapper | Here |
|---|---|---|
| costs | scaled and rounded; large ones abort the process | used as they are, `inf` too |
| `down_weight_factor` | scales the costs | has no effect |
| `n_iter` below -1 | no sweep | as many as help |
| rows with i > j, or only one of the two diagonals | silently left out | left out, with a warning |
| no smooth cost in a `GCO` of floats | 0.01 where labels differ | 1, as with integers |
| one entry set in a `GCO`, after a whole array | the rest of the array is forgotten | the rest stays |
| a move in a `GCO` whose smooth costs are not symmetric | may miss the best move | the best move |
"""

from cliquecut.compat.gco import pygco
from cliquecut.compat.gco._arguments import (
    DataTypeNotSupportedError,
    IndexOutOfBoundError,
    PyGcoError,
    ShapeMismatchError,
)
from cliquecut.compat.gco._gco import GCO
from cliquecut.compat.gco.pygco import (
    cut_from_graph,
    cut_general_graph,
    cut_grid_graph,
    cut_grid_graph_simple,
    cut_simple,
    cut_simple_vh,
    get_images_edges_diag,
    get_images_edges_vh,
)

__all__ = [
    "GCO",
    "DataTypeNotSupportedError",
    "IndexOutOfBoundError",
    "PyGcoError",
    "ShapeMismatchError",
    "cut_from_graph",
    "cut_general_graph",
    "cut_grid_graph",
    "cut_grid_graph_simple",
    "cut_simple",
    "cut_simple_vh",
    "get_images_edges_diag",
    "get_images_edges_vh",
    "pygco",
]
