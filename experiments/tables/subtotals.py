"""Finding single rows that are the sum of the rows just above or below them.

Such subtotals need no label in common: a region's row may simply stand above its states' rows.
A "run" is the stretch of consecutive rows that a subtotal adds up. A row is "worded" if its label
has a word for total. A column of "amounts" has no negative numbers, and is not all zeros.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.tables.totals import NEGLIGIBLE_CHANCE, Numbers, step_of

_COLUMNS_TO_SEARCH = 2  # runs are searched for in these; the other columns only confirm them
_LEAST_COVERED = 0.5  # unworded subtotals count only if their runs cover this share of the rows
_LEAST_WORDED = 0.5  # words for total are trusted only if this share of the worded rows are sums
_ROUNDING = 1e-12  # the rounding error that is allowed, as a share of a column's sum
_LARGEST_AMOUNT = 1e24  # so that no sum overflows


class Subtotal(NamedTuple):
    row: int
    summed: int  # the position of a column that adds up


class _Runs(NamedTuple):
    """Possible subtotals. Each field is (n_runs,).

    In run i, the row `rows[i]` may be the sum of the rows in `range(starts[i], stops[i])`.
    """

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def find_subtotals(
    numbers: Numbers, is_remaining: np.ndarray, has_word: np.ndarray
) -> list[Subtotal]:
    """The rows that are the sum of their neighbours, and not by accident.

    Only the rows that `is_remaining` marks are looked at: those that have a number and are not
    already known to be totals. `has_word` marks the worded rows.
    """
    rows = np.flatnonzero(is_remaining)
    filled = {position: np.nan_to_num(values[rows]) for position, values in numbers.items()}
    amounts = {position: values for position, values in filled.items() if _are_amounts(values)}
    n_tries = 2 * _COLUMNS_TO_SEARCH * len(rows)  # each row has two runs: above and below

    found: dict[int, int] = {}  # for each subtotal's row, the first column that added up
    for position in list(amounts)[:_COLUMNS_TO_SEARCH]:
        for runs in _runs(amounts[position]):
            chances = _chances(runs, list(amounts.values()))
            is_significant = n_tries * chances < NEGLIGIBLE_CHANCE

            # Round numbers sometimes add up by accident. Real subtotals cover much of their table.
            run_lengths = runs.stops - runs.starts
            n_covered = run_lengths[is_significant].sum()
            are_systematic = n_covered >= _LEAST_COVERED * len(rows)

            # Free text may say "total" by chance, so trust the word only if it mostly marks sums.
            sum_rows = rows[runs.rows]  # as indices in the whole table
            is_worded = has_word[sum_rows]
            n_worded_sums = is_worded.sum()
            n_worded_rows = has_word[rows].sum()
            words_are_labels = n_worded_sums >= _LEAST_WORDED * n_worded_rows

            is_sure = (is_worded & words_are_labels) | (is_significant & are_systematic)
            for row in sum_rows[is_sure].tolist():
                found.setdefault(row, position)
    return [Subtotal(row, position) for row, position in sorted(found.items())]


def _are_amounts(values: np.ndarray) -> bool:
    """Whether the values are not all 0, and none of them is negative or huge."""
    return bool(values.any() and values.min() >= 0 and values.max() < _LARGEST_AMOUNT)


def _runs(values: np.ndarray) -> Iterator[_Runs]:
    """Yield the runs that lie above their subtotal, then the runs that lie below it."""
    sums = _running_sums(values)
    tolerance = _ROUNDING * sums[-1]
    rows = np.arange(len(values))
    # From a run's start to its stop, the running sum must grow by the value in the subtotal's row.
    sums_before_rows = sums[:-1]
    sums_through_rows = sums[1:]
    sums_at_starts = sums_before_rows - values  # of the runs above
    sums_at_stops = sums_through_rows + values  # of the runs below
    starts = sums.searchsorted(sums_at_starts + tolerance, side="right") - 1
    stops = sums.searchsorted(sums_at_stops - tolerance)
    above = _Runs(rows, starts=starts.clip(0, rows), stops=rows)
    below = _Runs(rows, starts=rows + 1, stops=stops.clip(rows + 1, len(values)))
    for runs in (above, below):
        is_sum = _is_sum_of_run(runs, values)
        yield _Runs(runs.rows[is_sum], runs.starts[is_sum], runs.stops[is_sum])


def _running_sums(values: np.ndarray) -> np.ndarray:
    """The sum of the values before each row, and then of all: [3, 4] gives [0, 3, 7]."""
    return np.append(0, np.cumsum(values))


def _is_sum_of_run(runs: _Runs, values: np.ndarray) -> np.ndarray:
    """For each run, whether its values add up to the value in its subtotal's row.

    A run does not count if all its values are equal, or if fewer than two of them are above 0.
    """
    sums = _running_sums(values)
    gaps = sums[runs.stops] - sums[runs.starts] - values[runs.rows]
    is_sum = np.abs(gaps) <= _ROUNDING * sums[-1]

    positives_before = _running_sums(values > 0)
    has_several_parts = positives_before[runs.stops] - positives_before[runs.starts] > 1

    differs_from_previous = values != np.roll(values, 1)
    changes_before = _running_sums(differs_from_previous)
    # A run's first row is skipped, since its previous row is outside the run.
    second_rows = np.minimum(runs.starts + 1, runs.stops)
    are_unequal = changes_before[runs.stops] > changes_before[second_rows]
    return has_several_parts & are_unequal & is_sum


def _chances(runs: _Runs, columns: list[np.ndarray]) -> np.ndarray:
    """For each run, roughly how likely its columns are to add up by accident."""
    chances = np.ones(len(runs.rows))
    if len(runs.rows) == 0:
        return chances
    for index, values in enumerate(columns):
        is_sum = _is_sum_of_run(runs, values)
        earlier_columns = columns[:index]
        is_a_copy = any(np.array_equal(values, earlier) for earlier in earlier_columns)
        if is_a_copy or not is_sum.any():
            continue
        resolution = max(step_of(values), _ROUNDING * values.sum())
        subtotals = values[runs.rows[is_sum]]
        run_lengths = runs.stops[is_sum] - runs.starts[is_sum]
        run_means = subtotals / run_lengths
        # For example, a running sum of whole numbers (resolution 1) that are 50 on average
        # hits a given number with a chance of 1 in 50.
        chances[is_sum] *= np.minimum(1, resolution / run_means)
    return chances
