"""What the default method knows about a run: the conditions that its table of steps reads."""

import math
from functools import cached_property

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._build import clique_factors
from cliquecut.factors._candidates import listed_entries, listed_rows
from cliquecut.problem._problem import Problem
from cliquecut.problem._quadratic import is_quadratic
from cliquecut.problem._structure import Structure
from cliquecut.solvers._neighbourhoods import Neighbourhoods
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._choice import precisions_for
from cliquecut.solvers.messages._grids import GridLayout, grid_layout
from cliquecut.solvers.messages._rows import FLOAT64
from cliquecut.solvers.programs._search import ExactSearch
from cliquecut.solvers.starts.descent._smoothness import Growth, growth
from cliquecut.solvers.starts.descent._valleys import Valleys, find_valleys

# Up to this many variables, or this many labellings, exact search is quick enough to run without a limit.
_FEW_VARIABLES = 12
_FEW_LABELLINGS = 2**32
_FEW_LABELS = 16  # under a label-set cost, a search of more sets than these make can take minutes

# Work is counted in table entries, of which message passing reads about 2**29 a second.
MEDIUM = 2**21  # a sweep at which a search for a proof adds a fraction of a second
LARGE = 2**29  # a sweep at which a second opinion by messages takes a minute
_WORK_PER_SECOND = 2**26  # under a time limit, messages are passed if that leaves time for some four rounds

_SAMPLE = 256  # variables whose unary costs stand for all, where a wrong guess costs only time
_LARGE_GRID = 2**18  # unary costs, below which expansions take less time than loading the messages' kernels

# Messages need a table for each clique whose costs are computed from data or values of its own. Such a table
# is large if it has over this many entries for each entry of its messages. All four are round choices.
_LARGE_TABLE_OF_A_PAIR = 16
_LARGE_TABLE_OF_HIGHER_ORDER = 2
# All large tables together may have this many entries. Messages gain more on pairs, and take less time.
_LARGE_TABLES_OF_PAIRS = 2**24
_LARGE_TABLES_OF_HIGHER_ORDER = 2**20

# With fewer labels, descent ends no lower than moves that take as long.
_LABELS_FOR_DESCENT = 16
_LABELS_FOR_DESCENT_ON_PAIRS = 64

# Exact search seldom closes a gap of over 20 typical costs, or of one for every ten variables.
_CLOSABLE_GAP = 20
_CLOSABLE_GAP_A_VARIABLE = 0.1


