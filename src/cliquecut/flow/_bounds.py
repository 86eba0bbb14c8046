"""Submodular upper bounds that keep the entries for no member and for all.

Tables are int64 columns of a (2^size, columns) array, indexed by subset mask, so that every inner loop
runs across cliques and vectorises. A violation is `g(S) + g(S+i+j) - g(S+i) - g(S+j) > 0`.
"""

from cliquecut._jit import Array, helper, kernel

# The supplement's proof that the sweeps end ignores rounding, so their number is capped.
_MOST_SWEEPS = 4096


@helper
def _popcount(subset: int) -> int:
    count = 0
    while subset:
        subset &= subset - 1
        count += 1
    return count


@helper
def _note_violation(table: Array, subset: int, i: int, j: int, count: int, worst: Array) -> None:
    neither, both = table[subset], table[subset | 1 << i | 1 << j]
    left, right = table[subset | 1 << i], table[subset | 1 << j]
    for b in range(count):
        worst[b] = max(worst[b], neither[b] + both[b] - left[b] - right[b])


@helper
def _add(row: Array, amounts: Array, factor: int, count: int) -> None:
    for b in range(count):
        row[b] += factor * amounts[b]


@helper
def find_violations(table: Array, size: int, count: int, worst: Array) -> bool:
    """Set `worst` to each column's largest violation, or 0. True if there is any."""
    worst[:count] = 0
    for j in range(size):
        for i in range(j):
            for subset in range(1 << size):
                if not subset & (1 << i | 1 << j):
                    _note_violation(table, subset, i, j, count, worst)
    found = 0
    for b in range(count):
        found |= worst[b]
    return found != 0


@kernel
def raise_pairwise(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Each pair adds half its worst violation to the sets that separate it.

    Where the set `tight[b]` separates the pair, its side is spared and the other takes the whole.
    """
    worst, share = scratch[0], scratch[1]
    for j in range(size):
        for i in range(j):
            pair = 1 << i | 1 << j
            worst[:count] = 0
            for subset in range(1 << size):
                if not subset & pair:
                    _note_violation(table, subset, i, j, count, worst)
            for member in (1 << i, 1 << j):
                for b in range(count):
                    kept = tight[b] & pair
                    share[b] = (
                        (worst[b] + 1) >> 1 if kept == 0 or kept == pair else worst[b] * (kept != member)
                    )
                for subset in range(1 << size):
                    if subset & pair == member:
                        _add(table[subset], share, 1, count)


@kernel
def raise_levels(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Algorithm 1 of the SoSPD supplement: sweep down the levels, raising both middle sets by half."""
    for _ in range(_MOST_SWEEPS):
        raised = 0
        for level in range(size - 2, -1, -1):
            for subset in range(1 << size):
                if _popcount(subset) == level + 1:
                    psi = scratch[subset]
                    psi[:count] = 0
                    for i in range(size):
                        for j in range(size):
                            if subset >> i & 1 and not subset >> j & 1:
                                _note_violation(table, subset ^ 1 << i, i, j, count, psi)
            for subset in range(1 << size):
                if _popcount(subset) == level + 1:
                    row, psi = table[subset], scratch[subset]
                    for b in range(count):
                        row[b] += (psi[b] + 1) >> 1
                        raised |= psi[b]
        if not raised:
            return
    raise_pairwise(table, size, count, scratch, tight)


@kernel
def raise_cardinality(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """Add a concave function of |S| that bends, at each level, by that level's worst violation."""
    worst = scratch[0]
    for q in range(1, size):
        worst[:count] = 0
        for subset in range(1 << size):
            if _popcount(subset) == q - 1:
                for j in range(size):
                    for i in range(j):
                        if not subset & (1 << i | 1 << j):
                            _note_violation(table, subset, i, j, count, worst)
        for b in range(count):
            worst[b] = (worst[b] + size - 1) // size
        for subset in range(1 << size):
            s = _popcount(subset)
            _add(table[subset], worst, min(s, q) * (size - max(s, q)), count)


@kernel
def raise_flat(table: Array, size: int, count: int, scratch: Array, tight: Array) -> None:
    """The supplement's fallback: the largest entry everywhere but at the two ends."""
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
