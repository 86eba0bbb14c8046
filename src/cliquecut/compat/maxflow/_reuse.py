"""A cut that is kept up to date as terminal edges change."""

import numpy as np

import cliquecut as cc
from cliquecut._checks import is_whole
from cliquecut.compat.maxflow._edges import Array, Edges


class KeptCut:
    """`Incremental` leaves a node where it was on a tie, but PyMaxflow puts it on the source's side.

    So the sink's side costs a trifle more. For whole capacities all trifles add up to less than 1.
    """

    def __init__(self, edges: Edges, unary: Array) -> None:
        self._is_whole = all(map(is_whole, (unary, *edges.capacities())))
        if self._is_whole:
            self._trifle = 2.0 ** -(len(unary).bit_length() + 1)
        else:
            sizes = np.abs(
                np.concatenate(
                    [each.ravel()[:: each.size // 4096 + 1] for each in (unary, *edges.capacities())]
                )
            )
            sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
            self._trifle = 2.0**-29 * float(np.median(sizes)) if len(sizes) else 0.0
        model = edges.model(unary + np.array([0, self._trifle]))
        self._shape, self._live = model.shape, cc.Incremental(model, "expansion")

    def take(self, nodes: Array, costs: Array) -> bool:
        """Set those nodes' unaries, if the trifle still is one beside them. Tells whether it is."""
        if self._is_whole and not is_whole(costs):
            return False
        self._live.set_unary(np.unravel_index(nodes, self._shape), costs + np.array([0, self._trifle]))
        return True

    def solve(self) -> tuple[Array, float]:
        """Each node's side, and the capacity of the cut."""
        result = self._live.solve()
        flow = result.energy - self._trifle * np.count_nonzero(result.labels)
        return result.labels.ravel(), float(np.round(flow)) if self._is_whole else flow
