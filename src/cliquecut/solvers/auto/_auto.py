"""The default method: one table of steps."""

import math
from dataclasses import dataclass

from cliquecut.solvers._run import Run
from cliquecut.solvers._solver import Solver, at_every_scale
from cliquecut.solvers.auto import _bits as bits
from cliquecut.solvers.auto import _exchanges as exchanges
from cliquecut.solvers.auto import _facts as when
from cliquecut.solvers.auto import _steps as do
from cliquecut.solvers.auto._chains_first import chains_then_moves
from cliquecut.solvers.auto._descent_first import descent_after_moves, descent_first
from cliquecut.solvers.auto._label_sets import choose_label_set, has_levels, solve_other_terms, thin_levels
from cliquecut.solvers.auto._messages_first import messages_then_moves
from cliquecut.solvers.auto._rows import Jump, Row, after, follow, unless
from cliquecut.solvers.starts._contraction import CONTRACTION
from cliquecut.solvers.starts._one_label import ONE_LABEL

_SECOND_OPINION = do.trws(16)  # fused, the roundings gain little after that many iterations
_SHORT_BOUND = do.trws(100)  # the bound of a model that is worth a proof stalls by then
_LONG_BOUND = do.trws(do.ENDLESS)
_MAY_START = (when.is_unsettled, unless(when.answers_an_edit))


def _other_terms(facts: when.Facts, until: float) -> None:
    solve_other_terms(STEPS, facts)


STEPS: tuple[Row, ...] = (
    # Narrow models need no search.
    Row((when.is_tiny,), do.eliminate_tiny_model),
    Row((when.is_forest,), do.trws(1), "dynamic programming"),
    # A label-set cost waits until this same table has solved the other terms.
    Row((when.has_cliques_and_label_sets, unless(when.answers_an_edit)), _other_terms),
    Row((after(_other_terms), when.is_unsettled, has_levels), thin_levels, "merging"),
    Row((after(_other_terms), when.is_unsettled), choose_label_set),
    Row((*_MAY_START, exchanges.suit_first), exchanges.first, "exchanges"),
    # The structure of the costs suggests a first answer.
    Row((when.is_infeasible_so_far,), ONE_LABEL),
    Row((when.is_unsettled, when.has_many_labels), do.solve_by_order, is_optional=False),
    Row(_MAY_START, CONTRACTION, "contraction"),
    Row((after(CONTRACTION),), do.anneal_borders, "annealing"),
    Row((*_MAY_START, when.slopes_throughout), descent_first, "descent"),
    Row((when.is_unsettled, when.starts_cold, when.suits_messages_first), messages_then_moves, "trws"),
    Row((*_MAY_START, unless(after(descent_first)), unless(after(_other_terms))), chains_then_moves),
    Row((bits.has_bits_beyond_a_cut,), bits.decode_checks),
    Row((when.is_unsettled, bits.has_bits_beyond_a_cut, bits.has_wide_tables), bits.flips_then_cuts),
    Row((when.is_unsettled,), do.moves, is_optional=False),
    Row((when.answers_an_edit,), Jump.STOP),
    Row(
        (when.is_unsettled, unless(after(exchanges.first)), exchanges.may_gain),
        exchanges.after_moves,
        "exchanges",
    ),
    Row((when.has_repulsive_bits,), do.roof_duality, "roof duality"),
    Row((bits.has_cliques_of_bits,), bits.messages_then_flips),
    # Where no guarantee covers that answer, it gets a second opinion.
    Row((when.wants_messages,), _SECOND_OPINION, "trws"),
    Row((after(_SECOND_OPINION), when.is_frustrated), do.anneal_once),
    Row((unless(after(_SECOND_OPINION)), when.lacks_a_guarantee), do.fuse_jumps, "fusion"),
    Row((when.is_unsettled, when.slopes_up_to_a_cap), descent_after_moves, "descent"),
    # A short search for a proof.
    Row((when.may_prove_by_messages,), _SHORT_BOUND, "trws"),
    Row((after(_SHORT_BOUND),), do.elimination),
    Row((after(bits.messages_then_flips),), bits.satisfy_constraints),
    Row((after(_SHORT_BOUND),), do.exact_search, "exact"),
    Row((when.may_prove_label_sets,), do.label_set_search, "exact"),
    Row((when.scale_was_too_coarse,), Jump.START_OVER),
    # Under a time limit no step can tell whether it will be the one that helps, so each gets a share.
    # Messages that have not stalled gain most. A lower energy then shrinks the core that exact search gets.
    Row((when.has_time, when.is_large_grid), do.narrow_trws, "trws", time_share=0.5),
    Row((when.has_time_for_factors,), _LONG_BOUND, "trws", time_share=0.93),
    Row((after(_LONG_BOUND),), do.elimination, time_share=1.0),
    Row((after(_LONG_BOUND), when.is_frustrated), do.anneal_repeatedly, "annealing", time_share=0.3),
    Row((after(_LONG_BOUND),), do.neighbourhoods(patience=2), time_share=0.15),
    Row((after(_LONG_BOUND),), do.trws(do.ENDLESS, stall=0.002), "trws", time_share=0.3),
    Row((after(_LONG_BOUND),), do.exact_search, "exact", time_share=0.8),
    Row((after(_LONG_BOUND),), do.neighbourhoods(patience=math.inf), time_share=1.0),
    Row((after(_LONG_BOUND),), do.trws(do.ENDLESS, stall=0.0), "trws", time_share=0.3),
    Row((after(_LONG_BOUND),), do.exact_search, "exact", time_share=0.8),
    Row((when.has_time_for_label_sets,), do.label_set_search, "exact", time_share=0.9),
    Row((when.has_time_for_label_sets,), do.label_set_bound, time_share=1.0),
    Row((when.has_time,), do.fuse_at_random, "fusion", time_share=1.0),
    Row((when.will_be_edited,), do.moves),
)


@dataclass(frozen=True, kw_only=True)
class Auto(Solver):
    """Recognise the structure of the costs, and use the methods that fit it.

    Where no guarantee covers the moves that ran, it takes a second opinion, and it proves small models
    optimal. What is left of a `time_limit` then goes into improving the energy and the bound.
    `result.method` lists the steps that ran.

    Examples:
        A chain has no loops, so dynamic programming proves its optimum.

        >>> unary = np.random.default_rng(0).random((100, 3))
        >>> result = cc.solve(cc.Model(unary).add(cc.Potts(), cc.Neighbors(), 0.3), cc.Auto())
        >>> result.method, result.status
        ('dynamic programming', 'optimal')

    References:
        J. Kappes et al., "A Comparative Study of Modern Inference Techniques for Structured Discrete Energy
        Minimization Problems", IJCV 2015, compares the families of methods that this one chooses from.
    """

    _name = "auto"

    @at_every_scale
    def _minimize(self, run: Run) -> None:
        follow(STEPS, run)
