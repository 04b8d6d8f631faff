"""Sorting a node's rows by rank, with no branch that depends on the data.

A row's *key* is `(rank << place_bits) | place`, where `place` is the row's index in the node. So
sorting keys sorts rows.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import REGISTER_KEY_LIMIT, sort_in_registers

MAX_DIGIT_BITS = 11  # the radix sort's widest digit; the sort keeps a count for each digit value
MOST_REGISTER_KEYS = 128  # up to this many keys are sorted in vector registers


@helper
def sort_keys(keys: np.ndarray, n_keys: int, span: int, place_bits: int, counts: np.ndarray) -> int:
    """Stably sort `keys[0, :n_keys]`, whose ranks lie in range(span).

    Returns the index of the buffer, `keys[0]` or `keys[1]`, that holds the sorted keys.
    `counts` is scratch space.
    """
    key_limit = span << place_bits
    if n_keys <= MOST_REGISTER_KEYS and key_limit < REGISTER_KEY_LIMIT:
        # The last argument picks a sorting network at compile time, so it must be a constant.
        if n_keys <= 32:
            sort_in_registers(keys[0], n_keys, 32)
        elif n_keys <= 64:
            sort_in_registers(keys[0], n_keys, 64)
        else:
            sort_in_registers(keys[0], n_keys, MOST_REGISTER_KEYS)
        return 0

    # Radix sort, with digits of equal width. Each pass keeps a count for every possible value of a
    # digit. To avoid having far more counts than keys, a digit has no more bits than `n_keys` has.
    rank_bits = bit_length(span - 1)
    bits_in_n_keys = bit_length(n_keys | 1)  # `| 1` makes the result at least 1
    widest_digit = min(bits_in_n_keys, MAX_DIGIT_BITS)
    n_passes = (rank_bits + widest_digit - 1) // widest_digit  # rounded up
    digit_bits = (rank_bits + n_passes - 1) // n_passes  # rounded up
    # The two buffers take turns as source and target.
    for pass_index in range(n_passes):
        buffer = pass_index % 2
        source = keys[buffer, :n_keys]
        target = keys[1 - buffer]
        shift = place_bits + pass_index * digit_bits
        n_digit_values = 1 << digit_bits
        _sort_by_digit(source, target, shift, counts[:n_digit_values])
    return n_passes % 2


@hot_loop
def _sort_by_digit(source: np.ndarray, target: np.ndarray, shift: int, counts: np.ndarray) -> None:
    """Copy the keys to `target` in the order of one digit, by a stable counting sort."""
    mask = len(counts) - 1
    for digit in range(len(counts)):
        counts[digit] = 0
    for i in range(len(source)):
        key_digit = np.uint32((source[i] >> shift) & mask)
        counts[key_digit] += 1

    # From here on, `counts[digit]` is where in `target` the next key with that digit goes.
    position = 0
    for digit in range(len(counts)):
        count = counts[digit]
        counts[digit] = position
        position += count

    for i in range(len(source)):
        key_digit = np.uint32((source[i] >> shift) & mask)
        target[counts[key_digit]] = source[i]
        counts[key_digit] += 1


@helper
def bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
