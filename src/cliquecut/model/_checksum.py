"""Detection of changes to a user's large array, which a model reads in place instead of copying."""

import hashlib

import numpy as np

from cliquecut._jit import Array, kernel

# An array of up to this many entries is copied, which takes at most 8 MiB. A larger one is read in place
# and checksummed, since a copy would add to the memory needed for each variable. A round choice.
LARGEST_COPY = 2**20
# Bytes hashed in one kernel call. Ctrl-C acts between calls, and a strided array is copied this much at
# a time. A round choice.
_SLAB_BYTES = 2**22
# One arbitrary but fixed key for each 64-bit word of a block; together they stay in the first-level cache.
_KEYS = np.frombuffer(hashlib.shake_128(b"cliquecut").digest(4096), np.uint64)
_LOW_HALF = np.uint64(2**32 - 1)
_HALF_BITS = np.uint64(32)
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


class ChecksummedArray:
    """An array that is read in place, with the checksum that it had when it was handed over."""

    def __init__(self, name: str, array: Array) -> None:
        self._name = name
        self._array = array
        self._checksum = _checksum(array)

    def check(self) -> None:
        """Raise if the array's contents have changed."""
        if _checksum(self._array) != self._checksum:
            raise ValueError(
                f"{self._name} has changed since it was given: an array of over {LARGEST_COPY:,} entries "
                f"is read in place. Pass {self._name}.copy() if its buffer is reused, or build the model anew"
            )


def _checksum(array: Array) -> bytes:
    """Digest the entries in C order, at about the speed at which memory can be read."""
    digest = hashlib.blake2b(digest_size=16)
    step = max(1, _SLAB_BYTES // array[:1].nbytes)
    for start in range(0, len(array), step):
        slab = np.ascontiguousarray(array[start : start + step], array.dtype.newbyteorder("="))
        octets = slab.reshape(-1).view(np.uint8)
        words = octets[: len(octets) // 8 * 8].view(np.uint64)
        words.flags.writeable = False  # one compiled kernel then serves read-only arrays too
        digest.update(int(_hash_words(words, _KEYS)).to_bytes(8))
        digest.update(octets[words.nbytes :].tobytes())
    return digest.digest()


@kernel
def _hash_words(words: Array, keys: Array) -> np.uint64:
    """Hash each block of words as UMAC's NH does (Black et al., 1999), and chain the blocks.

    Args:
        words: (n,) uint64.
        keys: (block length,) uint64.
    """
    state = np.uint64(0)
    for start in range(0, len(words), len(keys)):
        block = words[start : start + len(keys)]
        for i in range(len(block)):
            keyed = block[i] + keys[i]
            state += (keyed & _LOW_HALF) * (keyed >> _HALF_BITS)
        state = (state ^ (state >> _HALF_BITS)) * _ODD_FACTOR
    return state
