"""A strip of dots for each important column: a row's dot lies at its effect, in the colour of its value."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from experiments.views.figures import LEGEND, chart

MOST_COLUMNS = 10
_GREY, _COLOURS = "0.55", colormaps["plasma"]


class Push(NamedTuple):
    name: str
    values: np.ndarray  # numbers, or codes of `categories`
    categories: list[str] | None
    effects: np.ndarray


def effects_picture(pushes: list[Push], subject: str) -> bytes:
    shown = sorted(pushes, key=lambda push: np.abs(push.effects).mean())[-MOST_COLUMNS:]

    def draw(axes: Axes) -> None:
        for height, push in enumerate(shown):
            heights = height + np.random.default_rng(0).uniform(-0.2, 0.2, len(push.effects))
            is_number = ~np.isnan(push.values) & (not push.categories)
            axes.scatter(push.effects[~is_number], heights[~is_number], 7, _GREY, linewidths=0)
            axes.scatter(
                push.effects[is_number],
                heights[is_number],
                7,
                _colours(push.values[is_number]),
                linewidths=0,
            )
            _name_extremes(axes, push, height)
        for label, colour in (
            ("low", _COLOURS(0.0)),
            ("high value", _COLOURS(0.8)),
            ("category or missing", _GREY),
        ):
            axes.plot([], [], "o", color=colour, markersize=4, label=label)
        axes.axvline(0, color="0.4", linewidth=0.8)
        axes.set_yticks(range(len(shown)), [push.name[:22] for push in shown])
        axes.figure.legend(**LEGEND | {"handletextpad": 0.1})

    return chart(draw, f"effect on\n{subject:.34}", "", 1.2 + 0.36 * len(shown))


def _colours(values: np.ndarray) -> np.ndarray:
    """By rank, so that an outlier does not take the whole scale."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return _COLOURS(0.8 * ranks / max(1, len(distinct) - 1))


def _name_extremes(axes: Axes, push: Push, height: int) -> None:
    """Of categories, the one that lowers the prediction most, and the one that raises it most."""
    codes = np.unique(push.values[~np.isnan(push.values)])
    if push.categories and len(codes):
        means = [push.effects[push.values == code].mean() for code in codes]
        low, high = (push.categories[int(codes[at])] for at in (np.argmin(means), np.argmax(means)))
        for x, side, text in ((0.01, "left", f"← {low:.12}"), (0.99, "right", f"{high:.12} →")):
            axes.text(
                x, height + 0.22, text, transform=axes.get_yaxis_transform(), ha=side, fontsize=7
            )
