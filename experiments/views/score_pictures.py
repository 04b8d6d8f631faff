"""Charts of held-out predictions and of importances, by name. All that they need is in a run's record."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from experiments.views.figures import LEGEND, MOST_POINTS, chart, predicted_against_actual
from mlcore.metrics import hits_by_threshold

MOST_CLASSES, MOST_COLUMNS, N_BINS = 8, 15, 10

Curve = tuple[
    str, np.ndarray, np.ndarray, np.ndarray
]  # its name; which rows are positive, their probabilities and weights


def prediction_pictures(runs: Mapping[str, Any], target: str) -> dict[str, bytes]:
    """From each run's Predictions, by its name. Of a number, only the first run's."""
    name, first = next(iter(runs.items()))
    if not first.labels:
        return {
            "fit": predicted_against_actual(
                first.actual, first.predicted, f"{target} ({name})" if name else target
            )
        }
    curves = [curve for name, each in runs.items() for curve in _curves(name, each, len(runs) == 1)]
    curves = [curve for curve in curves if 0 < curve[1].sum() < len(curve[1])]
    if not curves:
        return {}
    pictures = {
        "roc": _lines(curves, _roc, "false positive rate", "true positive rate"),
        "precision_recall": _lines(curves, _precision_recall, "recall", "precision"),
    }
    if all(each.are_probabilities for each in runs.values()):
        pictures["calibration"] = _lines(
            curves, _calibration, "predicted probability", "share that is positive"
        )
    return pictures


def importance_pictures(by_column: Callable[[str], Mapping[str, float]]) -> dict[str, bytes]:
    keys = [key for key in ("importances", "permutation_importances") if by_column(key)]
    return {
        key: _bars(by_column(key), by_column(f"{key}_sd"), key.replace("_", " ")[:-1])
        for key in keys
    }


def _curves(name: str, predictions: Any, is_alone: bool) -> Iterator[Curve]:
    labels, probabilities = predictions.labels, predictions.probabilities
    is_class = predictions.actual[:, None] == np.arange(len(labels))
    weights = np.ones(len(is_class)) if predictions.weight is None else predictions.weight
    if len(labels) == 2 or (is_alone and len(labels) <= MOST_CLASSES):
        for code in [predictions.positive] if len(labels) == 2 else range(len(labels)):
            yield (
                f"{labels[code]!s:.20}" if is_alone else name,
                is_class[:, code],
                probabilities[:, code],
                weights,
            )
    else:
        yield (
            f"{name} all classes".strip(),
            is_class.ravel(),
            probabilities.ravel(),
            weights.repeat(len(labels)),
        )


def _roc(
    is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    positives, negatives = (
        np.append(0, hits) for hits in hits_by_threshold(is_positive, probability, weights)
    )
    return negatives / negatives[-1], positives / positives[-1]


def _precision_recall(
    is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    positives, negatives = hits_by_threshold(is_positive, probability, weights)
    return positives / positives[-1], positives / (positives + negatives)


def _calibration(
    is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    bins = np.minimum(probability * N_BINS, N_BINS - 1).astype(int)
    sizes = np.bincount(bins)
    kept = sizes >= min(5, sizes.max())  # the share of a few rows is noise
    total, predicted, actual = (
        np.bincount(bins, weights * each)[kept] for each in (1, probability, is_positive)
    )
    return predicted / total, actual / total


def _lines(
    curves: list[Curve],
    points: Callable[..., tuple[np.ndarray, np.ndarray]],
    x_label: str,
    y_label: str,
) -> bytes:
    def draw(axes: Axes) -> None:
        for name, *by_row in curves:
            x, y = points(*by_row)
            kept = np.unique(np.linspace(0, len(x) - 1, MOST_POINTS).astype(int))
            axes.plot(
                x[kept],
                y[kept],
                marker="o" if len(x) <= N_BINS else None,
                markersize=4,
                label=f" {name}",
            )
        if points is not _precision_recall:
            axes.plot(
                [0, 1], [0, 1], ":", color="0.4", label=" chance" if points is _roc else " ideal"
            )
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.figure.legend(
            **LEGEND | ({"ncols": 2} if any(len(curve[0]) > 8 for curve in curves) else {})
        )

    return chart(draw, x_label, y_label)


def _bars(means: Mapping[str, float], spreads: Mapping[str, float], label: str) -> bytes:
    names = sorted(means, key=means.__getitem__)[-MOST_COLUMNS:]

    def draw(axes: Axes) -> None:
        axes.barh(
            range(len(names)),
            [means[n] for n in names],
            xerr=[abs(spreads.get(n, 0)) for n in names],
            capsize=2,
        )
        axes.set_yticks(range(len(names)), [name[:22] for name in names])

    return chart(
        draw, f"{label},\nmean ± s.d. over folds" if spreads else label, "", 0.9 + 0.2 * len(names)
    )
