"""Charts, as PNG bytes."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from experiments.views.text import cell
from mlcore.rules import is_number

Series = tuple[Sequence[float], Sequence[float]]

MOST_POINTS = 5000
LEGEND: Any = {
    "loc": "outside upper center",
    "ncols": 4,
    "columnspacing": 1,
    "handlelength": 1.2,
}  # away from the data
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is not the start of a formula
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def curves(
    series: Mapping[str, Series],
    x_label: str,
    y_label: str,
    log: bool = False,
    kept: int | None = None,
) -> bytes:
    def draw(axes: Axes) -> None:
        for name, (steps, values) in series.items():
            axes.plot(
                steps, values, marker="o" if len(steps) <= 30 else None, markersize=4, label=name
            )
        if kept:
            axes.axvline(kept, color="0.4", linestyle=":", label=f"kept: {kept}")
        if log and all(min(values, default=1) > 0 for _, values in series.values()):
            _log_scale(axes, "y")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.figure.legend(**LEGEND)

    return chart(draw, x_label, y_label)


def fitted_line(
    x: np.ndarray, y: np.ndarray, predicted: np.ndarray, x_label: str, y_label: str
) -> bytes:
    def draw(axes: Axes) -> None:
        _scatter(axes, x, y)
        ends = [np.argmin(x), np.argmax(x)]
        axes.plot(x[ends], predicted[ends], color="C1")

    return chart(draw, x_label, y_label)


def predicted_against_actual(actual: np.ndarray, predicted: np.ndarray, target: str) -> bytes:
    def draw(axes: Axes) -> None:
        _scatter(axes, actual, predicted)
        axes.plot([actual.min(), actual.max()], [actual.min(), actual.max()], color="C1")

    return chart(draw, f"actual {target}", f"predicted {target}")


def score_against_parameter(
    values: Sequence[Any], scores: Sequence[float], key: str, score_name: str
) -> bytes:
    """A dot for each trial; where a value was tried more than once, a mark at its mean."""

    is_numeric = all(map(is_number, values))
    # Numbers rising, then text, then None, which mostly means no limit.
    order = sorted(
        values, key=lambda v: (v is None, not is_number(v), v if is_number(v) else cell(v))
    )
    labels = list(dict.fromkeys(map(cell, order)))
    places = np.array(values if is_numeric else [labels.index(cell(value)) for value in values])
    lies_down = not is_numeric and sum(map(len, labels)) > 24  # or its labels would overprint

    def draw(axes: Axes) -> None:
        def plot(x: Any, y: Any, *style: str, **options: Any) -> None:
            axes.plot(*((y, x) if lies_down else (x, y)), *style, **options)

        plot(places, scores, "o", markersize=4, alpha=0.6, label="trial")
        if len(distinct := np.unique(places)) <= len(places) / 2:
            means = [np.mean(np.array(scores)[places == place]) for place in distinct]
            plot(
                distinct,
                means,
                "|" if lies_down else "_",
                markersize=16,
                markeredgewidth=2,
                label="mean",
            )
            axes.figure.legend(**LEGEND)
        if not is_numeric:
            (axes.yaxis if lies_down else axes.xaxis).set_ticks(
                range(len(labels)), map(_wrapped, labels)
            )
            axes.margins(0.12)
        elif places.min() > 0 and places.max() >= 50 * places.min():
            _log_scale(axes, "x")
        if min(scores) > 0 and max(scores) >= 50 * min(scores):
            _log_scale(axes, "x" if lies_down else "y")
        elif lies_down:
            axes.xaxis.set_major_locator(MaxNLocator(4))

    return (
        chart(draw, score_name, key, 0.9 + 0.5 * len(labels))
        if lies_down
        else chart(draw, key, score_name)
    )


def critical_difference(ranks: Mapping[str, float], difference: float) -> bytes:
    """Methods whose mean ranks lie within Nemenyi's critical difference share a bar."""
    names = sorted(ranks, key=ranks.__getitem__)
    means = np.array([ranks[name] for name in names])

    def draw(axes: Axes) -> None:
        axes.plot(means, range(len(names)), "o")
        lasts = means.searchsorted(means + difference) - 1
        spans = [
            (first, last) for first, last in enumerate(lasts) if last > max([first, *lasts[:first]])
        ]
        for place, (first, last) in enumerate(spans):
            height = len(names) - 0.3 + 0.4 * place
            axes.plot(
                means[[first, last]] + [-0.02, 0.02],
                [height] * 2,
                "k",
                linewidth=4,
                label=None if place else "cannot be told apart",
            )
        axes.hlines(range(len(names)), 1, means, color="C0", linewidth=0.6)
        axes.vlines(
            means,
            range(len(names)),
            len(names) - 0.3 + 0.4 * len(spans),
            color="0.6",
            linewidth=0.6,
        )
        axes.plot(
            [1, 1 + difference],
            [-0.8] * 2,
            "|-",
            color="C1",
            label=f"critical difference, {difference:.2f}",
        )
        axes.set_yticks(range(len(names)), map(_wrapped, names))
        axes.set_xlim(0.9, max(len(names), 1 + difference) + 0.1)
        axes.invert_yaxis()
        axes.grid(False)
        axes.figure.legend(**LEGEND | {"ncols": 2})

    return chart(draw, "mean rank (1 is best)", "")


def _wrapped(label: str) -> str:
    """Of a very long one, both ends: paths and lists differ late."""
    label = label if len(label) <= 60 else f"{label[:20]}…{label[-39:]}"
    return textwrap.fill(label.replace(",", ", "), 24)


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    every = -(-len(x) // MOST_POINTS)
    axes.scatter(x[::every], y[::every], s=10, alpha=0.5)


def _log_scale(axes: Axes, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter("{x:g}")  # the default writes formulas
    axis.set_minor_formatter(LogFormatter())


def chart(draw: Callable[[Axes], None], x_label: str, y_label: str, height: float = 0) -> bytes:
    """Narrow, so that its text can be read on a phone."""
    output = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.4, min(max(3.3, height), 20)), layout="constrained")
        draw(figure.add_subplot(xlabel=x_label, ylabel=y_label))
        figure.savefig(output, format="png", dpi=170)
    return output.getvalue()
