"""CSV that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"\s*[+-]([0-9.,]+(e[+-]?[0-9]+)?)?\s*", re.IGNORECASE)


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    """Text that would be taken for a formula gets the apostrophe that marks it as text."""
    output = io.StringIO()
    csv.writer(output).writerows(
        ["'" + value if is_formula(value) else value for value in row] for row in rows
    )
    return output.getvalue()


def is_formula(value: Any) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not _NUMBER.fullmatch(value)
