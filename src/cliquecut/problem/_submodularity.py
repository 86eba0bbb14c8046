"""Whether cliques on two labels are submodular."""

import itertools

import numpy as np

from cliquecut._pace import no_check, paced
from cliquecut.model._cliques import Cliques


def is_submodular_on_two_labels(part: Cliques) -> bool:
    """Whether every clique is. Beside infinite costs, only pairs can be told."""
    ids, size = part.ids(), part.size
    if not len(part.rows):  # one table serves all, so only the signs of the weights matter
        weights = part.weights_of(ids)
        ids = ids[[weights.argmin(), weights.argmax()]]
    corners = np.indices((2,) * size).reshape(size, -1)
    for step in paced(len(ids), no_check):
        some = ids[step]
        tables = part.costs(some.repeat(1 << size), np.tile(corners, len(some))).reshape(-1, *(2,) * size)
        if tables.min() == -np.inf or (size > 2 and tables.max() == np.inf):
            return False
        for pair in itertools.combinations(range(1, size + 1), 2):
            g = np.moveaxis(tables, pair, (0, 1))
            mixed = g[0, 1] + g[1, 0]
            if (g[0, 0] + g[1, 1] > mixed + 1e-15 * np.abs(mixed)).any():
                return False
    return True
