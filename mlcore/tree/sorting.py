"""Sorting a node's rows by rank, with no branch that depends on the data.

A key packs a rank above the row's place in the node, so sorting keys sorts rows.
"""

import numpy as np

from mlcore.compiling import helper, hot_loop
from mlcore.intrinsics import sort_in_registers

MAX_DIGIT_BITS = 11
SHORT = 128


@helper
def sort_keys(keys: np.ndarray, n_keys: int, span: int, place_bits: int, counts: np.ndarray) -> int:
    """Stably sort `keys[0, :n_keys]`, whose ranks lie in range(span). Returns the row of `keys` that holds them."""
    if n_keys <= SHORT and span << place_bits < 2**31:
        if n_keys <= 32:
            sort_in_registers(keys[0], n_keys, 32)
        elif n_keys <= 64:
            sort_in_registers(keys[0], n_keys, 64)
        else:
            sort_in_registers(keys[0], n_keys, SHORT)
        return 0
    # Radix sort, in equal digits with about as many values as there are keys.
    n_bits = bit_length(span - 1)
    n_passes = -(-n_bits // min(bit_length(n_keys | 1), MAX_DIGIT_BITS))
    digit_bits = -(-n_bits // n_passes)
    for done in range(n_passes):
        source, shift = keys[done % 2, :n_keys], place_bits + done * digit_bits
        _sort_by_digit(source, keys[1 - done % 2], shift, counts[: 1 << digit_bits])
    return n_passes % 2


@hot_loop
def _sort_by_digit(source: np.ndarray, target: np.ndarray, shift: int, counts: np.ndarray) -> None:
    mask = len(counts) - 1
    for digit in range(len(counts)):
        counts[digit] = 0
    for i in range(len(source)):
        counts[np.uint32(source[i] >> shift & mask)] += 1
    place = 0
    for digit in range(len(counts)):
        counts[digit], place = place, place + counts[digit]
    for i in range(len(source)):
        key_digit = np.uint32(source[i] >> shift & mask)
        target[counts[key_digit]] = source[i]
        counts[key_digit] += 1


@helper
def bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
