"""The rules for huge costs, which users write in place of inf to state a constraint.

Beside such a cost, ordinary ones can be lost to rounding. So sizes are judged against the *typical cost*
(`Scale.typical`), and never against the largest. Two rules are shared, and are defined here:

- `huge_cost` is the size past which a cost is as good as inf. Factor graphs are capped if they have such
  costs, and annealing on spins clips its costs there.
- `steps_per_cost` and `floored` round costs down to integers and clip them. The layered cut and the roof
  dual do this, and their results are lower bounds, since no cost was raised.

The other rules each answer another question, and stay beside their code.

Finding the typical cost:

- `problem/_scale.py` looks for smaller costs if the median one is suspiciously large. It finds the typical
  cost, so it cannot be stated in terms of it.
- `Problem.refine_scale` lowers that guess if a good labelling turns out to pay far smaller costs.
- `WIDEST_GAP` in `solvers/_verdict.py` refuses a proof whose gap is large beside the costs that the labelling
  pays. It is the safeguard against a wrong typical cost, so it does not use one.

Cuts:

- `moves/network/_quanta.py` clamps changes of cost. These have signs, and gains are clamped before losses.
- `flow/_exact.py` needs no typical cost: it cuts again with finer steps until every node is decided.
- `problem/_layering.py` takes a jump by a factor of 30 in a table for the edge of a band of allowed labels.
  A wrong guess only loses the proof, so it can be bold.

Other methods:

- Annealing sets its temperatures without the rises past 1e3 small ones. At `huge_cost`, a penalty of 1e4
  would set the temperature.
- `solvers/programs/_highs.py` scales and clips costs to suit the absolute tolerances of HiGHS.
- Message passing rounds its beliefs with a very large finite number for inf, so that it can count the
  constraints that a label breaks.
"""

import numpy as np

from cliquecut._jit import Array
from cliquecut.problem._scale import Scale

# In typical costs. Sums of costs below this keep 11 of float64's 16 digits for the typical ones, and a proof
# needs 9 (see `Scale.tolerance`).
_HUGE_RATIO = 1e5

# One integer step, in typical costs: about a tenth of the 1e-7 that a proof may lose on each cost.
_STEP_SHARE = 2.0**-27


def huge_cost(typical: float) -> float:
    """Return the size past which a cost is taken for a constraint, given the typical cost."""
    return _HUGE_RATIO * typical


def steps_per_cost(scale: Scale) -> float:
    """Return the number of integer steps in a cost of 1, such that rounding to them spoils no proof."""
    return 1 / scale.quantum(_STEP_SHARE * scale.typical)


def floored(costs: Array, per_cost: float, most: float, nudge: float = 0.0) -> Array:
    """Round costs down to whole steps, and return them as floats of the same shape.

    Args:
        per_cost: the steps in a cost of 1.
        most: the steps to which larger costs, and inf, are lowered. The caller chooses it against overflow.
        nudge: the share of a step that is added first. The caller must take it off its bound again.
    """
    return np.asarray(np.floor(np.minimum(costs * per_cost + nudge, most)))
