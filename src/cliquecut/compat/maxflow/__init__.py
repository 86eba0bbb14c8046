"""The interface of PyMaxflow: `Graph[int]`, `Graph[float]`, the two structures, and all of `fastmin`.

A cut has PyMaxflow's flow and segments, ties included, if the capacities add up without rounding. Integers
do, and so do floats such as 2.0 or 0.25. With floats such as 0.1, the flows agree to within rounding, and
the two libraries may choose different cuts among those that tie to within rounding.

`__version__` is that of the PyMaxflow whose calls are offered. These cases differ:

| Case | PyMaxflow | Here |
|---|---|---|
| `reuse_trees=True` | needs `mark_node` | needs no marks; the flow is kept until nodes or edges are added |
| a capacity of NaN | accepted | `ValueError` from `maxflow` |
| `Graph[int]` near 2⁶³ | overflows silently | `OverflowError` |
| a huge or infinite seed, taken back | erases the node's other terminal capacities | leaves them |
| `get_nx_graph` after `maxflow` | what its maximum flow leaves | what ours leaves, which may be another |
| `moore_structure` | 1.3.2 has 1 at the centre, and fails if `directed` | as its help says |
| `max_cycles` below 0 | no sweep | as many as help |
| the graph from `aexpansion_grid_step` | has extra nodes after the pixels' | has only the pixels' nodes |

`OverflowError` may also be raised for a cut that severs an integer capacity of 2⁵⁴ or more, or of less at a
node with hundreds of edges. A negative capacity between nodes counts in the flow in both libraries; the cut
then need not be the least, and theirs may differ from ours. The moves of `fastmin` minimise
`energy_of_grid_labeling` here even if the table is not symmetric, or not 0 where labels agree.

To port a graph to a `Model`, let label 1 be the sink's segment. A node there pays its capacity from the
source, and the least energy is the value of the flow.

- An arc from i to j is `Table([[0, 1], [0, 0]])` on the row `(i, j)`, with its capacity as the weight. The
  arc back is the transposed table.
- `add_grid_edges(nodes, w)` gives each arc the weight of the node that it leaves, where `Neighbors` would
  take the mean of the two. So on `Stencil([(0, 0), (1, 0)])`, the arcs have the weights `w[:-1]` and the arcs
  back `w[1:]`; and likewise along the other axes.
- With `symmetric=True`, the two together are `Potts` with the weights `w[:-1]`.
- `aexpansion_grid(D, V)` is `Table(V.T)` on `Neighbors()`.
"""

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
