"""How wide a network's integers are, and what one of them is worth."""

from typing import NamedTuple

import numpy as np

from cliquecut.moves.network._layout import Layout
from cliquecut.moves.network._quanta import Quanta, exact_quanta, fine_quanta
from cliquecut.problem._problem import Problem


class Precision(NamedTuple):
    capacity: type[np.integer]
    flow: type[np.integer]  # of kept flows
    load: int
    stores_flows: bool

    def quanta(self, problem: Problem) -> Quanta:
        if self.capacity is np.int32:
            return exact_quanta()
        return fine_quanta(problem.scale, self.load, stores_flows=self.stores_flows and self.flow is np.int32)


def choose_precision(problem: Problem, layout: Layout, *, keeps_flows: bool, may_narrow: bool) -> Precision:
    """Narrow integers serve only costs that they hold exactly, so the width never changes a label."""
    load = layout.load()
    if may_narrow and layout.tables is None and not layout.groups and problem.label_set_cost is None:
        largest = max((part.largest * part.cliques.size**2 for part in layout.parts), default=0)
        fits = largest * load < 2**30 and (not keeps_flows or largest < 2**15)
        if fits and problem.is_whole and problem.unary.largest() < 2**29:
            return Precision(np.int32, np.int16, load, keeps_flows)
    # A proof for two labels needs finer quanta than int32 flows can hold.
    flow = np.int64 if keeps_flows and problem.n_labels == 2 else np.int32
    return Precision(np.int64, flow, load, keeps_flows)
