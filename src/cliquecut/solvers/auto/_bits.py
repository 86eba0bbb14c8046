"""The default method's steps for two labels under cliques of three or more, where one cut was not enough."""

import math

import numpy as np

from cliquecut.solvers.annealing import anneal_bits, satisfy_bits
from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.starts._parity import decode, parity_checks

# A sweep of messages reads whole tables, so its budget is counted in their entries.
_FREE_WORK = 2**24  # for any model: about a tenth of a second
_WORK_PER_SEAT = 2**10  # beside annealing, which then takes about as long
_MOST_ITERATIONS = 16  # fused, the roundings gain little after that many
_FEWEST_ITERATIONS = 4  # fewer give neither a bound nor labels of any use
_SHARE_OF_TIME = 0.3  # of the time left, for the search of an allowed labelling


def has_cliques_of_bits(facts: Facts) -> bool:
    problem = facts.problem
    return problem.n_labels == 2 and facts.is_plain and facts.is_higher_order and not problem.groups()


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


def messages_then_flips(facts: Facts, until: float) -> None:
    """Pass messages as far as the tables' size allows, which may prove the optimum, and then anneal."""
    run = facts.run
    search = facts.search
    budget = _FREE_WORK + (0 if facts.is_settled else _WORK_PER_SEAT * len(search.graph.variable))
    iterations = min(_MOST_ITERATIONS, budget // facts.work)
    if iterations >= _FEWEST_ITERATIONS and run.note_step("trws"):
        search.pass_messages(iterations, stall=0.0)
    if not facts.is_settled and run.note_step("annealing"):
        anneal_bits(run, search.graph, search.completed(run.labels))
        facts.is_settled = True


def satisfy_constraints(facts: Facts, until: float) -> None:
    run = facts.run
    until = run.elapsed() + _SHARE_OF_TIME * facts.time_left
    satisfy_bits(run, facts.search.graph, facts.search.completed(run.labels), until)
