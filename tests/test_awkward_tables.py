"""Layouts and file formats that are easy to misread."""

import gzip
import io
import json
import uuid
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from conftest import run
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from small_tables import load_file, load_text, small_csv

from experiments.tables import text, text_parser
from experiments.tables.number_columns import NumberReader
from mlcore import InputError

LINES = small_csv().splitlines()
HEADER, *ROWS = LINES
ARFF_HEAD = """\
% a comment
@RELATION t
@attribute a real
@attribute 'b' {p,q}
@attribute y numeric

@data
%more
"""


def with_runs_of_spaces():
    spaced_lines = [line.replace(",", "   ") for line in LINES]
    return "\n".join(f"  {line} " for line in spaced_lines)


def with_some_tabs_doubled():
    lines = []
    for index, line in enumerate(LINES):
        tabs = "\t\t" if index % 9 == 5 else "\t"  # every ninth line, but not the header
        lines.append(line.replace(",", tabs))
    return "\n".join(lines)


def with_row_names(names):
    """The table as R writes it, with no name over the first column."""
    rows = [f'"{name}",{row}' for name, row in zip(names, ROWS, strict=True)]
    return "\n".join([HEADER, *rows])


def with_a_comma_after_each_row():
    rows = [f"{row}," for row in ROWS]
    return "\n".join([HEADER, *rows])


FREE_TEXT = """\
Readings of station 12, taken by hand from 1990 to 2020
Estimated values are not marked.

Ask the office before you pass these readings on to anyone
"""


def as_json_lines():
    objects = pd.read_csv(io.StringIO(small_csv())).to_dict("records")
    return "\n".join(json.dumps(each) for each in objects)


# The name and text of each file. All of them hold the table of `small_csv`.
FORMS = {
    "prose.txt": FREE_TEXT + with_runs_of_spaces(),
    "labelled.txt": FREE_TEXT + "Data: " + with_runs_of_spaces(),
    "commented.txt": "# Some readings, by hand\n#" + with_runs_of_spaces(),
    "t.jsonl": as_json_lines(),
    "spaces.txt": with_runs_of_spaces(),
    "padded.txt": with_some_tabs_doubled(),
    "r.csv": with_row_names(f"car {index}" for index in range(len(ROWS))),
    "r.txt": with_row_names(3 * index for index in range(len(ROWS))).replace(",", " "),
    "ends.csv": with_a_comma_after_each_row(),
    "t.arff": ARFF_HEAD + "\n".join(ROWS).replace("p", "'p'"),
}


