"""All the warnings about a table, from searches that each build on the last."""

import functools
from dataclasses import replace

from experiments.evaluation.folds import Evaluation
from experiments.evaluation.options import CrossValidation
from experiments.evaluation.traps.carriers import MOST_ERROR_SHARE_TO_SEARCH, error_share
from experiments.evaluation.traps.duplicates import duplicates_in
from experiments.evaluation.traps.groups import find_groups
from experiments.evaluation.traps.leaks import carried_score_in, leaks_in
from experiments.evaluation.traps.times import find_time_order
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset


def traps_in(evaluation: Evaluation, options: CrossValidation) -> list[Caution]:
    """The warnings about what may flatter this evaluation's scores, the gravest first."""
    data = evaluation.data
    hashable_options = replace(options, baselines=None)  # a list cannot be a cache's key
    split_cautions, advised_data = _about_splits(data, hashable_options)
    # Search for leaks in the data that have the advised groups or times. Otherwise a column that
    # only marks a row's group or time would look like a leak.
    leaks = leaks_in(advised_data)
    if not leaks and options.diagnose and _errs_suspiciously_little(evaluation):
        leaks = carried_score_in(advised_data)
    return [*leaks, *split_cautions, *duplicates_in(data)]


@functools.lru_cache(maxsize=1)  # a sweep's trials share their Dataset
def _about_splits(data: Dataset, options: CrossValidation) -> tuple[list[Caution], Dataset]:
    """The warnings about groups and time, and the data with the groups or times that they advise.

    If both are advised, the data get the groups. If neither is, the data are returned unchanged.
    """
    about_time = find_time_order(data, options)
    timed = about_time.advised if about_time else None
    about_groups = find_groups(data, options, timed)
    grouped = about_groups.advised if about_groups else None
    cautions = [finding.caution for finding in (about_groups, about_time) if finding]
    if grouped is not None:
        return cautions, grouped
    if timed is not None:
        return cautions, timed
    return cautions, data


def _errs_suspiciously_little(evaluation: Evaluation) -> bool:
    """Whether the model errs so little that a leaking column may be behind its score."""
    held_out = evaluation.predictions
    has_classes = bool(held_out.labels)
    share = error_share(held_out.actual, held_out.predicted, has_classes)
    return share <= MOST_ERROR_SHARE_TO_SEARCH
