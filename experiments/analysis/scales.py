"""Whether the scores of a study's tasks lie on one scale, so that they can be averaged."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from experiments.analysis.ranking import Setting
from mlcore.score_names import words_in

SAME = "same"
DIFFERENT = "different"
# What the user says of the scale: SAME, DIFFERENT, or for each task the two scores that are
# normalised to 0 and to 1.
Declared = str | dict[str, list[float]] | None

# A task's size is its median absolute score. A size below LEAST_SIZE counts as LEAST_SIZE, since
# a normalised score is near 0 on a task that no method solves.
LEAST_SIZE = 1.0
# Tasks whose sizes differ by more than this factor are not on one scale. The limit is generous: on
# Atari's games, the DIAMOND agent's normalised scores reach 7, while its raw scores differ by a
# factor of thousands.
MOST_SIZE_RATIO = 20

_IDENTITY_BOUNDS = (0, 1)  # normalising with these bounds leaves a score unchanged

_OUR_SCORES_WITHOUT_UNIT = {
    "accuracy",
    "balanced_accuracy",
    "kappa",
    "precision",
    "recall",
    "specificity",
    "f1",
    "g_mean",
    "roc_auc",
    "average_precision",
    "brier",
    "r2",
}
_WORDS_WITH_UNIT = {"mse", "rmse", "mae", "sse", "rss"}
_WORDS_OF_NORMALISING = {"normalised", "normalized"}


class Basis(StrEnum):
    """Why the tasks share a scale, or do not."""

    # The tasks share a scale:
    KNOWN = "known"  # our own score, which has no unit or is on the same data in every task
    DECLARED = "declared"
    NORMALISED = "normalised"
    ASSUMED = "assumed"

    # The tasks do not share a scale:
    DENIED = "denied"
    MEASURES_DIFFER = "measures_differ"
    DIRECTIONS_DIFFER = "directions_differ"
    HAS_UNIT = "has_unit"
    SIZES_DIFFER = "sizes_differ"


@dataclass(frozen=True)
class Scale:
    basis: Basis
    lower_is_better: bool = False  # after any normalising
    bounds: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by task
    sizes: Mapping[str, float] = field(default_factory=dict)  # each task's median absolute score

    @property
    def is_shared(self) -> bool:
        return self.basis in (Basis.KNOWN, Basis.DECLARED, Basis.NORMALISED, Basis.ASSUMED)

    def normalised(self, task: str, score: float) -> float:
        low, high = self.bounds.get(task, _IDENTITY_BOUNDS)
        return (score - low) / (high - low)

    def width(self, task: str) -> float:
        low, high = self.bounds.get(task, _IDENTITY_BOUNDS)
        return abs(high - low)


def scale_of(settings_by_task: Mapping[str, list[Setting]], declared: Declared) -> Scale:
    """The tasks' scale. Within one task, all settings must be ranked by the same score."""
    if declared == DIFFERENT:
        return Scale(Basis.DENIED)
    bounds = declared if isinstance(declared, dict) else {}
    scores = {task: settings[0].score for task, settings in settings_by_task.items()}
    names = {score.name for score in scores.values()}
    if len(names) > 1 and declared is None:
        return Scale(Basis.MEASURES_DIFFER)

    directions = set()
    for task, score in scores.items():
        low, high = bounds.get(task, _IDENTITY_BOUNDS)
        if high < low:  # normalising then reverses the direction
            directions.add(not score.lower_is_better)
        else:
            directions.add(score.lower_is_better)
    if len(directions) > 1:
        return Scale(Basis.DIRECTIONS_DIFFER)
    (lower_is_better,) = directions

    if declared is not None:
        basis = Basis.NORMALISED if bounds else Basis.DECLARED
        return Scale(basis, lower_is_better, bounds)
    (name,) = names
    sizes = _sizes(settings_by_task)
    all_settings = [setting for settings in settings_by_task.values() for setting in settings]
    return Scale(_observed_basis(name, all_settings, sizes), lower_is_better, sizes=sizes)


def _observed_basis(name: str, settings: list[Setting], sizes: Mapping[str, float]) -> Basis:
    # A run that records a data table was scored by our own code.
    is_our_score = all(setting.data.tables for setting in settings)
    has_same_data = len({setting.data for setting in settings}) == 1
    if is_our_score and (name in _OUR_SCORES_WITHOUT_UNIT or has_same_data):
        return Basis.KNOWN
    words = set(words_in(name))
    if words & _WORDS_OF_NORMALISING:
        return Basis.ASSUMED
    if words & _WORDS_WITH_UNIT:
        return Basis.HAS_UNIT
    smallest = min(sizes.values(), default=0)
    largest = max(sizes.values(), default=0)
    if largest > MOST_SIZE_RATIO * max(smallest, LEAST_SIZE):
        return Basis.SIZES_DIFFER
    return Basis.ASSUMED


def _sizes(settings_by_task: Mapping[str, list[Setting]]) -> dict[str, float]:
    sizes = {}
    for task, settings in settings_by_task.items():
        magnitudes = [abs(result) for setting in settings for result in setting.results]
        if magnitudes:  # empty if all the task's runs diverged
            sizes[task] = statistics.median(magnitudes)
    return sizes
