"""Looking for totals in a table's columns, and saying how to leave them out.

A "condition" is a COLUMN=VALUE item that the advice offers for `drop_rows`. A cell is "worded" if
it has a word for total, such as "East Total". A row is "used" if it is learned from or scored.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.config.names import counted
from experiments.store.fields import Caution
from experiments.tables.dropped_rows import Condition, advice_to_drop, rows_matching
from experiments.tables.number_columns import NumberReader
from experiments.tables.subtotals import find_subtotals
from experiments.tables.table import Table, text_positions
from experiments.tables.texts import cleaned
from experiments.tables.total_words import is_word_for_total, may_be_total, names_a_total
from experiments.tables.totals import NO_COLUMN, Labels, Numbers, find_totals, have_a_number

_MOST_COLUMNS = 20  # at most this many columns of labels are checked, and as many of numbers
_MOST_WORK = 10**7  # a limit on n_rows * n_columns**2, so that a long table is checked quickly
_MOST_ROWS_FOR_SUBTOTALS = 200_000
_MOST_TEXTS = 20_000  # a column with more distinct texts is not searched for words for total

_MULTIPLE_IN_WORDS = {1: "", 2: "twice ", 3: "three times ", 1 / 2: "half ", 1 / 3: "a third of "}


class _Finding(NamedTuple):
    is_total: np.ndarray  # (n_rows,)
    evidence: str
    labels: Labels | None = None  # set if all these rows have the same label in one column


class _ExclusiveLabels(NamedTuple):
    """A column's labels that only totals have."""

    position: int
    is_matched: np.ndarray  # (n_rows,): whether the row has such a label
    first_rows: list[int]  # for each such label, the first row that has it


