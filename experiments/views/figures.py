"""Charts of curves, fits, sweeps and studies, as PNG bytes."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.analysis.across_tables import FEWEST_FOR_FRIEDMAN, MethodTests
from experiments.views.chart import (
    GUIDE_COLOUR,
    MOST_MARKED_STEPS,
    MOST_POINTS,
    add_legend,
    axis_label,
    chart,
    height_of_rows,
    needs_log_scale,
    use_log_scale,
    use_whole_ticks,
    without_middle,
)
from experiments.views.text import format_value
from mlcore.rules import is_number

Series = tuple[Sequence[float], Sequence[float]]  # steps, and their values

# If the tick labels have more letters than this in all, the chart is turned sideways to fit them.
MOST_LETTERS_ON_X_AXIS = 24

# A label is wrapped, and a very long one loses its middle.
LETTERS_PER_LINE = 24
MOST_LABEL_LETTERS = 60


def curves(
    series: Mapping[str, Series],
    x_label: str,
    y_label: str,
    log: bool = False,
    kept: int | None = None,
) -> bytes:
    """Return a line for each series, and a mark at `kept`, the step whose model was kept.

    `log` asks for a log scale, which is used only if all values are positive.
    """

    def draw(axes: Axes) -> None:
        for name, (steps, values) in series.items():
            marker = "o" if len(steps) <= MOST_MARKED_STEPS else None
            axes.plot(steps, values, marker=marker, markersize=4, label=name)
        if kept:
            axes.axvline(kept, color=GUIDE_COLOUR, linestyle=":", label=f"kept: {kept}")
        are_positive = all(min(values, default=1) > 0 for _, values in series.values())
        if log and are_positive:
            use_log_scale(axes, axes.yaxis)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(axes)

    return chart(draw, x_label, y_label)


def fitted_line(
    x: np.ndarray, y: np.ndarray, predicted: np.ndarray, x_label: str, y_label: str
) -> bytes:
    """Return the rows as dots, and the straight line of their predictions."""

    def draw(axes: Axes) -> None:
        _scatter(axes, x, y)
        ends = [np.argmin(x), np.argmax(x)]
        axes.plot(x[ends], predicted[ends], color="C1")

    return chart(draw, x_label, y_label)


def predicted_against_actual(actual: np.ndarray, predicted: np.ndarray, target: str) -> bytes:
    """Return the rows as dots, and the diagonal on which perfect predictions lie."""

    def draw(axes: Axes) -> None:
        _scatter(axes, actual, predicted)
        ends = [actual.min(), actual.max()]
        axes.plot(ends, ends, color="C1")
        use_whole_ticks(axes.xaxis, actual)

    return chart(draw, axis_label(f"actual {target}"), axis_label(f"predicted {target}"))


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    stride = math.ceil(len(x) / MOST_POINTS)
    axes.scatter(x[::stride], y[::stride], s=10, alpha=0.5)


def score_against_parameter(
    values: Sequence[Any], scores: Sequence[float], key: str, score_name: str
) -> bytes:
    """Return a dot for each trial and, where values were tried repeatedly, a mark at each mean."""
    is_numeric = all(is_number(value) for value in values)
    labels = _distinct_labels(values)
    if is_numeric:
        places = np.array(values)
    else:
        label_positions = [labels.index(format_value(value)) for value in values]
        places = np.array(label_positions)
    n_letters = sum(len(label) for label in labels)
    is_sideways = not is_numeric and n_letters > MOST_LETTERS_ON_X_AXIS

    def draw(axes: Axes) -> None:
        parameter_axis = axes.yaxis if is_sideways else axes.xaxis
        score_axis = axes.xaxis if is_sideways else axes.yaxis
        _plot_trials(axes, places, scores, is_sideways)

        if not is_numeric:
            tick_labels = [_wrapped(label) for label in labels]
            parameter_axis.set_ticks(range(len(labels)), tick_labels)
            axes.margins(0.12)
        elif needs_log_scale(places.min(), places.max()):
            use_log_scale(axes, parameter_axis)
        else:
            use_whole_ticks(parameter_axis, places)

        if needs_log_scale(min(scores), max(scores)):
            use_log_scale(axes, score_axis)
        elif is_sideways:
            score_axis.set_major_locator(MaxNLocator(nbins=4))

    if is_sideways:
        room_for_labels = 0.5 * len(labels)
        return chart(draw, axis_label(score_name), axis_label(key), height=0.9 + room_for_labels)
    return chart(draw, axis_label(key), axis_label(score_name))


def _distinct_labels(values: Sequence[Any]) -> list[str]:
    """Return each distinct value's label: the numbers in rising order, then the texts, then None.

    None comes last because it usually means "no limit".
    """
    numbers = sorted(value for value in values if is_number(value))
    texts = sorted(
        format_value(value) for value in values if value is not None and not is_number(value)
    )
    labels = [format_value(number) for number in numbers] + texts
    if None in values:
        labels.append(format_value(None))
    return list(dict.fromkeys(labels))


def _plot_trials(
    axes: Axes, places: np.ndarray, scores: Sequence[float], is_sideways: bool
) -> None:
    def plot(parameter_data: Any, score_data: Any, marker: str, **options: Any) -> None:
        if is_sideways:
            axes.plot(score_data, parameter_data, marker, **options)
        else:
            axes.plot(parameter_data, score_data, marker, **options)

    plot(places, scores, "o", markersize=4, alpha=0.6, label="trial")
    distinct = np.unique(places)
    has_enough_repeats = len(places) >= 2 * len(distinct)  # two trials per value, on average
    if has_enough_repeats:
        score_array = np.array(scores)
        means = [np.mean(score_array[places == place]) for place in distinct]
        dash = "|" if is_sideways else "_"
        plot(distinct, means, dash, markersize=16, markeredgewidth=2, label="mean")
        add_legend(axes)


def critical_difference(tests: MethodTests) -> bytes:
    """Return a chart of the methods by mean rank.

    Methods within Nemenyi's critical difference share a bar. If Friedman's test shows no
    difference, all methods share one bar.
    """
    ranks = tests.ranks
    critical_gap = tests.significant_rank_gap  # None unless Friedman's test is significant
    names = sorted(ranks, key=lambda name: ranks[name])
    means = np.array([ranks[name] for name in names])
    rows = range(len(names))
    labels = [_wrapped(name) for name in names]
    groups = _groups_within(means, critical_gap if critical_gap else math.inf)

    def bar_row(n_bars_above: int) -> float:
        first_bar_row = len(names) - 0.3  # the last method is in row len(names) - 1
        return first_bar_row + 0.4 * n_bars_above

    def draw(axes: Axes) -> None:
        axes.plot(means, rows, "o")
        for number, (first, last) in enumerate(groups):
            overhang = 0.02
            ends = [means[first] - overhang, means[last] + overhang]
            row = bar_row(number)
            bar_label = _meaning_of_a_bar(tests) if number == 0 else None
            axes.plot(ends, [row, row], "k", linewidth=4, label=bar_label)

        # Thin lines lead from each name to its dot, and on down to the bars.
        axes.hlines(rows, xmin=1, xmax=means, color="C0", linewidth=0.6)
        axes.vlines(means, ymin=rows, ymax=bar_row(len(groups)), color="0.6", linewidth=0.6)

        # A ruler that starts at rank 1 shows the length of the critical difference.
        ruler_length = critical_gap if critical_gap else 0
        ruler_end = 1 + ruler_length
        if critical_gap:
            ruler_row = -0.8  # above the first method
            ruler_label = f"critical difference, {critical_gap:.2f}"
            axes.plot([1, ruler_end], [ruler_row, ruler_row], "|-", color="C1", label=ruler_label)

        axes.set_yticks(rows, labels)
        axes.set_xlim(0.9, max(len(names), ruler_end) + 0.1)
        axes.invert_yaxis()
        axes.grid(visible=False)
        add_legend(axes, n_columns=2)

    room_for_bars = 0.2 * len(groups)
    return chart(draw, "mean rank (1 is best)", "", height_of_rows(labels) + room_for_bars)


def _meaning_of_a_bar(tests: MethodTests) -> str:
    if tests.significant_rank_gap:
        return "cannot be told apart"
    if tests.has_friedman:
        return "Friedman's test shows no difference"
    return f"not tested: needs 3 methods and {FEWEST_FOR_FRIEDMAN} {tests.noun}s"


def _groups_within(means: np.ndarray, difference: float) -> list[tuple[int, int]]:
    """Return the first and last position of each group of means closer than `difference`.

    `means` must be sorted. A group has two members or more, and does not lie inside another.
    """
    groups = []
    last_of_previous_group = 0
    for first, mean in enumerate(means):
        first_too_far = int(means.searchsorted(mean + difference))
        last = first_too_far - 1
        if last > first and last > last_of_previous_group:
            groups.append((first, last))
            last_of_previous_group = last
    return groups


def _wrapped(label: str) -> str:
    """Return the label in short lines."""
    shortened = without_middle(label, MOST_LABEL_LETTERS)
    return textwrap.fill(shortened.replace(",", ", "), LETTERS_PER_LINE)
