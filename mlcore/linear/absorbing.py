"""Solving the normal equations of a sparse table, by absorbing its widest column of categories.

The table's widest column is the one with the most categories. Z is the standardised one-hot form of
the table, so it has a column for each of those categories. A row has only one of them, so their
block of `Z.T @ Z` is diagonal and easy to invert. To absorb the categories is to eliminate them
from the equations with that inverse. The matrix that is left, the Schur complement, covers only Z's
other columns.
"""

import numpy as np
from scipy import sparse

from mlcore.arrays import Weights
from mlcore.linear.sparse_table import SparseTable

# An eigenvalue of the Schur complement counts as zero if it is at most this share of
# `largest_sum_of_squares`. The complement is a difference of sums of about that size, so anything
# smaller may be rounding error.
UNKNOWN_EIGENVALUE = 1e-11


class Absorbed:
    """`Z.T @ Z` for weighted rows, split into the widest column's categories and the rest.

    `wide` holds the positions of those categories' columns in Z. `rest` holds the positions of Z's
    other columns, ending with the column of ones. Both omit the columns that get no coefficient.
    """

    def __init__(self, table: SparseTable, weights: Weights) -> None:
        n_categories = np.bincount(table.owners, weights=table.is_category)
        widest = n_categories.argmax()
        is_wide = table.owners == widest
        is_used = table.x_factor > 0
        n_one_hot_columns = len(is_used)
        self.wide = np.flatnonzero(is_used & is_wide)
        other_columns = np.flatnonzero(is_used & ~is_wide)
        column_of_ones = n_one_hot_columns
        self.rest = np.append(other_columns, column_of_ones)
        # The wide columns are not centred, since their block would then no longer be diagonal.
        self.centres = np.where(is_wide, 0, table.x_mean)
        self.Z = table.standardised(self.centres)

        # Z is held as the product `cells @ Z.right`, which is never multiplied out.
        cells = table.cells
        weighted_cells = cells if weights is None else sparse.diags_array(weights) @ cells
        products = cells.T @ weighted_cells
        cells_to_rest = self.Z.right[:, self.rest].toarray()
        with_rest = self.Z.right.T @ (products @ cells_to_rest)  # (Z.T @ Z)[:, rest]

        # Where a row's category is missing (a gap), each wide column holds its own mean. So the
        # categories' block is `diag(_diagonal) + outer(_gap_vector, _gap_vector)`.
        cell_weights = products.diagonal()
        factors = table.x_factor[self.wide]
        self._diagonal = cell_weights[self.wide] * factors**2
        # After its one-hot columns, `cells` has one gap marker for each column of the table.
        gap_marker = n_one_hot_columns + widest
        weight_of_gaps = cell_weights[gap_marker]
        self._gap_vector = np.sqrt(weight_of_gaps) * table.x_mean[self.wide] * factors

        cross = with_rest[self.wide]
        rest_block = with_rest[self.rest]
        self.largest_sum_of_squares = rest_block.diagonal().max()
        # (len(wide), len(rest)): the least-squares fit of each other column by the categories.
        self.loadings = self.times_inverse_block(cross.T).T
        # The Schur complement: the sums of products of those fits' residuals.
        self.complement = rest_block - cross.T @ self.loadings

    def times_inverse_block(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, (n, len(wide)), times the inverse of the categories' block."""
        correction = self._correction()
        return rows / self._diagonal - np.outer(rows @ correction, correction)

    def inverse_block_diagonal(self) -> np.ndarray:
        return 1 / self._diagonal - self._correction() ** 2

    def _correction(self) -> np.ndarray:
        """The c for which the block's inverse is `diag(1 / _diagonal) - outer(c, c)`.

        This is Sherman and Morrison's formula.
        """
        scaled = self._gap_vector / self._diagonal
        return scaled / np.sqrt(1 + scaled @ self._gap_vector)


class GramInverse:
    """An inverse of `Z.T @ Z`, in the directions that the data says something about."""

    def __init__(self, absorbed: Absorbed) -> None:
        self._absorbed = absorbed
        eigenvalues, eigenvectors = np.linalg.eigh(absorbed.complement)
        # Extend each eigenvector to all of Z's columns. Its wide entries cancel the part of its
        # prediction that the categories can fit.
        directions = np.zeros((absorbed.Z.shape[1], len(eigenvalues)))
        directions[absorbed.rest] = eigenvectors
        directions[absorbed.wide] = -absorbed.loadings @ eigenvectors

        is_known = eigenvalues > UNKNOWN_EIGENVALUE * absorbed.largest_sum_of_squares
        self.rank = len(absorbed.wide) + int(is_known.sum())
        # Adding any column of `unknown` to the coefficients leaves the predictions as they are.
        self.unknown = directions[:, ~is_known]
        # The inverse is `_root @ _root.T`, plus the inverse of the categories' block.
        self._root = directions[:, is_known] / np.sqrt(eigenvalues[is_known])

    def solve(self, rows: np.ndarray) -> np.ndarray:
        """`rows`, which have as many columns as Z, times the inverse."""
        wide = self._absorbed.wide
        solutions = (rows @ self._root) @ self._root.T
        solutions[:, wide] += self._absorbed.times_inverse_block(rows[:, wide])
        return solutions

    def diagonal(self) -> np.ndarray:
        diagonal = np.square(self._root).sum(axis=1)
        diagonal[self._absorbed.wide] += self._absorbed.inverse_block_diagonal()
        return diagonal
