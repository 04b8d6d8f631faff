"""What a ranking took for granted about its score, and how to change that."""

from typing import Any

from experiments.analysis.choosing import Assumption
from experiments.config.names import listing
from experiments.store.score import ASCENDING, DESCENDING, Score
from mlcore.score_names import names_a_test_score

MOST_NAMED = 6  # the most scores that one sentence lists


def assumption_lines(score: Score, assumption: Assumption | None) -> list[str]:
    if assumption is None:
        return []
    opposite = DESCENDING if score.lower_is_better else ASCENDING
    how_to_reverse = f"--metric {score.name}:{opposite} reverses the ranking"
    direction = _direction_with_reason(score, assumption)
    only_direction_is_assumed = not assumption.is_score_assumed
    if only_direction_is_assumed:
        return [f"Assumed: {direction}; {how_to_reverse}."]
    choice = _the_choice(score, assumption)
    line = f"Assumed: the score is {choice}, and {direction}; {how_to_reverse}."
    return [_with_other_scores(line, assumption)]


def choice_lines(score: Score, assumption: Assumption | None) -> list[str]:
    """A line on which score was assumed, for output where the score's direction is irrelevant."""
    if assumption is None or not assumption.is_score_assumed or not assumption.others:
        return []
    choice = _the_choice(score, assumption)
    line = f"Assumed: the score is {choice}."
    return [_with_other_scores(line, assumption)]


def flattery_lines(score: Score) -> list[str]:
    """A warning if the score is a curve's best point, which is optimistic."""
    if not score.is_best_of_a_curve:
        return []
    advice = f"Report a test curve at that step instead, as in TEST@{score.name}"
    if names_a_test_score(score.name):
        curve, _, min_or_max = score.name.rpartition(":")
        example = f"{curve}@VALID:{min_or_max}"
        advice = f"Let a validation curve choose the step instead, as in {example}"
    return [
        f"{score.name} flatters: a noisy curve's best point is partly luck, whatever the seed. "
        f"{advice}."
    ]


def assumption_as_json(score: Score, assumption: Assumption | None) -> dict[str, Any]:
    assumed = []
    if assumption:
        assumed = ["score", "direction"] if assumption.is_score_assumed else ["direction"]
    return {"lower_is_better": score.lower_is_better, "assumed": assumed}


def _the_choice(score: Score, assumption: Assumption) -> str:
    """The score's name, and any preferred scores that were passed over since they do not vary."""
    if not assumption.passed_over:
        return score.name
    passed_over = listing(assumption.passed_over, MOST_NAMED)
    return f"{score.name} (in place of {passed_over}, which did not vary)"


def _direction_with_reason(score: Score, assumption: Assumption) -> str:
    better = "lower" if score.lower_is_better else "higher"
    if assumption.direction_from is None:
        return f"{better} is better, though nothing says so"
    if assumption.direction_from == score.name:
        return f"{better} is better, by its name"
    return f"{better} is better, judging by the name of {assumption.direction_from}"


def _with_other_scores(line: str, assumption: Assumption) -> str:
    if not assumption.others:
        return line
    return f"{line} --metric also takes {listing(assumption.others, MOST_NAMED)}."
