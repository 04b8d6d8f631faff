"""What stands for each class when a user's classifier is fitted: its label, or else its code."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.models.nested_estimators import parameters_named, settings_of
from mlcore.errors import InputError

_NAMING_PARAMETERS = ("class_weight", "constant", "pos_label")  # as scikit-learn calls them
_N_TRIAL_ROWS = 1_000  # enough that two classes do not get the same score by chance


class ClassTargets(NamedTuple):
    values: np.ndarray  # (n_classes,)
    named_by: str | None = None  # a parameter that would mean another class if the values changed


def choose_class_targets(estimator: Any, labels: list[Any]) -> ClassTargets:
    """The labels, unless the estimator's parameters or scikit-learn's rules call for the codes."""
    label_array = np.array(labels)
    codes = np.arange(len(labels))
    label_parameter, code_parameter = _parameters_naming_classes(estimator, labels)
    refusing_scorer = None
    for scorer in _scorers(estimator):
        if _names_a_label(scorer, label_array):
            label_parameter = "scoring"
        elif _refuses_labels(scorer, label_array):
            refusing_scorer = scorer

    if label_parameter and _are_fractions(label_array):
        raise InputError(
            f"{label_parameter} names a label, but scikit-learn takes no fractions as classes; "
            "write the target's classes as whole numbers or as words"
        )
    hides_failures = bool(parameters_named(estimator, "error_score"))  # a search scores them NaN
    if label_parameter and refusing_scorer and hides_failures:
        raise InputError(
            f"{label_parameter} names a label, but scoring={refusing_scorer!r} does not take the "
            "labels; tell it the positive one, as in make_scorer(f1_score, pos_label=...)"
        )
    if label_parameter:
        return ClassTargets(label_array, label_parameter)
    # Ties, random draws and lists such as `priors` go by the classes' sorted order.
    keeps_order = np.array_equal(np.sort(label_array), label_array)
    if code_parameter or refusing_scorer or _are_fractions(label_array) or not keeps_order:
        return ClassTargets(codes, code_parameter)
    return ClassTargets(label_array)


def consecutive_codes(y: np.ndarray, n_classes: int) -> np.ndarray:
    """(n_classes,): 0, 1, 2 and so on for the classes in `y`, and below 0 for the others."""
    seen = np.unique(y)
    codes = -1 - np.arange(n_classes)
    codes[seen] = np.arange(len(seen))
    return codes


def _are_fractions(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f"  # a Dataset holds whole labels as integers


def _parameters_naming_classes(estimator: Any, labels: list[Any]) -> tuple[str | None, str | None]:
    """(name, None) if a parameter names classes by their labels; (None, name) if by their codes."""
    parameter = None
    named: set[Any] = set()
    for name, value in settings_of(estimator):
        classes = _classes_named(name, value)
        if classes:
            parameter = name
            named.update(classes)
    # Beside the labels 01 and 02, a 1 is not meant as the second class's code.
    spellings = {*labels, *pd.to_numeric(labels, errors="coerce")}
    codes = set(range(len(labels)))
    if named.issubset(codes) and not named.issubset(spellings):
        return None, parameter
    return parameter, None


def _classes_named(parameter: str, value: Any) -> list[Any]:
    if parameter not in _NAMING_PARAMETERS or value is None:
        return []
    if parameter == "class_weight":
        return list(value) if isinstance(value, Mapping) else []
    return np.ravel(value).tolist()


def _scorers(estimator: Any) -> Iterator[Any]:
    """The scorers, and the names of scorers, that the estimator uses at any depth."""
    for name, scoring in settings_of(estimator):
        if name != "scoring" or scoring is None:
            continue
        if isinstance(scoring, Mapping):
            yield from scoring.values()
        elif isinstance(scoring, list | tuple | set):
            yield from scoring
        else:
            yield scoring


def _refuses_labels(scorer: Any, labels: np.ndarray) -> bool:
    """Whether only codes can be scored, as when `f1` looks for a class 1 among words."""
    if _trial_scores(scorer, labels) is not None:
        return False
    return _trial_scores(scorer, _ranks(labels)) is not None


def _names_a_label(scorer: Any, labels: np.ndarray) -> bool:
    """Whether a user's scorer says something else of codes than of the labels."""
    if isinstance(scorer, str):
        return False
    on_codes = _trial_scores(scorer, _ranks(labels))
    if _are_fractions(labels):
        return on_codes is None
    on_labels = _trial_scores(scorer, labels)
    if on_labels is None:
        return False
    return on_codes is None or not np.allclose(on_labels, on_codes, equal_nan=True)


def _ranks(labels: np.ndarray) -> np.ndarray:
    """Each label's position among the sorted labels."""
    return np.sort(labels).searchsorted(labels)


def _trial_scores(scorer: Any, targets: np.ndarray) -> np.ndarray | None:
    """The scores of a small model of made-up rows with these classes; None if scoring fails."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.metrics import get_scorer

    random = np.random.default_rng(0)
    n_classes = len(targets)
    drawn = random.integers(n_classes, size=_N_TRIAL_ROWS)
    codes = np.concatenate([np.arange(n_classes), drawn])
    X = random.normal(loc=codes).reshape(-1, 1)  # one feature: the class's code, plus noise
    y = targets[codes]
    try:
        with warnings.catch_warnings(action="ignore"):
            model = LinearDiscriminantAnalysis().fit(X, y)
            scores = get_scorer(scorer)(model, X, y)
        return pd.Series(scores).to_numpy(float)  # a scorer may return a dict of scores
    except Exception:  # a user's function may raise anything
        return None
