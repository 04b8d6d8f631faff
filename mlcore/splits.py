"""Splits into training and test rows. They depend on the seed and the data alone, never on the model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.seeding import Seed, generator


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def k_fold(
    n_rows: int, n_folds: int, seed: Seed, stratify: np.ndarray | None = None
) -> list[Split]:
    """(training rows, test rows) for each fold. Each row is tested once.

    With `stratify`, a label for each row, each class is spread over the folds as evenly as it can be.
    """
    if not 2 <= n_folds <= n_rows:
        raise InputError(f"n_folds must be from 2 to the number of rows, {n_rows}; got {n_folds}")
    fold_of = np.empty(n_rows, np.int64)
    fold_of[_shuffled(n_rows, seed, stratify)] = np.arange(n_rows) % n_folds
    return [_testing(fold_of == fold) for fold in range(n_folds)]


def stratified_hold_out(
    n_rows: int, share: float, seed: Seed, stratify: np.ndarray | None = None
) -> Split:
    is_held = np.empty(n_rows, bool)
    is_held[_shuffled(n_rows, seed, stratify)] = np.diff(
        np.arange(n_rows + 1) * _held_count(n_rows, share) // n_rows
    )
    return _testing(is_held)


def by_group(
    groups: np.ndarray, shares: Sequence[float], seed: Seed, stratify: np.ndarray | None = None
) -> list[Split]:
    """For each of `shares`, which add up to 1, a split that tests whole groups with about that share of each class."""
    _, group_of = np.unique(groups, return_inverse=True)
    n_groups, wanted = group_of.max() + 1, np.array(shares)
    if n_groups < len(shares):
        raise InputError(f"{n_groups} groups are too few for {len(shares)} parts; lower n_folds")
    counts = np.zeros((n_groups, 1 if stratify is None else stratify.max() + 1))
    np.add.at(counts, (group_of, 0 * group_of if stratify is None else stratify), 1)
    # Each group's share of each class, and of all rows.
    sizes = np.column_stack(
        [counts / counts.sum(axis=0).clip(min=1), counts.sum(axis=1) / len(groups)]
    )
    # Large groups go first, when there is most room. The noise lets each seed draw other parts.
    order = np.argsort(-sizes.max(axis=1) * generator(seed, "groups").uniform(0.5, 1.5, n_groups))
    filled, part_of = np.zeros((len(shares), sizes.shape[1])), np.empty(n_groups, np.int64)
    for n_left, group in zip(range(n_groups, 0, -1), order, strict=True):
        # How much each part would add to the squared distance from the wanted shares.
        growth = (2 * filled + sizes[group]) @ sizes[group] / wanted
        if n_left <= len(shares) and n_left == (is_empty := filled[:, -1] == 0).sum():
            growth[~is_empty] = np.inf
        part_of[group] = growth.argmin()
        filled[part_of[group]] += sizes[group]
    return [_testing(part_of[group_of] == part) for part in range(len(shares))]


def forward_in_time(times: np.ndarray, shares: Sequence[float]) -> list[Split]:
    """Cut the rows into periods of about these `shares`. Each but the first is tested, after training on all before."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < len(shares):
        raise InputError(
            f"{len(distinct)} different times are too few for {len(shares) - 1} folds; lower n_folds"
        )
    starts, before = [0], np.cumsum(counts) - counts
    for n_cut, share in enumerate(np.cumsum(shares)[:-1], 1):
        nearest = int(np.abs(before - share * len(times)).argmin())
        starts.append(min(max(nearest, starts[-1] + 1), len(distinct) - len(shares) + n_cut))
    period = distinct[starts].searchsorted(times, "right") - 1
    return [
        Split(np.flatnonzero(period < i), np.flatnonzero(period == i))
        for i in range(1, len(shares))
    ]


def hold_out(rows: np.ndarray, share: float, seed: Seed) -> Split:
    """(kept, held out), both in their given order. The held-out share is rounded up."""
    is_held = np.zeros(len(rows), bool)
    is_held[generator(seed, "hold-out").permutation(len(rows))[: _held_count(len(rows), share)]] = (
        True
    )
    return Split(rows[~is_held], rows[is_held])


def hold_out_like_sklearn(n_rows: int, share: float, random_state: int) -> Split:
    """The rows that `train_test_split` gives, in its order, to meet numbers published with it."""
    order = np.random.RandomState(random_state).permutation(n_rows)
    n_held = _held_count(n_rows, share)
    return Split(order[n_held:], order[:n_held])


def _shuffled(n_rows: int, seed: Seed, stratify: np.ndarray | None) -> np.ndarray:
    """The rows in random order, class after class."""
    order = generator(seed, "folds").permutation(n_rows)
    return (
        order if stratify is None else order[np.argsort(np.asarray(stratify)[order], kind="stable")]
    )


def _testing(is_tested: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))


def _held_count(n_rows: int, share: float) -> int:
    n_held = math.ceil(share * n_rows)
    if n_held >= n_rows:
        raise InputError(
            f"holding out {share:.3g} of {n_rows} rows leaves none to train on; hold out a smaller share"
        )
    return n_held
