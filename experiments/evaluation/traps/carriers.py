"""One or two columns that carry a near-perfect score. That may be a leak, or an easy problem."""

from typing import NamedTuple

import numpy as np

from experiments.evaluation.traps.scout import Scouted, sample_rows, scout, unweighted_part
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

# A score is near-perfect if this share of a constant answer's error is left, at most.
NEAR_PERFECT_FOR_CLASSES = 0.12  # of the wrong answers
NEAR_PERFECT_FOR_NUMBERS = 0.03  # of the squared error
WORTH_A_SEARCH = 0.3  # if the run's own model leaves more, no carriers are looked for

# Columns are needed if at least this share of a constant answer's error is left without them.
NEEDED_FOR_CLASSES = 0.4
NEEDED_FOR_NUMBERS = 0.2

FEWEST_ROWS = 100
FEWEST_CONSTANT_ERRORS = 20


class Carriers(NamedTuple):
    names: list[str]
    score_name: str
    score_alone: float
    score_without: float


def error_share(actual: np.ndarray, predicted: np.ndarray, has_classes: bool) -> float:
    """The error as a share of the best constant answer's; 1 if the constant hardly ever errs."""
    if has_classes:
        constant_errors = len(actual) - np.bincount(actual).max()
        if constant_errors < FEWEST_CONSTANT_ERRORS:
            return 1.0
        return float((actual != predicted).sum() / constant_errors)
    variance = actual.var()
    return float(np.square(actual - predicted).mean() / variance) if variance else 1.0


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
    sources = [sample.source_of(sample.names[feature]) for feature in by_importance]
    ranked = list(dict.fromkeys(sources))
    near_perfect = NEAR_PERFECT_FOR_CLASSES if sample.labels else NEAR_PERFECT_FOR_NUMBERS
    needed = NEEDED_FOR_CLASSES if sample.labels else NEEDED_FOR_NUMBERS
    for n_carriers in (1, 2):
        names = ranked[:n_carriers]
        others = ranked[n_carriers:]
        if not others:
            break
        alone = scout(sample.without_columns(others))
        if _error_share(alone) > near_perfect:
            continue
        without = scout(sample.without_columns(names))
        if _error_share(without) >= needed:
            name = "accuracy" if sample.labels else "r2"
            return Carriers(names, name, alone.scores()[name] or 0, without.scores()[name] or 0)
    return None


def _error_share(scouted: Scouted) -> float:
    outputs = scouted.outputs
    predicted = outputs.argmax(axis=1) if scouted.has_classes else outputs[:, 0]
    return error_share(scouted.actual, predicted, scouted.has_classes)
