"""Joining columns into a matrix and hashing its rows."""

import numpy as np

from mlcore.arrays import as_matrix, row_hashes


def test_rows_that_differ_only_in_the_sign_of_zero_hash_alike():
    X = as_matrix([np.array([0.0, -0.0])])
    positive, negative = row_hashes(X)
    assert positive == negative
