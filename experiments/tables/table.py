"""An opened table: its names and first rows, and a way to parse the rest."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from experiments.config.names import unknown
from experiments.config.table_keys import MAX_COLUMNS, ReadOptions
from mlcore.errors import InputError


class Block(NamedTuple):
    frame: pd.DataFrame  # indexed by line; each column is floats, or categorical text
    rows: Callable[[], Iterable[list[str]]]  # the cells as they are written
    csv: str | None = None  # those rows, a line each, where the file has them so already


class Table(ABC):
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.names: list[str] = []  # "0", "1", ... without a header
        self.sample: list[list[str]] = []  # the first rows
        self.separator = ""  # of a text file; a space stands for any run of white space
        self.row_labels, self.nominal = (
            set[int](),
            set[int](),
        )  # the columns that the file declares to be such
        self.notes: dict[str, str] = {}  # the choices made in reading it, one to a subject

    @abstractmethod
    def blocks(self, as_text: set[int], decimal: str | None) -> Iterator[Block]:
        """A column that is not all plain numbers joins `as_text`, from that block on."""

    def _check_names(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{self.source} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}"
            )
        if not self.sample:
            raise InputError(f"{self.source} has a header but no rows")
        self.names = [
            " ".join(name.split()) or f"Unnamed: {position}"
            for position, name in enumerate(self.names)
        ]
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            fix = "rename them, or set header=False if it has no header"
            raise InputError(f"{self.source} has {count} columns named {name!r}; {fix}")

    def read(self, as_text: set[int], decimal: str | None) -> pd.DataFrame:
        blocks = [block.frame for block in self.blocks(as_text, decimal)]
        if any(
            block[position].dtype == float for block in blocks for position in as_text
        ):  # words came after the first block
            blocks = [block.frame for block in self.blocks(as_text, decimal)]
        if (last := "".join(map(str, blocks[-1][0].tail(1))).strip()).lower().rstrip("s:") in (
            "total",
            "grand total",
        ):
            self.notes["total"] = (
                f"The last row starts with {last!r} and is read as data; delete it if it is a sum."
            )
        if len(blocks) == 1:
            return blocks[0]
        join: Any = {p: union_categoricals if p in as_text else np.concatenate for p in blocks[0]}
        columns = {
            p: join[p]([block.pop(p).array for block in blocks]) for p in join
        }  # popped, to reuse their memory
        return pd.DataFrame(columns, np.concatenate([block.index for block in blocks]), copy=False)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these names that any has. Case, spaces, _ and - count only to break a tie."""
        for name in names:
            matches = (
                [name]
                if name in self.names
                else [n for n in self.names if _loosely(n) == _loosely(name)]
            )
            if len(matches) > 1:
                raise InputError(f"{name!r} could be any of the columns {matches} in {self.source}")
            if matches:
                return self.names.index(matches[0])
        return None

    def position(self, column: str | int, role: str) -> int:
        """A column by name or else, given a number, by position; -1 is the last."""
        found = self.find([str(column)]) if not (isinstance(column, int) and column < 0) else None
        if found is not None:
            return found
        if isinstance(column, int) and -len(self.names) <= column < len(self.names):
            return column % len(self.names)
        if "," in str(column) and role != "target":
            raise InputError(f"there is no column {column!r}; for several, write {role}=[{column}]")
        raise unknown(f"{role} column", column, self.names)


@contextmanager
def reading(source: str, options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        excel = 'cp1252 for Excel\'s "CSV", utf-16 for its "Unicode Text"'
        raise InputError(
            f"{source} is not {options.encoding} text. Set encoding= to its own: {excel}"
        ) from None
    except Exception as error:  # the libraries raise many kinds for a damaged file
        fix = f"; pip install {error.name}" if isinstance(error, ImportError) else ""
        raise InputError(f"cannot read {source}: {error}{fix}") from None


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()
