"""By how much two arrays or two curves differ, which is what --tolerance judges."""

import numpy as np
import pytest

from experiments.checking.gaps import difference_in
from experiments.checking.pairs import Curve, Pair, Part, Place


def difference_between(was, now):
    return difference_in(Pair(Place(Part.ARTIFACT, ("a",)), was, now))


def test_whole_numbers_go_by_the_share_that_differ():
    difference = difference_between(np.array([0, 1, 1, 2]), np.array([0, 1, 1, 9]))
    assert difference.gap == 0.25


# 0 to 0.1 is measured against the mean size, which is 2. 4 to 5 is measured against 4.
@pytest.mark.parametrize(("now", "gap"), [([0.1, 4.0], 0.05), ([0.0, 5.0], 0.25)])
def test_an_entry_is_measured_against_itself_or_the_mean_size(now, gap):
    difference = difference_between(np.array([0.0, 4.0]), np.array(now))
    assert difference.gap == pytest.approx(gap)


def test_nan_in_both_arrays_is_no_difference():
    assert difference_between(np.array([np.nan, 1.0]), np.array([np.nan, 1.0])) is None


def test_each_value_of_a_step_that_is_logged_twice_is_compared():
    difference = difference_between(Curve.of([0, 0], [1.0, 3.0]), Curve.of([0, 0], [2.0, 3.0]))
    assert (difference.was, difference.now) == (1.0, 2.0)
