"""The standard errors of unpenalised coefficients."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mlcore.linear.absorbing import Absorbed, GramInverse
from mlcore.linear.centring import row_blocks, standardised
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.linear.log_loss import hessian
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel
from mlcore.linear.sparse_table import SparseProduct, SparseTable

# The data says nothing about a direction whose eigenvalue is at most this share of the largest.
UNKNOWN_EIGENVALUE = 1e-13
# A coefficient is identified if less than this share of it lies along such directions.
MOST_UNKNOWN_SHARE = 1e-12
BLOCK_GROUPS = 256  # groups taken at once, since a group needs a value for every coefficient


def standard_errors(
    X: np.ndarray,
    y: np.ndarray,
    model: LinearModel | LogisticModel,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """(n_equations, n_features + 1): each coefficient's standard error, then the intercept's.

    A linear model has one equation. A logistic model has an equation for each class but the first.
    The error is NaN for a feature that is collinear with other features.
    With `groups`, the errors are clustered: only rows of different groups count as independent.
    """
    with one_blas_thread():
        Z, x_mean, x_factor = standardised(X)  # Z ends with the intercept's column of ones
        eigenvalues, eigenvectors = np.linalg.eigh(_information(X, Z, model))
        width = Z.shape[1]
        n_equations = len(eigenvalues) // width
        to_data_units = np.kron(np.eye(n_equations), _unscaling(x_mean, x_factor))
        directions = to_data_units @ eigenvectors  # a row for each coefficient

    is_known = eigenvalues > UNKNOWN_EIGENVALUE * eigenvalues.max()
    rank = int(is_known.sum())
    residuals = _residuals(y, model.predict(X))
    if groups is None:
        variances = np.square(directions[:, is_known]) @ (1 / eigenvalues[is_known])
        if isinstance(model, LinearModel):
            variances *= _residual_variance(residuals, rank)
    else:
        with one_blas_thread():
            # A group's score, times the inverse information, is its influence on the coefficients.
            scaled_eigenvectors = eigenvectors[:, is_known] / eigenvalues[is_known]
            to_influences = scaled_eigenvectors @ directions[:, is_known].T
            variances = _clustered_variances(
                Z, residuals, groups, rank, lambda scores: scores @ to_influences
            )

    along_unknown = np.square(directions[:, ~is_known]).sum(axis=1)
    along_all = np.square(directions).sum(axis=1)
    is_identified = along_unknown < MOST_UNKNOWN_SHARE * along_all
    variances = np.where(is_identified, variances, np.nan)
    return np.sqrt(variances).reshape(n_equations, width)


def sparse_standard_errors(
    table: SparseTable,
    y: np.ndarray,
    predictions: np.ndarray,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """(1, n_features + 1): the `standard_errors` of a linear or a two-class logistic model.

    `predictions` are the model's own: (n_rows,) estimates, or (n_rows, 2) probabilities.
    """
    is_linear = predictions.ndim == 1
    residuals = _residuals(y, predictions)
    with one_blas_thread():
        weights = None if is_linear else predictions.prod(axis=1)  # for two classes, p * (1 - p)
        absorbed = Absorbed(table, weights)
        inverse = GramInverse(absorbed)
        # The intercept in the data's units is `coefficients_in_standard_units @ to_intercept`.
        to_intercept = np.append(-absorbed.centres * table.x_factor, 1)

        def influences_of(scores: np.ndarray) -> np.ndarray:
            changes = inverse.solve(scores)
            changes[:, -1] = changes @ to_intercept  # the last column is the intercept's
            return changes

        if groups is None:
            variances = inverse.diagonal()
            (intercept_variance,) = inverse.solve(to_intercept[None]) @ to_intercept
            variances[-1] = intercept_variance
            if is_linear:
                variances *= _residual_variance(residuals, inverse.rank)
        else:
            variances = _clustered_variances(
                absorbed.Z, residuals, groups, inverse.rank, influences_of
            )

    along_unknown = np.square(inverse.unknown).sum(axis=1)
    intercept_direction = to_intercept / np.linalg.norm(to_intercept)
    along_unknown[-1] = np.square(intercept_direction @ inverse.unknown).sum()
    factors = np.append(table.x_factor, 1)
    is_used = factors > 0  # a feature that is constant or was left out has a factor of 0
    is_identified = is_used & (along_unknown < MOST_UNKNOWN_SHARE)
    errors = factors * np.sqrt(np.where(is_identified, variances, np.nan))
    return errors[None]


def _information(X: np.ndarray, Z: np.ndarray, model: LinearModel | LogisticModel) -> np.ndarray:
    """The Fisher information in standard units; a linear model's is for noise of variance 1."""
    if isinstance(model, LinearModel):
        return Z.T @ Z
    probabilities_by_class = model.predict(X).T
    return hessian(Z, probabilities_by_class[1:])


def _unscaling(x_mean: np.ndarray, x_factor: np.ndarray) -> np.ndarray:
    """The matrix that takes coefficients and an intercept from standard units to the data's."""
    matrix = np.diag(np.append(x_factor, 1))
    matrix[-1, :-1] = -x_mean * x_factor
    return matrix


def _residuals(y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """(n_equations, n_rows): what was observed, less the estimate or the class's probability."""
    if predictions.ndim == 1:
        return (y - predictions)[None]
    classes_after_first = np.arange(1, predictions.shape[1])
    is_class = y == classes_after_first[:, None]
    return is_class - predictions.T[1:]


def _residual_variance(residuals: np.ndarray, rank: int) -> float:
    degrees_of_freedom = residuals.size - rank
    if degrees_of_freedom == 0:
        return np.nan
    return np.square(residuals).sum() / degrees_of_freedom


def _clustered_variances(
    Z: np.ndarray | SparseProduct,
    residuals: np.ndarray,
    groups: np.ndarray,
    rank: int,
    influences_of: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Each coefficient's variance by Liang and Zeger's sandwich, corrected for a small sample.

    A group's score is its pull on the coefficients: the sum of its rows times their residuals.
    `influences_of` turns scores, (n_groups, n_coefficients), into how far they move the fit.
    """
    n_equations, n_rows = residuals.shape
    names, group_of_row = np.unique(groups, return_inverse=True)
    n_groups = len(names)
    squares = np.zeros(n_equations * Z.shape[1])
    if n_groups < 2 or n_rows <= rank:
        return np.full_like(squares, np.nan)

    positions = (group_of_row, np.arange(n_rows))
    # For each equation, a sparse (n_groups, n_rows) matrix with each residual at [group, row].
    residuals_by_group = [sparse.csr_array((values, positions)) for values in residuals]
    for block in row_blocks(n_groups, BLOCK_GROUPS):
        scores = np.hstack([matrix[block] @ Z for matrix in residuals_by_group])
        squares += np.square(influences_of(scores)).sum(axis=0)
    correction = n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - rank)
    return correction * squares
