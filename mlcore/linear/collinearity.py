"""Which features are linear mixes of others.

Take the features in some order. The squared diagonal of the Cholesky factor of their correlations
is then the share of each feature's variance that the earlier features leave unexplained.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from mlcore.linear.absorbing import Absorbed
from mlcore.linear.centring import column_means, inverse_spread, normal_equations
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.linear.sparse_table import SparseTable

JITTER = 1e-10  # added to the diagonal, so that an exact mix does not stop the factoring
# Shares of a feature's variance that are left unexplained.
EXACT = 1e-7
NEAR = 1e-3  # a variance inflation factor of 1,000


class Mixes(NamedTuple):
    """Each array is by the features' positions in the table."""

    unexplained: np.ndarray  # (n_features,): 0 for an exact mix; NaN if constant or left out
    mixed: np.ndarray  # the positions of the features that have at most NEAR unexplained
    parts: np.ndarray  # (len(mixed), n_features): each one's coefficients, in standard units


def find_mixes(X: np.ndarray, order: np.ndarray) -> Mixes:
    """The mixes among the features in `order`, each of which is set against the earlier ones."""
    n_rows, n_features = X.shape
    with one_blas_thread():
        x_mean = column_means(X, weights=None)
        gram, _ = normal_equations(X, x_mean, np.zeros(n_rows), weights=None)
        x_factor = inverse_spread(gram.diagonal() / n_rows, x_mean)
        correlations = gram * np.outer(x_factor, x_factor) / n_rows
        order = order[x_factor[order] > 0]
        return _mixes(correlations[np.ix_(order, order)], order, n_features, n_rows)


def find_sparse_mixes(table: SparseTable, order: np.ndarray) -> Mixes:
    """As `find_mixes`, but the widest column's categories come first, whatever the order."""
    n_rows = table.cells.shape[0]
    n_features = len(table.owners)
    with one_blas_thread():
        absorbed = Absorbed(table, weights=None)
        # The categories are not centred, so the column of ones takes part like a feature.
        order = np.append(n_features, order[np.isin(order, absorbed.rest)])
        among_rest = absorbed.rest.searchsorted(order)
        correlations = absorbed.complement[np.ix_(among_rest, among_rest)] / n_rows
        # What is left of the ones stands for the first category. Unscaled, a rare category would
        # leave so little that the ones would pass for a mix.
        scale_of_ones = 1 / np.sqrt(max(correlations[0, 0], JITTER))
        correlations[0] *= scale_of_ones
        correlations[:, 0] *= scale_of_ones
        mixes = _mixes(correlations, order, n_features + 1, n_rows, n_absorbed=len(absorbed.wide))
        unexplained, mixed, parts = mixes
        parts[:, -1] *= scale_of_ones

        # The categories explain what they do of a mixed feature, less what its other parts bring.
        own_loadings = absorbed.loadings.T[absorbed.rest.searchsorted(mixed)]
        parts[:, absorbed.wide] = own_loadings - parts[:, absorbed.rest] @ absorbed.loadings.T
    unexplained[absorbed.wide] = 1
    is_feature = mixed < n_features
    return Mixes(unexplained[:-1], mixed[is_feature], parts[is_feature, :-1])


def _mixes(
    correlations: np.ndarray,
    order: np.ndarray,
    n_features: int,
    n_rows: int,
    n_absorbed: int = 0,
) -> Mixes:
    """The mixes, from the correlations of the features in `order`."""
    # As in adjusted R², each earlier feature explains a little by chance alone.
    degrees_of_freedom = (n_rows - n_absorbed - np.arange(len(order))).clip(min=1)
    for_chance = n_rows / degrees_of_freedom
    shares = _cholesky(correlations).diagonal() ** 2
    is_suspect = (shares <= EXACT) | (shares * for_chance <= NEAR)
    suspects = np.flatnonzero(is_suspect)
    others = np.flatnonzero(~is_suspect)

    # Each suspect is fitted anew without the other suspects, so that all can go together.
    parts = np.zeros((len(suspects), n_features))
    if len(suspects):
        factor = _cholesky(correlations[np.ix_(others, others)])
        explained = solve_triangular(factor, correlations[np.ix_(others, suspects)], lower=True)
        explained[others[:, None] > suspects] = 0  # only earlier features count
        shares[suspects] = correlations.diagonal()[suspects] - np.square(explained).sum(axis=0)
        parts[:, order[others]] = solve_triangular(factor.T, explained).T

    unexplained = np.full(n_features, np.nan)
    unexplained[order] = np.where(shares <= EXACT, 0, shares * for_chance)
    is_mixed = unexplained[order[suspects]] <= NEAR
    return Mixes(unexplained, order[suspects[is_mixed]], parts[is_mixed])


def _cholesky(correlations: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(correlations + JITTER * np.eye(len(correlations)))
