"""A chart of how the mean prediction moves with one column."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from experiments.analysis.dependence import Dependence
from experiments.views.chart import (
    LEAST_HEIGHT,
    LEGEND_LINE_LETTERS,
    add_legend,
    axis_label,
    chart,
    height_of_rows,
    height_with_legend,
    legend_columns,
    name_label,
    use_whole_ticks,
    without_middle,
)

_MARGIN = 0.06  # of the predictions' range, at each end of their axis


def dependence_picture(
    dependence: Dependence,
    outputs: Mapping[int, str],
    subject: str,
    span: tuple[float, float],
    is_probability: bool,
) -> bytes:
    """Return a PNG with a series for each of the model's outputs that `outputs` names.

    `outputs` maps an output's index to its name.
    The axis of predictions is labelled `subject`, and covers `span`.
    """
    least, greatest = span
    margin = _MARGIN * (greatest - least)
    if margin == 0:
        margin = 1
    limits = (least - margin, greatest + margin)
    labels = []
    if len(outputs) > 1:
        # Each label starts with a space, since matplotlib hides a label that starts with "_".
        labels = [f" {without_middle(name, LEGEND_LINE_LETTERS)}" for name in outputs.values()]
    is_sideways = dependence.categories is not None  # categories go on the y axis

    def draw(axes: Axes) -> None:
        if is_sideways:
            _draw_categories(axes, dependence, list(outputs))
            axes.set_xlim(limits)
        else:
            _draw_numbers_or_dates(axes, dependence, list(outputs))
            axes.set_ylim(limits)
        prediction_axis = axes.xaxis if is_sideways else axes.yaxis
        prediction_axis.set_major_locator(MaxNLocator(nbins=5, steps=[1, 2, 5, 10]))
        if is_probability:
            prediction_axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        if labels:
            add_legend(axes, legend_columns(labels), handles=axes.get_lines(), labels=labels)

    height = height_with_legend(labels)
    if is_sideways:
        row_labels = [name_label(name) for name in dependence.categories or []]
        extra_for_legend = height - LEAST_HEIGHT
        height = max(height, height_of_rows(row_labels) + extra_for_legend)
        no_y_label = ""
        return chart(draw, axis_label(subject), no_y_label, height)
    return chart(draw, axis_label(dependence.name), axis_label(subject), height)


def _draw_categories(axes: Axes, dependence: Dependence, outputs: list[int]) -> None:
    names = dependence.categories or []
    lowest_first = np.argsort(dependence.means[:, outputs[0]])
    rows = range(len(names))
    for output in outputs:
        axes.plot(dependence.means[lowest_first, output], rows, "o", markersize=8)
    row_labels = [name_label(names[category]) for category in lowest_first]
    axes.set_yticks(rows, row_labels)
    axes.set_ylim(-0.6, len(names) - 0.4)  # 0.6 of a row beyond the first row and the last


def _draw_numbers_or_dates(axes: Axes, dependence: Dependence, outputs: list[int]) -> None:
    for output in outputs:
        axes.plot(dependence.values, dependence.means[:, output], "o-", markersize=3)
    if dependence.is_date:  # the values are days since 1970, which is how matplotlib stores dates
        locator = AutoDateLocator(minticks=2, maxticks=6)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        use_whole_ticks(axes.xaxis, dependence.values)
