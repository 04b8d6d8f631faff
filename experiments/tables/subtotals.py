"""Finding single rows that are the sum of the rows just above or below them.

These need no common label: a region may head its states in one column of names.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.tables.totals import NEGLIGIBLE_CHANCE, Numbers, step_of

_COLUMNS_TO_SEARCH = 2  # the others only confirm
_LEAST_COVERED = 0.5  # the share of the rows that subtotals without a word must sum up
_LEAST_WORDED = 0.5  # the share of the rows with a word for total that must be sums
_ROUNDING = 1e-12  # of a column's sum
_LARGEST_AMOUNT = 1e24  # so that no sum overflows


class Subtotal(NamedTuple):
    row: int
    summed: int  # the position of a column that adds up


class _Runs(NamedTuple):
    """Rows from `starts` up to `stops` that add up to `rows`. Each field is (n_runs,)."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def find_subtotals(numbers: Numbers, is_left: np.ndarray, has_word: np.ndarray) -> list[Subtotal]:
    """The rows, among `is_left`, that are the sum of their neighbours, and not by accident."""
    rows = np.flatnonzero(is_left)
    filled = {position: np.nan_to_num(values[rows]) for position, values in numbers.items()}
    amounts = {position: values for position, values in filled.items() if _are_amounts(values)}
    n_tries = 2 * _COLUMNS_TO_SEARCH * len(rows)

    found: dict[int, int] = {}
    for position in list(amounts)[:_COLUMNS_TO_SEARCH]:
        for runs in _runs(amounts[position]):
            chances = _chances(runs, list(amounts.values()))
            is_unlikely = n_tries * chances < NEGLIGIBLE_CHANCE
            # Round numbers add up here and there. Real subtotals cover much of their table.
            n_covered = (runs.stops - runs.starts)[is_unlikely].sum()
            are_systematic = n_covered >= _LEAST_COVERED * len(rows)
            # Free text has a word for total here and there. Real labels mostly stand beside sums.
            is_worded = has_word[rows[runs.rows]]
            words_are_labels = is_worded.sum() >= _LEAST_WORDED * has_word[rows].sum()
            is_sure = (is_worded & words_are_labels) | (is_unlikely & are_systematic)
            for row in rows[runs.rows[is_sure]].tolist():
                found.setdefault(row, position)
    return [Subtotal(row, position) for row, position in sorted(found.items())]


def _are_amounts(values: np.ndarray) -> bool:
    return bool(values.any() and values.min() >= 0 and values.max() < _LARGEST_AMOUNT)


def _runs(values: np.ndarray) -> Iterator[_Runs]:
    """The runs that end just above a row and add up to it, then those that start just below."""
    sums = _running_sums(values)
    tolerance = _ROUNDING * sums[-1]
    rows = np.arange(len(values))
    # Such a run is where the running sum has changed by the row's own value.
    sums_at_starts = sums[:-1] - values
    sums_at_stops = sums[1:] + values
    starts = sums.searchsorted(sums_at_starts + tolerance, side="right") - 1
    stops = sums.searchsorted(sums_at_stops - tolerance)
    above = _Runs(rows, starts.clip(0, rows), rows)
    below = _Runs(rows, rows + 1, stops.clip(rows + 1, len(values)))
    for runs in (above, below):
        is_sum = _add_up(runs, values)
        yield _Runs(*(field[is_sum] for field in runs))


def _running_sums(values: np.ndarray) -> np.ndarray:
    """The sum of the values before each row, and of them all."""
    return np.append(0, np.cumsum(values))


def _add_up(runs: _Runs, values: np.ndarray) -> np.ndarray:
    """For each run, whether its row is its sum, and it has unequal parts above 0."""
    sums = _running_sums(values)
    gaps = sums[runs.stops] - sums[runs.starts] - values[runs.rows]
    n_positive = _running_sums(values > 0)
    has_parts = n_positive[runs.stops] - n_positive[runs.starts] > 1
    n_changes = _running_sums(values != np.roll(values, 1))
    second_rows = np.minimum(runs.starts + 1, runs.stops)
    are_unequal = n_changes[runs.stops] > n_changes[second_rows]
    return has_parts & are_unequal & (np.abs(gaps) <= _ROUNDING * sums[-1])


def _chances(runs: _Runs, columns: list[np.ndarray]) -> np.ndarray:
    """For each run, roughly how likely its columns are to add up by accident."""
    chances = np.ones(len(runs.rows))
    if len(runs.rows) == 0:
        return chances
    for index, values in enumerate(columns):
        is_sum = _add_up(runs, values)
        is_a_copy = any(np.array_equal(values, other) for other in columns[:index])
        if is_a_copy or not is_sum.any():
            continue
        # A running sum that grows by about 50 at a time hits 1 in 50 of the whole numbers.
        step = max(step_of(values), _ROUNDING * values.sum())
        mean_parts = values[runs.rows[is_sum]] / (runs.stops - runs.starts)[is_sum]
        chances[is_sum] *= np.minimum(1, step / mean_parts)
    return chances
