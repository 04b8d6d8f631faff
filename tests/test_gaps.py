"""By how much two arrays or two curves differ, which is what --tolerance judges."""

import numpy as np
import pytest

from experiments.checking.gaps import difference_in
from experiments.checking.pairs import Curve, Pair, Part, Place


def difference_between(was, now):
    any_place = Place(Part.ARTIFACT, path=("a",))
    return difference_in(Pair(any_place, was, now))


def test_the_gap_between_arrays_of_whole_numbers_is_the_share_that_differ():
    difference = difference_between(np.array([0, 1, 1, 2]), np.array([0, 1, 1, 9]))
    assert difference.gap == 0.25


@pytest.mark.parametrize(
    ("old", "now", "gap"),
    [
        ([0.0, 4.0], [0.1, 4.0], 0.05),  # a change of 0.1, divided by the old mean, 2
        ([0.0, 4.0], [0.0, 5.0], 0.25),  # a change of 1, divided by the old entry, 4
    ],
)
def test_a_change_is_divided_by_the_larger_of_the_old_entry_and_the_mean_magnitude(old, now, gap):
    difference = difference_between(np.array(old), np.array(now))
    assert difference.gap == pytest.approx(gap)


def test_nan_in_both_arrays_is_no_difference():
    assert difference_between(np.array([np.nan, 1.0]), np.array([np.nan, 1.0])) is None


def test_each_value_of_a_step_that_is_logged_twice_is_compared():
    was = Curve.of(steps=[0, 0], values=[1.0, 3.0])
    now = Curve.of(steps=[0, 0], values=[2.0, 3.0])
    difference = difference_between(was, now)
    assert difference.was == 1.0
    assert difference.now == 2.0
