"""Co-occurrence costs from training data."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cliquecut._checks import integer, listed, number, real_array, refuse_where, whole_array
from cliquecut._jit import Array
from cliquecut._limits import MAX_TABLE_ENTRIES, check_limit
from cliquecut.model.label_sets._costs import Cooccurrence

# The probability given to two labels that were never seen together. It keeps their cost finite, at about
# 14 times the strength for each variable. A round choice.
_SMALLEST_PROBABILITY = 1e-6
# The default weight of the learned costs, for each variable, against unaries of -ln(probability).
# A higher one removes more labels. It is only a default: the best value depends on the classifier.
STRENGTH = 0.03


def label_sets_of(
    label_maps: Iterable[ArrayLike], n_labels: int, *, ignore: Iterable[int] | int = ()
) -> Array:
    """Find which labels each label map uses, as input for `learn_cooccurrence`.

    Args:
        label_maps: integer arrays of any shape, or sets of labels.
        n_labels: the number of labels.
        ignore: values that mean unlabelled, such as 255. Negative values always do.

    Returns:
        A boolean table (maps, labels).

    Examples:
        >>> cc.label_sets_of([[0, 0, 2], [1, 255]], n_labels=3, ignore=255).tolist()
        [[True, False, True], [False, True, False]]
    """
    size = integer("n_labels", n_labels, minimum=1)
    rows = []
    skipped = whole_array("ignore", listed(ignore) if isinstance(ignore, Iterable) else [ignore])
    if hasattr(label_maps, "columns"):  # a DataFrame, with a map in each row
        label_maps = whole_array("label_maps", label_maps)
    for index, labels in enumerate(label_maps):
        given = list(labels) if isinstance(labels, set | frozenset) else labels
        used = np.setdiff1d(whole_array(f"label_maps[{index}]", given), skipped)
        if used.max(initial=0) >= size:
            raise ValueError(
                f"label_maps[{index}] holds {used.max()}; expected a label below {size}, or one in ignore"
            )
        rows.append(np.isin(np.arange(size), used))
    return np.array(rows, bool).reshape(-1, size)


def learn_cooccurrence(
    label_sets: ArrayLike, *, n_variables: int = 1, strength: float = STRENGTH
) -> Cooccurrence:
    """Learn what each pair of labels should cost, from how often the two occur together.

    The pair l, m costs `-strength · n_variables · ln p`, where `p = 1 - (1 - P(l | m)) · (1 - P(m | l))`.

    A pair is free if either label always comes with the other, and p is at least 1e-6. Nothing is known
    of a label that was never seen, so its pairs are free.

    Args:
        label_sets: a table (examples, labels) of which labels each example uses; see `label_sets_of`.
        n_variables: of the model that the cost is for. With it, one strength suits any image size.
        strength: the weight of the costs, against unaries of `-ln(probability)`.

    Returns:
        A `Cooccurrence`, to add to a model.

    Examples:
        Label 1 always comes with label 0, and never with label 2.

        >>> label_sets = cc.label_sets_of([{0, 1}, {0, 1}, {0, 2}], n_labels=3)
        >>> cost = cc.learn_cooccurrence(label_sets, strength=1)
        >>> cost({0, 1}), round(cost({1, 2}), 1)
        (0.0, 13.8)
    """
    table = real_array("label_sets", label_sets)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"label_sets has shape {table.shape}; expected (examples, labels), not empty")
    refuse_where("label_sets", table, (table != 0) & (table != 1), "0 or 1; for label maps use label_sets_of")
    check_limit("pairs of labels", table.shape[1] ** 2, MAX_TABLE_ENTRIES, "merge some labels")
    factor = number("strength", strength, minimum=0) * integer("n_variables", n_variables, minimum=1)
    together = table.T.astype(np.float64) @ table
    seen = together.diagonal()
    conditional = np.divide(together, seen, out=np.ones_like(together), where=seen > 0)  # [l, m] is P(l | m)
    probability = np.clip(1 - (1 - conditional) * (1 - conditional.T), _SMALLEST_PROBABILITY, 1)
    return Cooccurrence(factor * np.abs(np.log(probability)))
