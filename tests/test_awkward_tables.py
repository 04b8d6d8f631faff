"""Files that are easy to misread, or to refuse for the wrong cause."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from conftest import ROOT, outside_file, read_json, run
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from test_tables import loaded, small

from experiments.config import table_keys
from experiments.config.table_keys import TableOptions
from experiments.tables import text
from experiments.tables.training_table import load_table
from mlcore import InputError

TABLES = ROOT / "tests" / "fixtures" / "tables"


def load(path, target, **keys):
    return load_table(TableOptions(data=str(path), target=target, **keys))


def column(cells, sep=",", **keys):
    """The values of a column of these cells."""
    rows = "".join(f'"{cell}"{sep}{i % 2}\n' for i, cell in enumerate(cells))
    return loaded(f"x{sep}y\n{rows}", features=["x"], **keys).X.T.tolist()


def predictions(cli, path, words=""):
    done = cli(f"predict last {path} {words} --json")
    assert done.status == 0, done.err
    return [row["prediction"] for row in done.json]


def fit_line(name, target, **keys):
    run("linear_regression", data=str(TABLES / name), target=target, method="lstsq", seed=0, **keys)


def test_a_model_remembers_the_decimal_mark_unless_the_new_file_settles_it(cli):
    fit_line("de_train.tsv", "preis", missing=["k.A."])
    assert predictions(cli, TABLES / "de_new.tsv") == pytest.approx([124.5, 13])
    Path("points.tsv").write_text("km\ttueren\n12.000\t4.0\nK.A.\t4.0\n-\t4.0\n")
    first, second, third = predictions(cli, "points.tsv", "missing=-")
    assert first == pytest.approx(4.62) and second == third
    Path("commas.csv").write_text("km,tueren\n12.000,4\n")
    assert cli("predict last commas.csv").is_refusal("12.000", "decimal=")


@pytest.mark.parametrize("keys", [{"categorical": "picked"}, {"drop": "picked"}, {}])
@pytest.mark.parametrize("sep", [",", "\t"])
def test_one_columns_commas_do_not_spoil_another(keys, sep):
    frame = pd.read_csv(TABLES / "choices_weight.csv", dtype=str)
    data = loaded(frame.to_csv(index=False, sep=sep), **keys)
    assert data.X[:, data.names.index("weight")].tolist() == frame.weight.astype(float).tolist()


def test_the_new_rows_beside_choices(cli):
    fit_line("choices_weight.csv", "y", categorical="picked")
    info = read_json("runs/1/info.json")
    expected = (
        info["intercept"]
        + info["coefficients"]["picked=1"]
        + 8.125 * info["coefficients"]["weight"]
    )
    assert predictions(cli, TABLES / "choices_weight_new.csv")[0] == pytest.approx(expected)


def test_points_that_may_group_thousands_are_asked_about():
    with pytest.raises(InputError, match="line 4.*1.300.*decimal="):
        load(TABLES / "de_whole.tsv", "preis")
    assert load(TABLES / "de_whole.tsv", "preis", decimal=",").X[:3, 0].tolist() == [400, 850, 1300]
    with pytest.raises(InputError, match="8.125.*decimal="):
        loaded('a\tx\ty\n"0,5"\t8.125\t0\n"9,1"\t1.328\t1\n')


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["8.125", "1.250"], [8.125, 1.25]),
        (["8.125", "5", "0"], [8.125, 5, 0]),
        (["850", "1.300", "0.125"], [850, 1.3, 0.125]),
        (["1500", "1.375"], [1500, 1.375]),
        (["２２", "5"], [22, 5]),
        (["$1,618.50", " $-  ", "($3.00)", "$(4)", "-$5", "$-6"], [1618.5, 0, -3, -4, -5, -6]),
        (["$1,200", "$850"], [1200, 850]),
        (["1,36,170.00", "5"], [136170, 5]),
        (["1.234,50 €", "7 €"], [1234.5, 7]),
        (["12.3%", "-5 %", "100%"], [0.123, -0.05, 1]),
    ],
)
def test_numbers_that_need_no_question(cells, expected):
    assert column(cells, "\t") == [expected]


def test_a_word_among_prices_is_the_one_that_is_named():
    with pytest.raises(InputError, match="line 22.*'ask'"):
        column([*(f"${i}" for i in range(20)), "ask"])
    assert loaded("x,y\n$0-$5,0\n$5-$9,1\n$0-$5,1\n").columns[0].categories == ["$0-$5", "$5-$9"]


def test_labels_keep_their_zeros(cli):
    info = run("forest", data=str(TABLES / "zero_class.csv"), target="dept", n_trees=5, seed=0).info
    assert info["confusion_matrix"]["labels"] == ["01", "02", "007"]
    assert predictions(cli, TABLES / "zero_class.csv")[:3] == ["01", "02", "007"]


def test_a_category_matches_the_same_number_spelt_otherwise(cli):
    fit_line("store.csv", "y", categorical="store")
    assert predictions(cli, TABLES / "store_new.csv")[:3] == pytest.approx([10, 50, 90])


def test_na_can_be_kept(cli):
    assert "not_missing=NA" in str(load(TABLES / "region_na_quoted.csv", "region").notes)
    run(
        "forest",
        data=str(TABLES / "region_na_quoted.csv"),
        target="spend",
        not_missing="NA",
        seed=0,
    )
    assert predictions(cli, TABLES / "region_na_quoted.csv")[:3] == pytest.approx(
        [0, 10, 20], abs=1
    )
    assert load(TABLES / "region_na_quoted.csv", "region", not_missing="NA").labels == [
        "AS",
        "EU",
        "NA",
    ]


@pytest.mark.parametrize(
    "content", [(TABLES / "one_col_new.csv").read_text(), "x\n1\n\n2\n\n", "x,z\n1,a\n\n,\n2,b\n"]
)
def test_predict_keeps_a_row_whose_cells_are_all_missing(cli, content):
    fit_line("one_col.csv", "y")
    Path("new.csv").write_text(content)
    assert predictions(cli, "new.csv")[::2] == pytest.approx([2, 4], abs=0.01)
    assert len(pd.read_csv(io.StringIO(cli("predict last new.csv").out)).prediction.dropna()) == 3


@pytest.mark.parametrize(
    ("name", "keys", "shape", "first"),
    [
        ("seeds_double_tabs.txt", {"target": -1}, (210, 7), [15.26, 14.84]),
        ("seeds_double_tabs.txt", {"target": -1, "header": False}, (210, 7), [15.26, 14.84]),
        ("german.data", {"target": "CLASSIFICATION"}, (40, 20), [0, 6]),
        ("auto-mpg.data", {"target": 0, "header": False}, (40, 7), [8, 307]),
        ("mtcars_rownames.txt", {"target": "mpg"}, (32, 10), [6, 160]),
        ("diabetes.arff", {"target": "class"}, (40, 8), [0.047328, 0.862419]),
        (
            "dollars.csv",
            {"target": "Profit", "features": ["Units Sold", "Sales"]},
            (20, 2),
            [1618.5, 32370],
        ),
        ("two_headers.csv", {"target": -1, "skip_rows": 1}, (30, 23), [20000, 0]),
    ],
)
def test_public_files(name, keys, shape, first):
    data = load(outside_file(f"awkward/{name}"), **keys)
    assert (data.X.shape, data.X[0, :2].tolist()) == (shape, first)
    assert "seeds" not in name or (data.labels == [1, 2, 3] and not np.isnan(data.X).any())


CLEAN = small().splitlines()
ARFF = "% a comment\n@RELATION t\n@attribute a real\n@attribute 'b' {p,q}\n@attribute y numeric\n\n@data\n%more\n"
FORMS = {
    "spaces.txt": "\n".join("  " + line.replace(",", "   ") + " " for line in CLEAN),
    "padded.txt": "\n".join(
        line.replace(",", "\t\t" if i % 9 == 5 else "\t") for i, line in enumerate(CLEAN)
    ),
    "r.csv": "\n".join([CLEAN[0], *(f'"car {i}",{line}' for i, line in enumerate(CLEAN[1:]))]),
    "r.txt": "\n".join(
        [CLEAN[0], *(f'"{3 * i}",{line}' for i, line in enumerate(CLEAN[1:]))]
    ).replace(",", " "),
    "ends.csv": ",\n".join(CLEAN).replace(",\n", "\n", 1) + ",",
    "t.arff": ARFF + "\n".join(CLEAN[1:]).replace("p", "'p'"),
}


@pytest.mark.parametrize("packing", ["", ".zip", ".gz"])
@pytest.mark.parametrize("name", FORMS)
def test_other_forms_of_one_table(name, packing):
    with zipfile.ZipFile(f"{name}.zip", "w") as archive:
        archive.writestr(f"folder/{name}", FORMS[name])
        archive.writestr("__MACOSX/._t", "")
    Path(f"{name}.gz").write_bytes(gzip.compress(FORMS[name].encode()))
    Path(name).write_text(FORMS[name])
    data = load(name + packing, "y")
    assert data.names == ["a", "b"] and data.sha256 == loaded(small()).sha256


def test_what_looks_like_padding_but_is_not():
    gaps = loaded(small((3, "1.5,,1"), (4, ",p,0")).replace(",", "\t"))
    assert np.isnan(gaps.X).sum(axis=0).tolist() == [1, 1]
    assert loaded(small().replace("p", "p 1").replace("q", "q 2").replace(",", "\t")).names == [
        "a",
        "b",
    ]
    with pytest.raises(InputError, match="line 3.*which are missing"):
        loaded(small((3, "1.5,,1")).replace(",", " "), sep="space")


def test_an_arff_file_says_which_numbers_are_categories():
    Path("t.arff").write_text(ARFF.replace("p,q", "1,2") + "1.5,1,0\n2.5,'2',1\n?,2,1\n")
    assert load("t.arff", "y").columns[1].categories == ["1", "2"]


def test_a_parquet_files_index_is_no_feature_unless_named():
    pd.DataFrame({"visit": [3, 1, 1, 2], "x": [1.5, 2, 3, 4], "y": [0, 1, 0, 1]}).set_index(
        "visit"
    ).to_parquet("t.parquet")
    assert load("t.parquet", "y").names == ["x"] and load(
        "t.parquet", "y", features="visit"
    ).names == ["visit"]


def test_workbooks_with_a_description_and_with_formulas(cli):
    book = openpyxl.Workbook()
    book.active.append(["About this table"])
    sheet = book.create_sheet("Data")
    for row in [["x", "double", "y"], *([i / 3, f"=A{i + 2}*2", i % 2] for i in range(9))]:
        sheet.append(row)
    book.save("t.xlsx")
    assert cli("forest with data=t.xlsx target=y").is_refusal("sheet=", "Sheet, Data")
    assert cli("forest with data=t.xlsx target=y sheet=Data").is_refusal(
        "line 2", "'double'", "formula"
    )
    assert load("t.xlsx", "y", sheet="Data", drop="double").names == ["x"]


def test_a_second_header_and_a_zip_of_two_tables(cli):
    Path("t.csv").write_text("X1,X2,X3\n" + small())
    assert cli("forest with data=t.csv target=y").is_refusal("second header", "skip_rows=1")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("train.csv", "")
        archive.writestr("test.csv", "")
    assert cli("forest with data=t.zip target=y").is_refusal("one table", "train.csv, test.csv")


def test_dates_with_points_are_text_until_named():
    data = load(TABLES / "dates.csv", "y")
    assert data.columns[0].categories[0] == "01.03.2021" and "dates='tag'" in str(data.notes)
    data = load(TABLES / "dates.csv", "y", dates="tag", day_first=True)
    assert data.names == ["tag:weekday", "tag:elapsed", "menge"] and data.X[1, :2].tolist() == [
        1,
        18688,
    ]
    assert loaded("t,y\n" + "10.30.00,0\n11.45.10,1\n" * 9).columns[0].categories == [
        "10.30.00",
        "11.45.10",
    ]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%MZ",
        "%d.%m.%Y %H.%M",
        "%m/%d/%y %I:%M %p",
        "%d-%m-%Y %H:%M:%S",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates_become_features(form):
    dates = pd.DatetimeIndex(["1999-02-01 18:00", "2021-03-25 06:00", "2024-12-31 12:00"])
    days = (dates - pd.Timestamp(0)) / pd.Timedelta("1D")
    expected = [
        list(part) for part in (dates.year, dates.month, dates.day_of_week, dates.hour, days)
    ]
    assert column(dates.strftime(form), dates="x") == expected


def test_the_order_of_day_and_month_is_asked_for_and_remembered(cli):
    with pytest.raises(InputError, match="line 3.*01/02/2024.*day_first="):
        column(["01/01/2024", "01/02/2024"], dates="x")
    assert column(["01/01/2024", "01/02/2024"], dates="x", day_first=True)[0] == [1, 2]
    for cells in (
        ["13/01/2024", "14/01/2024", "01/13/2024"],
        ["2024-01-01", "2024-01-02", "10:30"],
    ):
        with pytest.raises(InputError, match="line 4.*not a date"):
            column(cells, dates="x")
    fit_line("dates.csv", "menge", dates="tag", drop="y", day_first=True)
    Path("new.csv").write_text("TAG\n02.03.2021\n")
    Path("iso.csv").write_text("tag\n2021-03-02\n")
    assert predictions(cli, "new.csv") == predictions(cli, "iso.csv")


def test_limits_hold_before_the_memory_is_spent(cli, monkeypatch):
    monkeypatch.setattr(table_keys, "MAX_BYTES", 10**6)
    Path("line.gz").write_bytes(gzip.compress(b"x" * 10**7))
    with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", "1,2\n" * 10**6)
    parquet.write_table(
        pa.table({"x": ["x" * 20_000] * 100, "y": [0, 1] * 50}), "long.parquet", compression="zstd"
    )
    monkeypatch.setattr(pd, "read_csv", None)
    for name in ("line.gz", "rows.zip", "long.parquet"):
        assert cli(f"forest with data={name} target=y").is_refusal("the limit")


CELLS = st.sampled_from(
    ["", "1", "007", "1.50", "-2e3", "NA", "a b", 'say "x"', "two\nlines", "=1", "a,b"]
)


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
    frame = pd.DataFrame(
        {"x": np.random.default_rng(size).normal(size=30), "t": texts, "y": [0, 1] * 15}
    )
    frame.assign(late=["1.50"] * 9 + list("abcdefg") * 3).to_csv("t.csv", index=False, sep=sep)
    outcomes = []
    for characters in (2**23, size):
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", characters)
        keys = {
            "data": "t.csv",
            "target": "y",
            "categorical": "t",
            "missing": f"unused {characters}",
        }
        done = run("forest", n_trees=1, n_folds=2, seed=0, **keys)
        data = load_table(TableOptions(**keys))
        outcomes.append((data.sha256, data.notes, cli(f"predict {done._id} t.csv").out))
    assert outcomes[0] == outcomes[1] and data.X[:, 0].tolist() == frame.x.tolist()
    scored = pd.read_csv(io.StringIO(outcomes[1][2]), dtype=str, keep_default_na=False)
    assert (
        scored.t.tolist() == [cell.replace("=", "'=") for cell in texts]
        and "1.50" in data.columns[-1].categories
    )
