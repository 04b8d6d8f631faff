"""Finding the rows that are totals of other rows.

Rows that share a label are totals if their numbers add up to the sum of all the other rows, which
are called the parts. That holds for a grand total, and for all the groups' subtotals together.
Totals at several levels add up to a multiple of the parts' sum. A word such as Total in the label
is no proof by itself, but with such a word the sums need to match only roughly.

Totals are found in rounds. `is_remaining` marks the rows that have a number and that no earlier
round took for totals.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

_MOST_ROUNDS = 4  # each round finds one kind of total, such as the rows labelled All ages

# What the totals add up to, as a multiple of the sum of the other rows.
_MULTIPLES = (1, 2, 3)
_FRACTIONS = (1 / 2, 1 / 3)  # for a grand total, where the other rows include subtotals
# The least share of a column's sum that totals can hold. At the smallest multiple, 1/3, they hold
# a quarter of it. The limit is a little lower, since the sums need not match exactly.
_LEAST_SHARE = 0.24
_FEWEST_PARTS = 1.5  # the fewest rows that a total may sum, on average

# How far the sums may differ, as a share of the totals' sum, with and without a word such as Total
# in the label. Published parts are often rounded, or withheld if they are small.
_TOLERANCE_WITH_WORD = 0.02
_TOLERANCE_WITHOUT_WORD = 1e-4

NEGLIGIBLE_CHANCE = 0.01  # a match counts if its chance of being an accident is below this
# A column whose parts have fewer distinct values than this is no evidence of totals. It may hold
# class weights, for example, which are chosen so that every class has the same sum.
_FEWEST_VALUES = 4
_MOST_DECIMALS = 6

NO_COLUMN = -1  # the position of labels that come from no single column

Numbers = dict[int, np.ndarray]  # each column's values, (n_rows,), by the column's position


class Labels(NamedTuple):
    """A label for each row. The rows that share any one label may be the totals."""

    codes: np.ndarray  # (n_rows,); each row's label, as a number from 0 up
    worded_codes: set[int]  # the codes whose label has a word for total
    position: int  # of the column that holds the labels, or NO_COLUMN


class Totals(NamedTuple):
    """A set of rows that are totals: the rows that have `code` in `labels`."""

    labels: Labels
    code: int
    summed: int  # the position of a column that adds up
    multiple: float  # the sum of the totals, divided by the sum of the parts

    @property
    def is_total(self) -> np.ndarray:
        return self.labels.codes == self.code

    @property
    def has_word(self) -> bool:
        return self.code in self.labels.worded_codes


class _Match(NamedTuple):
    """A column in which a set of rows adds up to the others."""

    summed: int  # the column's position
    multiple: float
    total: float  # the sum over the set of rows
    gap: float  # how far `total` is from `multiple` times the sum over the other rows


def find_totals(all_labels: list[Labels], numbers: Numbers) -> list[Totals]:
    """The sets of rows that are totals. Each set is taken out before the next is looked for."""
    is_remaining = have_a_number(numbers)
    found = []
    for _ in range(_MOST_ROUNDS):
        amounts = _amounts(numbers, is_remaining)
        n_tries = len(all_labels) * len(amounts)
        candidates: list[Totals] = []
        for labels in all_labels:
            candidates += _totals_by(labels, amounts, is_remaining, n_tries)
        if not candidates:
            break
        best = max(candidates, key=partial(_merit, is_remaining=is_remaining))
        found.append(best)
        is_remaining = is_remaining & ~best.is_total
    return found


def have_a_number(numbers: Numbers) -> np.ndarray:
    """For each row, whether any of the columns has a number in it."""
    is_missing = [np.isnan(values) for values in numbers.values()]
    return ~np.all(is_missing, axis=0)


def _amounts(numbers: Numbers, is_remaining: np.ndarray) -> Numbers:
    """The columns in which the positive numbers far outweigh the negative ones.

    Missing numbers, and the totals found in earlier rounds, are replaced by 0.
    """
    amounts = {}
    for position, values in numbers.items():
        filled = np.where(is_remaining & np.isfinite(values), values, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            sum_with_signs = filled.sum()
            sum_without_signs = np.abs(filled).sum()
            if sum_with_signs > sum_without_signs / 2:
                amounts[position] = filled
    return amounts


def _totals_by(
    labels: Labels, amounts: Numbers, is_remaining: np.ndarray, n_tries: int
) -> Iterator[Totals]:
    """The sets of rows, each with one label, whose numbers add up to those of the other rows.

    `n_tries` is how many combinations of a `Labels` and a column this round tests. The more there
    are, the likelier an accidental match is.
    """
    counts = np.bincount(labels.codes, weights=is_remaining)
    matches_by_code = defaultdict(list)
    for position, values in amounts.items():
        sums = np.bincount(labels.codes, weights=values)
        whole = sums.sum()
        is_large_enough = sums > _LEAST_SHARE * whole
        for code in np.flatnonzero(is_large_enough).tolist():
            has_word = code in labels.worded_codes
            tolerance = _TOLERANCE_WITH_WORD if has_word else _TOLERANCE_WITHOUT_WORD
            n_others = np.count_nonzero(is_remaining) - counts[code]
            for multiple in _possible_multiples(counts[code], n_others):
                sum_of_others = whole - sums[code]
                gap = abs(sums[code] - multiple * sum_of_others)
                if gap <= tolerance * sums[code]:
                    matches_by_code[code].append(_Match(position, multiple, sums[code], gap))

    for code, matches in matches_by_code.items():
        closest = min(matches, key=lambda match: match.gap / match.total)
        totals = Totals(labels, code, closest.summed, closest.multiple)
        if totals.has_word:
            yield totals
            continue
        is_part = is_remaining & ~totals.is_total
        chance_in_any_try = n_tries * _chance_of_accident(matches, amounts, is_part)
        if chance_in_any_try < NEGLIGIBLE_CHANCE:
            yield totals


def _possible_multiples(n_totals: float, n_others: float) -> list[float]:
    """The values that `Totals.multiple` can have, given that a total must sum several rows."""
    multiples: list[float] = list(_MULTIPLES)
    if n_totals == 1:
        multiples += _FRACTIONS
    n_parts_needed = _FEWEST_PARTS * n_totals
    # At a multiple of 2, say, each of the other rows is counted in two totals.
    return [multiple for multiple in multiples if multiple * n_others >= n_parts_needed]


def _chance_of_accident(matches: list[_Match], amounts: Numbers, is_part: np.ndarray) -> float:
    """A rough probability that all these matches would be as close as they are by accident."""
    chance = 1.0
    # A table may have copies of a column, so matches with the same total count only once.
    without_copies = {match.total: match for match in matches}
    for match in without_copies.values():
        parts = amounts[match.summed][is_part]
        if len(np.unique(parts)) >= _FEWEST_VALUES:
            spread_of_sum = parts.std() * np.sqrt(len(parts))
            # If the parts come in steps of 10, say, even an exact match counts as a gap of 10.
            gap = max(match.gap, step_of(parts))
            chance *= min(1.0, gap / spread_of_sum)
    return chance


def step_of(values: np.ndarray) -> float:
    """The largest number of which all the values are multiples, down to their sixth decimal."""
    scale = 10**_MOST_DECIMALS
    largest = np.abs(values).max()
    would_overflow = largest * scale >= np.iinfo(np.int64).max
    if would_overflow:
        return 1.0
    whole_numbers = np.round(values * scale).astype(np.int64)
    common_divisor = np.gcd.reduce(whole_numbers)
    return float(common_divisor / scale)


def _merit(totals: Totals, is_remaining: np.ndarray) -> tuple[bool, int]:
    """A sort key: sets with a word for total rank highest, then sets with more rows."""
    return totals.has_word, int(np.count_nonzero(totals.is_total & is_remaining))
