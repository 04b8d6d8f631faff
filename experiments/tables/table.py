"""An opened table: its names and first rows, and a way to parse the rest."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from experiments.config.names import unknown
from experiments.config.table_keys import MAX_COLUMNS, ReadOptions
from mlcore.errors import InputError

SAMPLE_ROWS = 20  # the size of `Table.sample`, for a table that is not a text file

_IGNORED_IN_NAMES = re.compile(r"[\s_-]+")


class Block(NamedTuple):
    """Some consecutive rows of a table."""

    # The index holds line numbers, and the column labels are positions in the table.
    # Each column holds either floats or categorical text.
    frame: pd.DataFrame
    rows: Callable[[], Iterable[list[str]]]  # the cells as they are written
    csv: str | None = None  # the same rows as CSV text, if the file has one row per line

    def only(self, is_kept: np.ndarray) -> "Block":
        """The block with just these rows."""
        if is_kept.all():
            return self
        return Block(self.frame[is_kept], rows=lambda: compress(self.rows(), is_kept))


class Table(ABC):
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.options = options
        self.names: list[str] = []  # "0", "1", ... without a header
        self.sample: list[list[str]] = []  # the first rows
        self.separator = ""  # of a text file; a space stands for any run of white space
        self.row_labels: set[int] = set()  # the columns that the file declares to be an index
        self.nominal: set[int] = set()  # the columns that the file declares to be categories
        # By column, the texts (such as "1.125") of the cells that the file stores as numbers.
        self.stored_numbers: dict[int, set[str]] = {}
        self.notes: dict[str, str] = {}  # the choices made in reading the table, by subject

    @abstractmethod
    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        """The rows, a block at a time. The columns in `as_text` are not parsed as numbers.

        A column that is not all plain numbers is added to `as_text`, and is text in later blocks.
        """

    def read(self, as_text: set[int], decimal: str | None) -> pd.DataFrame:
        """All the blocks as one frame."""
        frames = [block.frame for block in self.blocks(as_text, decimal)]
        if any(_has_numbers_in(frame, as_text) for frame in frames):
            # A column turned out to be text only in a later block. Read it again, all as text.
            frames = [block.frame for block in self.blocks(as_text, decimal)]
        if len(frames) == 1:
            return frames[0]
        return _joined(frames, as_text)

    def are_stored_numbers(self, position: int, texts: np.ndarray) -> np.ndarray:
        """For each of a column's texts, whether the file holds it as a number.

        Python wrote such a text, so "." is its decimal mark even if the table's own is ",".
        """
        stored = self.stored_numbers.get(position)
        if not stored:
            return np.zeros(len(texts), bool)
        return np.array([text in stored for text in texts], bool)

    def find(self, names: Sequence[str]) -> int | None:
        """The position of the first of these names that the table has, or None.

        An exact match is preferred. Failing that, case, spaces, _ and - are ignored.
        """
        for name in names:
            if name in self.names:
                return self.names.index(name)
            wanted = _simplified(name)
            matches = [column for column in self.names if _simplified(column) == wanted]
            if len(matches) > 1:
                raise InputError(f"{name!r} could be any of the columns {matches} in {self.source}")
            if matches:
                return self.names.index(matches[0])
        return None

    def position(self, column: str | int, role: str) -> int:
        """The position of a column, given by name or else by number; -1 is the last."""
        counts_from_the_end = isinstance(column, int) and column < 0
        if not counts_from_the_end:
            found = self.find([str(column)])
            if found is not None:
                return found
        n_columns = len(self.names)
        if isinstance(column, int) and -n_columns <= column < n_columns:
            return column % n_columns
        if "," in str(column) and role != "target":
            raise InputError(f"there is no column {column!r}; for several, write {role}=[{column}]")
        raise unknown(f"{role} column", column, self.names)

    def _tidy_and_check(self) -> None:
        """Tidy `names`, and refuse a table that is too wide, has no rows, or repeats a name."""
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{self.source} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}"
            )
        if not self.sample:
            raise InputError(f"{self.source} has a header but no rows")
        self.names = [_tidy_name(name, position) for position, name in enumerate(self.names)]
        commonest_name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            fix = "rename them, or set header=False if it has no header"
            raise InputError(f"{self.source} has {count} columns named {commonest_name!r}; {fix}")


@contextmanager
def reading(source: str, options: ReadOptions) -> Iterator[None]:
    """Turn whatever goes wrong in reading `source` into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        examples = 'cp1252 for Excel\'s "CSV", utf-16 for its "Unicode Text"'
        raise InputError(
            f"{source} is not {options.encoding} text. "
            f"Set encoding= to what the file uses: {examples}"
        ) from None
    except ImportError as error:
        raise InputError(f"cannot read {source}: {error}; pip install {error.name}") from None
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise InputError(f"cannot read {source}: {error}") from None


def numbered_names(n_columns: int) -> list[str]:
    """The names of the columns of a table without a header: "0", "1", ..."""
    return [str(position) for position in range(n_columns)]


def text_positions(frame: pd.DataFrame) -> list[int]:
    """The positions of a block's columns that hold text, and not floats."""
    return [position for position, dtype in frame.dtypes.items() if dtype.kind != "f"]


def texts_of_numbers(cells: Iterable[object]) -> set[str]:
    """The texts of the cells that are floats or Decimals: [1.5, 2, "a"] gives {"1.5"}."""
    return {str(cell) for cell in cells if isinstance(cell, float | np.floating | Decimal)}


def _tidy_name(name: str, position: int) -> str:
    words = name.split()
    return " ".join(words) if words else f"Unnamed: {position}"


def _simplified(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)
    return _IGNORED_IN_NAMES.sub("", composed).casefold()


def _has_numbers_in(frame: pd.DataFrame, positions: set[int]) -> bool:
    """Whether any of the columns at these positions was parsed as numbers."""
    with_numbers = positions - set(text_positions(frame))
    return len(with_numbers) > 0


def _columns_by_position(frame: pd.DataFrame) -> dict[Any, Any]:
    return {position: cells.values for position, cells in frame.items()}


def _joined(frames: list[pd.DataFrame], as_text: set[int]) -> pd.DataFrame:
    """The frames one below another. The list is emptied, so that their memory is reused."""
    lines = np.concatenate([frame.index for frame in frames])
    # Each frame becomes a dict of its columns, since `pop` is slow on a wide DataFrame.
    blocks = [_columns_by_position(frame) for frame in frames]
    frames.clear()

    columns = {}
    for position in list(blocks[0]):
        pieces = [block.pop(position) for block in blocks]
        if position in as_text:
            columns[position] = union_categoricals(pieces)
        else:
            columns[position] = np.concatenate(pieces)
    return pd.DataFrame(columns, index=lines, copy=False)