class Facts:
    """Steps record here what they have found out. Everything else is worked out when it is first asked."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.problem = run.problem
        self.first_scale = run.problem.scale
        self.is_edit = run.warm_start is not None and run.warm_start.has_engine  # of an `Incremental`
        self.is_settled = False  # by a method that suits the costs, so that a second opinion is of no use
        self.is_clustered = False  # likewise, but moves may still gain
        self.bound_vouches_for_moves = False  # expansions of the terms on cliques ended near their bound
        self.is_hard = False  # the pairs repel so much that relaxations say little
        self.n_parts = 1  # the job has this many problems of this size, which share the loading of kernels
        self.relaxed_labels: Array | None = None  # the best labelling if the label-set cost is left out
        self.relaxed_bound = -math.inf  # a lower bound on the energy of those other terms
        self.completed: set[object] = set()  # the steps that ran to their end

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.problem, self.run.check)

    @cached_property
    def search(self) -> ExactSearch:
        """The factor graph with its messages, which all steps share."""
        return ExactSearch(self.run, clique_factors(self.problem, self.run.check).build())

    @cached_property
    def grid(self) -> GridLayout | None:
        """The layout for messages, if this is a large grid of pairs whose costs suit narrow numbers."""
        if self.problem.n_labels <= 2 or not self.is_large:
            return None
        grid = grid_layout(self.problem, self.run.threads)
        return None if grid is None or precisions_for(grid) == [FLOAT64] else grid

    @cached_property
    def is_higher_order(self) -> bool:
        return any(part.size > 2 for part in self.problem.parts())

    @cached_property
    def growth(self) -> Growth:
        """How the cliques' costs grow with the labels' distance, if there are labels enough for descent."""
        fewest = _LABELS_FOR_DESCENT if self.is_higher_order else _LABELS_FOR_DESCENT_ON_PAIRS
        return growth(self.problem) if self.is_plain and self.problem.n_labels >= fewest else Growth.UNORDERED

    @cached_property
    def valleys(self) -> Valleys | None:
        return find_valleys(self.problem, self.run.check)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        """The search of patches, which learns their sizes as it goes."""
        return Neighbourhoods(self.run, self.search.graph)

    @cached_property
    def work(self) -> float:
        """About how many table entries one sweep of messages reads."""
        return _sweep_work(self.problem)

    @cached_property
    def is_small(self) -> bool:
        n = self.problem.n_variables
        return n <= _FEW_VARIABLES or n * math.log2(self.problem.n_labels) <= math.log2(_FEW_LABELLINGS)

    @property
    def is_large(self) -> bool:
        return self.n_parts * len(self.problem.unary.values) >= _LARGE_GRID

    @property
    def has_few_label_sets(self) -> bool:
        return self.problem.n_labels <= _FEW_LABELS

    @property
    def is_plain(self) -> bool:
        """There is no label-set cost."""
        return self.problem.label_set_cost is None

    @property
    def time_left(self) -> float:
        return self.run.time_limit - self.run.elapsed()

    @cached_property
    def has_time_for_messages(self) -> bool:
        """This is judged once, when the first step that looks at the clock asks."""
        return has_time(self) and self.work <= _WORK_PER_SECOND * self.time_left


def _sweep_work(problem: Problem) -> float:
    overhead = 32  # entries that take as long as visiting one member of a clique
    if (rows := listed_rows(problem)) is not None:
        seats = sum(len(part.present) * part.size for part in problem.parts())
        widest = max((part.size for part in problem.parts()), default=1)
        return widest * listed_entries(problem, rows) + overhead * seats
    n_labels = problem.n_labels
    work = sum(2.0 * len(groups.members) * n_labels**2 for groups in problem.groups())
    for term in problem.terms:
        lookup = term.lookup
        for part in term.parts if term.groups is None else []:
            entries = float(n_labels) ** part.size if lookup is None else lookup[2].prod(axis=1).mean()
            if term.distance is not None and part.weights.min() >= 0:
                entries = min(entries, 8 * n_labels if part.size == 2 else n_labels**2)
            work += int(np.count_nonzero(part.present)) * part.size * (entries + overhead)
    return work


def _has_modest_tables(facts: Facts) -> bool:
    """The tables that a factor graph would compute are few, or in proportion to its messages."""
    problem = facts.problem
    if listed_rows(problem) is not None:  # tables then hold only the candidates
        return True
    share = 0.0  # of what large tables may have
    for part in (part for term in problem.terms if term.lookup is None for part in term.parts):
        is_pair = part.size == 2
        ratio = _LARGE_TABLE_OF_A_PAIR if is_pair else _LARGE_TABLE_OF_HIGHER_ORDER
        most = _LARGE_TABLES_OF_PAIRS if is_pair else _LARGE_TABLES_OF_HIGHER_ORDER
        entries = float(problem.n_labels) ** part.size
        if len(part.rows) and entries > ratio * part.size * problem.n_labels:
            share += int(np.count_nonzero(part.present)) * entries / most
    return share <= 1


def is_tiny(facts: Facts) -> bool:
    return facts.is_plain and facts.is_small and facts.work <= MEDIUM


def has_cliques_and_label_sets(facts: Facts) -> bool:
    """A label-set cost hides the structure of the cliques, and no exact search is sure to make up for it."""
    will_be_proved = facts.is_small and facts.has_few_label_sets
    return not facts.is_plain and facts.problem.has_cliques and not will_be_proved


def is_forest(facts: Facts) -> bool:
    problem = facts.problem
    ties = sum(int(np.count_nonzero(part.present)) * (part.size - 1) for part in problem.parts())
    ties += sum(len(groups.members) - len(groups.weights) for groups in problem.groups())
    is_possible = facts.is_plain and ties < problem.n_variables and facts.work <= 2 * LARGE
    return is_possible and facts.search.messages.is_forest


def has_many_labels(facts: Facts) -> bool:
    return facts.problem.n_labels > 2


def is_infeasible_so_far(facts: Facts) -> bool:
    return facts.run.energy == math.inf


def is_unsettled(facts: Facts) -> bool:
    return not facts.is_settled


def is_large_grid(facts: Facts) -> bool:
    return facts.grid is not None


def suits_messages_first(facts: Facts) -> bool:
    return is_large_grid(facts) and _has_dense_evidence(facts)


def _has_dense_evidence(facts: Facts) -> bool:
    """Most variables prefer some labels. From a few seeds, cuts spread evidence quicker than messages."""
    unary = facts.problem.unary
    sample = np.random.default_rng(0).integers(unary.n, size=_SAMPLE)
    rows = unary.dense(sample if unary.inside is None else sample[unary.inside[sample]])
    return bool(2 * (rows != rows[:, :1]).any(axis=1).sum() > len(rows))


def starts_cold(facts: Facts) -> bool:
    """No one has chosen the labels so far, and no later edit needs the flows of full moves."""
    return facts.run.is_cold and facts.run.warm_start is None


def slopes_throughout(facts: Facts) -> bool:
    """Every cost has a slope to follow. Metric pairs are left to expansions, which have a guarantee."""
    if facts.growth is not Growth.STEADY or facts.valleys is None:
        return False
    return facts.is_higher_order or not facts.structure.seems_metric


def slopes_up_to_a_cap(facts: Facts) -> bool:
    return facts.is_higher_order and facts.growth is Growth.CAPPED and facts.valleys is not None


def answers_an_edit(facts: Facts) -> bool:
    """An edit's answer must come soon, so moves are all that it gets."""
    return facts.is_edit and facts.run.energy < math.inf and not facts.is_small


