"""The steps of the default method. Each takes the facts, and the time on the run's clock at which to stop."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from cliquecut._jit import Array
from cliquecut.factors._build import without_auxiliaries
from cliquecut.moves._proposals import fuse_random_proposals
from cliquecut.moves._schedules import by_popularity, expand
from cliquecut.moves.engine import Engine, NetworkOptions
from cliquecut.problem._quadratic import quadratic_form
from cliquecut.solvers._fusing import fuse_into_best
from cliquecut.solvers._graph_cuts import Expansion, Fusion
from cliquecut.solvers._solver import Solver
from cliquecut.solvers.annealing import anneal, anneal_spins, cool_once
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.messages._choice import messages_for
from cliquecut.solvers.messages._solvers import raise_by_messages
from cliquecut.solvers.programs._highs import Effort
from cliquecut.solvers.programs._search import search_label_sets
from cliquecut.solvers.sospd._sospd import SoSPD
from cliquecut.solvers.starts._contraction import components, contracted, potts_graph, signed_graph
from cliquecut.solvers.structured._ordered import solve_ordered
from cliquecut.solvers.structured._quadratic import UNDECIDED, roof_dual

Step = Callable[[Facts, float], None]

ENDLESS = 2000  # iterations of TRW-S; a stall or the clock ends them first
_STALL = 0.05  # of the gap: messages that close less in twenty iterations will not close it
_TINY_ELIMINATION = 2**22  # table entries: a tenth of a second or so

# After gradient steps, this many labels are expanded on trial. All follow if that gains enough for their
# time, which grows with the entries of a move's table. Chosen on smooth, capped and Potts-like priors.
_TRIAL_LABELS = 8
_TRIAL_GAIN_AN_ENTRY = 4e-5  # of what the labelling pays: 0.03% for triples, and 2% for 3×3 patches

_SPIN_SWEEPS = 2500  # more gain next to nothing on spin glasses
_CLUSTER_SWEEPS = 40  # only borders need to move, so the cooling is short and starts half way down
_GIBBS_WORK = 2**28  # table entries: a second or two of annealing
_GIBBS_SWEEPS = 300  # past this many, annealing gains little; under a tenth of them, nothing

# What exact search gets through in a second, in table entries.
_ELIMINATION_PER_SECOND = 2**24
_PROGRAM_PER_SECOND = 2**17  # beyond that, HiGHS seldom gets past its first relaxation in time
_LARGEST_ELIMINATION = 2**26  # table entries, which take half a gigabyte
_SHORT_LABEL_SET_SEARCH = Effort(elimination=2**23, program=2**14, nodes=200)  # some tenths of a second


# Methods that reach the optimum


def eliminate_tiny_model(facts: Facts, until: float) -> None:
    if facts.search.eliminate(_TINY_ELIMINATION):
        facts.run.list_step("elimination")


def solve_by_order(facts: Facts, until: float) -> None:
    """Try bisection, jumps or a layered cut, whichever the costs seem to allow."""
    run = facts.run
    # An `Incremental`'s engine changes its labels in place.
    start = run.labels if run.warm_start is None else run.labels.copy()
    steps_before = run.steps
    facts.is_settled = solve_ordered(run, facts.structure, run.note_step)
    if not facts.is_settled and run.steps > steps_before:
        move_from(facts, start)  # a wrong guess may have led where moves get stuck


# Moves


def moves(facts: Facts, until: float) -> None:
    move_from(facts, None)


def move_from(facts: Facts, start: Array | None) -> None:
    """Make the moves that suit the cliques, from `start` or else from the best labelling."""
    problem = facts.problem
    name = "expansion"
    solvers: list[Solver] = [Expansion()]
    if facts.is_plain and any(part.size > 2 for part in problem.parts()):
        name = "sospd"
        solvers = [SoSPD()]
        if problem.unary.width > 2 * _TRIAL_LABELS and facts.structure.seems_grey_levels:
            if not facts.structure.is_sloped:
                solvers.append(SoSPD(proposals="gradient"))
            elif _gradient_steps_suffice(facts, start):
                return
    for solver in solvers:
        if facts.run.note_step("cut" if problem.n_labels == 2 else name):
            facts.run.delegate(solver, start)


def _gradient_steps_suffice(facts: Facts, start: Array | None) -> bool:
    """Step down the gradient, and return True if expanding the most used labels then gains little."""
    run = facts.run
    if not run.note_step("sospd"):
        return True
    run.delegate(SoSPD(proposals="gradient"), start)
    before = run.energy
    if before == math.inf:
        return False
    engine = run.engine()
    expand(engine, by_popularity(engine)[:_TRIAL_LABELS])
    entries = 1 << max(part.size for part in facts.problem.parts())
    return before - run.energy <= _TRIAL_GAIN_AN_ENTRY * entries * facts.problem.paid(run.labels).total


def fuse_jumps(facts: Facts, until: float) -> None:
    facts.run.delegate(Fusion(proposals="jump"))


def fuse_at_random(facts: Facts, until: float) -> None:
    fuse_random_proposals(Engine(facts.run, NetworkOptions(roof=True)), until)


# Costs that repel


def roof_duality(facts: Facts, until: float) -> None:
    """Fix the variables that the roof dual decides, and anneal the others."""
    run = facts.run
    form = quadratic_form(facts.problem, run.check)
    roof = roof_dual(form, run.scale, run.check)
    is_free = roof.labels == UNDECIDED
    labels = np.where(is_free, run.labels, roof.labels)
    run.offer(labels)
    if not is_free.any():
        run.exhaust(roof.bound)
    else:
        run.raise_bound(roof.bound)
        if run.note_step("annealing"):
            before = run.labels.copy()
            cooled = anneal_spins(run, form, labels, np.flatnonzero(is_free), _SPIN_SWEEPS)
            # Large regions turn over more easily by a cut than by single flips.
            fuse_into_best(run, np.where(run.labels == cooled, before, cooled), roof=False)
            moves(facts, until)
    facts.is_settled = run.energy < math.inf
    facts.is_hard = True


def anneal_borders(facts: Facts, until: float) -> None:
    """Move the borders of clusters by annealing, and contract again."""
    run = facts.run
    problem = facts.problem
    signed = signed_graph(problem)
    graph = potts_graph(problem, signed, run.check)
    for _ in range(2):
        cooled = cool_once(run, graph, run.labels, _CLUSTER_SWEEPS, heat=0.5)
        # Pieces on which both labellings agree can be joined in ways that neither has.
        pieces = components(signed, run.labels * np.int64(problem.n_labels) + cooled)
        run.offer(contracted(problem, signed, components(signed, cooled), run.check))
        run.offer(contracted(problem, signed, pieces, run.check))
    facts.is_hard = True
    facts.is_clustered = run.energy < math.inf


def anneal_once(facts: Facts, until: float) -> None:
    """Cool once, if enough sweeps are affordable, and fuse the result with the former best."""
    run = facts.run
    search = facts.search
    # A sweep of annealing reads a row of each table, where one of messages reads it all.
    row_entries = int(search.graph.counts()[search.graph.variable].sum())
    sweeps = min(_GIBBS_SWEEPS, _GIBBS_WORK // (8 * row_entries + 1))
    if sweeps >= _GIBBS_SWEEPS / 10 and run.note_step("annealing"):
        before = search.completed(run.labels)
        energy_before = run.energy
        cooled = cool_once(run, search.graph, before, sweeps)
        worse = before if run.energy < energy_before else cooled
        fuse_into_best(run, without_auxiliaries(facts.problem, worse))


def anneal_repeatedly(facts: Facts, until: float) -> None:
    anneal(facts.run, facts.search.graph, facts.search.completed(facts.run.labels), until)


# Bounds and proofs


def trws(iterations: int, stall: float = _STALL) -> Step:
    """Return a step that passes messages, and fuses their roundings."""

    def pass_messages(facts: Facts, until: float) -> None:
        facts.search.pass_messages(iterations, stall, until)

    return pass_messages


def narrow_trws(facts: Facts, until: float) -> None:
    """Pass messages in the quickest numbers that serve. An exact search cannot go on from them."""
    raise_by_messages(facts.run, messages_for(facts.run), ENDLESS, _STALL, until)


def neighbourhoods(patience: float) -> Step:
    """Return a step that solves patches exactly, until `patience` times all variables were tried in vain."""

    def search_neighbourhoods(facts: Facts, until: float) -> None:
        if facts.run.energy < math.inf and facts.run.note_step("neighbourhoods"):
            facts.neighbourhoods.search(facts.search.completed(facts.run.labels), until, patience)

    return search_neighbourhoods


def elimination(facts: Facts, until: float) -> None:
    if facts.search.eliminate(_effort(facts, until).elimination):
        facts.run.list_step("elimination")


def exact_search(facts: Facts, until: float) -> None:
    # Without an allowed labelling no later step has a start, so this one gets all the time.
    if facts.run.energy == math.inf and until < math.inf:
        until = facts.run.time_limit
    facts.search.close(_effort(facts, until))


def label_set_search(facts: Facts, until: float) -> None:
    cost = facts.problem.label_set_cost
    assert cost is not None
    if until < math.inf or facts.run.energy == math.inf or facts.has_few_label_sets:
        effort = _effort(facts, until)
    elif any(part.pairs is not None for part in cost.summands()):
        # Pairs of labels relax so weakly that HiGHS spends seconds on its first node.
        effort = dataclasses.replace(_SHORT_LABEL_SET_SEARCH, program=0)
    else:
        effort = _SHORT_LABEL_SET_SEARCH
    search_label_sets(facts.run, effort)


def label_set_bound(facts: Facts, until: float) -> None:
    """Pass messages on the relaxation, if the search has found no bound."""
    run = facts.run
    if run.bound == -math.inf and run.note_step("trws"):
        raise_by_messages(run, messages_for(run), ENDLESS, 0.01, fuses=False)


def _effort(facts: Facts, until: float) -> Effort:
    """Return how far an exact search may go."""
    if until < math.inf:
        elimination_entries = min(_LARGEST_ELIMINATION, _ELIMINATION_PER_SECOND * facts.time_left)
        return Effort(until, elimination_entries, _PROGRAM_PER_SECOND * facts.time_left)
    if facts.is_small:
        return Effort()
    if facts.run.energy == math.inf:
        return Effort(first_solution=True)
    return Effort(elimination=2**23, program=2**13, nodes=20)  # each a tenth of a second or so
