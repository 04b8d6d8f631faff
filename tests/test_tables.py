"""Tables as people save them."""

import functools
import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import outside_file, read_json, run

from experiments.articles.data import FOLDER, load_hr
from experiments.config import table_keys
from experiments.config.table_keys import TableOptions
from experiments.models.one_hot import learn_expansion
from experiments.tables.training_table import load_table

HR = pd.read_csv(FOLDER / "hr.csv")


def text(frame=HR, **options):
    return frame.to_csv(index=False, **options)


HR_FORMS = {
    "semicolon.csv": lambda: text(sep=";"),
    "tab.tsv": lambda: text(sep="\t"),
    "bar.txt": lambda: text(sep="|"),
    "decimal comma.csv": lambda: text(sep=";", decimal=","),
    "quoted decimal comma.csv": lambda: text(decimal=","),
    "bom crlf.csv": lambda: "\ufeff" + text(lineterminator="\r\n", quoting=1),
    "blank rows.csv": lambda: "\n" + text().replace("low\n", "low\n\n,,,,,,,,,\n", 50) + " \n",
    "title.csv": lambda: "HR export, March\n\n" + text(),
    "padded title.csv": lambda: "HR export;;;;;;;;;\nMade;2017;;;;;;;;\n" + text(sep=";"),
    "padding.csv": lambda: text(quoting=2).replace(",", " , "),
    "trailing separator.csv": lambda: text().replace("\n", ",\n"),
    "upper case.csv": lambda: text(HR.rename(columns=str.upper)),
    "target last.csv": lambda: text(HR[[*HR.columns.drop("left")[::-1], "left"]]),
    "added id.csv": lambda: HR.rename_axis("EmpId").to_csv(),
    "department.csv": lambda: text(
        HR.rename(columns={"sales": "Department", "Work_accident": "work_accident"})
    ),
    "departments.csv": lambda: text(
        HR.rename(
            columns={
                "sales": "Departments ",
                "average_montly_hours": "average_monthly_hours",
                "number_project": "number_projects",
            }
        ),
        quoting=2,
    ),
    "hr.csv.gz": lambda: gzip.compress(text().encode()),
    "hr.parquet": HR.to_parquet,
    "hr.xlsx": lambda: HR.to_excel("hr.xlsx", index=False, startrow=2),
}


def hr_info(data):
    info = run("hr_forest", data=data, features="all", n_folds=2, seed=1).info
    del info["folds"]["target_sha256"]  # it holds the rows' numbers
    return info | {"data": info["data"]["sha256"]}


shipped_info = functools.cache(lambda: hr_info(None))


@pytest.mark.parametrize("name", HR_FORMS)
def test_the_hr_table_in_any_form_gives_the_identical_result(name):
    if content := HR_FORMS[name]():
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert hr_info(name) == shipped_info()


def test_a_missing_hr_column_lists_those_found(cli):
    Path("t.csv").write_text(text(HR.drop(columns="last_evaluation")))
    assert cli("hr_forest with data=t.csv").is_refusal(
        "'last_evaluation'", "satisfaction_level, number_project"
    )


def test_a_table_that_changes_is_read_again():
    config = TableOptions(data="t.csv")
    for n_rows in (3000, 4000):
        Path("t.csv").write_text(text(HR[:n_rows]))
        assert len(load_hr(config).y) == n_rows


def small(*changes, header="a,b,y"):
    """Forty clean rows; a change is (line in the file, its new text)."""
    lines = [header, *(f"{i * 7 % 40}.5,{'pq'[i % 2]},{i % 2}" for i in range(40))]
    for line, new in changes:
        lines[line - 1] = new
    return "\n".join(lines) + "\n"


def loaded(content, **keys):
    Path("t.csv").write_bytes(content.encode(keys.get("encoding", "utf-8")))
    return load_table(TableOptions(**{"data": "t.csv", "target": "y", **keys}))


