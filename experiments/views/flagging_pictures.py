"""Charts of what flagging the riskiest rows catches, and what it costs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from experiments.analysis.decisions.flagging import Curve
from experiments.views.chart import GUIDE_COLOUR, add_legend, axis_label, chart, thinned


def gains_picture(curve: Curve, positive: str) -> bytes:
    """Return a chart of the share of positives caught, against the share of rows flagged."""
    flagged = curve.caught + curve.false_alarms
    # The curve's last threshold flags every row.
    n_rows = flagged[-1]
    n_positive = curve.caught[-1]
    share_flagged = flagged / n_rows
    share_caught = curve.caught / n_positive
    base_rate = n_positive / n_rows

    def draw(axes: Axes) -> None:
        axes.plot(thinned(share_flagged), thinned(share_caught), label="model")
        axes.plot([0, 1], [0, 1], ":", color=GUIDE_COLOUR, label="at random")
        perfect_x = [0, base_rate, 1]
        perfect_y = [0, 1, 1]
        axes.plot(perfect_x, perfect_y, "--", color=GUIDE_COLOUR, linewidth=0.8, label="perfect")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(xmax=1))
        add_legend(axes)

    return chart(
        draw, "rows flagged, the likeliest first", axis_label(f"cases of “{positive}” caught")
    )


def cost_picture(curve: Curve, thresholds: Mapping[float, float], positive: str) -> bytes:
    """Return a chart of the cost per row at each threshold, with a line for each cost of a miss.

    `thresholds` maps each cost of a miss to its cheapest threshold, which is marked with a dot.
    """
    n_rows = curve.caught[-1] + curve.false_alarms[-1]  # the last threshold flags every row
    # The thresholds are in descending order. The first is infinity (no row flagged), drawn at 1.
    # Each cost is drawn as a flat step from its threshold to the next, and the last step ends at 0.
    edges = np.append(curve.thresholds.clip(max=1), 0)

    def draw(axes: Axes) -> None:
        for miss_cost, threshold in thresholds.items():
            costs = curve.costs(miss_cost) / n_rows
            heights = np.append(costs, costs[-1])  # a height for the last edge too
            label = f"{miss_cost:g} to 1"
            (line,) = axes.step(thinned(edges), thinned(heights), where="post", label=label)
            axes.plot(min(threshold, 1), costs.min(), "o", color=line.get_color())
        axes.set_ylim(bottom=0)
        add_legend(axes, title="cost ratio, miss to false alarm")

    x_label = axis_label(f"flag from this probability of “{positive}”")
    return chart(draw, x_label, "cost per row, in false alarms")
