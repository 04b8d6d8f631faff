"""The frame that every matplotlib chart shares: its size, style, legend and scales."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

# In inches. A chart is narrow, so that its text can be read on a phone.
WIDTH = 4.4
LEAST_HEIGHT = 3.3
MOST_HEIGHT = 20
DOTS_PER_INCH = 170

MOST_POINTS = 5000  # a longer series is thinned
MOST_NAME_LETTERS = 22  # of a column's name, beside an axis
MOST_MARKED_STEPS = 30  # a longer curve is a plain line
LOG_SCALE_RATIO = 50  # of the greatest value to the least, from which a log scale is used
GUIDE_COLOUR = "0.4"  # the grey of a line that is not data

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is not the start of a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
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


def without_middle(label: str, most_letters: int) -> str:
    """Return the label, shortened if need be. Paths and lists often differ only near their end."""
    if len(label) <= most_letters:
        return label
    n_first = most_letters // 3
    n_last = most_letters - n_first - 1
    return f"{label[:n_first]}…{label[-n_last:]}"


def needs_log_scale(least: float, greatest: float) -> bool:
    return least > 0 and greatest >= LOG_SCALE_RATIO * least


def use_log_scale(axes: Axes, axis: Axis) -> None:
    if axis is axes.xaxis:
        axes.set_xscale("log")
    else:
        axes.set_yscale("log")
    axis.set_major_formatter("{x:g}")  # the default writes formulas
    axis.set_minor_formatter(LogFormatter())