@pytest.mark.parametrize("mark", ["", " ", "NA", "?", "n/a", "NaN", "NULL"])
def test_missing_marks(mark):
    data = loaded(small((2, f"{mark},p,0"), (3, f"1.5,{mark},1"), (4, f"1.5,p,{mark}")))
    assert np.isnan(data.X).sum(axis=0).tolist() == [1, 1] and len(data.y) == 39
    assert (
        data.columns[1].categories == ["p", "q"]
        and "Dropped rows with no y: 1, first at line 4." in data.notes
    )


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["0,125", "2,000"], {}, [0.125, 2]),
        (["1 234,5", "−2e-3"], {}, [1234.5, -0.002]),
        (["1,234", "2,000"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2,000"], {"decimal": "."}, [1234, 2000]),
        (["0.1", "0.30000000000000004"], {}, [0.1, 0.30000000000000004]),
        (["5", "-999"], {"missing": [-999]}, [5, np.nan]),
    ],
)
def test_numbers(cells, keys, expected):
    np.testing.assert_array_equal(
        loaded(f"x;y\n{cells[0]};a\n{cells[1]};b\n", **keys).X[:, 0], expected
    )


@pytest.mark.parametrize(
    ("content", "words", "causes"),
    [
        ("", "", ["is empty"]),
        ("a,b,y\n", "", ["header but no rows"]),
        ("a,y\n1,x\n2,x\n", "", ["only one class"]),
        (small(), "n_folds=41", ["n_folds", "40"]),
        (small((7, "inf,p,0")), "", ["line 7", "'a'", "infinite"]),
        (small((7, "1e999,p,0")), "", ["line 7", "infinite"]),
        (
            small((3, ""), (5, '1,"p\nq",0'), (9, "oops,p,0")),
            "",
            ["line 10", "'a'", "'oops'", "categorical="],
        ),
        ("a,y\n$5,0\n€7,1\n", "", ["line 2", "not a plain number"]),
        ("a;y\n1,234;0\n2,500;1\n", "", ["line 2", "decimal="]),
        (small((8, "1,5,p,0")), "", ["line 8", "4 cells", "sep="]),
        (small((8, '1,p,"0')), "", ["line 8", "quote"]),
        (small((8, '1,",0'), (20, '1,",0')), "", ["line 8", "down to line 20"]),
        (
            "a,y\n" + "".join(f"{i} kg,{i % 2}\n" for i in range(30)),
            "",
            ["line 2", "'0 kg'", "units"],
        ),
        (small(), "drop=a,b", ["drop=[a,b]"]),
        (small(header="a,a,y"), "", ["2 columns named 'a'"]),
        (small((2, "1,\udce9,0")), "", ["encoding="]),
        (small(), "target=z", ["'z'", "a, b, y"]),
        (small(), "target=None", ["target=", "a, b, y"]),
        (small(header="0.5,1.5,0"), "target=-1", ["header=False"]),
        (small(), "target=b task=regression", ["needs numbers"]),
        (small(), "target=a balanced=True", ["balanced", "classification"]),
        (small(), "metric=r2", ["r2", "accuracy"]),
        (small(), "drop=[a,b]", ["no column to learn"]),
        (small(), "data=.", ["is a folder"]),
        (small(), "data=absent.csv", ["no file absent.csv"]),
        (small(), "encoding=rot13", ["encoding"]),
        ("x,y\n" + "".join(f"{i % 9},c{i}\n" for i in range(1001)), "", ["1,001 classes", "1,000"]),
        (",".join(f"c{i}" for i in range(10_001)) + "\n1\n", "", ["10,001 columns", "10,000"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(cli, content, words, causes):
    Path("t.csv").write_bytes(content.encode(errors="surrogateescape"))
    assert cli(f"forest with data=t.csv target=y {words}").is_refusal(*causes)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_refused(cli, name):
    Path(name).write_text(small())
    assert cli(f"forest with data={name} target=y").is_refusal(f"cannot read {name}")


def test_the_size_limit_holds_for_compressed_files_too(cli, monkeypatch):
    monkeypatch.setattr(table_keys, "MAX_BYTES", 200_000)
    Path("t.csv.gz").write_bytes(gzip.compress(text().encode()))
    for data in ("t.csv.gz", FOLDER / "hr.csv"):
        assert cli(f"hr_forest with data={data}").is_refusal("the limit")


def test_the_keys_that_settle_a_doubt():
    assert loaded(small((2, "1,é,0")), encoding="utf-16").columns[1].categories == ["p", "q", "é"]
    assert loaded("x,y,z\n" + small(), skip_rows=1).names == ["a", "b"]
    assert loaded(small().replace(",", ":"), sep=":").names == ["a", "b"]
    assert "3+" in loaded(small((2, "3+,p,0")), categorical="a").columns[0].categories
    assert (
        loaded(small().partition("\n")[2], header=False, target=-1).sha256 == loaded(small()).sha256
    )


def test_identifiers_and_constants_are_left_out_and_the_run_says_so(cli):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"CustomerId": random.permutation(100) + 900, "amount_paid": random.permutation(100)}
    )
    frame = frame.assign(
        email=[f"{i}@example.org" for i in range(100)], country="PT", y=random.normal(size=100)
    )
    frame.to_csv("t.csv")
    out = cli("forest with data=t.csv target=Y n_trees=2").out
    data = read_json("runs/1/info.json")["data"]
    assert data["columns"] == ["amount_paid"] and data["task"] == "regression"
    assert "keep them): Unnamed: 0, CustomerId, email." in out and all(
        note in out for note in data["notes"]
    )
    assert run("forest", data="t.csv", target="y", features=["CustomerId"]).info["data"][
        "columns"
    ] == ["CustomerId"]


def test_duplicates_bring_a_warning(cli):
    Path("t.csv").write_text(small((2, "1,p,0"), (3, "1,p,0")))
    assert "1 duplicate rows can leak" in cli("forest with data=t.csv target=y pictures=False").err
    assert (
        "leak" not in cli("forest with data=t.csv target=y drop_duplicates=True pictures=False").err
    )


def test_random_labels_with_a_many_valued_column_score_at_chance():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"town": [f"t{i}" for i in random.integers(600, size=3000)], "x": random.normal(size=3000)}
    )
    frame.assign(y=random.integers(2, size=3000)).to_csv("t.csv", index=False)
    info = run("forest", data="t.csv", target="y", n_trees=30, seed=0).info
    assert info["data"]["columns"] == ["town", "x"]
    assert [info["scores"][name] for name in ("accuracy", "oob_accuracy")] == pytest.approx(
        [0.5, 0.5], abs=0.03
    )


