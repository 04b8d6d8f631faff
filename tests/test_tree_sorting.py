"""The sort of a node's keys, at the sizes where it changes its method."""

import numba
import numpy as np
import pytest

from mlcore.tree.sorting import MAX_DIGIT_BITS, MOST_REGISTER_KEYS, sort_keys

# A key's high bits hold a rank, and its low bits hold the key's place in the unsorted array.
# To be sorted in vector registers a key must fit in 31 bits, which leaves 19 bits for the rank.
PLACE_BITS = 12

compiled_sort = numba.njit(sort_keys)


@pytest.mark.parametrize(
    "n_keys", [0, 1, 3, 32, 33, 64, 65, MOST_REGISTER_KEYS, MOST_REGISTER_KEYS + 1, 3000]
)
@pytest.mark.parametrize("span", [2, 1000, 2**19 - 1, 2**19, 2**30])
def test_sorting_is_stable_and_right(n_keys, span):
    ranks = np.random.default_rng(n_keys).integers(span, size=n_keys)
    # The sort works in two buffers, and returns which of them holds the result.
    keys = np.full((2, n_keys + MOST_REGISTER_KEYS), -1)
    keys[0, :n_keys] = (ranks << PLACE_BITS) | np.arange(n_keys)
    counts = np.zeros(2**MAX_DIGIT_BITS, np.uint32)  # scratch space for the sort

    result_buffer = compiled_sort(keys, n_keys, span, PLACE_BITS, counts)

    sorted_ranks, places = np.divmod(keys[result_buffer, :n_keys], 2**PLACE_BITS)
    assert places.tolist() == ranks.argsort(kind="stable").tolist()
    assert sorted_ranks.tolist() == sorted(ranks)
