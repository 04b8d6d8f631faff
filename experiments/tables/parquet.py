"""Reading a Parquet file. Numbers stay numbers, and a repeated text is converted only once."""

from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from experiments.config.table_keys import ReadOptions, check_size
from experiments.tables.table import SAMPLE_ROWS, Block, Table, numbered_names, reading

_BLOCK_CELLS = 2**21
_WHOLE_TABLE_CELLS = 2**28  # so large a block that the whole table is read at once
_LEAST_BYTES_PER_CELL = 2  # as text: a character and a separator
# Parquet stores a repeated text only once, so a small file can unpack to a huge table. Repeats
# count towards the size limit only in a column that has a text longer than this.
_SHORT_TEXT_BYTES = 50


class ParquetFile(Table):
    def __init__(self, source: str, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__(source, options)
        self._file = parquet.ParquetFile(file, read_dictionary=_text_columns(file))
        self._block_cells = _BLOCK_CELLS
        check_size(source, _least_unpacked_bytes(self._file.metadata))

        schema = self._file.schema_arrow
        # pandas stores an unnamed index under a name such as __index_level_0__.
        self._columns = [name for name in schema.names if not name.startswith("__index_level_")]
        pandas_metadata = schema.pandas_metadata or {}
        index_names = pandas_metadata.get("index_columns", [])
        self.row_labels = {
            position for position, name in enumerate(self._columns) if name in index_names
        }
        types = dict(zip(schema.names, schema.types, strict=True))
        self._can_hold_fractions = [_can_hold_fractions(types[name]) for name in self._columns]
        self.names = self._columns if options.header else numbered_names(len(self._columns))

        first_batch = next(self._batches(SAMPLE_ROWS), None)
        if first_batch is not None:
            self.sample = _rows(first_batch)
        self._tidy_and_check()

    def are_stored_numbers(self, position: int, texts: np.ndarray) -> np.ndarray:
        return np.full(len(texts), self._can_hold_fractions[position])

    def read(self, as_text: set[int], decimal: str | None) -> pd.DataFrame:
        self._block_cells = _WHOLE_TABLE_CELLS
        return super().read(as_text, decimal)

    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        first_line = 1
        n_text_bytes = 0
        with reading(self.source, self.options):
            block_rows = self._block_cells // len(self.names)
            for batch in self._batches(block_rows):
                n_text_bytes += sum(_bytes_of_long_texts(array) for array in batch.columns)
                check_size(self.source, n_text_bytes)
                yield Block(_frame(batch, as_text, first_line), rows=partial(_rows, batch))
                first_line += len(batch)

    def _batches(self, n_rows: int) -> Iterator[pa.RecordBatch]:
        return self._file.iter_batches(n_rows, columns=self._columns)


def _text_columns(file: IO[bytes]) -> list[str]:
    schema = parquet.ParquetFile(file).schema
    return [column.path for column in schema if column.physical_type == "BYTE_ARRAY"]


def _least_unpacked_bytes(metadata: parquet.FileMetaData) -> int:
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    uncompressed = sum(group.total_byte_size for group in groups)
    least_as_text = _LEAST_BYTES_PER_CELL * metadata.num_rows * metadata.num_columns
    return max(uncompressed, least_as_text)


def _bytes_of_long_texts(array: pa.Array) -> int:
    """The size of a column of text with every repeat written out; 0 if its texts are all short."""
    if not pa.types.is_dictionary(array.type):
        return 0
    lengths = compute.binary_length(array.dictionary).to_numpy(zero_copy_only=False)
    if lengths.max(initial=0) > _SHORT_TEXT_BYTES:
        codes = array.indices.drop_null().to_numpy()
        return int(lengths[codes].sum())
    return 0


def _frame(batch: pa.RecordBatch, as_text: set[int], first_line: int) -> pd.DataFrame:
    """The batch as a DataFrame. Each column that is not all plain numbers is added to `as_text`."""
    columns = {}
    for position, array in enumerate(batch.columns):
        numbers = None if position in as_text else _plain_numbers(array)
        if numbers is None:
            as_text.add(position)
            columns[position] = _as_text(array)
        else:
            columns[position] = numbers
    lines = pd.RangeIndex(first_line, first_line + len(batch))
    return pd.DataFrame(columns, index=lines, copy=False)


def _can_hold_fractions(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _plain_numbers(array: pa.Array) -> np.ndarray | None:
    """The cells as floats, or None if they are not numbers or any of them is infinite."""
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        return None
    numbers = array.to_numpy(zero_copy_only=False).astype(float, copy=False)
    return None if np.isinf(numbers).any() else numbers


def _as_text(array: pa.Array) -> pd.Categorical:
    is_extension = isinstance(array.type, pa.BaseExtensionType)  # such as a UUID
    if is_extension or pa.types.is_nested(array.type):  # Arrow cannot dictionary-encode these
        array = pa.array(_texts(array), pa.string())
    encoded = array.dictionary_encode()

    # A null becomes the index -1, which picks the empty text at the end.
    texts = np.array([*_texts(encoded.dictionary), ""], object)
    indices = encoded.indices.cast(pa.int32())
    text_index_of_row = indices.fill_null(-1).to_numpy()
    # Categories must be distinct, but `texts` has "" twice if the column has an empty text too.
    code_of_text, distinct = pd.factorize(texts)
    smallest_signed_type = np.min_scalar_type(-len(texts))
    row_codes = code_of_text.astype(smallest_signed_type)[text_index_of_row]
    return pd.Categorical.from_codes(row_codes, distinct, validate=False)


def _texts(array: pa.Array) -> list[str]:
    return ["" if value is None else str(value) for value in array.to_pylist()]


def _rows(batch: pa.RecordBatch) -> list[list[str]]:
    columns = [_texts(array) for array in batch.columns]
    rows = zip(*columns, strict=True)
    return [list(row) for row in rows]