@pytest.mark.parametrize("packing", ["", ".zip", ".gz"])
@pytest.mark.parametrize("name", FORMS)
def test_other_forms_of_one_table_give_the_same_values(name, packing):
    content = FORMS[name]
    Path(name).write_text(content)
    Path(f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr(f"folder/{name}", content)
        archive.writestr("__MACOSX/._t", "")  # macOS adds such files to a zip

    data = load_file(name + packing, "y")
    assert data.names == ["a", "b"]
    assert data.sha256 == load_text(small_csv()).sha256


def test_encoding_reads_utf_16():
    data = load_text(small_csv({2: "1,é,0"}), encoding="utf-16")
    assert data.columns[1].categories == ["p", "q", "é"]


def test_skip_rows_passes_over_a_line_that_looks_like_a_header():
    data = load_text("x,y,z\n" + small_csv(), skip_rows=1)
    assert data.names == ["a", "b"]


def test_sep_takes_an_unusual_separator():
    assert load_text(small_csv().replace(",", ":"), sep=":").names == ["a", "b"]


def test_a_table_without_its_header_gives_the_same_values():
    headerless = load_text("\n".join(ROWS) + "\n", header=False, target=-1)
    assert headerless.sha256 == load_text(small_csv()).sha256


def test_tabs_around_an_empty_cell_are_not_padding():
    with_gaps = small_csv({3: "1.5,,1", 4: ",p,0"})
    data = load_text(with_gaps.replace(",", "\t"))
    n_gaps_by_column = np.isnan(data.X).sum(axis=0)
    assert n_gaps_by_column.tolist() == [1, 1]


def test_spaces_inside_cells_between_tabs_are_not_separators():
    with_spaces = small_csv().replace("p", "p 1").replace("q", "q 2")
    assert load_text(with_spaces.replace(",", "\t")).names == ["a", "b"]


def test_an_empty_cell_between_spaces_is_refused():
    with_gap = small_csv({3: "1.5,,1"})
    with pytest.raises(InputError, match="line 3.*which are missing"):
        load_text(with_gap.replace(",", " "), sep="space")


def test_an_arff_file_says_which_numbers_are_categories():
    head = ARFF_HEAD.replace("{p,q}", "{1,2}")
    rows = "1.5,1,0\n2.5,'2',1\n?,2,1\n"
    Path("t.arff").write_text(head + rows)
    assert load_file("t.arff", "y").columns[1].categories == ["1", "2"]


def test_a_parquet_files_index_is_no_feature_unless_listed_in_features():
    frame = pd.DataFrame({"visit": [3, 1, 1, 2], "x": [1.5, 2, 3, 4], "y": [0, 1, 0, 1]})
    frame.set_index("visit").to_parquet("t.parquet")
    assert load_file("t.parquet", "y").names == ["x"]
    assert load_file("t.parquet", "y", features="visit").names == ["visit"]


@pytest.fixture
def workbook():
    """t.xlsx: a sheet of description, and a sheet Data whose formulas have no stored values."""
    book = openpyxl.Workbook()
    book.active.append(["About this table"])
    sheet = book.create_sheet("Data")
    sheet.append(["x", "double", "y"])
    for index in range(9):
        cell_of_x = f"A{index + 2}"  # the header is in row 1
        sheet.append([index / 3, f"={cell_of_x}*2", index % 2])
    book.save("t.xlsx")


def test_if_the_first_sheet_is_not_a_table_the_refusal_lists_the_sheets(cli, workbook):
    assert cli("forest with data=t.xlsx target=y").is_refusal("sheet=", "Sheet, Data")


def test_a_formula_without_a_stored_value_is_refused_unless_dropped(cli, workbook):
    done = cli("forest with data=t.xlsx target=y sheet=Data")
    assert done.is_refusal("line 2", "'double'", "formula")
    assert load_file("t.xlsx", "y", sheet="Data", drop="double").names == ["x"]


CELLS = st.sampled_from(
    ["", "1", "007", "1.50", "-2e3", "NA", "a b", 'say "x"', "two\nlines", "=1", "a,b"]
)


def read_and_predict(cli, monkeypatch, block_size):
    """The Dataset of t.csv and the output of `predict` on it, with blocks of this size."""
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block_size)
    # A new value of the `missing` option forces a fresh read. No cell holds that value.
    keys = {"target": "y", "categorical": "t", "missing": f"unused {block_size}"}
    done = run("forest", data="t.csv", n_trees=1, n_folds=2, seed=0, **keys)
    return load_file("t.csv", **keys), cli(f"predict {done._id} t.csv").out


@settings(
    max_examples=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    texts=st.lists(CELLS, min_size=30, max_size=30),
    size=st.integers(1, 400),
    sep=st.sampled_from(",;\t"),
)
def test_the_size_of_a_block_changes_nothing(cli, monkeypatch, texts, size, sep):
    numbers = np.random.default_rng(size).normal(size=30)
    numbers_then_words = ["1.50"] * 9 + list("abcdefg") * 3
    frame = pd.DataFrame({"x": numbers, "t": texts, "y": [0, 1] * 15, "late": numbers_then_words})
    frame.to_csv("t.csv", index=False, sep=sep)

    whole_data, whole_output = read_and_predict(cli, monkeypatch, block_size=2**23)
    data, output = read_and_predict(cli, monkeypatch, block_size=size)
    assert data.sha256 == whole_data.sha256
    assert data.notes == whole_data.notes
    assert output == whole_output

    assert data.X[:, 0].tolist() == numbers.tolist()
    assert "1.50" in data.columns[-1].categories
    scored = pd.read_csv(io.StringIO(output), dtype=str, keep_default_na=False)
    # `predict` puts a quote before a cell that a spreadsheet would take for a formula.
    assert scored.t.tolist() == [cell.replace("=", "'=") for cell in texts]


