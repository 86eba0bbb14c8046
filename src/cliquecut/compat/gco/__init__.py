"""The interfaces of gco-wrapper and pygco.

Each call starts from label 0 everywhere, as they do. Costs are never rounded.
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
