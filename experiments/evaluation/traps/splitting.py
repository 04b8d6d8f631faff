"""Advice to set `group` or `time`, and the other settings that must change along with it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.config.advice import setting
from experiments.evaluation.options import CrossValidation
from experiments.evaluation.splits import make_splits
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError

FEWEST_FOLDS = 2


class Finding(NamedTuple):
    caution: Caution
    advised: Dataset | None  # the data with the advised groups or times; None if they cannot be set


def further_settings(advised: Dataset, options: CrossValidation) -> list[str] | None:
    """The other settings, such as ["n_folds=3"], needed to split by the advised groups or times.

    The list is empty if nothing else must change. The result is None if no such split is possible.
    """
    changes = {}
    if advised.times is not None and options.repeats > 1:
        changes["repeats"] = 1
    most_folds = _most_folds(advised)
    has_too_many_folds = not options.holdout and options.n_folds > most_folds
    if has_too_many_folds and most_folds >= FEWEST_FOLDS:
        changes["n_folds"] = most_folds
    try:
        make_splits(advised, replace(options, **changes), seed=0)  # type: ignore[arg-type]
    except InputError:
        return None
    return [setting(key, value) for key, value in changes.items()]


def _most_folds(data: Dataset) -> int:
    if data.times is not None:
        return len(np.unique(data.times)) - 1  # the first period is only trained on
    assert data.groups is not None
    return len(np.unique(data.groups))
