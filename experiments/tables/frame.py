"""A DataFrame as a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.config.table_keys import ReadOptions
from experiments.tables.table import SAMPLE_ROWS, Block, Table, numbered_names, texts_of_numbers


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        super().__init__("the DataFrame", options)
        self._frame = frame
        if options.header:
            self.names = [str(name) for name in frame.columns]
        else:
            self.names = numbered_names(len(frame.columns))
        first_rows = frame[:SAMPLE_ROWS].to_numpy(object)
        self.sample = [[str(cell) for cell in row] for row in first_rows]
        self._tidy_and_check()

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        columns = {}
        for position, (_, cells) in enumerate(self._frame.items()):
            numbers = None if position in as_text else _plain_numbers(cells)
            if numbers is None:
                self.stored_numbers[position] = texts_of_numbers(cells.astype(object))
                columns[position] = _as_text(cells)
            else:
                columns[position] = numbers
        lines = range(1, len(self._frame) + 1)
        yield Block(pd.DataFrame(columns, index=lines), rows=lambda: [])


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """The cells as floats, or None if they are of another type or one is infinite."""
    if cells.dtype.kind not in "iuf":  # signed and unsigned integers, and floats
        return None
    numbers = cells.to_numpy(float, na_value=np.nan)
    return None if np.isinf(numbers).any() else numbers


def _as_text(cells: pd.Series) -> pd.Categorical:
    texts = [str(cell) for cell in cells.astype(object)]
    return pd.Categorical(np.where(cells.isna(), "", texts))
