"""No split leaks a row, a group or the future."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.evaluation.options import CrossValidation
from experiments.evaluation.splits import make_splits
from experiments.tables.dataset import Dataset
from mlcore import InputError
from mlcore.splits import by_group, forward_in_time, stratified_hold_out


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
    groups, times = (n and np.floor(n * random.random(n_rows) ** 3) for n in (n_groups, n_times))
    y, repeats = random.integers(3, size=n_rows), 1 if n_times else repeats
    data = Dataset("made", [], np.empty((n_rows, 0)), "y", y, [0, 1, 2], groups=groups, times=times)
    options = CrossValidation(n_folds=n_folds, holdout=holdout, repeats=repeats, stratify=stratify)
    try:
        splits = make_splits(data, options, seed)
    except InputError:
        n_units = len(set(times if n_times else groups if n_groups else range(n_rows)))
        assert (
            (n_times and n_groups)
            or n_units < (2 if holdout else n_folds + bool(n_times))
            or n_rows < 10
        )
        return
    assert len(splits) == repeats * (1 if holdout else n_folds)
    for train, test in splits:
        assert len(train) and len(test) and not set(train) & set(test)
        assert groups is None or not set(groups[train]) & set(groups[test])
        assert times is None or times[train].max() < times[test].min()
    n_tests = np.bincount(np.concatenate([test for _, test in splits]), minlength=n_rows)
    assert n_tests.max() <= repeats and (holdout or n_times or n_tests.min() == repeats)


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_spread_by_size_and_class(seed):
    groups = np.repeat(np.arange(100), np.random.default_rng(0).integers(5, 15, 100))
    y = (groups % 10 == 0).astype(int)
    tests = [test for _, test in by_group(groups, [0.2] * 5, seed, y)]
    assert [len(set(groups[test][y[test] == 1])) for test in tests] == [2] * 5
    assert [len(test) / len(y) for test in tests] == pytest.approx([0.2] * 5, abs=0.015)
    assert len(by_group(groups, [0.7, 0.3], seed)[1].test) / len(y) == pytest.approx(0.3, abs=0.015)
    assert set(tests[0]) != set(by_group(groups, [0.2] * 5, seed + 1, y)[0].test)


def test_periods_and_hold_outs_have_their_shares():
    splits = forward_in_time(np.arange(120.0)[::-1] // 2, [0.25] * 4)
    assert [(len(train), len(test)) for train, test in splits] == [(30, 30), (60, 30), (90, 30)]
    y = np.array([0] * 90 + [1] * 10)
    assert all(
        np.bincount(y[stratified_hold_out(100, 0.2, seed, y).test]).tolist() == [18, 2]
        for seed in range(9)
    )
