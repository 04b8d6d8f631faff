"""A chart of one curve, with each setting's mean and range (its band) over its seeds."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from experiments.analysis.bands import Band
from experiments.store.score import Score
from experiments.views.chart import (
    LEAST_HEIGHT,
    LEGEND_LINE_LETTERS,
    MOST_MARKED_STEPS,
    add_legend,
    axis_label,
    chart,
    height_with_legend,
    legend_columns,
    needs_log_scale,
    use_log_scale,
    without_middle,
)
from mlcore.score_names import lower_is_better

BAND_OPACITY = 0.18
EDGE_OPACITY = 0.5
# The y axis ignores diverged settings if they would stretch it by more than this factor.
MOST_AXIS_STRETCH = 10
LEAST_ABBREVIATED_STEP = 10_000  # written as 10k

MOST_LABEL_LETTERS = 90  # two rows of the legend
SEED_STRIP_HEIGHT = 0.7  # in inches
ROOM_AT_A_FOLD = 0.6  # one fold's dots are spread over this width; folds are 1 apart


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    band: Band
    has_diverged: bool = False  # on at least one seed


def bands_picture(lines: Sequence[Line], curve_name: str, x_label: str) -> bytes:
    """Return the chart as a PNG. If some seeds lack some steps, a strip below counts the seeds."""
    labels = _labels(lines)
    fold_score = Score.of_fold_metric(curve_name)  # None unless the curve's steps are folds
    shows_seed_counts = any(line.band.lacks_seeds for line in lines)

    def draw(axes: Axes) -> None:
        if fold_score:
            _draw_folds(axes, lines)
        else:
            for line in reversed(lines):  # the first line is the best, and should lie on top
                _draw_band(axes, line)
        _scale_y_axis(axes, lines, curve_name)
        _set_step_ticks(axes, lines)
        if shows_seed_counts:
            _draw_counts(axes, lines)
        handles = [Line2D([], [], color=line.colour, linewidth=2.5) for line in lines]
        add_legend(axes, legend_columns(labels), handles=handles, labels=labels)

    height = height_with_legend(labels)
    if shows_seed_counts:
        height += SEED_STRIP_HEIGHT
    y_label = axis_label(fold_score.name if fold_score else curve_name)
    return chart(draw, x_label, y_label, height)


def _labels(lines: Sequence[Line]) -> list[str]:
    """Return the legend's labels. Long labels are shortened, unless two would then be the same."""
    labels = [without_middle(line.label, MOST_LABEL_LETTERS) for line in lines]
    if len(set(labels)) < len(labels):
        labels = [line.label for line in lines]
    return [textwrap.fill(label, LEGEND_LINE_LETTERS) for label in labels]


def _draw_folds(axes: Axes, lines: Sequence[Line]) -> None:
    """Draw a dot for each fold, with a bar over its seeds. No line joins the dots."""
    for position, line in enumerate(lines):
        band = line.band
        # Each setting gets an equal slot, and the row of slots is centred on the fold.
        slot_centre = (position + 0.5) / len(lines)  # between 0 and 1
        shift = ROOM_AT_A_FOLD * (slot_centre - 0.5)
        places = band.steps + shift
        bar_colour = to_rgba(line.colour, EDGE_OPACITY)
        axes.vlines(places, band.low, band.high, color=bar_colour, linewidth=1.5)
        axes.plot(places, band.mean, "o", color=line.colour, markersize=4)


