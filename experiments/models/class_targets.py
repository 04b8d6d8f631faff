"""Choosing the values of y on which a user's classifier is fitted: labels, or else codes.

A class's label is as the table has it, such as "yes". Its code is its position among the labels:
0, 1, 2 and so on. The choice matters if a parameter names a class, as `class_weight` may.
"""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.models.nested_estimators import parameters_named, settings_of
from mlcore.errors import InputError

_NAMING_PARAMETERS = ("class_weight", "constant", "pos_label")  # as scikit-learn calls them
# The rows on which a scorer is tried out. With this many, scoring a different class as the
# positive one is unlikely to give the same score by chance.
_N_MADE_UP_ROWS = 1_000


class ClassTargets(NamedTuple):
    values: np.ndarray  # (n_classes,): the label or the code of each class
    named_by: str | None = None  # a parameter that refers to a class by one of these values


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
    # A search such as GridSearchCV does not raise if a scorer fails. It gives the score NaN.
    hides_failures = bool(parameters_named(estimator, "error_score"))
    if label_parameter and refusing_scorer and hides_failures:
        raise InputError(
            f"{label_parameter} names a label, but scoring={refusing_scorer!r} does not take the "
            "labels; tell it the positive one, as in make_scorer(f1_score, pos_label=...)"
        )
    if label_parameter:
        return ClassTargets(label_array, label_parameter)
    # scikit-learn sorts the classes, and that order affects ties, random draws and lists such as
    # `priors`. If sorting would reorder the labels, codes are used to keep the order.
    labels_are_sorted = np.array_equal(np.sort(label_array), label_array)
    if code_parameter or refusing_scorer or _are_fractions(label_array) or not labels_are_sorted:
        return ClassTargets(codes, code_parameter)
    return ClassTargets(label_array)


def consecutive_codes(y: np.ndarray, n_classes: int) -> np.ndarray:
    """A new code for each class: 0, 1, 2 and so on if it occurs in `y`, and negative if not.

    With three classes, y = [0, 2, 2] gives [0, -2, 1].
    """
    seen = np.unique(y)
    codes = -1 - np.arange(n_classes)  # -1, -2, -3 and so on
    codes[seen] = np.arange(len(seen))
    return codes


def _are_fractions(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "f"  # in a Dataset, labels such as 1.0 are already integers


def _parameters_naming_classes(estimator: Any, labels: list[Any]) -> tuple[str | None, str | None]:
    """The parameter that names classes by label, and the parameter that names them by code.

    At least one of the two is None. Both are None if no parameter names a class.
    """
    parameter = None
    named: set[Any] = set()
    for name, value in settings_of(estimator):
        classes = _classes_named(name, value)
        if classes:
            parameter = name
            named.update(classes)
    # With the labels "01" and "02", a parameter's 1 means the label "01", not the code 1.
    labels_and_their_numbers = {*labels, *pd.to_numeric(labels, errors="coerce")}
    codes = set(range(len(labels)))
    names_by_code = named.issubset(codes) and not named.issubset(labels_and_their_numbers)
    if names_by_code:
        return None, parameter
    return parameter, None


def _classes_named(parameter: str, value: Any) -> list[Any]:
    """The labels or codes that a parameter's value names, such as the keys of `class_weight`."""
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
    if _try_scorer(scorer, labels) is not None:
        return False
    return _try_scorer(scorer, _ranks(labels)) is not None


def _names_a_label(scorer: Any, labels: np.ndarray) -> bool:
    """Whether a user's scorer depends on the labels: with codes it fails, or scores differently."""
    if isinstance(scorer, str):
        return False
    on_codes = _try_scorer(scorer, _ranks(labels))
    if _are_fractions(labels):  # scikit-learn refuses these as classes, so only codes can be tried
        return on_codes is None
    on_labels = _try_scorer(scorer, labels)
    if on_labels is None:
        return False
    return on_codes is None or not np.allclose(on_labels, on_codes, equal_nan=True)


def _ranks(labels: np.ndarray) -> np.ndarray:
    """The codes on which a scorer is tried out: each label's position among the sorted labels."""
    return np.sort(labels).searchsorted(labels)


def _try_scorer(scorer: Any, targets: np.ndarray) -> np.ndarray | None:
    """Fit a small model to made-up rows with these classes, and score it. None if that fails."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.metrics import get_scorer

    random = np.random.default_rng(0)
    n_classes = len(targets)
    drawn = random.integers(n_classes, size=_N_MADE_UP_ROWS)
    codes = np.concatenate([np.arange(n_classes), drawn])  # every class occurs at least once
    X = random.normal(loc=codes).reshape(-1, 1)  # one feature: the class's code, plus noise
    y = targets[codes]
    try:
        with warnings.catch_warnings(action="ignore"):
            model = LinearDiscriminantAnalysis().fit(X, y)
            scores = get_scorer(scorer)(model, X, y)
        return pd.Series(scores).to_numpy(float)  # a scorer may return a dict of scores
    except Exception:  # a user's function may raise anything
        return None
