"""The standard errors of unpenalised coefficients."""

import numpy as np

from mlcore.linear.centring import standardised
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.linear.log_loss import hessian
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel

# The data says nothing about a direction whose eigenvalue is at most this share of the largest.
UNKNOWN_EIGENVALUE = 1e-13
# A coefficient is identified if less than this share of it lies along such directions.
MOST_UNKNOWN_SHARE = 1e-12


def standard_errors(X: np.ndarray, y: np.ndarray, model: LinearModel | LogisticModel) -> np.ndarray:
    """(n_equations, n_features + 1): each coefficient's standard error, then the intercept's.

    A linear model has one equation. A logistic model has an equation for each class but the first.
    The error is NaN for a feature that other features can stand in for.
    """
    with one_blas_thread():
        Z, x_mean, x_factor = standardised(X)
        eigenvalues, eigenvectors = np.linalg.eigh(_information(X, Z, model))
        width = Z.shape[1]
        n_equations = len(eigenvalues) // width
        to_data_units = np.kron(np.eye(n_equations), _unscaling(x_mean, x_factor))
        directions = to_data_units @ eigenvectors

    is_known = eigenvalues > UNKNOWN_EIGENVALUE * eigenvalues.max()
    variances = np.square(directions[:, is_known]) @ (1 / eigenvalues[is_known])
    if isinstance(model, LinearModel):
        variances *= _residual_variance(X, y, model, rank=is_known.sum())

    along_unknown = np.square(directions[:, ~is_known]).sum(axis=1)
    along_all = np.square(directions).sum(axis=1)
    is_identified = along_unknown < MOST_UNKNOWN_SHARE * along_all
    variances = np.where(is_identified, variances, np.nan)
    return np.sqrt(variances).reshape(n_equations, width)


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


def _residual_variance(X: np.ndarray, y: np.ndarray, model: LinearModel, rank: int) -> float:
    degrees_of_freedom = len(X) - rank
    if degrees_of_freedom == 0:
        return np.nan
    return np.square(y - model.predict(X)).sum() / degrees_of_freedom