@pytest.mark.parametrize(
    ("table", "others"),
    [
        ("licenses.csv", []),
        ("licensed_drivers.txt", ["LICENSE.txt", "README"]),
        ("t.csv", ["LICENSE-MIT", "readme_first.txt"]),
    ],
)
def test_the_table_in_a_zip_is_told_apart_from_a_licence_or_readme(table, others):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr(table, small_csv())
        for name in others:
            archive.writestr(name, "Some words")
    assert load_file("t.zip", "y").names == ["a", "b"]


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no type for UUIDs")
def test_uuids_in_parquet_are_text():
    ids = [uuid.UUID(int=row % 2).bytes for row in range(5)]
    ids.append(None)
    table = pa.table({"id": pa.array(ids, pa.uuid()), "y": [0, 1] * 3})
    parquet.write_table(table, "t.parquet")
    data = load_file("t.parquet", "y")
    assert data.columns[0].categories == [str(uuid.UUID(int=0)), str(uuid.UUID(int=1))]
    assert np.isnan(data.X[-1, 0])


@pytest.mark.parametrize("second_row", ["cm", "----- --- ---"])
def test_after_free_text_a_row_of_units_or_dashes_is_not_taken_for_the_names(second_row):
    table = "\n".join([HEADER, second_row, *ROWS]).replace(",", "  ")
    content = FREE_TEXT + table  # the free text has four lines, so `second_row` is line 6
    with pytest.raises(InputError, match="line 6 .*\n.*header_rows=2"):
        load_text(content)
    assert load_text(content, header_rows=2).sha256 == load_text(small_csv()).sha256


@pytest.mark.parametrize(
    ("header", "keys"), [(["x  y"], {}), ([], {"header": False, "skip_rows": None})]
)
@pytest.mark.parametrize("odd_row", ["?  1", "oops  1"])
def test_the_rows_above_a_non_numeric_cell_are_not_taken_for_free_text(odd_row, header, keys):
    rows = [f"{row}  {row % 2}" for row in range(30)]
    content = "\n".join([*header, *rows[:9], odd_row, *rows[9:]])
    data = load_text(content, target=-1, missing="oops", **keys)
    assert len(data.y) == 31  # the 30 rows and the odd one


def write_json_lines(*objects):
    """Write t.jsonl, with a blank line after each object."""
    Path("t.jsonl").write_text("".join(json.dumps(each) + "\n\n" for each in objects))


def test_json_lines_may_nest_and_lack_keys():
    write_json_lines(
        {"size": {"width": 1.125}, "tags": ["a"], "y": True},
        {"size": {"width": None}, "y": False, "n": 2},
        {"size": {"width": "2,5"}, "tags": ["a"], "y": True, "n": 3.5},
    )
    data = load_file("t.jsonl", "y", decimal=",")
    assert data.names == ["size.width", "tags", "n"]
    assert data.labels == ["False", "True"]
    expected = [
        [1.125, 0, np.nan],  # 0 is the code of the only category in `tags`
        [np.nan, np.nan, 2],
        [2.5, 0, 3.5],
    ]
    np.testing.assert_array_equal(data.X, expected)


