"""Converting Excel workbooks and ARFF files to CSV text, with each row on its original line."""

import csv
import io
import re
import zipfile
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import IO, Any, NamedTuple

from experiments.config.names import refuse_unknown
from experiments.config.table_keys import UNCALCULATED, check_size
from experiments.tables.table import texts_of_numbers
from mlcore.errors import InputError

# openpyxl's kinds of cell.
_FORMULA = "f"
_NUMBER_OR_EMPTY = "n"

# Such as 'it\'s' or "a b".
_SINGLE_QUOTED = r"'(?:[^'\\\n]|\\.)*'"
_DOUBLE_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_QUOTED = f"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}"
_ESCAPED_CHARACTER = re.compile(r"\\(.)")
# Such as `@attribute age real` or `@attribute 'eye colour' {blue,brown}`.
_ATTRIBUTE = re.compile(
    rf"^\s*@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<brace>\{{?)",
    re.IGNORECASE | re.MULTILINE,
)
_DATA_LINE = re.compile(r"^[ \t]*@data[ \t]*$", re.IGNORECASE | re.MULTILINE)
_SPARSE_ROW = re.compile(r"^\s*\{", re.MULTILINE)  # such as {1 X, 3 Y}
_COMMENT_LINE = re.compile(r"^ *%.*", re.MULTILINE)


@dataclass(frozen=True)
class Converted:
    csv: str
    sheet_names: list[str] = field(default_factory=list)  # the names of all a workbook's sheets
    nominal: set[int] = field(default_factory=set)  # the positions of ARFF's nominal attributes
    stored_numbers: dict[int, set[str]] = field(default_factory=dict)  # see Table.stored_numbers


class _Sheet(NamedTuple):
    cells: list[Any]  # a tuple of openpyxl cells for each row
    all_names: list[str]  # of the workbook's sheets


def sheet_as_csv(source: str, file: IO[bytes], name: str | None) -> Converted:
    """The named sheet, or else the first sheet, as CSV. A formula is read as its stored value."""
    members = zipfile.ZipFile(file).infolist()
    unzipped_size = sum(member.file_size for member in members)
    check_size(source, unzipped_size)

    sheet = _read_sheet(file, name, formulas_as_values=False)
    rows = [[cell.value for cell in row] for row in sheet.cells]
    formulas = _places_of_formulas(sheet)
    if formulas:
        calculated = _read_sheet(file, name, formulas_as_values=True)
        _fill_in_formulas(rows, formulas, calculated)
    while rows and all(value is None for value in rows[-1]):
        rows.pop()

    # A workbook stores a repeated text only once, so the CSV can be far larger than the workbook.
    n_characters = sum(_n_characters(row) for row in rows)
    check_size(source, n_characters)
    columns = zip_longest(*rows)
    stored_numbers = {position: texts_of_numbers(cells) for position, cells in enumerate(columns)}
    return Converted(_as_csv(rows), sheet_names=sheet.all_names, stored_numbers=stored_numbers)


def _read_sheet(file: IO[bytes], name: str | None, formulas_as_values: bool) -> _Sheet:
    import openpyxl

    workbook = openpyxl.load_workbook(file, read_only=True, data_only=formulas_as_values)
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    if not name:
        name = next(iter(sheets))  # the first sheet
    refuse_unknown("sheet", [name], sheets)
    sheet = sheets[name]
    sheet.reset_dimensions()  # some programs store a wrong size for the sheet
    return _Sheet(list(sheet.iter_rows()), list(sheets))


def _places_of_formulas(sheet: _Sheet) -> list[tuple[int, int]]:
    """The row and column of each formula."""
    places = []
    for row, cells in enumerate(sheet.cells):
        for column, cell in enumerate(cells):
            if cell.data_type == _FORMULA:
                places.append((row, column))
    return places


def _fill_in_formulas(
    rows: list[list[Any]], formulas: list[tuple[int, int]], calculated: _Sheet
) -> None:
    """Replace each formula in `rows` by its stored value, or by UNCALCULATED."""
    # Some libraries store a placeholder of 0 for every formula, instead of calculating it.
    stored_values = (calculated.cells[row][column].value for row, column in formulas)
    are_placeholders = not any(stored_values)
    for row, column in formulas:
        cell = calculated.cells[row][column]
        lacks_real_value = cell.value is None or are_placeholders
        # A formula that gave "" also has the value None, but its data type is text.
        is_uncalculated = cell.data_type == _NUMBER_OR_EMPTY and lacks_real_value
        rows[row][column] = UNCALCULATED if is_uncalculated else cell.value


def _n_characters(row: list[Any]) -> int:
    return sum(len(value) for value in row if isinstance(value, str))


def _as_csv(rows: list[list[Any]]) -> str:
    """The rows as text, each padded to the width of the longest."""
    width = max((len(row) for row in rows), default=0)
    text = io.StringIO()
    writer = csv.writer(text)
    for row in rows:
        padding = [None] * (width - len(row))
        writer.writerow(row + padding)
    return text.getvalue()


def arff_as_csv(source: str, text: str) -> Converted:
    """The ARFF text as CSV. A header of the attributes' names replaces the line `@data`."""
    data_line = _DATA_LINE.search(text)
    body = text[data_line.end() :] if data_line else ""
    if not data_line or _SPARSE_ROW.search(body):
        raise InputError(
            f"{source} has no @data, or is sparse ARFF, which is not read; save it as CSV"
        )
    head = text[: data_line.start()]
    attributes = list(_ATTRIBUTE.finditer(head))

    blank_lines = "\n" * head.count("\n")  # so that messages name the file's own lines
    header = ",".join(attribute["name"] for attribute in attributes)
    table = blank_lines + header + _COMMENT_LINE.sub("", body)
    # A nominal attribute lists its categories in braces.
    nominal = {position for position, attribute in enumerate(attributes) if attribute["brace"]}
    return Converted(re.sub(_QUOTED, _quoted_for_csv, table), nominal=nominal)


def _quoted_for_csv(quoted: re.Match[str]) -> str:
    """An ARFF quoted text in CSV's quoting, which doubles a quote and has no backslash escapes."""
    inside = quoted.group()[1:-1]
    unescaped = _ESCAPED_CHARACTER.sub(r"\1", inside)
    return '"' + unescaped.replace('"', '""') + '"'
