"""How wide a network's integers are, and what one of them is worth.

Whole costs that cannot overflow run on int32 as they are. All others are rounded to int64, as `_quanta.py`
describes.
"""

from typing import NamedTuple

import numpy as np

from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import Quanta, exact_quanta, fine_quanta
from cliquecut.problem._problem import Problem


class Precision(NamedTuple):
    """The integer types of a network, and what they mean for the size of a quantum."""

    capacity: type[np.integer]  # of capacities and excesses
    flow: type[np.integer]  # of kept flows
    load: int  # see `Layout.load`
    stores_flows: bool

    def quanta(self, problem: Problem) -> Quanta:
        """Return the finest quanta that these types can hold the problem's costs in."""
        if self.capacity is np.int32:
            return exact_quanta()
        has_int32_flows = self.stores_flows and self.flow is np.int32
        return fine_quanta(problem.scale, self.load, stores_flows=has_int32_flows)


def choose_precision(problem: Problem, layout: Layout, *, keeps_flows: bool, may_narrow: bool) -> Precision:
    """Choose int32 capacities if they hold the costs exactly, and else int64. No label depends on it."""
    load = layout.load()
    if may_narrow and layout.tables is None and not layout.groups and problem.label_set_cost is None:
        largest = max((part.largest * part.cliques.size**2 for part in layout.parts), default=0)
        # A node's cliques and the difference of two unaries may each take half the range of int32.
        cliques_fit = largest * load < 2**30
        flows_fit = not keeps_flows or largest < 2**15  # the range of int16
        if cliques_fit and flows_fit and problem.is_whole and problem.unary.largest() < 2**29:
            return Precision(np.int32, np.int16, load, keeps_flows)
    # A proof for two labels needs finer quanta than int32 flows can hold.
    flow = np.int64 if keeps_flows and problem.n_labels == 2 else np.int32
    return Precision(np.int64, flow, load, keeps_flows)
