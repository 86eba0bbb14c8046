"""The layout and the numbers that suit a problem's messages.

Large models of pairs begin in 16-bit integers or float32, if their costs allow, and go on in wider numbers
when the bound stalls. Rounding cannot spoil the bound, since any messages give a valid one (`_bound.py`).
"""

from cliquecut.factors._build import relaxed_factors
from cliquecut.solvers._factor_graphs import fit_for_bounds
from cliquecut.solvers._run import Run
from cliquecut.solvers.messages._grids import GridLayout, grid_layout
from cliquecut.solvers.messages._layouts import Layout
from cliquecut.solvers.messages._lists import ListLayout
from cliquecut.solvers.messages._messages import Messages
from cliquecut.solvers.messages._rows import FLOAT64, Precision, float32_for, int16_for

# Unary costs below which narrow numbers save under a millisecond an iteration, and are not worth compiling.
FEW_COSTS = 2**16


def messages_for(run: Run, damping: float | None = None) -> Messages:
    """Return TRW-S on the run's problem, or with `damping` belief propagation."""
    problem = run.problem
    if len(problem.unary.values) >= FEW_COSTS and (grid := grid_layout(problem, run.threads)) is not None:
        precisions = precisions_for(grid, damping)
        if precisions != [FLOAT64]:  # otherwise costs may be huge, and only a factor graph can cap them
            return Messages(grid, run, precisions, damping)
    graph = fit_for_bounds(relaxed_factors(problem, run.check).build(), run)
    layout = ListLayout(graph, run.threads, run.check, own_rows=False)
    precisions = precisions_for(layout, damping) if len(graph.unary) >= FEW_COSTS else [FLOAT64]
    return Messages(layout, run, precisions, damping)


def precisions_for(layout: Layout, damping: float | None = None) -> list[Precision]:
    """List the precisions that the costs allow, narrowest first. One pass over a forest must be exact."""
    sizes = layout.sizes
    if sizes is None or layout.is_forest:
        return [FLOAT64]
    if damping is not None:  # a message must be written out to be damped
        sizes = sizes._replace(are_near=False)
    single = float32_for(sizes, layout.n_labels)
    if single is None:
        return [FLOAT64]
    if damping is not None:
        return [single]
    # In lists, looking a seat up takes longer than its arithmetic, so 16 bits would gain little.
    short = int16_for(sizes, layout.n_labels) if isinstance(layout, GridLayout) else None
    return [single, FLOAT64] if short is None else [short, single, FLOAT64]
