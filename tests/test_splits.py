"""Splits have the shares asked for, and none leaks a row, a group or the future."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from experiments.evaluation.options import CrossValidation
from experiments.evaluation.splits import make_splits
from experiments.tables.dataset import Dataset
from mlcore import InputError
from mlcore.splits import (
    by_group,
    forward_in_time,
    hold_out,
    hold_out_like_sklearn,
    k_fold,
    stratified_hold_out,
)

UNEVEN_CLASSES = np.repeat([0, 1], [80, 23])

# 100 groups of 5 to 14 rows. Every tenth group is of class 1.
GROUP_SIZES = np.random.default_rng(0).integers(5, 15, size=100)
GROUPS = np.repeat(np.arange(100), GROUP_SIZES)
GROUPED_CLASSES = np.where(GROUPS % 10 == 0, 1, 0)
FIFTHS = [0.2] * 5


def skewed_labels(random, n_labels, n_rows):
    """Draw a group or a time for each row, from `range(n_labels)`. Low values are commoner."""
    if n_labels is None:
        return None
    return np.floor(n_labels * random.random(n_rows) ** 3)


def may_be_refused(data, options):
    """Whether `make_splits` has a valid reason to refuse this table with these options."""
    n_rows = len(data.y)
    if n_rows < 10:
        return True
    if data.times is not None and data.groups is not None:
        return True

    # A unit is what a split keeps whole: a time, a group or a row.
    if data.times is not None:
        n_units = len(set(data.times))
    elif data.groups is not None:
        n_units = len(set(data.groups))
    else:
        n_units = n_rows

    if options.holdout:
        return n_units < 2
    if data.times is not None:
        return n_units < options.n_folds + 1  # the first period is only trained on
    return n_units < options.n_folds


def assert_no_leak(data, split):
    train, test = split
    assert len(train) > 0
    assert len(test) > 0
    assert set(train).isdisjoint(test)
    if data.groups is not None:
        assert set(data.groups[train]).isdisjoint(data.groups[test])
    if data.times is not None:
        assert data.times[train].max() < data.times[test].min()


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 80),
    n_groups=st.sampled_from([None, 2, 7, 200]),
    n_times=st.sampled_from([None, 3, 12, 1000]),
    n_folds=st.integers(2, 6),
    holdout=st.sampled_from([None, 0.01, 0.3, 0.9]),
    repeats=st.integers(1, 3),
    stratify=st.booleans(),
)
def test_no_split_leaks(seed, n_rows, n_groups, n_times, n_folds, holdout, repeats, stratify):
    random = np.random.default_rng(seed)
    groups = skewed_labels(random, n_groups, n_rows)
    times = skewed_labels(random, n_times, n_rows)
    y = random.integers(3, size=n_rows)
    if times is not None:
        repeats = 1
    # A table without features, whose target "y" has the classes 0, 1 and 2.
    data = Dataset("made", [], np.empty((n_rows, 0)), "y", y, [0, 1, 2], groups=groups, times=times)
    options = CrossValidation(n_folds=n_folds, holdout=holdout, repeats=repeats, stratify=stratify)
    try:
        splits = make_splits(data, options, seed)
    except InputError:
        assert may_be_refused(data, options)
        return

    splits_per_repeat = 1 if holdout else n_folds
    assert len(splits) == repeats * splits_per_repeat
    for split in splits:
        assert_no_leak(data, split)
    tested_rows = np.concatenate([split.test for split in splits])
    tests_of_each_row = np.bincount(tested_rows, minlength=n_rows)
    assert tests_of_each_row.max() <= repeats
    if holdout is None and times is None:
        assert tests_of_each_row.min() == repeats


@pytest.mark.parametrize("stratify", [None, UNEVEN_CLASSES], ids=["plain", "stratified"])
def test_k_fold_tests_each_row_once_in_folds_of_even_size(stratify):
    all_rows = list(range(len(UNEVEN_CLASSES)))
    folds = k_fold(len(all_rows), n_folds=10, seed="Seed", stratify=stratify)
    tested_rows = np.concatenate([fold.test for fold in folds])
    assert sorted(tested_rows) == all_rows
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == all_rows
    assert {len(fold.test) for fold in folds} == {10, 11}  # 103 rows in 10 folds


def test_only_stratified_folds_spread_a_class_evenly():
    def counts_of_rare_class(stratify):
        folds = k_fold(len(UNEVEN_CLASSES), n_folds=10, seed="Seed", stratify=stratify)
        return {UNEVEN_CLASSES[fold.test].sum() for fold in folds}

    assert counts_of_rare_class(stratify=UNEVEN_CLASSES) == {2, 3}  # 23 rows in 10 folds
    assert counts_of_rare_class(stratify=None) != {2, 3}


@pytest.mark.parametrize("n_folds", [2, 5])
def test_there_may_be_as_few_as_two_folds_or_as_many_as_rows(n_folds):
    assert len(k_fold(n_rows=5, n_folds=n_folds, seed=0)) == n_folds


def test_more_folds_than_rows_are_refused():
    with pytest.raises(InputError, match="n_folds"):
        k_fold(n_rows=5, n_folds=6, seed=0)


def test_a_hold_out_rounds_its_share_up_and_loses_no_row():
    train, test = hold_out(np.arange(1000), share=1 / 3, seed=0)
    assert len(test) == 334
    assert sorted([*train, *test]) == list(range(1000))


def test_hold_out_like_sklearn_gives_the_rows_of_train_test_split_in_the_same_order():
    train, test = train_test_split(np.arange(506), test_size=1 / 3, random_state=42)
    ours = hold_out_like_sklearn(n_rows=506, share=1 / 3, random_state=42)
    assert ours.train.tolist() == train.tolist()
    assert ours.test.tolist() == test.tolist()


def test_holding_out_every_row_is_refused():
    with pytest.raises(InputError, match="none to train"):
        hold_out(np.arange(2), share=0.9, seed=0)


def test_a_stratified_hold_out_has_its_share_of_each_class():
    y = np.repeat([0, 1], [90, 10])
    for seed in range(9):
        split = stratified_hold_out(len(y), share=0.2, seed=seed, stratify=y)
        test_rows_per_class = np.bincount(y[split.test])
        assert test_rows_per_class.tolist() == [18, 2]  # a fifth of 90 and of 10


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_spread_by_size_and_class(seed):
    splits = by_group(GROUPS, FIFTHS, seed, stratify=GROUPED_CLASSES)
    assert len(splits) == 5
    for split in splits:
        is_rare = GROUPED_CLASSES[split.test] == 1
        rare_rows = split.test[is_rare]
        rare_groups = set(GROUPS[rare_rows])
        assert len(rare_groups) == 2  # a fifth of the ten groups of class 1
        assert len(split.test) / len(GROUPS) == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("seed", range(5))
def test_groups_fill_unequal_shares(seed):
    _, smaller = by_group(GROUPS, [0.7, 0.3], seed)
    assert len(smaller.test) / len(GROUPS) == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize("seed", range(5))
def test_another_seed_tests_other_groups(seed):
    splits = by_group(GROUPS, FIFTHS, seed, stratify=GROUPED_CLASSES)
    other_splits = by_group(GROUPS, FIFTHS, seed + 1, stratify=GROUPED_CLASSES)
    assert set(splits[0].test) != set(other_splits[0].test)


def test_each_period_of_a_split_by_time_holds_its_share_of_the_rows():
    latest_first = np.arange(60.0)[::-1]
    times = np.repeat(latest_first, 2)  # 120 rows, so 30 in each period
    splits = forward_in_time(times, shares=[0.25] * 4)
    assert [len(split.train) for split in splits] == [30, 60, 90]
    assert [len(split.test) for split in splits] == [30, 30, 30]


@pytest.mark.parametrize("rows_by_time", [[97, 1, 1, 1], [1, 1, 1, 97]])
def test_no_period_is_empty_even_if_most_rows_have_the_same_time(rows_by_time):
    times = np.repeat([0, 1, 2, 3], rows_by_time)
    splits = forward_in_time(times, shares=[0.25] * 4)
    tested_times = [set(times[split.test]) for split in splits]
    assert tested_times == [{1}, {2}, {3}]  # time 0 is only trained on