def check_totals(
    table: Table, reader: NumberReader, frame: pd.DataFrame, numeric: list[int], lines: pd.Index
) -> list[Caution]:
    """A warning if any of the used rows are totals; otherwise an empty list.

    A row that is called Total, but is not a sum, only adds a note to the table.

    `lines` are the line numbers of the used rows. `frame` also has the rows that lack a target,
    since they are part of the sums. `numeric` has the positions of the columns that are known to
    hold numbers, in the order in which to check them.
    """
    n_affordable_columns = math.isqrt(_MOST_WORK // len(frame))
    n_columns = min(_MOST_COLUMNS, max(2, n_affordable_columns))
    text_columns = set(text_positions(frame))
    float_positions = [position for position in frame.columns if position not in text_columns]
    all_number_positions = list(dict.fromkeys([*numeric, *float_positions]))  # without duplicates
    number_positions = all_number_positions[:n_columns]
    non_number_positions = sorted(text_columns.difference(numeric))[:n_columns]
    if not number_positions:
        return []

    numbers: Numbers = {
        position: reader.parse_leniently(frame[position]) for position in number_positions
    }
    # A number, such as an area's code, can label a row too.
    label_positions = [*non_number_positions, *sorted(number_positions)][:n_columns]
    all_labels = [_labels(table, frame[position]) for position in label_positions]
    worded = _worded_conditions(frame, non_number_positions)
    is_used = frame.index.isin(lines)

    has_word = _rows_with(frame, worded)
    findings = _findings(table, all_labels, numbers, has_word)
    conditions = []
    for finding in findings:
        candidate_labels = [finding.labels] if finding.labels else all_labels
        conditions += _conditions(frame, finding.is_total, candidate_labels, is_used)
    is_total = np.zeros(len(frame), bool)
    for condition in conditions:
        is_total |= rows_matching(table, frame, condition)

    lines_of_totals = frame.index[is_total & is_used]
    if len(lines_of_totals) > 0:
        return [_caution(table, lines_of_totals, findings[0].evidence, conditions)]
    _note_words(table, frame, worded, is_used)
    return []


def _findings(
    table: Table, all_labels: list[Labels], numbers: Numbers, has_word: np.ndarray
) -> list[_Finding]:
    findings = []
    is_remaining = have_a_number(numbers)  # rows are taken out as they are found to be totals
    # "East Total" and "West Total" are different labels. To check such rows as one set, add a
    # made-up column of labels, whose code is 1 in worded rows and 0 in the rest.
    by_word = Labels(has_word.astype(np.intp), worded_codes={1}, position=NO_COLUMN)
    for totals in find_totals([*all_labels, by_word], numbers):
        n_totals = int(np.count_nonzero(totals.is_total & is_remaining))
        rows = counted(n_totals, "row")
        name = table.names[totals.summed]
        multiple = _MULTIPLE_IN_WORDS[totals.multiple]
        evidence = f"{name} in {rows} comes to {multiple}its sum in all the others"
        labels = None if totals.labels is by_word else totals.labels
        findings.append(_Finding(totals.is_total, evidence, labels))
        is_remaining &= ~totals.is_total

    n_rows = len(is_remaining)
    is_short = n_rows <= _MOST_ROWS_FOR_SUBTOTALS
    subtotals = find_subtotals(numbers, is_remaining, has_word) if is_short else []
    if subtotals:
        subtotal_rows = [subtotal.row for subtotal in subtotals]
        is_total = np.zeros(n_rows, bool)
        is_total[subtotal_rows] = True
        name = table.names[subtotals[0].summed]
        evidence = f"{name} in such a row is the sum of the rows next to it"
        findings.append(_Finding(is_total, evidence))
    return findings


def _labels(table: Table, cells: pd.Series) -> Labels:
    if cells.dtype == float:
        codes, _ = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
        return Labels(codes, worded_codes=set(), position=cells.name)
    codes = cells.array.codes.astype(np.intp)
    if len(cells.cat.categories) > _MOST_TEXTS:
        return Labels(codes, worded_codes=set(), position=cells.name)

    # Clean the texts as `drop_rows` does, so that the advised setting matches these very rows.
    missing_words = table.options.missing_words
    texts = [cleaned(text, missing_words) or "" for text in cells.cat.categories.tolist()]
    new_codes, distinct = pd.factorize(np.array(texts, object))
    worded_codes = {code for code, text in enumerate(distinct) if may_be_total(text)}
    return Labels(new_codes[codes], worded_codes, position=cells.name)


def _worded_conditions(frame: pd.DataFrame, positions: list[int]) -> list[Condition]:
    """A condition for each distinct text in these columns that has a word for total."""
    conditions = []
    for position in positions:
        cells = frame[position]
        if len(cells.cat.categories) <= _MOST_TEXTS:
            texts = cells.unique().tolist()
            conditions += [Condition(position, text) for text in texts if names_a_total(text)]
    return conditions


def _rows_with(frame: pd.DataFrame, conditions: list[Condition]) -> np.ndarray:
    """For each row, whether it has the exact text of any of the conditions."""
    is_match = np.zeros(len(frame), bool)
    for position in {condition.position for condition in conditions}:
        texts = [condition.value for condition in conditions if condition.position == position]
        is_match |= frame[position].isin(texts).to_numpy()
    return is_match


def _conditions(
    frame: pd.DataFrame, is_total: np.ndarray, all_labels: list[Labels], is_used: np.ndarray
) -> list[Condition]:
    """A few conditions that match as many of the totals as possible, and no other used row.

    Each round takes the column whose labels match the most totals that are not matched yet.
    """
    conditions: list[Condition] = []
    is_unmatched = is_total
    is_data = is_used & ~is_total
    while True:
        choices = [_exclusive_labels(labels, is_unmatched, is_data) for labels in all_labels]
        best = max(choices, key=_most_rows_by_fewest_labels)
        if not best.first_rows:
            return conditions
        conditions += [_condition(frame, best.position, row) for row in best.first_rows]
        is_unmatched = is_unmatched & ~best.is_matched


def _most_rows_by_fewest_labels(choice: _ExclusiveLabels) -> tuple[int, int]:
    return int(choice.is_matched.sum()), -len(choice.first_rows)


def _exclusive_labels(
    labels: Labels, is_total: np.ndarray, is_data: np.ndarray
) -> _ExclusiveLabels:
    """The labels in one column that some totals have, and no row of ordinary data has."""
    codes_of_data_rows = labels.codes[is_data]
    is_matched = is_total & ~np.isin(labels.codes, codes_of_data_rows)
    rows = np.flatnonzero(is_matched)
    _, first_of_each_label = np.unique(labels.codes[rows], return_index=True)
    first_rows = sorted(rows[first_of_each_label].tolist())
    return _ExclusiveLabels(labels.position, is_matched, first_rows)


def _caution(table: Table, lines: pd.Index, evidence: str, conditions: list[Condition]) -> Caution:
    message = (
        f"the table seems to have {counted(len(lines), 'row')} of totals, "
        f"first at line {lines[0]}: {evidence}. Totals are learned from and scored like any row. "
        f"To leave them out, set {advice_to_drop(table, conditions)}"
    )
    columns = dict.fromkeys(table.names[condition.position] for condition in conditions)
    return Caution("totals", list(columns), message)


def _condition(frame: pd.DataFrame, position: int, row: int) -> Condition:
    cell = frame[position].iloc[row]
    if isinstance(cell, str):
        return Condition(position, cell)
    if np.isnan(cell):
        return Condition(position, "")
    number = repr(float(cell)).removesuffix(".0")
    return Condition(position, number)


def _note_words(
    table: Table, frame: pd.DataFrame, worded: list[Condition], is_used: np.ndarray
) -> None:
    """Note rows that are called Total but were not seen to be sums, such as a row of means."""
    for condition in worded:
        if not is_word_for_total(condition.value):
            continue
        lines = frame.index[rows_matching(table, frame, condition) & is_used]
        if len(lines) > 0:
            table.notes["total"] = (
                f"Rows with {condition.value!r} in {table.names[condition.position]}: "
                f"{len(lines):,}, first at line {lines[0]}. They were not seen to be sums, and are "
                f"read as data; {advice_to_drop(table, [condition])} leaves them out."
            )
            return
