"""A run's held-out predictions, as the rows of a table."""

from typing import Any

import numpy as np

from experiments.store.predictions import Predictions


def held_out_rows(predictions: Predictions) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The headings, and a row for each prediction, in the order of the data file's rows."""
    columns = {
        "row": predictions.row.tolist(),
        "fold": predictions.fold.tolist(),
        "actual": _labelled(predictions.actual, predictions.labels),
        "prediction": _labelled(predictions.predicted, predictions.labels),
    }
    if predictions.are_probabilities:
        for code, label in enumerate(predictions.labels or []):
            columns[f"probability_{label}"] = _as_stored(predictions.probabilities[:, code])
    if predictions.weight is not None:
        columns["weight"] = predictions.weight.tolist()
    headings = list(columns)
    rows = list(zip(*columns.values(), strict=True))
    order = predictions.row.argsort(kind="stable")
    return headings, [rows[position] for position in order]


def _labelled(values: np.ndarray, labels: list[Any] | None) -> list[Any]:
    """The label of each class code. A regression has no labels, so its values stay as they are."""
    if not labels:
        return values.tolist()
    return [labels[code] for code in values.tolist()]


def _as_stored(probabilities: np.ndarray) -> list[float]:
    """The probabilities to seven digits, since they are stored as float32, which holds no more."""
    return [float(f"{probability:.7g}") for probability in probabilities.tolist()]
