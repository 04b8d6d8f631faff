"""A setting's mean and band over its seeds, and their chart.

A trace is one run's curve. `band_over` takes a list of traces for each seed.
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
    return Trace.of(Curve(steps or list(range(len(values))), values))


def band(*curves):
    """The band over seeds that each logged one of these lists of values."""
    return band_over([[trace(values)] for values in curves])


@pytest.fixture
def draw(monkeypatch):
    """Draws lines, and returns the figure in place of its PNG."""

    def as_figure(draw_on, *_):
        figure = Figure()
        draw_on(figure.add_subplot())
        return figure

    def draw_lines(*lines, name="loss"):
        return bands_picture.bands_picture(lines, curve_name=name, x_label="step")

    monkeypatch.setattr(bands_picture, "chart", as_figure)
    return draw_lines


def test_the_band_runs_from_the_lowest_seed_to_the_highest():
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
    found = band_over([[with_a_gap], [trace([3] * 5)]])
    assert_array_equal(found.n_present, [2, 1, 1, 1, 2])


def test_one_seed_taking_over_from_another_is_a_change_of_seeds():
    assert_array_equal(band([1, NAN], [NAN, 5]).has_new_seeds, [False, True])


def test_a_repeat_is_no_second_seed():
    repeats_with_mean_1 = [trace([0]), trace([2])]
    found = band_over([repeats_with_mean_1, [trace([7])]])
    assert found.mean[0] == 4
    assert found.low[0] == 1
    assert found.n_present[0] == 2


def test_a_seed_without_the_curve_is_missing_from_the_mean():
    assert band_over([[trace([1, 2])], []]).lacks_seeds


def test_steps_are_sorted_and_a_step_logged_twice_has_its_later_value():
    # "end" is no number, so its point is left out.
    assert_array_equal(trace([5, 6, 7, 8], steps=[1, 0, 1, "end"]).values, [6, 7])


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


def test_the_mean_breaks_and_goes_on_dotted_where_seeds_stop(draw):
    figure = draw(Line("a", "C0", band([0] * 2, [3] * 4, [9] * 6)))
    means_by_style = {line.get_linestyle(): line.get_ydata() for line in figure.axes[0].lines}
    solid = means_by_style["-"]
    dotted = means_by_style[":"]
    # The mean is 4 while three seeds run, 6 while two do, and then 9. Each break adds a NaN.
    assert_array_equal(solid, [4, 4, NAN, NAN, NAN, NAN, NAN, NAN])
    assert_array_equal(dotted, [NAN, NAN, NAN, 6, 6, NAN, 9, 9])


def test_a_strip_counts_the_seeds_where_one_stops(draw):
    _, strip = draw(Line("a", "C0", band([0, 0], [3, 3, 3]))).axes
    assert_array_equal(strip.lines[0].get_ydata(), [2, 2, 1])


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


def test_long_labels_that_differ_in_their_middles_stay_apart(draw):
    padding = "a" * 99
    lines = [Line(padding + middle + padding, "C0", band([1])) for middle in "xy"]
    (legend,) = draw(*lines).legends
    assert len({text.get_text() for text in legend.get_texts()}) == 2
