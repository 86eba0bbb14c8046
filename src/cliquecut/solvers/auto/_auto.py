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
from cliquecut.solvers.auto._label_sets import (
    choose_label_set,
    drop_rare_labels,
    has_levels,
    has_little_at_stake,
    solve_other_terms,
    thin_levels,
)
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
    Row((after(_other_terms), when.is_unsettled, has_little_at_stake), drop_rare_labels, "drops"),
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
    `result.method` lists the steps that ran, such as `"trws+expansion"`.

    It proves trees, and models of up to a dozen variables. Under a label-set cost they must also have at
    most 16 labels; with more, the search is short, and `"exact"` goes further. Other models are treated so:

    | structure | method | result |
    |---|---|---|
    | two labels, submodular | one cut; on patches, quickest if they share a `Table` | the optimum |
    | two labels, some pairs repel | roof duality, then annealing of the rest | a bound |
    | two labels, other cliques | a cut, TRW-S and annealing; decoding of parity checks | usually a bound |
    | convex unaries, total variation | one cut for each bit of the label | the optimum |
    | convex unaries, pairs convex in a − b | jumps | the optimum |
    | ordered labels, any unaries | one cut of a layered network | the optimum |
    | Potts pairs of both signs, weak unaries | edge contraction, annealing, moves | |
    | a curvature prior on a grid | messages along rows and columns, then moves | |
    | smooth costs on many labels | descent on real values | |
    | pairs on a large grid | TRW-S, then expansions of the labels that stay plausible | a bound |
    | cliques and a label-set cost | this table, a choice of labels, then moves | no worse than at first |
    | a label-set cost that keeps labels out | moves and exchanges of labels | |
    | metric pairs | expansions | their guarantee |
    | anything else | moves, then a second opinion | a bound, if messages fit |

    Notes:
        **Recognition.** The structure is read from the costs, so a `Table` or `Function` counts like a
        built-in class, and a huge cost like `inf`. A sample suggests the structure, and all pairs are checked
        before the search ends on it. Where that would take too long, as for a `Function` with data for each
        pair and over 2²⁸ costs in all, the methods for "anything else" run as well. Methods are chosen by
        the model's size, not by the free memory.

        **Two labels.** A large model with cliques of over six members or so gets no bound.

        **Ordered labels.** No table may have a positive `f(a, b) + f(a+1, b+1) − f(a+1, b) − f(a, b+1)`,
        and what it forbids must lie outside a band. The layered cut gives way to moves if it does not fit
        in memory, or has over 2²⁴ edges, and `result.method` then says `"layered cut too large"`. Costs that
        are no metric and need few edges a node, such as bands, are exempt from that count. The cut has no
        labelling until it ends, so it also gives way after three quarters of a time limit, with
        `"layered cut too slow"`.

        **Curvature priors** are stencils of three evenly spaced members whose cost depends only on their two
        slopes. Their messages take some 20 bytes for each unary cost, and more on steep surfaces.

        **Descent** needs unaries with at most one valley each, and cliques whose cost grows with the labels'
        distance. Moves follow if the cost has corners or a cap, or if the labels are too coarse for it.
        With convex unaries and a higher-order prior on many labels, those moves are gradient steps. All
        labels are expanded too if a trial of eight gains enough.

        **Large grids** have 2¹⁸ unary costs or more, and data at most variables. If the bound comes within
        2%, the solve ends; otherwise full moves follow. A solve from `init` or from seeds begins with moves.

        **Label-set costs** add to the time, most of all if they remove many labels. The last moves are left
        out if the cost is under 0.01% of the others. Under 0.5%, a large model whose other terms are within
        2% of their bound gets only drop moves. If TRW-S and expansions brought them that near, no label-set
        cost gets a second opinion.

        **The second opinion** is 16 iterations of TRW-S, fused with the moves' result, and annealing if the
        gap stays wide. It is jumps by roof duality instead where the tables would be too large, as under most
        higher-order priors, or where many cliques would each compute a large table from their own `values`
        or `data`. `"trws"` builds those tables if you ask for it.

        **Proofs.** A model of some thousands of variables gets a short search for a proof. If hard
        constraints are still broken, the search goes on until they hold or are proved impossible.

        **Spare time** goes into more TRW-S, annealing, exact solves of neighbourhoods, and exact search on
        each connected part that is left undecided.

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
