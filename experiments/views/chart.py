"""The frame that every matplotlib chart shares: its size, style, legend and scales."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

# In inches. A chart is narrow, so that its text can be read on a phone.
WIDTH = 4.4
LEAST_HEIGHT = 3.3
MOST_HEIGHT = 20
LEGEND_ROW_HEIGHT = 0.2
TEXT_LINE_HEIGHT = 0.17
ROW_GAP = 0.06  # between the labels of two rows
FRAME_HEIGHT = 1.0  # in a chart of rows, the room for the x axis and one line of legend
DOTS_PER_INCH = 170

MOST_POINTS = 5000  # a longer series is thinned
MOST_MARKED_STEPS = 30  # a curve with more steps is drawn without markers
LOG_SCALE_RATIO = 50  # a log scale is used if the greatest value is this many times the least
LEAST_TICKS = 4
MOST_TICKS = 7
GUIDE_COLOUR = "0.4"  # the grey of a line that is not data

# Widths, in letters. A longer label is wrapped, and a very long label loses its middle.
NAME_LINE_LETTERS = 20  # of a column's or a category's name, beside an axis
AXIS_LINE_LETTERS = 34  # along an axis
LEGEND_LINE_LETTERS = 52  # across the chart
LEGEND_HANDLE = 6  # the room for the line or marker beside a legend's label

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is not the start of a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.title_fontsize": 9,
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def chart(draw: Callable[[Axes], None], x_label: str, y_label: str, height: float = 0) -> bytes:
    """Return a PNG of what `draw` puts on the axes. `height`, in inches, is kept within limits."""
    height = min(max(LEAST_HEIGHT, height), MOST_HEIGHT)
    output = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        draw(figure.add_subplot(xlabel=x_label, ylabel=y_label))
        figure.savefig(output, format="png", dpi=DOTS_PER_INCH)
    return output.getvalue()


def add_legend(axes: Axes, n_columns: int = 4, **options: Any) -> None:
    """Put the legend above the axes, away from the data."""
    axes.figure.legend(
        loc="outside upper center", ncols=n_columns, columnspacing=1, handlelength=1.2, **options
    )


def legend_columns(labels: Sequence[str]) -> int:
    """Return how many of these labels fit side by side."""
    longest = max(len(line) for label in labels for line in label.splitlines())
    return max(1, LEGEND_LINE_LETTERS // (longest + LEGEND_HANDLE))


def height_with_legend(labels: Sequence[str]) -> float:
    """Return a chart's height, with room for a legend of these labels."""
    if not labels:
        return LEAST_HEIGHT
    n_lines = sum(len(label.splitlines()) for label in labels)
    n_rows = math.ceil(n_lines / legend_columns(labels))
    return LEAST_HEIGHT + LEGEND_ROW_HEIGHT * (n_rows - 1)


def height_of_rows(labels: Sequence[str], least_row_height: float = 0) -> float:
    """Return the height of a chart with a row for each label, so that no two labels touch."""
    n_lines = max((len(label.splitlines()) for label in labels), default=1)
    row_height = max(least_row_height, TEXT_LINE_HEIGHT * n_lines + ROW_GAP)
    return FRAME_HEIGHT + row_height * len(labels)


def name_label(name: str) -> str:
    most_lines = 3
    shortened = without_middle(name, most_lines * NAME_LINE_LETTERS)
    wrapped = textwrap.fill(shortened, NAME_LINE_LETTERS)
    return wrapped or "(blank)"


def axis_label(text: str) -> str:
    most_lines = 2
    shortened = without_middle(text, most_lines * AXIS_LINE_LETTERS)
    return textwrap.fill(shortened, AXIS_LINE_LETTERS)


def thinned(values: np.ndarray) -> np.ndarray:
    """Return at most MOST_POINTS of the values, picked evenly from the first to the last."""
    places = np.linspace(0, len(values) - 1, MOST_POINTS).astype(int)
    return values[np.unique(places)]


def use_whole_ticks(axis: Axis, values: np.ndarray) -> None:
    """Give the axis few ticks, which are whole numbers if the values are.

    Whole values that lie far enough apart each get a tick of their own.
    """
    distinct = np.unique(values)
    are_whole = bool((distinct == np.round(distinct)).all())
    gaps = np.diff(distinct)
    most_ticks = _ticks_that_fit(distinct)
    span = gaps.sum()
    least_gap = span / most_ticks
    if are_whole and (gaps >= least_gap).all():
        axis.set_ticks(distinct)
        return
    locator = MaxNLocator(
        nbins=most_ticks - 1, steps=[1, 2, 5, 10], integer=are_whole, min_n_ticks=1
    )
    axis.set_major_locator(locator)


def _ticks_that_fit(values: np.ndarray) -> int:
    """Return how many tick labels fit along an axis, if the values are written without decimals."""
    extremes = (values.min(), values.max())
    longest = max(len(f"{value:.0f}") for value in extremes)
    n_fitting = AXIS_LINE_LETTERS // (longest + 1)  # with a space between labels
    return min(max(LEAST_TICKS, n_fitting), MOST_TICKS)


def without_middle(label: str, most_letters: int) -> str:
    """Return the label, cut to `most_letters`. The end is kept, since paths often differ there."""
    if len(label) <= most_letters:
        return label
    n_first = most_letters // 3
    n_last = most_letters - n_first - len("…")
    return f"{label[:n_first]}…{label[-n_last:]}"


def needs_log_scale(least: float, greatest: float) -> bool:
    return least > 0 and greatest >= LOG_SCALE_RATIO * least


def use_log_scale(axes: Axes, axis: Axis) -> None:
    if axis is axes.xaxis:
        axes.set_xscale("log")
    else:
        axes.set_yscale("log")
    axis.set_major_formatter("{x:g}")  # the default writes TeX, which our style does not render
    axis.set_minor_formatter(LogFormatter())