def has_repulsive_bits(facts: Facts) -> bool:
    """A cut has not solved two labels and pairs, so some pairs repel."""
    return is_quadratic(facts.problem)


def lacks_a_guarantee(facts: Facts) -> bool:
    """Exact expansions of a metric end within a known factor of the optimum. Other moves may end anywhere."""
    if facts.is_settled or facts.is_clustered or facts.bound_vouches_for_moves:
        return False
    return facts.run.has_bounded_moves or not facts.structure.is_metric


def wants_messages(facts: Facts) -> bool:
    """Messages are the best second opinion, since they owe nothing to the moves."""
    fits = facts.is_plain and lacks_a_guarantee(facts) and facts.work <= LARGE and _has_modest_tables(facts)
    return fits and facts.search is not None  # building it tells whether its tables are within the limits


def is_frustrated(facts: Facts) -> bool:
    """The gap is more than exact search can close."""
    run = facts.run
    gap = (run.energy - run.bound) / run.scale.typical
    return max(_CLOSABLE_GAP, _CLOSABLE_GAP_A_VARIABLE * facts.problem.n_variables) < gap < math.inf


def is_worth_a_proof(facts: Facts) -> bool:
    if facts.is_small or is_infeasible_so_far(facts):
        return True
    is_hopeless = facts.is_hard and facts.work > MEDIUM / 16
    return facts.is_plain and facts.work <= MEDIUM and not is_hopeless


def may_prove_by_messages(facts: Facts) -> bool:
    return facts.is_plain and is_worth_a_proof(facts) and facts.search is not None


def may_prove_label_sets(facts: Facts) -> bool:
    return not facts.is_plain and is_worth_a_proof(facts)


def scale_was_too_coarse(facts: Facts) -> bool:
    """The best labelling pays costs that the steps so far have rounded away."""
    return facts.run.refine_scale() or facts.problem.scale is not facts.first_scale


def has_time(facts: Facts) -> bool:
    return math.isfinite(facts.run.time_limit)


def has_time_for_factors(facts: Facts) -> bool:
    fits = facts.is_plain and facts.has_time_for_messages
    return fits and (_has_modest_tables(facts) or is_infeasible_so_far(facts)) and facts.search is not None


def has_time_for_label_sets(facts: Facts) -> bool:
    return not facts.is_plain and facts.has_time_for_messages


def will_be_edited(facts: Facts) -> bool:
    """The next edit goes on from where the moves end."""
    return facts.run.warm_start is not None
