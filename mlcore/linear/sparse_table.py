"""A table with a column for each category, held without its zeros.

With thousands of categories nearly every value is 0. Centring a column, or filling its gaps (its
missing values) with its mean, would make the table dense. So the centring and the filling are held
in a second sparse matrix, by which the values are multiplied only when needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlcore.arrays import Weights
from mlcore.linear.centring import inverse_spread


@dataclass(frozen=True)
class SparseProduct:
    """The matrix `left @ right`, which is never multiplied out."""

    left: sparse.sparray
    right: sparse.sparray

    __array_ufunc__ = None  # so that NumPy leaves `array @ self` to `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    @property
    def T(self) -> "SparseProduct":
        return SparseProduct(self.right.T, self.left.T)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return self.left @ (self.right @ other)

    def __rmatmul__(self, other: np.ndarray | sparse.sparray) -> np.ndarray:
        product = (other @ self.left) @ self.right
        return product.toarray() if sparse.issparse(product) else product

    def __mul__(self, row_factors: np.ndarray) -> "SparseProduct":
        """Each row times its factor. `row_factors` is (n_rows, 1)."""
        row_scaling = sparse.diags_array(row_factors.ravel())
        return SparseProduct(row_scaling @ self.left, self.right)


class SparseTable(NamedTuple):
    """A table that has `n_columns` columns before one-hot encoding, and `width` after it."""

    # (n_rows, width + n_columns + 1), which is three blocks side by side:
    #     the values (`width` columns): one-hot categories and centred numbers, with 0 for a gap
    #     the gaps (`n_columns` columns): 1 where an original column is missing its category
    #     a column of ones
    cells: sparse.csr_array
    owners: np.ndarray  # (width,): the original column that each one-hot column comes from
    is_category: np.ndarray  # (width,)
    x_mean: np.ndarray  # (width,): over the rows that have a value
    x_factor: np.ndarray  # (width,): 1 / standard deviation; 0 for a column to leave out

    def standardised(self, centres: np.ndarray) -> SparseProduct:
        """(n_rows, width + 1): `(X - centres) * x_factor`, then a column of ones.

        X is the one-hot table, with its gaps filled by `x_mean`. For a column of numbers, `centres`
        must hold the mean, because `cells` is already centred on it.
        """
        width = len(self.owners)
        n_inputs = self.cells.shape[1]
        columns = np.arange(width)
        # For each one-hot column, the indices in `cells` of its gaps and of the column of ones.
        gaps_at = width + self.owners
        ones_at = np.full(width, n_inputs - 1)
        category_factor = self.x_factor * self.is_category

        # Entry (i, j) of these matrices is the factor by which column i of `cells` is added to
        # column j of the result.
        shape = (n_inputs, width + 1)
        scaling = sparse.csr_array((self.x_factor, (columns, columns)), shape)
        filling = sparse.csr_array((self.x_mean * category_factor, (gaps_at, columns)), shape)
        centring = sparse.csr_array((centres * category_factor, (ones_at, columns)), shape)
        last_entry = ([n_inputs - 1], [width])
        ones = sparse.csr_array(([1.0], last_entry), shape)
        return SparseProduct(self.cells, scaling + filling - centring + ones)

    def with_only(self, is_kept: np.ndarray) -> "SparseTable":
        """The same table, in which only the one-hot columns that are kept get a coefficient."""
        return self._replace(x_factor=self.x_factor * is_kept)


class _Encoded(NamedTuple):
    """One original column, after encoding."""

    values: sparse.csc_array  # (n_rows, its width)
    means: np.ndarray
    variances: np.ndarray


def sparse_table(X: np.ndarray, n_categories: Sequence[int], weights: Weights) -> SparseTable:
    """The one-hot form of X, which holds numbers, categories' codes, and NaN for a gap.

    `n_categories` is 0 for a column of numbers.
    """
    n_rows = len(X)
    row_weights = np.ones(n_rows) if weights is None else weights
    shares = row_weights / row_weights.sum()
    encoded = []
    with np.errstate(over="ignore", invalid="ignore"):  # `inverse_spread` checks for overflow later
        for values, count in zip(X.T, n_categories, strict=True):
            if count > 0:
                encoded.append(_categories(values, count, shares))
            else:
                encoded.append(_numbers(values, shares))

    holds_categories = np.array(n_categories) > 0
    gaps = sparse.csc_array(np.isnan(X) & holds_categories, dtype=float)
    ones = sparse.csc_array(np.ones((n_rows, 1)))
    blocks = [column.values for column in encoded]
    cells = sparse.hstack([*blocks, gaps, ones]).tocsr()

    widths = np.maximum(n_categories, 1)  # a column of numbers stays one column
    owners = np.repeat(np.arange(X.shape[1]), widths)
    x_mean = np.concatenate([column.means for column in encoded])
    variances = np.concatenate([column.variances for column in encoded])
    x_factor = inverse_spread(variances, x_mean)
    return SparseTable(cells, owners, holds_categories[owners], x_mean, x_factor)


def _categories(values: np.ndarray, n_categories: int, shares: np.ndarray) -> _Encoded:
    rows = np.flatnonzero(~np.isnan(values))
    codes = values[rows].astype(int)
    shape = (len(values), n_categories)
    indicators = sparse.csc_array((np.ones(len(rows)), (rows, codes)), shape)
    category_shares = np.bincount(codes, shares[rows], minlength=n_categories)
    present_share = category_shares.sum()
    divisor = 1 if present_share == 0 else present_share  # a column may hold only gaps
    means = category_shares / divisor
    # A gap is filled with the mean, so only the rows that have a value add to the variance.
    return _Encoded(indicators, means, variances=category_shares * (1 - means))


def _numbers(values: np.ndarray, shares: np.ndarray) -> _Encoded:
    is_present = ~np.isnan(values)
    mean = 0.0
    if is_present.any():
        mean = np.average(values[is_present], weights=shares[is_present])
    centred = np.where(is_present, values - mean, 0)
    variance = (shares * centred**2).sum()
    return _Encoded(sparse.csc_array(centred[:, None]), np.array([mean]), np.array([variance]))
