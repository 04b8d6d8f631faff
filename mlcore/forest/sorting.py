"""Sorting a node's rows by rank, with no branch that depends on the data.

A key packs a rank above the row's place in the node, so sorting keys sorts rows.
"""

import numpy as np

from mlcore.compiling import helper

PLACE_BITS = 32
PLACE_MASK = 2**PLACE_BITS - 1
MAX_DIGIT_BITS = 11
SHORT_BITS = 6
SHORT = 2**SHORT_BITS


@helper
def sort_by_rank(
    ranks: np.ndarray, lowest: int, span: int, keys: np.ndarray, short_keys: np.ndarray, counts: np.ndarray
) -> int:
    """Sort keys of `ranks - lowest`, which lie in range(span). Returns the row of `keys` that holds them."""
    if len(ranks) <= SHORT and span < 2 ** (31 - SHORT_BITS):
        _sort_short(ranks, lowest, keys[0], short_keys)
        return 0
    for i in range(len(ranks)):
        keys[0, i] = (np.int64(ranks[i]) - lowest) << PLACE_BITS | i
    # Radix sort, in equal digits with about as many values as there are rows.
    n_bits = _bit_length(span - 1)
    n_passes = -(-n_bits // min(_bit_length(len(ranks)), MAX_DIGIT_BITS))
    digit_bits = -(-n_bits // n_passes)
    for done in range(n_passes):
        source, shift = keys[done % 2, : len(ranks)], PLACE_BITS + done * digit_bits
        _sort_by_digit(source, keys[1 - done % 2], shift, counts[: 1 << digit_bits])
    return n_passes % 2


@helper
def _sort_short(ranks: np.ndarray, lowest: int, keys: np.ndarray, short_keys: np.ndarray) -> None:
    """A key's place is the number of smaller keys: quadratic, but a few vector comparisons each."""
    for i in range(SHORT):
        short_keys[i] = 2**31 - 1
    for i in range(len(ranks)):
        short_keys[i] = (np.int64(ranks[i]) - lowest) << SHORT_BITS | i
    for i in range(len(ranks)):
        key, smaller = short_keys[i], np.int32(0)
        for j in range(SHORT):
            smaller = np.int32(smaller + (short_keys[j] < key))
        keys[np.uint32(smaller)] = np.int64(key >> SHORT_BITS) << PLACE_BITS | i


@helper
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
def _bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
