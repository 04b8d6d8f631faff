"""A strip of dots for each important column.

Each row of the table is a dot. The dot's x position shows the column's effect on that row's
prediction, and its colour shows the row's value in the column.
"""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from experiments.analysis.dependence import category_name
from experiments.analysis.effects import ColumnEffects
from experiments.views.chart import (
    GUIDE_COLOUR,
    add_legend,
    axis_label,
    chart,
    height_of_rows,
    name_label,
    without_middle,
)

MOST_COLUMNS = 10
MOST_CATEGORY_LETTERS = 40  # shared by the two category names that are written above a strip

_STRIP_HEIGHT = 0.44  # in inches
_DOT_SIZE = 7
_JITTER = 0.16  # how far a dot may lie from its strip's middle; strips are 1 apart
_GREY = "0.55"
_COLOURS = colormaps["plasma"]
_HIGHEST_COLOUR = 0.8  # the scale's end, at 1, is a yellow too pale to see


def effects_picture(columns: list[ColumnEffects], subject: str) -> bytes:
    """Return a PNG of the columns with the largest effects on `subject`, the largest on top."""
    by_size = sorted(columns, key=lambda column: np.abs(column.effects).mean())
    shown = by_size[-MOST_COLUMNS:]
    names = [name_label(column.name) for column in shown]

    def draw(axes: Axes) -> None:
        for strip_y, column in enumerate(shown):
            _draw_strip(axes, column, strip_y)
            _name_extreme_categories(axes, column, strip_y)
        _draw_colour_key(axes)
        axes.axvline(0, color=GUIDE_COLOUR, linewidth=0.8)
        axes.set_yticks(range(len(shown)), names)
        axes.set_ylim(-0.5, len(shown) - 0.3)  # with room for the names above the top strip
        axes.xaxis.set_major_locator(MaxNLocator(nbins=4, steps=[1, 2, 5, 10]))
        add_legend(axes, handletextpad=0.1)

    x_label = axis_label(f"effect on {subject}")
    return chart(draw, x_label, y_label="", height=height_of_rows(names, _STRIP_HEIGHT))


def _draw_strip(axes: Axes, column: ColumnEffects, strip_y: int) -> None:
    n_rows = len(column.effects)
    dot_ys = strip_y + np.random.default_rng(0).uniform(-_JITTER, _JITTER, n_rows)
    is_grey = np.full(n_rows, True) if column.categories else np.isnan(column.values)

    def draw_dots(rows: np.ndarray, colours: str | np.ndarray) -> None:
        axes.scatter(column.effects[rows], dot_ys[rows], s=_DOT_SIZE, c=colours, linewidths=0)

    draw_dots(is_grey, _GREY)
    draw_dots(~is_grey, _colours(column.values[~is_grey]))


def _colours(values: np.ndarray) -> np.ndarray:
    """Return (n_values, 4) colours, by rank, so that an outlier does not take the whole scale."""
    distinct, ranks = np.unique(values, return_inverse=True)
    highest_rank = max(1, len(distinct) - 1)
    return _COLOURS(_HIGHEST_COLOUR * ranks / highest_rank)


def _draw_colour_key(axes: Axes) -> None:
    """Add empty series, which show only in the legend."""
    colours = {
        "low value": _COLOURS(0.0),
        "high value": _COLOURS(_HIGHEST_COLOUR),
        "category or missing": _GREY,
    }
    for label, colour in colours.items():
        axes.plot([], [], "o", color=colour, markersize=4, label=label)


def _name_extreme_categories(axes: Axes, column: ColumnEffects, strip_y: int) -> None:
    """Write the category that lowers the prediction most, and the one that raises it most."""
    codes, code_indices = np.unique(column.values, return_inverse=True)  # NaNs count as one code
    if not column.categories or len(codes) < 2:
        return
    names = [category_name(code, column.categories) for code in codes]
    effect_sums = np.bincount(code_indices, weights=column.effects)
    mean_effects = effect_sums / np.bincount(code_indices)
    lowest = names[np.argmin(mean_effects)]
    highest = names[np.argmax(mean_effects)]
    lowest = without_middle(lowest, _room_beside(highest))
    highest = without_middle(highest, _room_beside(lowest))

    above_dots = strip_y + 0.27
    x_as_share = axes.get_yaxis_transform()  # x runs from 0 at the left edge to 1 at the right
    axes.text(0.01, above_dots, f"← {lowest}", transform=x_as_share, ha="left", fontsize=7)
    axes.text(0.99, above_dots, f"{highest} →", transform=x_as_share, ha="right", fontsize=7)


def _room_beside(other_name: str) -> int:
    """Return the most letters that a name may have when it shares a line with `other_name`."""
    equal_share = MOST_CATEGORY_LETTERS // 2
    left_over = MOST_CATEGORY_LETTERS - len(other_name)
    return max(equal_share, left_over)
