"""The splits that a config asks for.

They depend on the seed and the rows, never on the model or the features.
"""

import hashlib
import json

import numpy as np

from experiments.config.table_keys import TableOptions
from experiments.evaluation.options import CrossValidation
from experiments.store.fields import Folds
from experiments.tables.dataset import Dataset
from mlcore.errors import InputError
from mlcore.splits import Split, by_group, forward_in_time, k_fold, stratified_hold_out


def check_split_keys(table: TableOptions, options: CrossValidation) -> None:
    """Refuse keys that ask for splits which cannot go together."""
    values = {"group": table.group, "time": table.time, "holdout": options.holdout}
    given = [key for key, value in values.items() if value is not None]
    if options.repeats > 1:
        given.append("repeats")
    if table.test_data and given:
        raise InputError(f"test_data is the whole split, so {given[0]} cannot be set with it")
    if "time" in given and "repeats" in given:
        raise InputError(
            "splits by time are not drawn at random, so repeats cannot be set with time"
        )


def make_splits(data: Dataset, options: CrossValidation, seed: int | str) -> list[Split]:
    """A split for each fold. With `repeats`, each repeat's splits follow the previous one's."""
    if data.n_test_rows:
        test_rows = np.arange(len(data.training_table_rows), len(data.y))
        return [Split(data.training_table_rows, test_rows)]
    if data.times is not None:
        splits = forward_in_time(data.times, _shares(data, options))
        return [_testing_only_new_groups(data, split) for split in splits]
    splits = _random_splits(data, options, seed)
    for repeat in range(2, options.repeats + 1):
        splits += _random_splits(data, options, f"{seed}/repeat {repeat}")
    return splits


def _shares(data: Dataset, options: CrossValidation) -> list[float]:
    """The share of the rows in each part, for splits that keep groups or times whole."""
    if options.holdout:
        return [1 - options.holdout, options.holdout]
    # Cap a huge n_folds so that the list fits in memory. The cap is above the number of rows,
    # so the caller still gets an error for too many folds.
    more_than_the_rows = len(data.y) + 1
    n_parts = min(options.n_folds, more_than_the_rows)
    if data.times is not None:
        n_parts += 1  # the first period is only trained on
    return [1 / n_parts] * n_parts


def _random_splits(data: Dataset, options: CrossValidation, seed: int | str) -> list[Split]:
    """The splits of one repeat."""
    classes = None
    if data.labels and options.stratify:
        classes = data.y
    if data.groups is not None:
        splits = by_group(data.groups, _shares(data, options), seed, classes)
        # There is one split per part. A hold-out has two parts, and tests only the second.
        return splits[1:] if options.holdout else splits
    if options.holdout:
        return [stratified_hold_out(len(data.y), options.holdout, seed, classes)]
    return k_fold(len(data.y), options.n_folds, seed, classes)


def _testing_only_new_groups(data: Dataset, split: Split) -> Split:
    """Drop each test row whose group also occurs in the training rows."""
    if data.groups is None:
        return split
    is_known = np.isin(data.groups[split.test], data.groups[split.train])
    if is_known.all():
        raise InputError(
            "with time and group, a fold tests only groups that are new by then, "
            "and one fold has no such group"
        )
    return Split(split.train, split.test[~is_known])


def describe_splits(data: Dataset, splits: list[Split]) -> Folds:
    """The splits' description for the record. It shows which runs can be compared fold by fold."""
    n_tested = sum(len(split.test) for split in splits)
    n_trained_on = sum(len(split.train) for split in splits)
    return Folds(
        count=len(splits),
        sha256=_test_rows_digest(splits),
        test_to_train=n_tested / n_trained_on,
        target_sha256=_target_digest(data),
    )


def _test_rows_digest(splits: list[Split]) -> str:
    digest = hashlib.sha256()
    for split in splits:
        digest.update(split.test.astype("<i8").data)
    return digest.hexdigest()


def _target_digest(data: Dataset) -> str:
    row_numbers = data.row_numbers_of(np.arange(len(data.y)))
    digest = hashlib.sha256(json.dumps(data.labels).encode())
    digest.update(row_numbers.astype("<f8").data)
    digest.update(data.y.astype("<f8").data)
    if data.weights is not None:  # runs with different weights cannot be compared fold by fold
        digest.update(data.weights.astype("<f8").data)
    return digest.hexdigest()
