"""The interface of PyMaxflow."""

from cliquecut.compat.maxflow import fastmin
from cliquecut.compat.maxflow._graph import GraphFloat, GraphInt
from cliquecut.compat.maxflow._structures import moore_structure, vonNeumann_structure
from cliquecut.compat.maxflow.fastmin import abswap_grid, aexpansion_grid

Graph = {int: GraphInt, float: GraphFloat}

__all__ = [
    "Graph",
    "GraphFloat",
    "GraphInt",
    "abswap_grid",
    "aexpansion_grid",
    "fastmin",
    "moore_structure",
    "vonNeumann_structure",
]
