"""Whether a recorded score is plausible among its repeats."""

import numpy as np
import pytest

from experiments.checking.differences import Differences
from experiments.checking.pairs import Pair, Part, Place
from experiments.checking.plausibility import scores_among_repeats


def judged(recorded, repeats):
    """Return each recorded score with its prediction interval.

    `recorded` is the list of one run's scores. `repeats` has such a list for each rerun.
    """
    places = [Place(Part.RESULT, (f"score {number}",)) for number in range(len(recorded))]
    compared = []
    for repeat in repeats:
        by_score = zip(places, recorded, repeat, strict=True)
        pairs = [Pair(place, was, now) for place, was, now in by_score]
        compared.append(Differences(last_values=pairs))
    return scores_among_repeats(compared)


def test_the_interval_matches_a_worked_example():
    # The 95% prediction interval of n = 5 repeats is mean ± t(0.975, n - 1) * s.d. * sqrt(1 + 1/n).
    # Here that is 3 ± 2.7764 * 1.5811 * 1.0954.
    (score,) = judged(recorded=[0], repeats=[[1], [2], [3], [4], [5]])
    assert (score.low, score.high) == pytest.approx((-1.8089, 7.8089), abs=1e-3)


@pytest.mark.parametrize(("n_repeats", "n_scores"), [(3, 1), (10, 1), (5, 4)])
def test_a_run_from_the_distribution_of_its_repeats_is_plausible_95_times_in_100(
    n_repeats, n_scores
):
    n_records = 1500
    n_runs = 1 + n_repeats  # the recorded run and its repeats
    draws = np.random.default_rng(0).normal(size=(n_records, n_runs, n_scores)).tolist()
    are_plausible = []
    for recorded, *repeats in draws:
        scores = judged(recorded, repeats)
        are_plausible.append(all(score.is_plausible for score in scores))
    assert np.mean(are_plausible) == pytest.approx(0.95, abs=0.015)


def test_a_repeat_that_diverged_leaves_nothing_to_judge_by():
    assert judged(recorded=[1.0], repeats=[[1.0], [None], [2.0]]) == []
