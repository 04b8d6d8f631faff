"""A DataFrame as a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from experiments.config.table_keys import ReadOptions
from experiments.tables.table import Block, Table


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        super().__init__("the DataFrame", options)
        self._frame, self.names = (
            frame,
            list(map(str, frame.columns if options.header else range(frame.shape[1]))),
        )
        self.sample = [list(map(str, row)) for row in frame[:20].to_numpy(object)]
        self._check_names()

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        columns = {}
        for position, (_, cells) in enumerate(self._frame.items()):
            is_number = position not in as_text and cells.dtype.kind in "iuf"
            if is_number and not np.isinf(numbers := cells.to_numpy(float, na_value=np.nan)).any():
                columns[position] = numbers
            else:
                columns[position] = pd.Categorical(
                    np.where(cells.isna(), "", list(map(str, cells.astype(object))))
                )
        yield Block(pd.DataFrame(columns, range(1, len(self._frame) + 1)), list)
