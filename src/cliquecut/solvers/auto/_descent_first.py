"""The default for smooth costs on ordered labels: descent proposes, and moves follow if they may gain."""

from cliquecut.solvers.auto._facts import Facts
from cliquecut.solvers.auto._steps import fuse_jumps, moves
from cliquecut.solvers.starts.descent._descent import descend
from cliquecut.solvers.starts.descent._smoothness import roughness

# The limits on `Roughness`, tuned on denoising and inpainting models. Shares are of what the
# labelling pays. Within these limits, further moves gain next to nothing.
_MOST_KINK = 1.5  # total variation has 1.7 or more
_FINE_ROUNDING = 0.015  # up to this share, labels are as good as real values
_MOST_ROUNDING = 0.06  # past this share, regions must move as one, which takes cuts
_NEGLIGIBLE_GAIN = 0.002  # of jumps


def descent_first(facts: Facts, until: float) -> None:
    """Descend, and settle the run if the costs prove smooth around the result."""
    run = facts.run
    if not _offer_descent(facts):
        return
    assert facts.valleys is not None
    paid, rounding, kink = roughness(facts.problem, run.labels, facts.valleys.bottoms)
    if not (kink <= _MOST_KINK and rounding <= _MOST_ROUNDING * paid):
        return
    # Moves on pairs are cheap and strong, so there they always get a trial.
    if rounding <= _FINE_ROUNDING * paid and facts.is_higher_order:
        facts.is_settled = True
    elif run.note_step("fusion"):
        before = run.energy
        fuse_jumps(facts, until)
        facts.is_settled = before - run.energy <= _NEGLIGIBLE_GAIN * paid


def descent_after_moves(facts: Facts, until: float) -> None:
    """Descend as a second opinion. Capped costs can strand a variable, so moves must not begin from here."""
    before = facts.run.best
    _offer_descent(facts)
    if facts.run.best < before:
        moves(facts, until)
        fuse_jumps(facts, until)


def _offer_descent(facts: Facts) -> bool:
    """Offer each labelling of the descent, and return True if the last breaks no constraint."""
    run = facts.run
    assert facts.valleys is not None
    is_feasible = False
    for labels, energy in descend(facts.problem, facts.valleys, run.check, run.map):
        run.offer(labels, energy)
        run.step()
        is_feasible = not energy.forbidden
    return is_feasible
