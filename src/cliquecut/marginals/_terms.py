"""The expected costs of a model's own terms."""

from cliquecut.marginals._iteration import CostSource
from cliquecut.model._model import Model


def term_sources(model: Model) -> list[CostSource]:
    """Return a source of expected costs for each of the model's terms."""
    if model._added:  # noqa: SLF001
        raise ValueError(f"mean_field takes only unary costs, found {model!r}")
    return []
