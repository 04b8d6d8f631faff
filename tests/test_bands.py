"""A setting's mean and band over its seeds, and their chart.

A trace is one run's curve. `band_over` takes a list of traces for each seed, since a seed may have
been run more than once.
"""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from experiments.analysis.bands import Trace, band_over
from experiments.store.curves import Curve
from experiments.views import bands_picture
from experiments.views.bands_picture import Line

NAN = float("nan")


def trace(values, steps=None):
    if not steps:
        steps = list(range(len(values)))
    return Trace.of(Curve(steps, values))


def band(*curves):
    """The band over seeds that each logged one of these lists of values."""
    return band_over([[trace(values)] for values in curves])


@pytest.fixture
def draw(monkeypatch):
    """A function that draws lines and returns the Figure rather than a PNG."""

    def as_figure(draw_on, *_):
        figure = Figure()
        draw_on(figure.add_subplot())
        return figure

    def draw_lines(*lines, name="loss"):
        return bands_picture.bands_picture(lines, curve_name=name, x_label="step")

    monkeypatch.setattr(bands_picture, "chart", as_figure)
    return draw_lines


def test_the_band_spans_the_values_of_all_seeds_at_each_step():
    found = band([1, 9], [2, 0], [6, 3])
    assert_array_equal(found.low, [1, 0])
    assert_array_equal(found.mean, [3, 4])
    assert_array_equal(found.high, [6, 9])


def test_a_seed_is_interpolated_only_inside_its_own_range():
    early = trace([0, 20], steps=[0, 20])
    late = trace([100, 300], steps=[10, 30])
    found = band_over([[early], [late]])
    # At step 10 the seeds have 10 and 100. At step 20 they have 20 and 200.
    assert_array_equal(found.mean, [0, 55, 110, 300])
    assert_array_equal(found.n_present, [1, 2, 2, 1])


def test_a_seed_is_not_interpolated_across_a_nan():
    with_a_gap = trace([1, NAN, 1], steps=[0, 2, 4])
    at_every_step = trace([3, 3, 3, 3, 3])
    found = band_over([[with_a_gap], [at_every_step]])
    assert_array_equal(found.n_present, [2, 1, 1, 1, 2])


def test_one_seed_taking_over_from_another_is_a_change_of_seeds():
    found = band([1, NAN], [NAN, 5])
    assert_array_equal(found.seeds_changed, [False, True])


def test_repeats_of_a_seed_are_averaged_and_count_as_one_seed():
    repeats_with_mean_1 = [trace([0]), trace([2])]
    found = band_over([repeats_with_mean_1, [trace([7])]])
    assert found.mean[0] == (1 + 7) / 2
    assert found.low[0] == 1
    assert found.n_present[0] == 2


def test_a_band_reports_that_it_lacks_seeds_if_one_did_not_log_the_curve():
    assert band_over([[trace([1, 2])], []]).lacks_seeds


def test_steps_are_sorted_and_a_step_logged_twice_has_its_later_value():
    # "end" is no number, so its point is left out.
    found = trace([5, 6, 7, 8], steps=[1, 0, 1, "end"])
    assert_array_equal(found.values, [6, 7])


def test_a_curve_without_a_finite_number_has_no_band():
    assert band([NAN, None, "text", float("inf")]) is None


def test_thinning_keeps_spikes_and_a_lone_nan():
    values = np.random.default_rng(0).random(20_001).tolist()
    values[1234] = 50
    values[4321] = -50
    values[7777] = NAN
    found = band(values)
    assert len(found.steps) < 1000
    assert np.nanmin(found.low) == -50
    assert np.nanmax(found.high) == 50
    assert_array_equal(found.steps[found.n_present == 0], [7777])


def test_the_line_of_the_mean_breaks_and_turns_dotted_when_a_seed_stops(draw):
    stopping_in_turn = band([0, 0], [3, 3, 3, 3], [9, 9, 9, 9, 9, 9])
    figure = draw(Line("a", "C0", stopping_in_turn))
    means_by_style = {line.get_linestyle(): line.get_ydata() for line in figure.axes[0].lines}
    solid = means_by_style["-"]
    dotted = means_by_style[":"]
    # The mean is 4 while three seeds run, 6 while two do, and then 9. Each break adds a NaN.
    assert_array_equal(solid, [4, 4, NAN, NAN, NAN, NAN, NAN, NAN])
    assert_array_equal(dotted, [NAN, NAN, NAN, 6, 6, NAN, 9, 9])


def test_a_second_panel_counts_the_seeds_if_one_stops_early(draw):
    figure = draw(Line("a", "C0", band([0, 0], [3, 3, 3])))
    _, count_panel = figure.axes
    assert_array_equal(count_panel.lines[0].get_ydata(), [2, 2, 1])


@pytest.mark.parametrize(
    ("name", "values", "scale"),
    [
        ("val_loss", [1, 0.001], "log"),
        ("val_loss", [1, 0.001, 0], "symlog"),
        ("val_loss", [1, 0.5], "linear"),
        ("val_loss", [1, 0.001, -1], "linear"),
        ("reward", [0.001, 1], "linear"),
    ],
)
def test_only_a_loss_that_spans_orders_of_magnitude_gets_a_log_scale(draw, name, values, scale):
    figure = draw(Line("a", "C0", band(values)), name=name)
    assert figure.axes[0].get_yscale() == scale


def test_a_diverged_setting_does_not_flatten_the_others(draw):
    exploding = Line("b", "C1", band([2, 1e30, NAN]), has_diverged=True)
    figure = draw(Line("a", "C0", band([2, 1, 1])), exploding)
    _, top = figure.axes[0].get_ylim()
    assert top < 3


def test_long_labels_that_differ_in_their_middles_stay_distinct(draw):
    padding = "a" * 99
    labels = [padding + "x" + padding, padding + "y" + padding]
    lines = [Line(label, "C0", band([1])) for label in labels]
    (legend,) = draw(*lines).legends
    distinct_texts = {text.get_text() for text in legend.get_texts()}
    assert len(distinct_texts) == 2
