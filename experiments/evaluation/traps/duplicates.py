"""Rows that occur in a table more than once, and so may be tested after they were trained on.

A "duplicate" has the same features and target as an earlier row. A "copy" is a duplicate that also
matches in every other column, including the unused ones.
"""

import functools

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.names import counted
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset

# If chance explains more than this share of the copies, there is no warning.
MOST_CHANCE_SHARE = 0.5


@functools.lru_cache(maxsize=1)  # a sweep's trials share their Dataset
def duplicates_in(data: Dataset) -> list[Caution]:
    """A warning if rows repeat in every column, more often than chance would have it."""
    if data.groups is not None or data.times is not None:
        return []  # a copy has its original's group and time, so both are in the same fold
    if not data.is_duplicate.any():
        return []
    n_copies = int(data.is_exact_duplicate.sum())
    if n_copies == 0 or _n_copies_by_chance(data) > MOST_CHANCE_SHARE * n_copies:
        return []
    if data.n_test_rows:
        return _about_the_test_file(data)
    # drop_duplicates=True drops every duplicate, and drop_duplicates=whole only the copies.
    has_more_duplicates_than_copies = data.is_duplicate.sum() > n_copies
    fix = setting("drop_duplicates", "whole" if has_more_duplicates_than_copies else True)
    message = (
        f"{counted(n_copies, 'duplicate row')} can leak from the training rows into the test rows "
        f"and flatter the scores; to keep one of each, set {fix}"
    )
    return [Caution("duplicates", columns=[], message=message)]


def _about_the_test_file(data: Dataset) -> list[Caution]:
    """A warning if test rows are also training rows. Repeats within one file cannot leak."""
    features_and_target = pd.DataFrame(data.X, copy=False).assign(target=data.y)
    digests = pd.util.hash_pandas_object(features_and_target, index=False).to_numpy()
    n_training_rows = len(data.training_table_rows)
    training_digests = digests[:n_training_rows]
    test_digests = digests[n_training_rows:]
    n_seen = int(np.isin(test_digests, training_digests).sum())
    if n_seen == 0:
        return []
    message = (
        f"test_data shares {counted(n_seen, 'row')} with the training rows, in every feature and "
        "the target; if they are copies, they flatter the scores"
    )
    return [Caution("duplicates", columns=[], message=message)]


def _n_copies_by_chance(data: Dataset) -> int:
    """How many rows are copies after each column is shuffled on its own."""
    table = np.column_stack([data.X, data.y, *data.unused.values()])
    np.random.default_rng(0).permuted(table, axis=0, out=table)
    is_copy = pd.DataFrame(table, copy=False).duplicated()
    return int(is_copy.sum())
