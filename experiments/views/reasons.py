"""Each row's largest effects in words, such as `number_project = 7 (+0.31)`."""

import math
from datetime import datetime, timedelta

import numpy as np

from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel

_EPOCH = datetime(1970, 1, 1)
_SECONDS_PER_DAY = 86_400


def reason_columns(
    saved: SavedModel, explainer: Explainer, X: np.ndarray, effects: np.ndarray, n_reasons: int
) -> list[list[str]]:
    """A column of each row's largest effect, then a column of its second largest, and so on.

    `effects` is (n_rows, len(explainer.names)). An effect of 0 gives an empty text.
    """
    if n_reasons == 0:
        return []
    # An input is a column of the user's table. Each input becomes one or more features of X.
    n_inputs = len(explainer.names)
    feature_by_input = [_shown_feature(explainer, input_index) for input_index in range(n_inputs)]
    inputs_by_effect = np.argsort(-np.abs(effects), axis=1, kind="stable")  # the largest first
    inputs_by_reason = inputs_by_effect[:, :n_reasons].T  # (n_reasons, n_rows)
    is_probability = bool(saved.labels)  # only a classifier has labels
    columns = []
    for input_by_row in inputs_by_reason.tolist():
        reasons = []
        for row, input_index in enumerate(input_by_row):
            name = explainer.names[input_index]
            feature = feature_by_input[input_index]
            fact = _fact(name, saved, feature, X[row, feature])
            effect = effects[row, input_index]
            reasons.append(f"{fact} ({_signed(effect, is_probability)})" if effect != 0 else "")
        columns.append(reasons)
    return columns


def _shown_feature(explainer: Explainer, input_index: int) -> int:
    """The position in `X` of the value to show for one of the table's columns."""
    features = np.flatnonzero(explainer.owners == input_index)
    return int(features[-1])  # a date has several features; the last is its elapsed days


def _fact(name: str, saved: SavedModel, feature: int, value: float) -> str:
    column = saved.columns[feature]
    if math.isnan(value):
        return f"{name} is missing or new" if column.categories else f"{name} is missing"
    if column.categories:
        return f"{name} = {column.categories[int(value)]}"
    if column.name == f"{name}:elapsed":
        moment = _EPOCH + timedelta(seconds=round(value * _SECONDS_PER_DAY))
        text = moment.isoformat(sep=" ").removesuffix(" 00:00:00")
        return f"{name} = {text}"
    digits = 6 if abs(value) < 10_000 else 12  # so that a large amount or an ID is not rounded
    return f"{name} = {value:.{digits}g}"


def _signed(effect: float, is_probability: bool) -> str:
    size = abs(effect)
    if is_probability:
        return f"{effect:+.2f}" if size >= 0.01 else f"{effect:+.1g}"
    return f"{effect:+.0f}" if size >= 100 else f"{effect:+.3g}"
