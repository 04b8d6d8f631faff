"""Each row's group, time and weight, and its values in the columns that are not learned from.

In this module, `cells` is one column: `cells.name` is the column's position in the table, and
`cells.index` holds the rows' line numbers.
"""

import numpy as np
import pandas as pd

from experiments.tables.columns import Column, Decoder
from experiments.tables.dates import DATE_PARTS, looks_like_date
from experiments.tables.numbers import EXACT_BELOW
from experiments.tables.texts import first_true
from mlcore.errors import InputError

_CELLS_CHECKED_FOR_DATES = 200
_FEWEST_DATES = 3  # a column with fewer distinct cells is not taken for dates


def read_groups(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    """Each row's group, as a number."""
    _, groups = decoder.decode(cells, as_categories=True)
    _refuse_missing(decoder, cells, groups, key="group")
    has_long_ids = np.abs(groups).max() >= EXACT_BELOW
    if has_long_ids:
        return _groups_of_long_ids(decoder, cells)
    return groups


def _groups_of_long_ids(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    """Each row's group, as the rank of its id among the distinct ids.

    The column is read again as text, since different long ids can be equal as floats.
    """
    position = cells.name
    frame = decoder.table.read(as_text={position}, decimal=decoder.numbers.table_decimal)
    text_cells = frame[position].loc[cells.index]
    _, codes = decoder.decode(text_cells, as_categories=True)
    # Sort by number first, to keep the ids in numeric order. The text's code breaks ties.
    numbers_and_codes = np.column_stack([cells.to_numpy(), codes])
    _, ranks = np.unique(numbers_and_codes, axis=0, return_inverse=True)
    return ranks.ravel().astype(float)


def read_times(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    """Each row's time. A number is taken as it is, and a date becomes days since 1970."""
    if holds_dates(cells):
        times = _elapsed_days(decoder, cells)
    else:
        column, times = decoder.decode(cells)
        if column.categories:
            # `holds_dates` misses some dates, such as 2021-03. Any other text is refused here.
            times = _elapsed_days(decoder, cells)
    _refuse_missing(decoder, cells, times, key="time")
    return times


def _elapsed_days(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    parts = decoder.decode_dates(cells)
    return parts[:, DATE_PARTS.index("elapsed")]


def _refuse_missing(decoder: Decoder, cells: pd.Series, values: np.ndarray, key: str) -> None:
    is_missing = np.isnan(values)
    if is_missing.any():
        source = decoder.table.source
        line = cells.index[first_true(is_missing)]
        name = decoder.table.names[cells.name]
        raise InputError(f"{source} line {line} has no {name}, which {key}= needs in every row")


def read_weights(decoder: Decoder, cells: pd.Series) -> np.ndarray:
    """Each row's weight. All weights must be 0 or more, and at least one must be above 0."""
    table = decoder.table
    name = table.names[cells.name]
    weights = decoder.decode_as(cells, Column(name))
    is_invalid = np.isnan(weights) | (weights < 0)
    if is_invalid.any():
        line = cells.index[first_true(is_invalid)]
        raise InputError(
            f"{table.source} line {line}: weights= needs a {name} of 0 or more in every row"
        )
    if not weights.any():
        raise InputError(f"{table.source} has no row with a {name} above 0")

    note = f"Fits and scores are weighted by {name}."
    n_weightless = np.count_nonzero(weights == 0)
    if n_weightless:
        note += f" Dropped rows of weight 0: {n_weightless:,}."
    table.notes["weights"] = note
    return weights


def numbers_or_codes(cells: pd.Series) -> np.ndarray:
    """Each cell's number, or in a column of text its pandas category code; NaN if it is empty."""
    if cells.dtype == float:
        return cells.to_numpy()
    return np.where(cells == "", np.nan, cells.array.codes)


def holds_dates(cells: pd.Series) -> bool:
    """Whether the column holds dates. Only its first cells count, and only those with a digit."""
    if cells.dtype == float:
        return False
    first_codes = np.unique(cells.array.codes[:_CELLS_CHECKED_FOR_DATES])
    first_cells = cells.array.categories[first_codes].tolist()
    texts = [text.strip() for text in first_cells if _has_digit(text)]
    if not texts:
        return False
    if not all(looks_like_date(text) for text in texts):
        return False
    return cells.nunique() >= _FEWEST_DATES


def _has_digit(text: str) -> bool:
    return any(character.isdigit() for character in text)
