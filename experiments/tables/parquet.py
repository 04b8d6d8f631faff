"""A Parquet file. Its numbers never become text, and each distinct text is made once."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from experiments.config.table_keys import ReadOptions, check_size
from experiments.tables.table import Block, Table, reading


class ParquetFile(Table):
    block_cells = 2**21

    def __init__(self, source: str, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__(source, options)
        texts = [
            column.path
            for column in parquet.ParquetFile(file).schema
            if column.physical_type == "BYTE_ARRAY"
        ]
        self._file = parquet.ParquetFile(file, read_dictionary=texts)
        sizes, schema = self._file.metadata, self._file.schema_arrow
        unpacked = sum(
            sizes.row_group(group).total_byte_size for group in range(sizes.num_row_groups)
        )
        check_size(
            source, max(unpacked, 2 * sizes.num_rows * sizes.num_columns)
        )  # the least it takes as text
        self._columns = [name for name in schema.names if not name.startswith("__index_level_")]
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.row_labels = {position for position, name in enumerate(self._columns) if name in index}
        self.names = self._columns if options.header else list(map(str, range(len(self._columns))))
        self.sample = next(map(_rows, self._file.iter_batches(20, columns=self._columns)), [])
        self._check_names()

    def read(self, as_text: set[int], decimal: str | None) -> pd.DataFrame:
        self.block_cells = 2**28  # there are then no blocks to join
        return super().read(as_text, decimal)

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        first, n_bytes = 1, 0
        with reading(self.source, self.options):
            for batch in self._file.iter_batches(
                self.block_cells // len(self.names), columns=self._columns
            ):
                for array in filter(
                    lambda array: pa.types.is_dictionary(array.type), batch.columns
                ):
                    lengths = compute.binary_length(array.dictionary).to_numpy(zero_copy_only=False)
                    if lengths.max(initial=0) > 50:  # short texts cannot hide much
                        n_bytes += int(lengths[array.indices.drop_null().to_numpy()].sum())
                    check_size(self.source, n_bytes)
                columns = {
                    position: _column(array, position, as_text)
                    for position, array in enumerate(batch.columns)
                }
                index = pd.RangeIndex(first, first := first + len(batch))
                yield Block(pd.DataFrame(columns, index, copy=False), partial(_rows, batch))


def _texts(array: Any) -> list[str]:
    return ["" if value is None else str(value) for value in array.to_pylist()]


def _rows(batch: Any) -> list[list[str]]:
    return list(map(list, zip(*map(_texts, batch.columns), strict=True)))


def _column(array: Any, position: int, as_text: set[int]) -> Any:
    is_number = position not in as_text and (
        pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    )
    if (
        is_number
        and not np.isinf(
            numbers := array.to_numpy(zero_copy_only=False).astype(float, copy=False)
        ).any()
    ):
        return numbers
    as_text.add(position)
    array = (
        pa.array(_texts(array)) if pa.types.is_nested(array.type) else array
    ).dictionary_encode()
    codes, distinct = pd.factorize(np.array([*_texts(array.dictionary), ""], object))
    places = array.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(
        codes.astype(np.min_scalar_type(-len(codes)))[places], distinct, validate=False
    )
