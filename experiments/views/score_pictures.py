"""Charts of held-out predictions and of importances. All that they need is in a run's record."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from experiments.store.predictions import Predictions
from experiments.views.chart import GUIDE_COLOUR, MOST_NAME_LETTERS, MOST_POINTS, add_legend, chart
from experiments.views.figures import predicted_against_actual
from mlcore.metrics import hits_by_threshold

MOST_CLASSES = 8  # that get a curve each; more classes are pooled into one curve
MOST_CLASS_LETTERS = 20
MOST_COLUMNS = 15
SHORT_NAME_LETTERS = 8  # a legend with a longer name has two columns, not four
N_BINS = 10
LEAST_ROWS_IN_BIN = 5  # with fewer rows, the share that is positive is mostly noise

_IMPORTANCE_LABELS = {
    "importances": "importance",
    "permutation_importances": "permutation importance",
}


class Curve(NamedTuple):
    """One class against the rest. Each array is (n_rows,)."""

    name: str
    is_positive: np.ndarray
    probability: np.ndarray
    weights: np.ndarray

    @property
    def has_both_classes(self) -> bool:
        return 0 < self.is_positive.sum() < len(self.is_positive)


class Points(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def prediction_pictures(runs: Mapping[str, Predictions], target: str) -> dict[str, bytes]:
    """Return PNGs by name, from each run's predictions. In regression, only the first is drawn."""
    first_name = next(iter(runs))
    first = runs[first_name]
    if not first.labels:
        subject = f"{target} ({first_name})" if first_name else target
        return {"fit": predicted_against_actual(first.actual, first.predicted, subject)}

    is_only_run = len(runs) == 1
    all_curves = []
    for name, predictions in runs.items():
        all_curves += _curves(name, predictions, is_only_run)
    curves = [curve for curve in all_curves if curve.has_both_classes]
    if not curves:
        return {}

    pictures = {
        "roc": _lines(curves, _roc, "false positive rate", "true positive rate", diagonal="chance"),
        "precision_recall": _lines(curves, _precision_recall, "recall", "precision"),
    }
    if all(predictions.are_probabilities for predictions in runs.values()):
        pictures["calibration"] = _lines(
            curves,
            _calibration,
            "predicted probability",
            "share that is positive",
            diagonal="ideal",
        )
    return pictures


def importance_pictures(by_column: Callable[[str], Mapping[str, float]]) -> dict[str, bytes]:
    """Return a PNG for each kind of importance that a run has. `by_column` reads its `info`."""
    pictures = {}
    for key, label in _IMPORTANCE_LABELS.items():
        means = by_column(key)
        if means:
            pictures[key] = _bars(means, by_column(f"{key}_sd"), label)
    return pictures


def _curves(run_name: str, predictions: Predictions, is_only_run: bool) -> list[Curve]:
    """Return a run's curves: of its positive class, of each class, or of all classes pooled."""
    labels = predictions.labels or []
    n_classes = len(labels)
    probabilities = predictions.probabilities
    is_class = predictions.actual[:, None] == np.arange(n_classes)  # (n_rows, n_classes)
    weights = predictions.row_weights

    def curve_of(code: int) -> Curve:
        class_name = str(labels[code])[:MOST_CLASS_LETTERS]
        name = class_name if is_only_run else run_name
        return Curve(name, is_class[:, code], probabilities[:, code], weights)

    if n_classes == 2:
        return [curve_of(predictions.positive)]
    if is_only_run and n_classes <= MOST_CLASSES:
        return [curve_of(code) for code in range(n_classes)]
    name = f"{run_name} all classes".strip()
    return [Curve(name, is_class.ravel(), probabilities.ravel(), weights.repeat(n_classes))]


def _roc(curve: Curve) -> Points:
    positives, negatives = hits_by_threshold(curve.is_positive, curve.probability, curve.weights)
    # The curve starts at the origin, where no row is called positive.
    positives = np.append(0, positives)
    negatives = np.append(0, negatives)
    # The counts are running totals, so the last of each is the size of its whole class.
    return Points(x=negatives / negatives[-1], y=positives / positives[-1])


def _precision_recall(curve: Curve) -> Points:
    positives, negatives = hits_by_threshold(curve.is_positive, curve.probability, curve.weights)
    all_positives = positives[-1]  # the counts are running totals
    recall = positives / all_positives
    precision = positives / (positives + negatives)
    return Points(x=recall, y=precision)


def _calibration(curve: Curve) -> Points:
    """Return each bin's mean probability, and the share of its rows that are positive."""
    last_bin = N_BINS - 1  # which also takes a probability of exactly 1
    bins = np.minimum(curve.probability * N_BINS, last_bin).astype(int)
    sizes = np.bincount(bins)
    is_shown = sizes >= min(LEAST_ROWS_IN_BIN, sizes.max())  # the fullest bin is always shown
    total = np.bincount(bins, curve.weights)[is_shown]
    predicted = np.bincount(bins, curve.weights * curve.probability)[is_shown]
    actual = np.bincount(bins, curve.weights * curve.is_positive)[is_shown]
    return Points(x=predicted / total, y=actual / total)


def _lines(
    curves: list[Curve],
    points_of: Callable[[Curve], Points],
    x_label: str,
    y_label: str,
    diagonal: str | None = None,
) -> bytes:
    """Return a line for each curve in the unit square, and a diagonal if `diagonal` names it."""

    def draw(axes: Axes) -> None:
        # Each label starts with a space, since matplotlib hides one that starts with "_".
        for curve in curves:
            x, y = points_of(curve)
            evenly_spaced = np.linspace(0, len(x) - 1, MOST_POINTS).astype(int)
            kept = np.unique(evenly_spaced)
            marker = "o" if len(x) <= N_BINS else None
            axes.plot(x[kept], y[kept], marker=marker, markersize=4, label=f" {curve.name}")
        if diagonal:
            axes.plot([0, 1], [0, 1], ":", color=GUIDE_COLOUR, label=f" {diagonal}")
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

        has_long_name = any(len(curve.name) > SHORT_NAME_LETTERS for curve in curves)
        n_columns = 2 if has_long_name else 4
        add_legend(axes, n_columns)

    return chart(draw, x_label, y_label)


def _bars(means: Mapping[str, float], spreads: Mapping[str, float], label: str) -> bytes:
    """Return a bar for each of the columns with the largest means, the largest on top."""
    by_size = sorted(means, key=lambda name: means[name])
    names = by_size[-MOST_COLUMNS:]
    rows = range(len(names))

    def draw(axes: Axes) -> None:
        lengths = [means[name] for name in names]
        errors = [abs(spreads.get(name, 0)) for name in names]
        axes.barh(rows, lengths, xerr=errors, capsize=2)
        axes.set_yticks(rows, [name[:MOST_NAME_LETTERS] for name in names])

    x_label = f"{label},\nmean ± s.d. over folds" if spreads else label
    return chart(draw, x_label, "", height=0.9 + 0.2 * len(names))
