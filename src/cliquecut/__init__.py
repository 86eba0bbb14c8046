"""Energy minimisation for Markov random fields with cliques of any order.

The public API is the names listed here and those in `cliquecut.vision`.
"""

from cliquecut.blocks._blocks import Blocks
from cliquecut.flow._upper_bound import submodular_upper_bound
from cliquecut.io._formats import read, write
from cliquecut.marginals._gaussian_kernel import GaussianKernel
from cliquecut.marginals._mean_field import mean_field
from cliquecut.model._candidates import Candidates
from cliquecut.model._model import Model
from cliquecut.model._neighbors import Neighbors
from cliquecut.model._pairwise_form import PairwiseForm, pairwise_form
from cliquecut.model._scopes import Regions, Stencil
from cliquecut.model._scores import unary_from_logits, unary_from_probabilities
from cliquecut.model.label_sets._budget import MaxLabels
from cliquecut.model.label_sets._costs import Cooccurrence, LabelCosts, LabelSetCost
from cliquecut.model.label_sets._learning import label_sets_of, learn_cooccurrence
from cliquecut.model.label_sets._subsets import LabelSetFunction, SubsetCost
from cliquecut.model.potentials._base import Potential
from cliquecut.model.potentials._experts import FieldOfExperts
from cliquecut.model.potentials._function import Function
from cliquecut.model.potentials._robust import RobustPn
from cliquecut.model.potentials._smoothness import Curvature, Potts, TruncatedLinear, TruncatedQuadratic
from cliquecut.model.potentials._tables import Table, Tables
from cliquecut.solvers._graph_cuts import Expansion, Fusion, Swap
from cliquecut.solvers._incremental import Incremental
from cliquecut.solvers._many import solve_many
from cliquecut.solvers._result import Result
from cliquecut.solvers._solve import fuse, solve
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing import Annealing
from cliquecut.solvers.auto._auto import Auto
from cliquecut.solvers.messages._solvers import BP, TRWS
from cliquecut.solvers.programs._solvers import LP, Exact
from cliquecut.solvers.sospd._sospd import SoSPD
from cliquecut.solvers.structured._quadratic import persistent_labels

__version__ = "0.3.0"

__all__ = [
    "BP",
    "LP",
    "TRWS",
    "Annealing",
    "Auto",
    "Blocks",
    "Candidates",
    "Cooccurrence",
    "Curvature",
    "Exact",
    "Expansion",
    "FieldOfExperts",
    "Function",
    "Fusion",
    "GaussianKernel",
    "Incremental",
    "LabelCosts",
    "LabelSetCost",
    "LabelSetFunction",
    "MaxLabels",
    "Model",
    "Neighbors",
    "PairwiseForm",
    "Potential",
    "Potts",
    "Regions",
    "Result",
    "RobustPn",
    "SoSPD",
    "Solver",
    "Stencil",
    "SubsetCost",
    "Swap",
    "Table",
    "Tables",
    "TruncatedLinear",
    "TruncatedQuadratic",
    "fuse",
    "label_sets_of",
    "learn_cooccurrence",
    "mean_field",
    "pairwise_form",
    "persistent_labels",
    "read",
    "solve",
    "solve_many",
    "submodular_upper_bound",
    "unary_from_logits",
    "unary_from_probabilities",
    "write",
]
