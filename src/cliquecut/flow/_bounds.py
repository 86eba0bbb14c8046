"""Submodular upper bounds of set functions, which keep the values of the empty set and the full set.

A violation of submodularity is `g(S) + g(S+i+j) - g(S+i) - g(S+j) > 0`. "The supplement" is that of Fix, Wang
and Zabih's SoSPD paper (CVPR 2014). Each `raise_` kernel works on a batch of cliques, and takes:

    table: (2**size, width) int64, raised in place. A row is a subset's bit mask and a column is a
        clique, so that every inner loop runs across cliques and vectorises.
    size: the number of members of each clique.
    count: the number of columns in use.
    scratch: (2**size, width) int64, overwritten.
    tight: (width,) for each clique, a subset whose value the pairwise bound must not raise.
"""

from cliquecut._jit import Array, helper, kernel

# The most sweeps of `raise_levels`, after which the pairwise bound finishes the job. The supplement's proof
# that the sweeps end ignores rounding, hence a cap; its value is a round choice.
_MOST_SWEEPS = 4096


@helper
def _popcount(subset: int) -> int:
    """Return the number of members in a subset's bit mask."""
    count = 0
    while subset:
        subset &= subset - 1
        count += 1
    return count


@helper
def _note_violation(table: Array, subset: int, i: int, j: int, count: int, worst: Array) -> None:
    """Raise `worst`, (width,), to each column's violation at `subset` with the members i and j."""
    neither = table[subset]
    both = table[subset | (1 << i) | (1 << j)]
    left = table[subset | (1 << i)]
    right = table[subset | (1 << j)]
    for b in range(count):
        worst[b] = max(worst[b], neither[b] + both[b] - left[b] - right[b])


@helper
def _add(row: Array, amounts: Array, factor: int, count: int) -> None:
    """Add `factor * amounts` to the first `count` entries of `row`. Both are (width,)."""
    for b in range(count):
        row[b] += factor * amounts[b]


@helper
def find_violations(table: Array, size: int, count: int, worst: Array) -> bool:
    """Set `worst`, (width,), to each column's largest violation, or 0. Return True if there is any."""
    worst[:count] = 0
    for j in range(size):
        for i in range(j):
            for subset in range(1 << size):
                if not subset & ((1 << i) | (1 << j)):
                    _note_violation(table, subset, i, j, count, worst)
    found = 0
    for b in range(count):
        found |= worst[b]
    return found != 0


@kernel
def raise_pairwise(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """For each pair of members, add half its worst violation to the sets that hold just one of them.

    If the set `tight[b]` holds just one, the sets that hold that member stay as they are, and those that hold
    the other take the whole violation.
    """
    worst = scratch[0]
    share = scratch[1]
    for j in range(size):
        for i in range(j):
            pair = (1 << i) | (1 << j)
            worst[:count] = 0
            for subset in range(1 << size):
                if not subset & pair:
                    _note_violation(table, subset, i, j, count, worst)
            for member in (1 << i, 1 << j):
                for b in range(count):
                    in_tight = tight[b] & pair
                    is_even = in_tight == 0 or in_tight == pair
                    share[b] = (worst[b] + 1) >> 1 if is_even else worst[b] * (in_tight != member)
                for subset in range(1 << size):
                    if (subset & pair) == member:
                        _add(table[subset], share, 1, count)


@kernel
def raise_levels(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Run the supplement's Algorithm 1: sweep down the set sizes, raising S+i and S+j by half a violation."""
    for _ in range(_MOST_SWEEPS):
        raised = 0
        for level in range(size - 2, -1, -1):
            for subset in range(1 << size):
                if _popcount(subset) == level + 1:
                    psi = scratch[subset]
                    psi[:count] = 0
                    for i in range(size):
                        for j in range(size):
                            if (subset >> i) & 1 and not (subset >> j) & 1:
                                _note_violation(table, subset ^ (1 << i), i, j, count, psi)
            for subset in range(1 << size):
                if _popcount(subset) == level + 1:
                    row = table[subset]
                    psi = scratch[subset]
                    for b in range(count):
                        row[b] += (psi[b] + 1) >> 1
                        raised |= psi[b]
        if not raised:
            return
    raise_pairwise(table, size, count, scratch, tight)


@kernel
def raise_cardinality(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Add a concave function of |S| that bends, at each set size, by that size's worst violation."""
    worst = scratch[0]
    for level in range(1, size):
        worst[:count] = 0
        for subset in range(1 << size):
            if _popcount(subset) == level - 1:
                for j in range(size):
                    for i in range(j):
                        if not subset & ((1 << i) | (1 << j)):
                            _note_violation(table, subset, i, j, count, worst)
        for b in range(count):
            worst[b] = (worst[b] + size - 1) // size
        for subset in range(1 << size):
            cardinality = _popcount(subset)
            _add(table[subset], worst, min(cardinality, level) * (size - max(cardinality, level)), count)


@kernel
def raise_flat(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Apply the supplement's fallback: give all sets but the empty and the full one the largest value."""
    for b in range(count):
        largest = table[0, b]
        for subset in range(1 << size):
            largest = max(largest, table[subset, b])
        for subset in range(1, (1 << size) - 1):
            table[subset, b] = largest


BOUNDS = {
    "levels": raise_levels,
    "pairwise": raise_pairwise,
    "cardinality": raise_cardinality,
    "flat": raise_flat,
}
