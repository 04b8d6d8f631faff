"""The standard errors of unpenalised coefficients. Each result lists the features', then the intercept's."""

import numpy as np

from mlcore.linear.closed_forms import one_blas_thread, standardised
from mlcore.linear.logistic import LogisticModel, hessian
from mlcore.linear.model import LinearModel


def standard_errors(X: np.ndarray, y: np.ndarray, model: LinearModel | LogisticModel) -> np.ndarray:
    """(1, n_features + 1), or a row for each class but the first. NaN where others can stand in for a feature."""
    with one_blas_thread():
        Z, mean, factor = standardised(X)
        information = (
            Z.T @ Z if isinstance(model, LinearModel) else hessian(Z, model.predict(X).T[1:])
        )
        values, vectors = np.linalg.eigh(information)
        is_known = values > 1e-13 * values.max()
        to_data_units = np.diag(np.append(factor, 1))
        to_data_units[-1, :-1] = -mean * factor
        directions = np.kron(np.eye(len(values) // Z.shape[1]), to_data_units) @ vectors
    variances = np.square(directions[:, is_known]) @ (1 / values[is_known])
    if isinstance(model, LinearModel):
        freedom = len(X) - is_known.sum()
        variances *= np.square(y - model.predict(X)).sum() / freedom if freedom else np.nan
    is_identified = np.square(directions[:, ~is_known]).sum(axis=1) < 1e-12 * np.square(
        directions
    ).sum(axis=1)
    return np.sqrt(np.where(is_identified, variances, np.nan)).reshape(-1, Z.shape[1])
