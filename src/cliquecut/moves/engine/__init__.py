"""The move engine: a labelling that is improved by minimum cuts, and the flows that make those quick.

Only the names below may be imported from outside, and no code outside reads an engine's private state.
The one subclass, SoSPD's `PrimalDual`, is the exception.
"""

from cliquecut.moves.engine._engine import Engine, KeyedMove, NetworkOptions
from cliquecut.moves.engine._two_labels import cut_two_labels
from cliquecut.moves.engine._warm_start import WarmStart

__all__ = ["Engine", "KeyedMove", "NetworkOptions", "WarmStart", "cut_two_labels"]