def _draw_band(axes: Axes, line: Line) -> None:
    band = line.band
    breaks = np.flatnonzero(band.seeds_changed)

    def broken(values: np.ndarray) -> np.ndarray:
        """Insert a gap wherever the set of seeds changes, since the mean may jump there."""
        return np.insert(values, breaks, np.nan)

    steps = broken(band.steps)
    low = broken(band.low)
    high = broken(band.high)
    fill_colour = to_rgba(line.colour, BAND_OPACITY)
    # The band has an outline, since a spike is too narrow to show as an area.
    edge_colour = to_rgba(line.colour, EDGE_OPACITY)
    axes.fill_between(steps, low, high, facecolor=fill_colour, edgecolor=edge_colour, linewidth=0.4)

    # A point with a gap on both sides would be invisible, so it gets a bar and a dot.
    is_gap_between_points = band.seeds_changed[1:]
    has_gap_before = np.append(True, is_gap_between_points)  # True for the first point
    has_gap_after = np.append(is_gap_between_points, True)  # True for the last point
    is_alone = has_gap_before & has_gap_after
    axes.vlines(
        band.steps[is_alone],
        ymin=band.low[is_alone],
        ymax=band.high[is_alone],
        color=fill_colour,
        linewidth=4,
    )

    marks_every_step = len(band.steps) <= MOST_MARKED_STEPS
    is_marked = is_alone | marks_every_step
    marked_steps = band.steps[is_marked]

    def draw_mean(is_drawn: np.ndarray, style: str, fill: str) -> None:
        mean = np.where(is_drawn, band.mean, np.nan)
        axes.plot(steps, broken(mean), style, color=line.colour, linewidth=1.3)
        dots = mean[is_marked]
        axes.plot(marked_steps, dots, "o", color=line.colour, fillstyle=fill, markersize=3)

    has_all_seeds = band.n_present == band.n_seeds
    draw_mean(has_all_seeds, style="-", fill="full")
    draw_mean(~has_all_seeds, style=":", fill="none")


def _values_to_fit(lines: Sequence[Line]) -> np.ndarray:
    """The bands' edges, without those of diverged settings if they would flatten the others."""
    all_edges = _edges(lines)
    sound = [line for line in lines if not line.has_diverged]
    if not sound:
        return all_edges
    sound_edges = _edges(sound)
    sound_span = np.ptp(sound_edges)
    would_be_flattened = sound_span > 0 and np.ptp(all_edges) > MOST_AXIS_STRETCH * sound_span
    return sound_edges if would_be_flattened else all_edges


def _edges(lines: Sequence[Line]) -> np.ndarray:
    edges = [edge for line in lines for edge in (line.band.low, line.band.high)]
    values = np.concatenate(edges)
    return values[~np.isnan(values)]


def _scale_y_axis(axes: Axes, lines: Sequence[Line], curve_name: str) -> None:
    values = _values_to_fit(lines)
    least = values.min()
    greatest = values.max()
    least_positive = values[values > 0].min(initial=np.inf)

    is_like_a_loss = lower_is_better(curve_name) and least >= 0
    if is_like_a_loss and needs_log_scale(least_positive, greatest):
        if least > 0:
            use_log_scale(axes, axes.yaxis)
        else:  # a loss that reaches 0 needs a scale that is linear near 0
            power_of_ten_below = 10 ** np.floor(np.log10(least_positive))
            axes.set_yscale("symlog", linthresh=power_of_ten_below)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylabel(axes.get_ylabel() + "\n(log scale)")
    axes.dataLim.intervaly = (least, greatest)
    axes.autoscale_view()


def _set_step_ticks(axes: Axes, lines: Sequence[Line]) -> None:
    steps = np.concatenate([line.band.steps for line in lines])
    are_whole = bool((steps == steps.round()).all())
    axes.xaxis.set_major_locator(MaxNLocator(nbins=5, integer=are_whole, min_n_ticks=1))
    if steps.max() >= LEAST_ABBREVIATED_STEP:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw_counts(axes: Axes, lines: Sequence[Line]) -> None:
    """Add a strip below that counts the seeds in each mean. The x labels move to the strip."""
    grid = axes.figure.add_gridspec(2, height_ratios=[LEAST_HEIGHT, SEED_STRIP_HEIGHT])
    axes.set_subplotspec(grid[0])
    strip = axes.figure.add_subplot(grid[1], sharex=axes)
    strip.set(xlabel=axes.get_xlabel(), ylabel="seeds")
    axes.set_xlabel("")
    axes.tick_params(labelbottom=False)
    for position, line in enumerate(lines):
        band = line.band
        # Later lines are thinner, so that they do not hide earlier lines with the same count.
        n_lines_on_top = len(lines) - 1 - position
        width = 1 + 0.6 * n_lines_on_top
        marker = "." if len(band.steps) == 1 else ""
        strip.step(
            band.steps,
            band.n_present,
            where="mid",
            color=line.colour,
            linewidth=width,
            marker=marker,
        )
    most_seeds = max(line.band.n_seeds for line in lines)
    strip.set_ylim(-0.15 * most_seeds, 1.15 * most_seeds)  # a margin of 15% on each side
    strip.set_yticks([0, most_seeds // 2, most_seeds])
