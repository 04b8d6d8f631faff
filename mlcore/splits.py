"""Splits into training and test rows. They depend on the seed and the data, never on the model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.seeding import Seed, generator


class Split(NamedTuple):
    """The row numbers to train on, and those to test."""

    train: np.ndarray
    test: np.ndarray


def k_fold(
    n_rows: int, n_folds: int, seed: Seed, stratify: np.ndarray | None = None
) -> list[Split]:
    """A split for each fold. Each row is tested once.

    With `stratify`, a label for each row, the folds share each class as evenly as possible.
    """
    if not 2 <= n_folds <= n_rows:
        raise InputError(f"n_folds must be from 2 to the number of rows, {n_rows}; got {n_folds}")
    order = _shuffled(n_rows, seed, stratify)
    fold_of_row = np.empty(n_rows, np.int64)
    fold_of_row[order] = np.arange(n_rows) % n_folds
    return [_split_of_mask(fold_of_row == fold) for fold in range(n_folds)]


def stratified_hold_out(
    n_rows: int, share: float, seed: Seed, stratify: np.ndarray | None = None
) -> Split:
    """A split that tests `share` of the rows; with `stratify`, about `share` of each class."""
    n_held = _held_count(n_rows, share)
    order = _shuffled(n_rows, seed, stratify)
    # The held-out rows are evenly spaced in `order`: one wherever `n_held_so_far` goes up.
    # For 2 of 6 rows that count is 0 0 0 1 1 1 2, so the third and the sixth are held out.
    n_held_so_far = np.arange(n_rows + 1) * n_held // n_rows
    is_held = np.empty(n_rows, bool)
    is_held[order] = np.diff(n_held_so_far) > 0
    return _split_of_mask(is_held)


def by_group(
    groups: np.ndarray, shares: Sequence[float], seed: Seed, stratify: np.ndarray | None = None
) -> list[Split]:
    """A split for each of `shares`, which add up to 1.

    The groups are dealt whole into *parts*, and each split tests one part. A part holds about its
    share of the rows and, with `stratify`, of each class.
    """
    _, group_of_row = np.unique(groups, return_inverse=True)
    n_groups = group_of_row.max() + 1
    n_parts = len(shares)
    if n_groups < n_parts:
        raise InputError(f"{n_groups} groups are too few for {n_parts} parts; lower n_folds")
    classes = np.zeros_like(group_of_row) if stratify is None else stratify
    sizes = _group_sizes(group_of_row, n_groups, classes)
    part_of_group = _deal_groups(sizes, np.array(shares), seed)
    part_of_row = part_of_group[group_of_row]
    return [_split_of_mask(part_of_row == part) for part in range(n_parts)]


def _group_sizes(group_of_row: np.ndarray, n_groups: int, classes: np.ndarray) -> np.ndarray:
    """(n_groups, n_classes + 1): the fraction of each class's rows that each group holds.

    The last column is the fraction of all rows that the group holds.
    """
    counts = np.zeros((n_groups, classes.max() + 1))
    np.add.at(counts, (group_of_row, classes), 1)
    fraction_of_each_class = counts / counts.sum(axis=0).clip(min=1)
    fraction_of_rows = counts.sum(axis=1) / len(group_of_row)
    return np.column_stack([fraction_of_each_class, fraction_of_rows])


def _deal_groups(sizes: np.ndarray, shares: np.ndarray, seed: Seed) -> np.ndarray:
    """(n_groups,): each group's part, chosen greedily to keep the parts near their shares.

    A part is the test rows of one split. `sizes` comes from `_group_sizes`.
    """
    n_groups, n_columns = sizes.shape
    n_parts = len(shares)
    # Large groups go first, when there is most room. The noise makes the parts differ by seed.
    noise = generator(seed, "groups").uniform(0.5, 1.5, n_groups)
    priority = sizes.max(axis=1) * noise
    order = np.argsort(-priority)

    filled = np.zeros((n_parts, n_columns))  # the summed sizes of each part's groups so far
    part_of_group = np.empty(n_groups, np.int64)
    for n_dealt, group in enumerate(order):
        size = sizes[group]
        # The parts are nearest their shares when the sum of filled² / share is least, so the group
        # goes to the part where it adds least to that sum. In each column, a part's square grows by
        #     (filled + size)² - filled² = (2 * filled + size) * size.
        growth_of_squares = (2 * filled + size) @ size  # (n_parts,): summed over the columns
        growth = growth_of_squares / shares
        n_left = n_groups - n_dealt
        if n_left <= n_parts:
            is_empty = filled[:, -1] == 0  # the last column is the fraction of all rows
            if n_left == is_empty.sum():  # the empty parts need all the groups that are left
                growth[~is_empty] = np.inf
        part = growth.argmin()
        part_of_group[group] = part
        filled[part] += size
    return part_of_group


def forward_in_time(times: np.ndarray, shares: Sequence[float]) -> list[Split]:
    """Splits that each test one period of time, and train on all earlier periods.

    The periods hold about these `shares` of the rows. The first period is never tested.
    """
    distinct_times, counts = np.unique(times, return_counts=True)
    n_periods = len(shares)
    if len(distinct_times) < n_periods:
        raise InputError(
            f"{len(distinct_times)} different times are too few for {n_periods - 1} folds; "
            "lower n_folds"
        )
    start_times = distinct_times[_period_starts(counts, shares)]
    period_of_row = start_times.searchsorted(times, side="right") - 1
    splits = []
    for period in range(1, n_periods):
        train = np.flatnonzero(period_of_row < period)
        test = np.flatnonzero(period_of_row == period)
        splits.append(Split(train, test))
    return splits


def _period_starts(counts: np.ndarray, shares: Sequence[float]) -> list[int]:
    """Where each period starts among the distinct times, given how many rows each time has."""
    n_rows = counts.sum()
    n_rows_before = np.cumsum(counts) - counts
    starts = [0]
    for share_before in np.cumsum(shares)[:-1]:
        n_wanted_before = share_before * n_rows
        nearest = _position_of_nearest(n_rows_before, n_wanted_before)
        # Leave at least one distinct time for the previous period, and for each one still to start.
        n_periods_left = len(shares) - len(starts)
        earliest = starts[-1] + 1
        latest = len(counts) - n_periods_left
        starts.append(int(np.clip(nearest, earliest, latest)))
    return starts


def _position_of_nearest(values: np.ndarray, target: float) -> int:
    distances = np.abs(values - target)
    return int(distances.argmin())


def hold_out(rows: np.ndarray, share: float, seed: Seed) -> Split:
    """A random split of `rows` that keeps their order. The number of test rows is rounded up."""
    order = generator(seed, "hold-out").permutation(len(rows))
    n_held = _held_count(len(rows), share)
    is_held = np.zeros(len(rows), bool)
    is_held[order[:n_held]] = True
    return Split(train=rows[~is_held], test=rows[is_held])


def hold_out_like_sklearn(n_rows: int, share: float, random_state: int) -> Split:
    """The rows that `train_test_split` gives, in the same order, to reproduce published scores."""
    order = np.random.RandomState(random_state).permutation(n_rows)
    n_held = _held_count(n_rows, share)
    return Split(train=order[n_held:], test=order[:n_held])


def _shuffled(n_rows: int, seed: Seed, stratify: np.ndarray | None) -> np.ndarray:
    """The row numbers in random order; with `stratify`, sorted by class and random within it."""
    order = generator(seed, "folds").permutation(n_rows)
    if stratify is None:
        return order
    labels = np.asarray(stratify)[order]
    return order[np.argsort(labels, kind="stable")]


def _split_of_mask(is_tested: np.ndarray) -> Split:
    return Split(train=np.flatnonzero(~is_tested), test=np.flatnonzero(is_tested))


def _held_count(n_rows: int, share: float) -> int:
    n_held = math.ceil(share * n_rows)
    if n_held >= n_rows:
        raise InputError(
            f"holding out {share:.3g} of {n_rows} rows leaves none to train on; "
            "hold out a smaller share"
        )
    return n_held
