"""The interface of PyMaxflow."""

import numpy as np

from cliquecut.compat.maxflow import fastmin, version
from cliquecut.compat.maxflow._graph import GraphFloat, GraphInt
from cliquecut.compat.maxflow._structures import moore_structure, vonNeumann_structure
from cliquecut.compat.maxflow.fastmin import abswap_grid, aexpansion_grid

__version__ = version.__version__
__version_core__ = version.__version_core__

Graph = {int: GraphInt, float: GraphFloat}

__all__ = [
    "Graph",
    "GraphFloat",
    "GraphInt",
    "abswap_grid",
    "aexpansion_grid",
    "fastmin",
    "moore_structure",
    "np",  # PyMaxflow exports it, so a program may rely on it after `import *`
    "vonNeumann_structure",
]
