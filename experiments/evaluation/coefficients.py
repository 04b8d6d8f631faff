"""The last step of `linear_model`: a fit on all rows, and its coefficients in the table's units.

A column is "free" if it gets a coefficient. All columns do, except that a fit without a penalty
leaves out each categorical feature's first one-hot column, as the baseline. The "terms" are the
free columns and, last, the intercept. `model.line` is the fitted linear or logistic model itself.
"""

from typing import Any

import numpy as np

from experiments.evaluation.collinear_columns import collinear_in
from experiments.evaluation.dependent_rows import record_dependence
from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import add_artifact, record_warnings
from experiments.models.linear import LinearFit, PenalisedLearner
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.text import table
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.sparse_table import sparse_table
from mlcore.linear.uncertainty import sparse_standard_errors, standard_errors

MOST_SHOWN = 12  # how many coefficients are printed; the `show` command lists them all

_SEPARABLE = (
    "the classes are separable, so the coefficients are arbitrary and have no standard errors; "
    "set l2=1"
)
_WEIGHTED = (
    "There are no standard errors: "
    "they depend on whether weights are counts, precisions or survey weights."
)


def record_final_model(run: Run, data: Dataset, learner: PenalisedLearner) -> None:
    """Fit on all rows and save the model. Record and print its coefficients."""
    model = learner.fit(data, data.training_table_rows, run.config["seed"])
    if Outputs.among(run.config).save_model:
        saved = SavedModel.of(data, model, data.training_table_rows)
        add_artifact(run, MODEL_FILE, saved.to_bytes())

    labels = data.labels or []
    is_free = learner.free_columns(data)
    terms = _term_names(model, is_free)
    values = _term_values(model, is_free)
    coefficients = _by_term(terms, values, labels)
    intercept_name = terms[-1]
    intercept = coefficients.pop(intercept_name)
    run.info["coefficients"] = coefficients
    run.info["intercept"] = intercept

    errors = None
    if isinstance(model.line, LogisticModel) and model.line.is_separable:
        record_warnings(run, [Caution("separable", columns=[], message=_SEPARABLE)])
    elif isinstance(model.line, LogisticModel) and not model.line.has_converged:
        record_warnings(run, [_about_convergence(learner.l2)])
    elif learner.l2 == 0 and data.weights is not None:
        say(_WEIGHTED)
    elif learner.l2 == 0:
        errors = _standard_errors(data, learner, model)
        run.info["standard_errors"] = _by_term(terms, errors, labels)
    _print_terms(terms, values, errors, labels)
    if errors is not None:
        record_dependence(run, data)
    record_warnings(run, collinear_in(data, learner, model))


def _about_convergence(l2: float) -> Caution:
    larger_l2 = max(1, 10 * l2)
    message = f"the fit did not converge, so the coefficients are rough; set l2={larger_l2:g}"
    return Caution("convergence", columns=[], message=message)


def _term_names(model: LinearFit, is_free: np.ndarray) -> list[str]:
    """The free columns' names, then a name for the intercept that differs from all of theirs."""
    names = [name for name, free in zip(model.expansion.names, is_free, strict=True) if free]
    intercept_name = "(intercept)" if "intercept" in names else "intercept"
    return [*names, intercept_name]


def _term_values(model: LinearFit, is_free: np.ndarray) -> np.ndarray:
    """The free coefficients and the intercept.

    The shape is (n_classes - 1, n_terms) for classification, and (1, n_terms) for regression.
    """
    coefficients = np.atleast_2d(model.line.coefficients[..., is_free])
    values = np.column_stack([coefficients, np.atleast_1d(model.intercept)])
    if isinstance(model.line, LogisticModel):
        return values[1:]  # the first class is the reference for the others
    return values


def _standard_errors(data: Dataset, learner: PenalisedLearner, model: LinearFit) -> np.ndarray:
    """The standard error of each of `_term_values`, in the same shape."""
    rows = data.training_table_rows
    X = data.X[rows]
    y = data.y[rows]
    groups = None if data.groups is None else data.groups[rows]
    is_free = learner.free_columns(data)
    is_multiclass = len(data.labels or []) > 2
    if learner.fits_sparsely(data) and not is_multiclass:
        free_table = sparse_table(X, data.n_categories, weights=None).with_only(is_free)
        outputs = model.predict(X)
        predictions = outputs if data.labels else outputs[:, 0]  # regression has a single output
        errors = sparse_standard_errors(free_table, y, predictions, groups)
        # The errors cover every column, free or not, and then the intercept.
        is_term = np.append(is_free, True)
        return errors[:, is_term]
    free_coefficients = model.line.coefficients[..., is_free]
    free_line = model.line._replace(coefficients=free_coefficients)
    free_X = model.expansion.apply(X)[:, is_free]
    return standard_errors(free_X, y, free_line, groups)


def _by_term(terms: list[str], values: np.ndarray, labels: list[Any]) -> dict[str, Any]:
    """Each term's value. With more than two classes, each term has a dict of values by class."""
    if len(labels) <= 2:  # `values` then has a single row
        return dict(zip(terms, values[0].tolist(), strict=True))
    later_labels = labels[1:]  # the first class is the reference, and has no values
    by_term = {}
    for term, by_class in zip(terms, values.T.tolist(), strict=True):
        by_term[term] = dict(zip(later_labels, by_class, strict=True))
    return by_term


def _print_terms(
    terms: list[str], values: np.ndarray, errors: np.ndarray | None, labels: list[Any]
) -> None:
    if len(labels) > 2:
        say(
            f"The coefficients of each class against {labels[0]} are in the record; "
            "`show` lists them."
        )
        return
    if labels:
        second_class = labels[1]
        title = f"Log odds of {second_class}"
    else:
        title = "On all rows"
    header = [title, "coefficient"]
    # With at most two classes, `values` and `errors` have a single row.
    rows = []
    for term, value in zip(terms, values[0], strict=True):
        rows.append([f"  {term}", f"{value:.4g}"])
    if errors is not None:
        header.append("s.e.")
        for row, error in zip(rows, errors[0], strict=True):
            row.append("-" if np.isnan(error) else f"{error:.3g}")

    coefficient_rows = rows[:-1]
    intercept_row = rows[-1]
    shown_rows = [header, *coefficient_rows[:MOST_SHOWN], intercept_row]
    say(table(shown_rows, right_from=1))
    n_hidden = len(coefficient_rows) - MOST_SHOWN
    if n_hidden > 0:
        say(f"  and {n_hidden:,} more, which `show` lists")
