"""Finding "carriers": one or two columns that give a near-perfect score all by themselves.

Carriers may be a leak, or the problem may just be easy. They are found with the small forest of
`scout`. An "error share" is a model's error divided by the error of the best constant answer.
"""

from typing import NamedTuple

import numpy as np

from experiments.evaluation.traps.scout import Scouted, sample_rows, scout, unweighted_part
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

# A score is near-perfect if its error share is at most this.
NEAR_PERFECT_FOR_CLASSES = 0.12  # the error is the number of wrong answers
NEAR_PERFECT_FOR_NUMBERS = 0.03  # the error is the mean squared error

# Carriers are searched for only if the error share of the run's own model is at most this.
MOST_ERROR_SHARE_TO_SEARCH = 0.3

# A score is poor if its error share is at least this. Leaving the carriers out must make it poor.
POOR_FOR_CLASSES = 0.4
POOR_FOR_NUMBERS = 0.2

FEWEST_ROWS = 100
# The baseline is the best constant answer. With fewer errors, it is too good to compare with.
FEWEST_BASELINE_ERRORS = 20


class Carriers(NamedTuple):
    names: list[str]
    score_name: str
    score_alone: float  # with only these columns
    score_without: float  # with all the other columns


def error_share(actual: np.ndarray, predicted: np.ndarray, has_classes: bool) -> float:
    """The error as a share of the best constant answer's; 1 if the constant hardly ever errs."""
    if has_classes:
        largest_class_size = np.bincount(actual).max()
        baseline_errors = len(actual) - largest_class_size
        if baseline_errors < FEWEST_BASELINE_ERRORS:
            return 1.0
        model_errors = (actual != predicted).sum()
        return float(model_errors / baseline_errors)
    variance = actual.var()
    if variance == 0:
        return 1.0
    mean_squared_error = np.square(actual - predicted).mean()
    return float(mean_squared_error / variance)


def find_carriers(data: Dataset) -> Carriers | None:
    """The one or two columns that the small forest needs, and that alone make it near-perfect."""
    sample = unweighted_part(data, sample_rows(data))
    if len(sample.y) < FEWEST_ROWS:
        return None
    try:
        return _carriers_in(sample)
    except InputError:  # the sample has too few groups or times to be split
        return None


def _carriers_in(sample: Dataset) -> Carriers | None:
    by_importance = np.argsort(-scout(sample).importances)
    columns = [sample.source_of(sample.names[feature]) for feature in by_importance]
    ranked = list(dict.fromkeys(columns))  # several features may come from one column
    near_perfect = NEAR_PERFECT_FOR_CLASSES if sample.labels else NEAR_PERFECT_FOR_NUMBERS
    poor = POOR_FOR_CLASSES if sample.labels else POOR_FOR_NUMBERS
    for n_carriers in (1, 2):
        names = ranked[:n_carriers]
        others = ranked[n_carriers:]
        if not others:
            break
        alone = scout(sample.without_columns(others))
        if _error_share(alone) > near_perfect:
            continue
        without = scout(sample.without_columns(names))
        if _error_share(without) >= poor:
            score_name = "accuracy" if sample.labels else "r2"
            score_alone = alone.scores()[score_name] or 0
            score_without = without.scores()[score_name] or 0
            return Carriers(names, score_name, score_alone, score_without)
    return None


def _error_share(scouted: Scouted) -> float:
    outputs = scouted.outputs
    predicted = outputs.argmax(axis=1) if scouted.has_classes else outputs[:, 0]
    return error_share(scouted.actual, predicted, scouted.has_classes)
