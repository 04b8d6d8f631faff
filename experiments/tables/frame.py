"""A DataFrame as a table."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from experiments.config.table_keys import ReadOptions
from experiments.tables.table import SAMPLE_ROWS, Block, Table, numbered_names, texts_of_numbers

_KINDS_OF_NUMBER = ("integer", "floating", "mixed-integer-float")  # as `infer_dtype` names them


class FrameTable(Table):
    """A Table whose cells are already in a DataFrame.

    `lines`, if given, holds each row's line in the file that the frame was read from.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        options: ReadOptions,
        source: str = "the DataFrame",
        lines: Sequence[int] | None = None,
    ) -> None:
        super().__init__(source, options)
        self._frame = frame
        row_numbers = range(1, len(frame) + 1)
        self._lines = lines if lines else row_numbers
        if options.header:
            self.names = [str(name) for name in frame.columns]
        else:
            self.names = numbered_names(len(frame.columns))
        self.sample = _rows(frame[:SAMPLE_ROWS])
        self._tidy_and_check()

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        columns = {}
        for position, (_, cells) in enumerate(self._frame.items()):
            numbers = None if position in as_text else _plain_numbers(cells)
            if numbers is None:
                # The column becomes text, so remember which of its cells were floats or Decimals.
                self.stored_numbers[position] = texts_of_numbers(cells.astype(object))
                columns[position] = _as_text(cells)
            else:
                columns[position] = numbers
        yield Block(pd.DataFrame(columns, index=self._lines), rows=partial(_rows, self._frame))


def _rows(frame: pd.DataFrame) -> list[list[str]]:
    """Each row's cells as text; a missing cell is empty."""
    objects = frame.astype(object)
    cells = objects.where(frame.notna(), other="").to_numpy()
    return [[str(cell) for cell in row] for row in cells]


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """The cells as floats, or None if they are not numbers or any of them is infinite."""
    if infer_dtype(cells) not in _KINDS_OF_NUMBER:
        return None
    numbers = cells.to_numpy(float, na_value=np.nan)
    return None if np.isinf(numbers).any() else numbers


def _as_text(cells: pd.Series) -> pd.Categorical:
    texts = [str(cell) for cell in cells.astype(object)]
    return pd.Categorical(np.where(cells.isna(), "", texts))
