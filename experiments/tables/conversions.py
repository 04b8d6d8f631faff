"""Formats that are read as the CSV that they amount to, line for line: a workbook's sheet, and ARFF."""

import csv
import io
import re
import zipfile
from typing import IO, Any

from experiments.config.names import refuse_unknown
from experiments.config.table_keys import UNCALCULATED, check_size
from mlcore.errors import InputError

_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\\n]|\\.)*{quote}" for quote in "'\"")


def sheet_as_csv(source: str, file: IO[bytes], name: str | None) -> tuple[str, list[str]]:
    """Also gives the names of all sheets."""
    import openpyxl

    def cells(as_values: bool) -> tuple[list[Any], list[str]]:
        sheets = {
            sheet.title: sheet
            for sheet in openpyxl.load_workbook(file, True, data_only=as_values).worksheets
        }
        refuse_unknown("sheet", [chosen := name or next(iter(sheets))], sheets)
        sheets[chosen].reset_dimensions()  # some programs write wrong ones
        return list(sheets[chosen].iter_rows()), list(sheets)

    check_size(source, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    written, names = cells(as_values=False)
    rows = [[cell.value for cell in row] for row in written]
    if formulas := [
        (i, j)
        for i, row in enumerate(written)
        for j, cell in enumerate(row)
        if cell.data_type == "f"
    ]:
        stored, _ = cells(as_values=True)
        are_zeros = not any(stored[i][j].value for i, j in formulas)  # as some libraries store them
        for i, j in formulas:
            is_absent = stored[i][j].data_type == "n" and (stored[i][j].value is None or are_zeros)
            rows[i][j] = UNCALCULATED if is_absent else stored[i][j].value
    while rows and all(value is None for value in rows[-1]):
        rows.pop()
    check_size(
        source, sum(len(value) for row in rows for value in row if isinstance(value, str))
    )  # they are shared
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue(), names


def arff_as_csv(source: str, text: str) -> tuple[str, set[int]]:
    """Also gives the positions of the nominal attributes."""
    head, *body = re.split(r"(?im)^[ \t]*@data[ \t]*$", text, maxsplit=1)
    if not body or re.search(r"(?m)^\s*\{", body[0]):
        raise InputError(
            f"{source} has no @data, or is sparse ARFF, which is not read; save it as CSV"
        )
    attributes = re.findall(rf"(?im)^\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{?)", head)
    text = (
        "\n" * head.count("\n")
        + ",".join(name for name, _ in attributes)
        + re.sub(r"(?m)^ *%.*", "", body[0])
    )
    text = re.sub(
        _QUOTED,
        lambda cell: '"' + re.sub(r"\\(.)", r"\1", cell[0][1:-1]).replace('"', '""') + '"',
        text,
    )
    return text, {position for position, (_, brace) in enumerate(attributes) if brace}
