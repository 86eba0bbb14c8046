"""Simulated annealing, for frustrated models, whose relaxations say little about good labellings.

On two labels with pairs, the default method anneals only the variables that roof duality leaves undecided.
"""

from cliquecut.solvers.annealing._annealing import Annealing
from cliquecut.solvers.annealing._bits import anneal_bits, satisfy_bits
from cliquecut.solvers.annealing._cooling import anneal, anneal_spins, cool_once

__all__ = ["Annealing", "anneal", "anneal_bits", "anneal_spins", "cool_once", "satisfy_bits"]