def test_long_ids_in_json_lines_stay_apart():
    # As floats, the three ids would be equal.
    objects = [{"who": 10**18 + row, "x": row, "y": row} for row in range(3)]
    write_json_lines(*objects)
    assert load_file("t.jsonl", "y", group="who").groups.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        ('{"x": 1,', "line 3 is not JSON"),
        ("1", "line 3 is not an object"),
        ("[", "line 3 starts a JSON list"),
        ('{"x": Infinity, "y": 0}', "line 3, column 'x'.*infinite"),
        pytest.param(f'{{"x": {10**400}, "y": 0}}', "line 3, column 'x'.*too large", id="huge"),
        (r'{"x": "\ud83d", "y": 0}', "line 3, column 'x'.*half a character"),
        ('{"a.b": 1, "a": {"b": 2}}', "line 3 has two keys"),
    ],
)
def test_a_fault_in_json_lines_is_refused_with_its_line(third_line, cause):
    Path("t.jsonl").write_text(f'{{"x": 2, "y": 1}}\n\n{third_line}\n')
    with pytest.raises(InputError, match=cause):
        load_file("t.jsonl", "y")


def test_predict_copies_the_cells_of_json_lines_to_its_output(cli):
    Path("t.csv").write_text(small_csv())
    run("forest", data="t.csv", target="y", n_trees=2)
    write_json_lines({"a": 1.5, "b": "q", "id": 7}, {"a": None, "b": "q"})
    rows = cli("predict last t.jsonl --json").json
    assert [(row["a"], row["id"]) for row in rows] == [("1.5", "7"), ("", "")]


def test_early_rows_with_words_are_not_taken_for_free_text_when_later_rows_have_none():
    lines = ["b  x  y"]
    for row in range(30):
        word_or_gap = "NA" if row > 20 else "pq"[row % 2]
        lines.append(f"{word_or_gap}  {row}  {row % 2}")
    data = load_text("\n".join(lines))
    assert len(data.y) == 30


def test_the_shortcuts_for_a_wide_table_change_no_value(monkeypatch):
    content = small_csv({3: "NA,007,1", 4: "null,NA,0", 5: ",True,1", 30: "1.5"})
    narrow = load_text(content)
    monkeypatch.setattr(text_parser, "WIDE_COLUMNS", 1)
    wide = load_text(content, sep=",")  # a changed option forces a fresh read
    assert wide.sha256 == narrow.sha256
    assert wide.notes == narrow.notes


def test_a_row_with_units_for_only_the_last_columns_is_taken_for_a_second_header():
    lines = ["shop  kind  n  y", "   pcs  EUR"]
    for row in range(30):
        kind = "pq"[row % 2]
        n_pieces = row * 7 % 30  # each of 0 to 29 once, out of order
        euros = row / 4
        lines.append(f"shop{row}  {kind}  {n_pieces}  {euros}")
    with pytest.raises(InputError, match="line 2 .*\n.*header_rows=2"):
        load_text("\n".join(lines))


def wide_with_three_decimals(sep=",", last_cell="2.500"):
    """A table of cells such as 7.123, which could also mean 7123.

    A table counts as wide from 1,000 columns on, and this one has 1,001.
    """
    names = [f"x{position}" for position in range(1001)]
    rows = [names, ["7.123"] * 1001, ["1.300"] * 1001, ["2.500"] * 1000 + [last_cell]]
    return "\n".join(sep.join(row) for row in rows)


def test_a_wide_table_with_three_decimals_is_not_parsed_cell_by_cell(monkeypatch):
    monkeypatch.delattr(NumberReader, "parse")  # so that any call to it raises
    data = load_text(wide_with_three_decimals(), target=-1)
    assert data.X[:, 0].tolist() == [7.123, 1.3, 2.5]


# A semicolon as separator, or a number without a point, hints that points may mark thousands.
@pytest.mark.parametrize("hint", [{"sep": ";"}, {"last_cell": "850"}])
def test_a_wide_table_that_suggests_thousands_is_refused_as_ambiguous(hint):
    with pytest.raises(InputError, match="may be for decimals or thousands"):
        load_text(wide_with_three_decimals(**hint), target=-1)
