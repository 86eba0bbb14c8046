"""The test of whether cliques on two labels are submodular, so that one cut minimises them."""

import itertools

import numpy as np

from cliquecut._pace import no_check, paced
from cliquecut.model._cliques import Cliques
from cliquecut.problem._tables import tabulate

# The error of one float64 addition, with some margin, as a share of the sum.
_ROUNDING = 1e-15


def is_submodular_on_two_labels(part: Cliques) -> bool:
    """Return True if every clique is submodular. Cliques of three or more must have finite costs to pass."""
    ids = part.ids()
    if not len(part.rows):  # one table serves all, so only the signs of the weights matter
        weights = part.weights_of(ids)
        ids = ids[[weights.argmin(), weights.argmax()]]
    for step in paced(len(ids), no_check):
        tables = tabulate(part, ids[step], (2,) * part.size)
        if tables.min() == -np.inf or (part.size > 2 and tables.max() == np.inf):
            return False
        # A function is submodular if it is so in each two members, whatever the labels of the others.
        for axes in itertools.combinations(range(1, part.size + 1), 2):
            costs = np.moveaxis(tables, axes, (0, 1))
            agreeing = costs[0, 0] + costs[1, 1]
            differing = costs[0, 1] + costs[1, 0]
            if (agreeing > differing + _ROUNDING * np.abs(differing)).any():
                return False
    return True
