"""The default method's steps for two labels under cliques of three or more, that one cut does not solve."""

import math

import numpy as np

from cliquecut.moves._kinds import Exchange
from cliquecut.solvers.annealing import anneal_bits, satisfy_bits
from cliquecut.solvers.auto._facts import Facts, answers_an_edit
from cliquecut.solvers.auto._steps import moves
from cliquecut.solvers.starts._parity import decode, parity_checks

# A sweep of messages reads whole tables, so its budget is counted in their entries.
_FREE_WORK = 2**23  # for any model: about a tenth of a second
_WORK_PER_SEAT = 2**10  # beside annealing, which then takes about as long
_MOST_ITERATIONS = 16  # fused, the roundings gain little after that many
_FEWEST_ITERATIONS = 4  # fewer give neither a bound nor labels of any use
_WORTHWHILE_CUT = 1e-3  # of the costs paid: after a cut that gains less, the next gains next to nothing
_SHARE_OF_TIME = 0.3  # of the time left, for the search of an allowed labelling


def has_cliques_of_bits(facts: Facts) -> bool:
    problem = facts.problem
    return problem.n_labels == 2 and facts.is_plain and facts.is_higher_order and not problem.groups()


def has_bits_beyond_a_cut(facts: Facts) -> bool:
    return has_cliques_of_bits(facts) and not answers_an_edit(facts) and facts.structure.seems_beyond_a_cut


def has_wide_tables(facts: Facts) -> bool:
    """Messages and cuts, which read whole tables, take longer than annealing."""
    return _affordable_iterations(facts) < _FEWEST_ITERATIONS


def _affordable_iterations(facts: Facts) -> int:
    n_seats = sum(int(np.count_nonzero(part.present)) * part.size for part in facts.problem.parts())
    budget = _FREE_WORK + (0 if facts.is_settled else _WORK_PER_SEAT * n_seats)
    return int(min(_MOST_ITERATIONS, budget // facts.work))


def decode_checks(facts: Facts, until: float) -> None:
    """If the cliques are parity checks, decode them. A word that meets them all is seldom bettered."""
    run = facts.run
    checks = parity_checks(facts.problem, run.check)
    if checks and run.note_step("bp"):
        labels, is_decoded = decode(facts.problem, checks, run.check)
        energy = run.price(labels)
        run.offer(labels, energy)
        run.step()
        n_checks = sum(len(some.odd_costs) for some in checks)
        n_cliques = sum(np.count_nonzero(part.present) for part in facts.problem.parts() if part.size > 1)
        is_best = run.energy == energy.value < math.inf
        facts.is_settled = facts.is_hard = is_decoded and is_best and n_checks == n_cliques


def flips_then_cuts(facts: Facts, until: float) -> None:
    """Anneal, and then cut while that gains much: large regions turn over more easily by a cut."""
    run = facts.run
    _anneal(facts)
    worthwhile = _WORTHWHILE_CUT * facts.problem.paid(run.labels).total
    while run.note_step("cut"):
        before = run.energy
        run.engine().move(Exchange(0, 1))
        if not run.has_bounded_moves:  # the costs are submodular after all, so moves prove the optimum
            moves(facts, until)
        if not before - run.energy > worthwhile:
            return


def messages_then_flips(facts: Facts, until: float) -> None:
    """Pass messages as far as the tables' size allows, which may prove the optimum, and then anneal."""
    if not has_wide_tables(facts):
        search = facts.search
        if facts.run.note_step("trws"):
            search.pass_messages(_affordable_iterations(facts), stall=0.0)
    if not facts.is_settled:
        _anneal(facts)


def _anneal(facts: Facts) -> None:
    run = facts.run
    search = facts.search
    if run.note_step("annealing"):
        anneal_bits(run, search.graph, search.completed(run.labels))
    facts.is_settled = True


def satisfy_constraints(facts: Facts, until: float) -> None:
    run = facts.run
    until = run.elapsed() + _SHARE_OF_TIME * facts.time_left
    satisfy_bits(run, facts.search.graph, facts.search.completed(run.labels), until)
