"""Each row's largest effects in words, such as `number_project = 7 (+0.31)`."""

import math
from datetime import datetime, timedelta

import numpy as np

from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel

_START_OF_ELAPSED_DAYS = datetime(1970, 1, 1)
_SECONDS_PER_DAY = 86_400


def reason_columns(
    saved: SavedModel, explainer: Explainer, X: np.ndarray, effects: np.ndarray, n_reasons: int
) -> list[list[str]]:
    """A column of each row's largest effect, then a column of its second largest, and so on.

    `effects` is (n_rows, len(explainer.names)). An effect of 0 gives an empty text.
    """
    if n_reasons == 0:
        return []
    # Each column of the input table becomes one or more features of X. An `owner` is the position
    # of an input column.
    feature_by_owner = [_shown_feature(explainer, owner) for owner in range(len(explainer.names))]
    owners_by_size = np.argsort(-np.abs(effects), axis=1, kind="stable")  # the largest first
    owners_by_reason = owners_by_size[:, :n_reasons].T  # (n_reasons, n_rows)
    is_probability = bool(saved.labels)  # only a classifier has labels
    columns = []
    for owners in owners_by_reason.tolist():
        reasons = []
        for row, owner in enumerate(owners):
            name = explainer.names[owner]
            feature = feature_by_owner[owner]
            fact = _fact(name, saved, feature, X[row, feature])
            effect = effects[row, owner]
            reasons.append(f"{fact} ({_signed(effect, is_probability)})" if effect != 0 else "")
        columns.append(reasons)
    return columns


def _shown_feature(explainer: Explainer, owner: int) -> int:
    """The position in `X` of the value to show for one of the table's columns."""
    features = np.flatnonzero(explainer.owners == owner)
    return int(features[-1])  # a date has several features; the last is its elapsed days


def _fact(name: str, saved: SavedModel, feature: int, value: float) -> str:
    column = saved.columns[feature]
    if math.isnan(value):
        return f"{name} is missing or new" if column.categories else f"{name} is missing"
    if column.categories:
        return f"{name} = {column.categories[int(value)]}"
    if column.name == f"{name}:elapsed":
        moment = _START_OF_ELAPSED_DAYS + timedelta(seconds=round(value * _SECONDS_PER_DAY))
        text = moment.isoformat(sep=" ").removesuffix(" 00:00:00")
        return f"{name} = {text}"
    digits = 6 if abs(value) < 10_000 else 12  # so that a large amount or an ID is not rounded
    return f"{name} = {value:.{digits}g}"


def _signed(effect: float, is_probability: bool) -> str:
    size = abs(effect)
    if is_probability:
        return f"{effect:+.2f}" if size >= 0.01 else f"{effect:+.1g}"
    return f"{effect:+.0f}" if size >= 100 else f"{effect:+.3g}"
