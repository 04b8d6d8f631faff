"""The splits that a config asks for. They depend on the seed and the rows, never on the model or the features."""

import hashlib
import json

import numpy as np

from experiments.config.table_keys import TableOptions
from experiments.evaluation.options import CrossValidation
from experiments.store.fields import Folds
from experiments.tables.dataset import Dataset
from mlcore import splits
from mlcore.errors import InputError
from mlcore.splits import Split


def check_split_keys(table: TableOptions, options: CrossValidation) -> None:
    others = {"group": table.group, "time": table.time, "holdout": options.holdout}
    given = [key for key, value in others.items() if value is not None] + ["repeats"] * (
        options.repeats > 1
    )
    if table.test_data and given:
        raise InputError(f"test_data is the whole split, so {given[0]} cannot be set with it")
    if "time" in given and "repeats" in given:
        raise InputError(
            "splits by time are not drawn at random, so repeats cannot be set with time"
        )


def make_splits(data: Dataset, options: CrossValidation, seed: int | str) -> list[Split]:
    n_rows, share = len(data.y), options.holdout
    if data.n_test_rows:
        return [Split(data.own_rows, np.arange(len(data.own_rows), n_rows))]
    n_parts = min(options.n_folds, n_rows + 1) + (data.times is not None)
    shares = [1 - share, share] if share else [1 / n_parts] * n_parts
    if data.times is not None:
        return [_of_new_groups(data, split) for split in splits.forward_in_time(data.times, shares)]
    stratify, made = data.y if data.labels and options.stratify else None, []
    for drawn in (seed, *(f"{seed}/repeat {repeat}" for repeat in range(2, options.repeats + 1))):
        if data.groups is not None:
            made += splits.by_group(data.groups, shares, drawn, stratify)[bool(share) :]
        elif share:
            made.append(splits.stratified_hold_out(n_rows, share, drawn, stratify))
        else:
            made += splits.k_fold(n_rows, options.n_folds, drawn, stratify)
    return made


def _of_new_groups(data: Dataset, split: Split) -> Split:
    if data.groups is None:
        return split
    test = split.test[~np.isin(data.groups[split.test], data.groups[split.train])]
    if not len(test):
        raise InputError(
            "with time and group, a fold tests only groups that are new by then, and one has none"
        )
    return Split(split.train, test)


def describe_splits(data: Dataset, made: list[Split]) -> Folds:
    tests, target = hashlib.sha256(), hashlib.sha256(json.dumps(data.labels).encode())
    for split in made:
        tests.update(split.test.astype("<i8").data)
    for values in (data.numbers_of(np.arange(len(data.y))), data.y):
        target.update(values.astype("<f8").data)
    if data.weights is not None:  # scores that are weighted otherwise do not pair
        target.update(data.weights.astype("<f8").data)
    ratio = sum(len(split.test) for split in made) / sum(len(split.train) for split in made)
    return Folds(len(made), tests.hexdigest(), ratio, target.hexdigest())
