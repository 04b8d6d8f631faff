"""Which features are mixes of others: linear combinations of them, exactly or nearly.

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
# A feature is an exact mix, or a near mix, if at most this share of its variance is unexplained.
EXACT = 1e-7
NEAR = 1e-3  # a variance inflation factor of 1,000


class Mixes(NamedTuple):
    """The features that earlier ones explain. Features are numbered as in the table."""

    # (n_features,): the share of each feature's variance that is left unexplained. It is 0 for an
    # exact mix, and NaN for a feature that is constant or was left out.
    unexplained: np.ndarray
    mixed: np.ndarray  # the positions of the features whose share is at most NEAR
    # (len(mixed), n_features): the coefficients that make up each mixed feature, in standard units
    parts: np.ndarray


def find_mixes(X: np.ndarray, order: np.ndarray) -> Mixes:
    """The mixes among the features in `order`. Each feature is regressed on those before it."""
    n_rows, n_features = X.shape
    with one_blas_thread():
        x_mean = column_means(X, weights=None)
        gram, _ = normal_equations(X, x_mean, np.zeros(n_rows), weights=None)
        x_factor = inverse_spread(gram.diagonal() / n_rows, x_mean)
        correlations = gram * np.outer(x_factor, x_factor) / n_rows
        varies = x_factor[order] > 0
        order = order[varies]
        return _mixes(correlations[np.ix_(order, order)], order, n_features, n_rows)


def find_sparse_mixes(table: SparseTable, order: np.ndarray) -> Mixes:
    """As `find_mixes`, for a table whose columns of categories are one-hot encoded.

    The widest column is the one with the most categories. Its categories come first, whatever
    `order` says, because they are absorbed: the other features are regressed on them in advance.
    """
    n_rows = table.cells.shape[0]
    n_features = len(table.owners)
    with one_blas_thread():
        absorbed = Absorbed(table, weights=None)
        # The absorbed categories are not centred, so the regressions need an intercept. It is a
        # column of ones, which is treated as one more feature.
        position_of_ones = n_features
        not_absorbed = order[np.isin(order, absorbed.rest)]
        order = np.append(position_of_ones, not_absorbed)
        positions_in_rest = absorbed.rest.searchsorted(order)
        correlations = absorbed.complement[np.ix_(positions_in_rest, positions_in_rest)] / n_rows
        # The caller leaves out the widest column's first category. If that category is rare, the
        # absorbed categories add up to 1 in nearly every row, and the column of ones would be taken
        # for a mix of them. To prevent that, its residual is scaled up to a mean square of 1.
        mean_square_of_ones = correlations[0, 0]  # the column of ones is first in `order`
        scale_of_ones = 1 / np.sqrt(max(mean_square_of_ones, JITTER))
        correlations[0] *= scale_of_ones
        correlations[:, 0] *= scale_of_ones
        mixes = _mixes(correlations, order, n_features + 1, n_rows, n_absorbed=len(absorbed.wide))
        unexplained, mixed, parts = mixes
        parts[:, position_of_ones] *= scale_of_ones

        # A feature's loadings are its coefficients when regressed on the absorbed categories alone.
        # A mix's coefficients for those categories are its own loadings, minus the loadings that it
        # already gets through its other parts.
        own_loadings = absorbed.loadings.T[absorbed.rest.searchsorted(mixed)]
        loadings_of_others = parts[:, absorbed.rest] @ absorbed.loadings.T
        parts[:, absorbed.wide] = own_loadings - loadings_of_others
    unexplained[absorbed.wide] = 1  # the absorbed categories come first, so nothing explains them
    is_feature = mixed != position_of_ones
    return Mixes(unexplained[:n_features], mixed[is_feature], parts[is_feature, :n_features])


def _mixes(
    correlations: np.ndarray,
    order: np.ndarray,
    n_features: int,
    n_rows: int,
    n_absorbed: int = 0,
) -> Mixes:
    """The mixes, from the correlations of the features in `order`."""
    # As in adjusted R², each earlier feature explains a little by chance alone.
    n_earlier = n_absorbed + np.arange(len(order))
    degrees_of_freedom = (n_rows - n_earlier).clip(min=1)
    chance_correction = n_rows / degrees_of_freedom
    shares = _cholesky(correlations).diagonal() ** 2  # each feature's unexplained share of variance
    is_suspect = (shares <= EXACT) | (shares * chance_correction <= NEAR)
    suspects = np.flatnonzero(is_suspect)
    others = np.flatnonzero(~is_suspect)

    # Each suspect is fitted again, on only the earlier features that are not suspects. So no mix
    # is made up of another mix.
    parts = np.zeros((len(suspects), n_features))
    if len(suspects):
        factor = _cholesky(correlations[np.ix_(others, others)])
        explained = solve_triangular(factor, correlations[np.ix_(others, suspects)], lower=True)
        comes_after_suspect = others[:, None] > suspects
        explained[comes_after_suspect] = 0  # only earlier features count
        shares[suspects] = correlations.diagonal()[suspects] - np.square(explained).sum(axis=0)
        parts[:, order[others]] = solve_triangular(factor.T, explained).T

    unexplained = np.full(n_features, np.nan)
    unexplained[order] = np.where(shares <= EXACT, 0, shares * chance_correction)
    suspect_features = order[suspects]
    is_mixed = unexplained[suspect_features] <= NEAR
    return Mixes(unexplained, suspect_features[is_mixed], parts[is_mixed])


def _cholesky(correlations: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(correlations + JITTER * np.eye(len(correlations)))
