"""CSV in which a spreadsheet will not run any cell as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

# How a formula starts: "=A1", " +x", "-x", "@SUM(A1)", or with a tab or a carriage return.
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
# Text that starts like a formula but is harmless: "-1,234.5", "+1e-3", or a lone "-".
_SIGNED_NUMBER = re.compile(r"\s*[+-]([0-9.,]+(e[+-]?[0-9]+)?)?\s*", re.IGNORECASE)


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    """The rows as CSV. A formula-like cell gets a leading apostrophe, to mark it as text."""
    output = io.StringIO()
    writer = csv.writer(output)
    for row in rows:
        safe_cells = ["'" + value if is_formula(value) else value for value in row]
        writer.writerow(safe_cells)
    return output.getvalue()


def is_formula(value: Any) -> bool:
    """Return whether a spreadsheet would take this cell for a formula."""
    if not isinstance(value, str) or not _FORMULA_START.match(value):
        return False
    return not _SIGNED_NUMBER.fullmatch(value)
