"""Partition crossover (Tinós, Whitley and Chicano, 2015): a fusion that needs no cut."""

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._graph import FactorGraph


def crossed(graph: FactorGraph, kept: Array, offered: Array) -> Array:
    """Return a labelling that is no worse than either of two, (graph.n,).

    The variables at which they differ fall into regions that share no factor. Each region takes the labels
    that break fewer of its constraints, or else the cheaper ones.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # The nodes are the variables and then the factors, and the edges are the seats of those that differ.
    seats = np.flatnonzero((kept != offered)[graph.variable])
    ends = graph.variable[seats], graph.n + graph.factor_of_seats()[seats]
    n_nodes = graph.n + graph.n_factors
    edges = coo_array((np.ones(len(seats)), ends), shape=(n_nodes, n_nodes))
    _, region = connected_components(edges, directed=False)

    old, new = (
        np.concatenate([graph.unary[graph.offset[:-1] + labels], graph.factor_costs(labels)])
        for labels in (kept, offered)
    )
    more_broken = np.bincount(region, 1.0 * np.isinf(new) - np.isinf(old))
    rises = np.bincount(region, np.nan_to_num(new, posinf=0) - np.nan_to_num(old, posinf=0))
    is_better = (more_broken < 0) | ((more_broken == 0) & (rises < 0))
    return np.where(is_better[region[: graph.n]], offered, kept)
