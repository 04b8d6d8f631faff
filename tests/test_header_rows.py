"""Headers of several rows, such as a row of units under the columns' names."""

from pathlib import Path

import openpyxl
import pytest
from conftest import edit_json, run
from small_tables import load_file, load_text, predictions, recorded_after_advice, small_csv

from mlcore import InputError


def reading(day):
    """One CSV line of a day's measurements."""
    when = f"2024-03-{day + 1:02}"
    depth = day * 7 % 30  # 0 to 29, out of order
    heat = day / 4
    y = day % 2
    return f"{when},{depth},{heat},{y}"


NAMES = "when,depth,heat,y"
READINGS = [reading(day) for day in range(30)]


def answer(row):
    """One CSV line of a survey's answers."""
    smokes = "no" if row % 2 else "yes"
    region = "abc"[row % 3]
    y = "p" if row < 20 else "q"
    return f"{900 + row},{smokes},{region},{y}"


SURVEY_NAMES = "id,smokes,region,y"
ANSWERS = [answer(row) for row in range(40)]
SURVEY = [SURVEY_NAMES, ",Response,Response,Response", *ANSWERS]

LONG_HEADERS = {
    "units": [NAMES, ",m,°C,"],
    "one unit": [NAMES, ",,°C,"],
    "the same unit": [NAMES, ",mm,mm,"],
    "questions and ids": [NAMES, "When?,How deep?,How hot?,Alive?", "{q1},{q2},{q3},{q4}"],
    "a question on two lines": [NAMES, 'When?,How deep?,How hot?,"Alive?\nSay 0 or 1"'],
    "a line of dashes": [NAMES, "----,-----,----,---"],
    "logger details on top": ["L1,station,77,v3,prog,0", NAMES, "TS,m,C,flag", ",Avg,Avg,Smp"],
}


def write(lines, name="t.csv"):
    Path(name).write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("kind", LONG_HEADERS)
@pytest.mark.usefixtures("unrendered")
def test_following_the_refusals_first_advice_keeps_the_column_names_and_every_row(cli, kind):
    write([*LONG_HEADERS[kind], *READINGS])
    info = recorded_after_advice(cli, "forest with data=t.csv target=y n_trees=2")
    with_plain_header = load_text("\n".join([NAMES, *READINGS]))
    assert info["data"]["sha256"] == with_plain_header.sha256


def test_a_second_header_above_categories_does_not_become_a_class(cli):
    write(SURVEY)
    info = recorded_after_advice(cli, "forest with data=t.csv target=y n_trees=2")
    assert info["confusion_matrix"]["labels"] == ["p", "q"]


def test_a_second_header_whose_cells_repeat_is_not_offered_as_the_names():
    # Skipping the first row would leave three columns named "Response".
    with pytest.raises(InputError) as refusal:
        load_text("\n".join(SURVEY))
    assert "skip_rows" not in str(refusal.value)


def test_units_are_noticed_below_skipped_lines_too():
    with pytest.raises(InputError, match="line 3 .*\n.*header_rows=2"):
        load_text("\n".join(["A title", NAMES, ",m,°C,", *READINGS]), skip_rows=1)


def test_header_rows_1_reads_the_second_row_as_data():
    assert load_text("\n".join(SURVEY), header_rows=1).labels == ["Response", "p", "q"]


@pytest.mark.parametrize("first_row", ["899,maybe,d,p", ",maybe,d,p", "899,maybe,d,r"])
def test_rare_categories_in_the_first_row_are_data(first_row):
    data = load_text("\n".join([SURVEY_NAMES, first_row, *ANSWERS]))
    assert len(data.y) == 1 + len(ANSWERS)


def test_marks_for_missing_numbers_in_the_first_row_are_no_header():
    # The first row looks like a row of units, but its mark "-" recurs in the last row.
    lines = [NAMES, ",-,-,", *READINGS[:-1], "2024-04-01,-,-,1"]
    with pytest.raises(InputError, match="missing="):
        load_text("\n".join(lines))


def test_lines_are_counted_past_a_header_row_of_two_lines():
    lines = [NAMES, ',"in\nmetres",°C,', *READINGS, "2024-04-01,oops,1,1"]
    # Before the bad line come 1 line of names, 2 lines of units and 30 readings.
    with pytest.raises(InputError, match="line 34.*oops"):
        load_text("\n".join(lines), header_rows=2)


def test_a_note_shows_the_skipped_header_row():
    data = load_text(small_csv(), header_rows=2)
    assert "line 2: '0.5,p,0'" in str(data.notes)


def test_header_rows_needs_a_header():
    with pytest.raises(InputError, match="skip_rows="):
        load_text(small_csv(), target=-1, header=False, header_rows=2)


def test_a_sheet_may_have_a_second_header():
    book = openpyxl.Workbook()
    for line in SURVEY:
        book.active.append(line.split(","))
    book.save("t.xlsx")
    assert load_file("t.xlsx", "y", header_rows=2).labels == ["p", "q"]


def test_test_data_has_the_same_header_rows():
    write(SURVEY, "test.csv")
    data = load_text("\n".join(SURVEY), header_rows=2, test_data="test.csv")
    assert data.n_test_rows == len(ANSWERS)


def test_predict_skips_a_second_header_only_on_request_even_if_training_skipped_one(cli):
    write(SURVEY)
    write([SURVEY_NAMES, *ANSWERS], "new.csv")
    run("forest", data="t.csv", target="y", header_rows=2, n_trees=2)
    assert cli("predict last t.csv").is_refusal("header_rows=2")
    assert predictions(cli, "t.csv", "with header_rows=2") == predictions(cli, "new.csv")


def test_a_run_older_than_the_header_rows_key_reruns_with_its_second_header_as_data(cli):
    write(SURVEY)
    run("forest", data="t.csv", target="y", header_rows=1, n_trees=2)
    edit_json("runs/1/config.json", lambda config: config.pop("header_rows"))
    assert cli("rerun 1").status == 0


def test_units_in_test_data_alone_get_no_advice_that_would_skip_a_training_row():
    write([NAMES, *READINGS])
    write([*LONG_HEADERS["units"], *READINGS], "test.csv")
    with pytest.raises(InputError, match="test.csv line 2 .*\n.*delete them") as refusal:
        load_file("t.csv", "y", test_data="test.csv")
    assert "header_rows=2" not in str(refusal.value)


def test_data_rows_are_numbered_from_1_below_a_header_cell_of_two_lines():
    write([*LONG_HEADERS["a question on two lines"], *READINGS])
    data = load_file("t.csv", "y", header_rows=2)
    assert data.row_numbers.tolist() == list(range(1, 31))
