"""Charts of held-out predictions and of importances. All that they need is in a run's record."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from experiments.analysis.decisions.calibration import N_BINS, bin_numbers
from experiments.store.predictions import Predictions
from experiments.views.chart import (
    GUIDE_COLOUR,
    add_legend,
    chart,
    height_of_rows,
    height_with_legend,
    legend_columns,
    name_label,
    thinned,
    without_middle,
)
from experiments.views.figures import predicted_against_actual
from experiments.views.plain_words import percent
from mlcore.metrics import Hits, auc_of_hits, average_precision_of_hits, hits_by_threshold

MOST_CLASSES = 8  # up to this many classes get a curve each; more are pooled into one curve
MOST_CLASS_LETTERS = 36
MOST_COLUMNS = 15
LEAST_ROWS_IN_BIN = 5  # with fewer rows, the share that is positive is mostly noise
LARGEST_DOT = 90  # the area of the fullest bin's dot, in square points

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

    @property
    def base_rate(self) -> float:
        return float(np.average(self.is_positive, weights=self.weights))

    def hits(self) -> Hits:
        return hits_by_threshold(self.is_positive, self.probability, self.weights)


class Bins(NamedTuple):
    """The rows, grouped by their probabilities. Each array is (n_bins,)."""

    probability: np.ndarray
    share_positive: np.ndarray
    sizes: np.ndarray


def prediction_pictures(
    runs: Mapping[str, Predictions], target: str, class_names: Sequence[str]
) -> dict[str, bytes]:
    """Return PNGs by name, from each run's predictions.

    In regression, only the first run is drawn.
    """
    first_name = next(iter(runs))
    first = runs[first_name]
    is_only_run = len(runs) == 1
    is_regression = not first.labels
    if is_regression:
        subject = target if is_only_run else f"{target} ({first_name})"
        return {"fit": predicted_against_actual(first.actual, first.predicted, subject)}

    all_curves = []
    for name, predictions in runs.items():
        run_name = None if is_only_run else name
        all_curves += _curves(predictions, class_names, run_name)
    curves = [curve for curve in all_curves if curve.has_both_classes]
    if not curves:
        return {}

    pictures = {"roc": _roc(curves), "precision_recall": _precision_recall(curves)}
    if all(predictions.are_probabilities for predictions in runs.values()):
        pictures["calibration"] = _calibration(curves)
    return pictures


def importance_pictures(by_column: Callable[[str], Mapping[str, float]]) -> dict[str, bytes]:
    """Return a PNG for each kind of importance that a run has.

    `by_column(key)` gives each column's value under that key of the run's `info`.
    """
    pictures = {}
    for key, label in _IMPORTANCE_LABELS.items():
        means = by_column(key)
        if means:
            pictures[key] = _bars(means, by_column(f"{key}_sd"), label)
    return pictures


def _curves(
    predictions: Predictions, class_names: Sequence[str], run_name: str | None
) -> list[Curve]:
    """Return a run's curves: of its positive class, of each class, or of all classes pooled.

    `run_name` is None unless the run is drawn beside other runs.
    """
    n_classes = predictions.n_classes
    probabilities = predictions.probabilities
    is_class = predictions.actual[:, None] == np.arange(n_classes)  # (n_rows, n_classes)
    weights = predictions.row_weights

    def curve_of(code: int) -> Curve:
        name = run_name or without_middle(class_names[code], MOST_CLASS_LETTERS)
        return Curve(name, is_class[:, code], probabilities[:, code], weights)

    if n_classes == 2:
        return [curve_of(predictions.positive)]
    if run_name is None and n_classes <= MOST_CLASSES:
        return [curve_of(code) for code in range(n_classes)]
    # The classes are pooled: each pair of a row and a class counts as one prediction.
    name = run_name or "all classes"
    return [Curve(name, is_class.ravel(), probabilities.ravel(), weights.repeat(n_classes))]


def _roc(curves: list[Curve]) -> bytes:
    all_hits = [curve.hits() for curve in curves]
    labels = []
    for curve, hits in zip(curves, all_hits, strict=True):
        labels.append(f"{curve.name}, AUC {auc_of_hits(*hits):.3f}")

    def draw(axes: Axes) -> None:
        for hits in all_hits:
            # The curve starts at the origin, where no row is called positive.
            positives = np.append(0, hits.positives)
            negatives = np.append(0, hits.negatives)
            # The counts are running totals, so the last of each is the size of its whole class.
            false_positive_rate = negatives / negatives[-1]
            true_positive_rate = positives / positives[-1]
            axes.plot(thinned(false_positive_rate), thinned(true_positive_rate))
        axes.plot([0, 1], [0, 1], ":", color=GUIDE_COLOUR)

    return _unit_square(
        draw,
        [*labels, "chance"],
        "false alarms (false positive rate)",
        "caught (true positive rate)",
    )


def _precision_recall(curves: list[Curve]) -> bytes:
    all_hits = [curve.hits() for curve in curves]
    labels = []
    for curve, hits in zip(curves, all_hits, strict=True):
        labels.append(f"{curve.name}, AP {average_precision_of_hits(*hits):.3f}")
    base_rates = [curve.base_rate for curve in curves]
    rate_texts = {percent(base_rate) for base_rate in base_rates}
    have_the_same_rate = len(rate_texts) == 1
    if have_the_same_rate:
        labels.append(f"base rate, {percent(base_rates[0])}")
    else:
        labels.append("base rates")

    def draw(axes: Axes) -> None:
        for positives, negatives in all_hits:
            recall = positives / positives[-1]  # the counts are running totals
            precision = positives / (positives + negatives)
            # As in average precision, each precision is drawn flat from the previous recall to its
            # own. The first precision has no previous recall, so it is drawn from recall 0.
            recall = np.append(0, recall)
            precision = np.append(precision[0], precision)
            axes.step(thinned(recall), thinned(precision), where="pre")
        if have_the_same_rate:
            axes.axhline(base_rates[0], linestyle=":", color=GUIDE_COLOUR)
            return
        for position, base_rate in enumerate(base_rates):
            axes.axhline(base_rate, linestyle=":", color=f"C{position}")

    return _unit_square(draw, labels, "caught (recall)", "flags that are right (precision)")


def _calibration(curves: list[Curve]) -> bytes:
    all_bins = [_bins(curve) for curve in curves]
    most_rows = max(bins.sizes.max() for bins in all_bins)

    def draw(axes: Axes) -> None:
        for bins in all_bins:
            (line,) = axes.plot(bins.probability, bins.share_positive, linewidth=1)
            areas = LARGEST_DOT * np.sqrt(bins.sizes / most_rows)
            axes.scatter(bins.probability, bins.share_positive, areas, color=line.get_color())
        axes.plot([0, 1], [0, 1], ":", color=GUIDE_COLOUR)
        _write_counts(axes, curves)

    labels = [curve.name for curve in curves] + ["ideal"]
    return _unit_square(draw, labels, "predicted probability", "share that came true")


def _write_counts(axes: Axes, curves: list[Curve]) -> None:
    """Write above the plot how many predictions of the first curve lie in each bin."""
    sizes = np.bincount(bin_numbers(curves[0].probability), minlength=N_BINS)
    transform = axes.get_xaxis_transform()  # x is in data units, and y = 1 is the plot's top
    for number, size in enumerate(sizes):
        middle = (number + 0.5) / N_BINS
        text = f"{size / 1000:.0f}k" if size >= 10_000 else str(size)
        axes.text(middle, 1.01, text, transform=transform, ha="center", color="C0", fontsize=8)
    axes.text(-0.03, 1.01, "count", transform=transform, ha="right", color="C0", fontsize=8)


def _bins(curve: Curve) -> Bins:
    numbers = bin_numbers(curve.probability)
    sizes = np.bincount(numbers)
    is_shown = sizes >= min(LEAST_ROWS_IN_BIN, sizes.max())  # the fullest bin is always shown
    bin_weights = np.bincount(numbers, curve.weights)[is_shown]
    probability_sums = np.bincount(numbers, curve.weights * curve.probability)[is_shown]
    positive_weights = np.bincount(numbers, curve.weights * curve.is_positive)[is_shown]
    return Bins(probability_sums / bin_weights, positive_weights / bin_weights, sizes[is_shown])


def _unit_square(
    draw_lines: Callable[[Axes], None], labels: list[str], x_label: str, y_label: str
) -> bytes:
    """Return a chart whose axes both run from 0 to 1, with a legend.

    `labels` name the lines in the order in which they are drawn. Any further lines go unnamed.
    """
    # matplotlib hides a label that starts with "_", so a space is put before each label.
    labels = [f" {label}" for label in labels]

    def draw(axes: Axes) -> None:
        draw_lines(axes)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        handles = axes.get_lines()[: len(labels)]
        add_legend(axes, legend_columns(labels), handles=handles, labels=labels)

    return chart(draw, x_label, y_label, height_with_legend(labels))


def _bars(means: Mapping[str, float], spreads: Mapping[str, float], label: str) -> bytes:
    """Return a bar for each of the columns with the largest means, the largest on top."""
    smallest_first = sorted(means, key=lambda name: means[name])  # bars are drawn from the bottom
    names = smallest_first[-MOST_COLUMNS:]
    rows = range(len(names))
    labels = [name_label(name) for name in names]

    def draw(axes: Axes) -> None:
        lengths = [means[name] for name in names]
        errors = [abs(spreads.get(name, 0)) for name in names]
        axes.barh(rows, lengths, xerr=errors, capsize=2)
        axes.set_yticks(rows, labels)

    x_label = f"{label},\nmean ± s.d. over folds" if spreads else label
    return chart(draw, x_label, "", height=height_of_rows(labels))
