"""The HR table, as people save it."""

import csv
import functools
import gzip
import io
from pathlib import Path

import pandas as pd
import pytest
from conftest import run

from experiments.articles.data import FOLDER, load_hr
from experiments.config import table_keys
from experiments.config.table_keys import TableOptions

HR = pd.read_csv(FOLDER / "hr.csv")


def hr_csv(frame=HR, **options):
    return frame.to_csv(index=False, **options)


def with_blank_rows():
    # An empty line and a row of empty cells follow each of the first 50 rows that end in "low".
    gaps_inside = hr_csv().replace("low\n", "low\n\n,,,,,,,,,\n", 50)
    return f"\n{gaps_inside} \n"


def reversed_with_target_last():
    features = HR.columns.drop("left")
    columns = [*reversed(features), "left"]
    return hr_csv(HR[columns])


def with_department():
    return hr_csv(HR.rename(columns={"sales": "Department", "Work_accident": "work_accident"}))


def with_other_spellings():
    spellings = {
        "sales": "Departments ",
        "average_montly_hours": "average_monthly_hours",
        "number_project": "number_projects",
    }
    return hr_csv(HR.rename(columns=spellings), quoting=csv.QUOTE_NONNUMERIC)


def as_workbook():
    workbook = io.BytesIO()
    HR.to_excel(workbook, index=False, startrow=2)
    return workbook.getvalue()


# For each file's name, a function that gives its text or bytes.
HR_FORMS = {
    "semicolon.csv": lambda: hr_csv(sep=";"),
    "tab.tsv": lambda: hr_csv(sep="\t"),
    "bar.txt": lambda: hr_csv(sep="|"),
    "decimal comma.csv": lambda: hr_csv(sep=";", decimal=","),
    "quoted decimal comma.csv": lambda: hr_csv(decimal=","),
    "bom crlf.csv": lambda: "\ufeff" + hr_csv(lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "blank rows.csv": with_blank_rows,
    "title.csv": lambda: "HR export, March\n\n" + hr_csv(),
    "padded title.csv": lambda: "HR export;;;;;;;;;\nMade;2017;;;;;;;;\n" + hr_csv(sep=";"),
    "padding.csv": lambda: hr_csv(quoting=csv.QUOTE_NONNUMERIC).replace(",", " , "),
    "trailing separator.csv": lambda: hr_csv().replace("\n", ",\n"),
    "upper case.csv": lambda: hr_csv(HR.rename(columns=str.upper)),
    "target last.csv": reversed_with_target_last,
    "added id.csv": lambda: HR.rename_axis("EmpId").to_csv(),
    "department.csv": with_department,
    "departments.csv": with_other_spellings,
    "hr.csv.gz": lambda: gzip.compress(hr_csv().encode()),
    "hr.parquet": HR.to_parquet,
    "hr.xlsx": as_workbook,
}


def hr_info(data):
    """A run's info, without the parts that describe its file."""
    info = run("hr_forest", data=data, features="all", n_folds=2, seed=1).info
    del info["folds"]["target_sha256"]  # this digest depends on the rows' numbers in the file
    content_digest = info["data"]["sha256"]  # of the values that were read, not of the file
    return info | {"data": content_digest}


@functools.cache
def info_of_shipped_table():
    return hr_info(data=None)


@pytest.mark.parametrize("name", HR_FORMS)
def test_the_hr_table_in_any_form_gives_the_identical_result(name):
    content = HR_FORMS[name]()
    if isinstance(content, str):
        content = content.encode()
    Path(name).write_bytes(content)
    assert hr_info(name) == info_of_shipped_table()


def test_a_missing_hr_column_is_refused_with_the_columns_that_were_found(cli):
    Path("t.csv").write_text(hr_csv(HR.drop(columns="last_evaluation")))
    done = cli("hr_forest with data=t.csv")
    assert done.is_refusal("'last_evaluation'", "satisfaction_level, number_project")


def test_a_table_that_changes_is_read_again():
    options = TableOptions(data="t.csv")
    for n_rows in (3000, 4000):
        Path("t.csv").write_text(hr_csv(HR[:n_rows]))
        assert len(load_hr(options).y) == n_rows


def test_the_size_limit_holds_for_compressed_files_too(cli, monkeypatch):
    monkeypatch.setattr(table_keys, "MAX_BYTES", 200_000)  # the table fits only while compressed
    Path("t.csv.gz").write_bytes(gzip.compress(hr_csv().encode()))
    for data in ("t.csv.gz", FOLDER / "hr.csv"):
        assert cli(f"hr_forest with data={data}").is_refusal("the limit")
