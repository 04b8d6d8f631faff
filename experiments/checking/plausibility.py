"""Whether a recorded score could come from the same distribution as its reruns' scores."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from experiments.checking.differences import Differences
from experiments.checking.pairs import Pair, Part, Place
from mlcore.rules import is_number
from mlcore.score_names import names_a_score
from mlcore.significance import LEVEL

FEWEST_REPEATS = 3  # with two, the prediction interval is 31 standard deviations wide


@dataclass(frozen=True)
class AmongRepeats:
    """A recorded score, beside the values that it had when the run was repeated."""

    place: Place
    recorded: float
    repeats: list[float]
    # The prediction interval, in which one more repeat is expected to fall.
    low: float
    high: float

    @property
    def is_plausible(self) -> bool:
        return self.low <= self.recorded <= self.high


def scores_among_repeats(repeats: list[Differences]) -> list[AmongRepeats]:
    """Each score with its prediction interval. The intervals' joint coverage is at least 95%."""
    values_by_repeat = []
    for repeat in repeats:
        values_by_repeat.append({pair.place: pair.now for pair in repeat.last_values})
    judged = _scores_in(repeats[0].last_values)
    found = []
    for pair in judged:
        values: list[Any] = [by_place.get(pair.place) for by_place in values_by_repeat]
        if not all(map(is_number, [pair.was, *values])):
            return []  # a run has diverged, or lacks the score
        numbers = [float(value) for value in values]
        bonferroni_level = LEVEL / len(judged)
        low, high = _prediction_interval(numbers, bonferroni_level)
        found.append(AmongRepeats(pair.place, pair.was, numbers, low, high))
    return found


def _scores_in(last_values: list[Pair]) -> list[Pair]:
    """The pairs to judge as scores.

    These are the numbers in the run's result. If the result has none, the numbers that are named
    like scores are judged. If there are none of those either, all numbers are judged.
    """
    in_result = [pair for pair in last_values if pair.place.part is Part.RESULT]
    candidates = in_result if in_result else last_values
    # Of a history such as [{"loss": 2}, {"loss": 1}], only the last loss is kept.
    by_score = {_score_key(pair.place): pair for pair in candidates}
    latest = list(by_score.values())
    named_like_scores = [pair for pair in latest if names_a_score(pair.place.name)]
    if in_result or not named_like_scores:
        return latest
    return named_like_scores


def _score_key(place: Place) -> tuple[str | int, ...]:
    """A key that is the same for `history[0].loss` and `history[1].loss`.

    A position at the end of the path still counts, so `result[0]` and `result[1]` differ.
    """
    own_key_or_position = place.path[-1:]
    return (place.name, *own_key_or_position)


def _prediction_interval(values: list[float], level: float) -> tuple[float, float]:
    from scipy import special  # slow to import, and a plain rerun does not need it

    n_values = len(values)
    critical_t = float(special.stdtrit(n_values - 1, 1 - level / 2))
    margin = critical_t * statistics.stdev(values) * math.sqrt(1 + 1 / n_values)
    # If all values are equal, the margin is 0. So the mean must be exact, which `fmean` is not.
    mean = statistics.mean(values)
    return mean - margin, mean + margin
