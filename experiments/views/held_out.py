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
    entries = list(zip(*columns.values(), strict=True))
    order = predictions.row.argsort(kind="stable")
    return list(columns), [entries[position] for position in order]


def _labelled(values: np.ndarray, labels: list[Any] | None) -> list[Any]:
    if not labels:
        return values.tolist()
    return [labels[code] for code in values.tolist()]


def _as_stored(probabilities: np.ndarray) -> list[float]:
    """The probabilities to seven digits, which is all that their stored float32 has."""
    return [float(f"{probability:.7g}") for probability in probabilities.tolist()]