def test_a_linear_model_learns_its_fills_from_the_training_rows():
    data = loaded("x,c,y\n1,p,1\n3,q,2\n,,3\n1000,q,4\n", task="regression")
    expansion = learn_expansion(data, np.array([0, 1, 2]))
    assert expansion.names == ["x", "c=p", "c=q"] and expansion.apply(data.X)[2].tolist() == [
        2,
        0.5,
        0.5,
    ]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("mammography.csv", {"target": -1, "header": False}),
        ("winequality-red.csv", {"target": "quality"}),
        ("winequality-red.csv", {"target": "quality", "task": "regression"}),
        ("titanic_train.csv", {"target": "Survived"}),
        ("penguins.csv", {"target": "species"}),
        ("auto-mpg.csv", {"target": "mpg"}),
    ],
)
def test_public_tables_score_level_with_scikit_learn(cli, name, keys):
    for backend in ("sklearn", "mlcore"):
        run("forest", data=str(outside_file(name)), backend=backend, seed=0, **keys)
    comparison = cli("compare 1 2 --json").json["comparisons"][0]
    assert comparison["high"] >= 0 and comparison["difference"] > -0.02


@pytest.mark.parametrize(("name", "n_rows"), [("Longley", 16), ("Norris", 36), ("Pontius", 40)])
def test_nist_files_are_read_as_they_are(name, n_rows):
    path = outside_file(f"nist/{name}.dat")
    keys = {"data": str(path), "target": 0, "header": False}
    assert run("forest", task="regression", **keys).info["data"]["rows"] == n_rows
    if name != "Pontius":  # which is a quadratic
        info = run("linear_regression", method="lstsq", test_size=0, valid_size=0, **keys).info
        assert info["intercept"] == pytest.approx(
            float(re.search(r"(?m)^\s+B0\s+(\S+)", path.read_text())[1]), rel=1e-10
        )


def test_look_alike_categories_and_a_row_of_totals_are_noted():
    data = loaded("b,a,y\n\u00e9,1,0\ne\u0301,2,1\np,3,0\nP,4,1\nTotal,10,2\n")
    assert data.columns[0].categories == ["P", "Total", "p", "\u00e9"]
    assert "'p' and 'P'" in str(data.notes) and "starts with 'Total'" in str(data.notes)
