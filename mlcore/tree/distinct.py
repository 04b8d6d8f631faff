"""Finding a column's distinct values through a hash table, so that only those need sorting."""

import numpy as np

from mlcore.compiling import kernel

FEW_VALUES = 1024  # a column with more distinct values than this is sorted whole
BUCKET_BITS = 12
N_BUCKETS = 2**BUCKET_BITS  # so the table is at most a quarter full
EMPTY = -1  # marks an unused bucket; a used one holds an index into the list of distinct values

# Fibonacci hashing: multiply by 2**64 over the golden ratio, and keep the top bits.
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
HASH_SHIFT = np.uint64(64 - BUCKET_BITS)


@kernel
def find_distinct(
    column: np.ndarray, buckets: np.ndarray, distinct: np.ndarray, numbers: np.ndarray
) -> int:
    """Fill `distinct` with the distinct values, and `numbers` with each row's index among them.

    For the column [7, 3, 7], `distinct` gets [7, 3] and `numbers` gets [0, 1, 0]. Returns the
    number of distinct values, or 0 if they do not fit in `distinct`.
    """
    for bucket in range(len(buckets)):
        buckets[bucket] = EMPTY

    n_distinct = 0
    for row in range(len(column)):
        # Values are compared by their bits, so that NaN equals itself.
        bits = np.float64(column[row]).view(np.uint64)
        bucket = np.int64((bits * HASH_FACTOR) >> HASH_SHIFT)
        while buckets[bucket] >= 0:  # not EMPTY
            occupant = np.float64(distinct[buckets[bucket]])
            if occupant.view(np.uint64) == bits:
                break
            bucket = (bucket + 1) % N_BUCKETS
        if buckets[bucket] < 0:  # EMPTY, so the value is new
            if n_distinct == len(distinct):
                return 0
            buckets[bucket] = n_distinct
            distinct[n_distinct] = column[row]
            n_distinct += 1
        numbers[row] = buckets[bucket]
    return n_distinct
