"""What a table's cells become: missing values, categories, classes and features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import read_json, run
from small_tables import TABLES, load_file, load_text, predictions, run_least_squares, small_csv

from experiments.models.one_hot import learn_expansion


@pytest.mark.parametrize("mark", ["", " ", "NA", "?", "n/a", "NaN", "NULL"])
def test_a_mark_for_a_missing_value_is_recognised_in_numbers_categories_and_the_target(mark):
    changed_lines = {2: f"{mark},p,0", 3: f"1.5,{mark},1", 4: f"1.5,p,{mark}"}
    data = load_text(small_csv(changed_lines))
    n_missing_by_column = np.isnan(data.X).sum(axis=0)
    assert n_missing_by_column.tolist() == [1, 1]
    assert data.columns[1].categories == ["p", "q"]
    assert len(data.y) == 39  # of the table's 40 rows
    assert "Dropped rows with no y: 1, first at line 4." in data.notes


def test_na_among_abbreviations_is_noted():
    data = load_file(TABLES / "region_na_quoted.csv", "region")
    assert "not_missing=NA" in str(data.notes)


def test_na_can_be_kept_as_a_class():
    data = load_file(TABLES / "region_na_quoted.csv", "region", not_missing="NA")
    assert data.labels == ["AS", "EU", "NA"]


def test_a_model_remembers_that_na_is_kept(cli):
    path = TABLES / "region_na_quoted.csv"
    run("forest", data=str(path), target="spend", not_missing="NA", seed=0)
    # The first three rows are from NA, EU and AS, where `spend` is about 0, 10 and 20.
    assert predictions(cli, path)[:3] == pytest.approx([0, 10, 20], abs=1)


def test_a_linear_model_imputes_from_the_training_rows_only():
    data = load_text("x,c,y\n1,p,1\n3,q,2\n,,3\n1000,q,4\n", task="regression")
    training_rows = np.array([0, 1, 2])
    expansion = learn_expansion(data, training_rows)
    assert expansion.names == ["x", "c=p", "c=q"]
    filled_row = expansion.apply(data.X)[2]
    assert filled_row.tolist() == [2, 0.5, 0.5]  # midway between rows 0 and 1


def test_a_column_that_mixes_numbers_and_words_can_be_declared_categorical():
    data = load_text(small_csv({2: "3+,p,0"}), categorical="a")
    assert "3+" in data.columns[0].categories


def test_a_category_matches_the_same_number_spelt_otherwise(cli):
    run_least_squares("store.csv", "y", categorical="store")
    # Stores 1, 2 and 3 have a `y` of about 10, 50 and 90. The new file spells them 1.0, 2.0, 3.0.
    assert predictions(cli, TABLES / "store_new.csv")[:3] == pytest.approx([10, 50, 90])


# The first two rows both hold é: as one character, and as e with a combining accent.
LOOK_ALIKES_AND_TOTAL = "b,a,y\n\u00e9,1,0\ne\u0301,2,1\np,3,0\nP,4,1\nTotal,10,2\n"


def test_the_two_spellings_of_an_accent_are_one_category():
    data = load_text(LOOK_ALIKES_AND_TOTAL)
    assert data.columns[0].categories == ["P", "Total", "p", "\u00e9"]


def test_look_alike_categories_are_noted():
    assert "'p' and 'P'" in str(load_text(LOOK_ALIKES_AND_TOTAL).notes)


@pytest.mark.parametrize(
    ("n_values", "n_rows", "task"),
    [
        (5, 10, "classification"),
        (5, 9, "regression"),  # fewer than two rows for each value
        (20, 60, "classification"),
        (21, 60, "regression"),  # more than 20 values
    ],
)
def test_whole_numbers_are_classes_if_they_are_few_and_repeat(n_values, n_rows, task):
    rows = [f"{row / 4},{row % n_values}\n" for row in range(n_rows)]
    assert load_text("x,y\n" + "".join(rows)).task == task


def test_rows_without_a_target_are_left_out_of_the_test_data():
    Path("test.csv").write_text("a,b,y\n1.5,p,1\n2.5,q,\n3.5,q,0\n")
    data = load_text(small_csv(), test_data="test.csv")
    assert data.n_test_rows == 2
    # The rows of test.csv come last, with the row numbers that they have in that file.
    assert data.row_numbers[-2:].tolist() == [1, 3]
    assert data.y[-2:].tolist() == [1, 0]


def test_labels_keep_their_leading_zeros(cli):
    path = TABLES / "zero_class.csv"
    info = run("forest", data=str(path), target="dept", n_trees=5, seed=0).info
    assert info["confusion_matrix"]["labels"] == ["01", "02", "007"]
    assert predictions(cli, path)[:3] == ["01", "02", "007"]


@pytest.fixture
def table_with_identifiers():
    random = np.random.default_rng(0)
    columns = {
        "CustomerId": random.permutation(100) + 900,
        "amount_paid": random.permutation(100),
        "email": [f"{row}@example.org" for row in range(100)],
        "country": "PT",
        "y": random.normal(size=100),
    }
    pd.DataFrame(columns).to_csv("t.csv")  # with the index, which is read back as "Unnamed: 0"


def test_identifiers_and_constants_are_left_out_and_the_run_says_so(cli, table_with_identifiers):
    out = cli("forest with data=t.csv target=Y n_trees=2").out  # Y matches the column y
    data = read_json("runs/1/info.json")["data"]
    assert data["columns"] == ["amount_paid"]
    assert data["task"] == "regression"
    # The note lists the columns that are "identifier-like (features= can keep them)".
    assert "keep them): Unnamed: 0, CustomerId, email." in out
    for note in data["notes"]:
        assert note in out


def test_an_identifier_is_kept_if_it_is_listed_in_features(table_with_identifiers):
    info = run("forest", data="t.csv", target="y", features=["CustomerId"]).info
    assert info["data"]["columns"] == ["CustomerId"]


def test_duplicates_bring_a_warning_unless_they_are_dropped(cli):
    Path("t.csv").write_text(small_csv({2: "1,p,0", 3: "1,p,0"}))
    command = "forest with data=t.csv target=y pictures=False"
    assert "1 duplicate row can leak" in cli(command).err
    assert "duplicate" not in cli(command, "drop_duplicates=True").err


def test_random_labels_with_a_many_valued_column_score_at_chance():
    random = np.random.default_rng(0)
    columns = {
        "town": [f"t{number}" for number in random.integers(600, size=3000)],
        "x": random.normal(size=3000),
        "y": random.integers(2, size=3000),
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    info = run("forest", data="t.csv", target="y", n_trees=30, seed=0).info
    assert info["data"]["columns"] == ["town", "x"]
    assert info["scores"]["accuracy"] == pytest.approx(0.5, abs=0.03)
    assert info["scores"]["oob_accuracy"] == pytest.approx(0.5, abs=0.03)
