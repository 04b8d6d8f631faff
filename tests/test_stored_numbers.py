"""Cells that a file stores as numbers rather than as text, and ids too long for a float."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import edit_json, run
from small_tables import load_file, load_text

from experiments import load_model

# If these were read as text, the point could pass for a thousands mark: 1.125 would become 1125.
EXACT = [1.125, 850.0, 2.375, 12.625]
WRITERS = {
    "t.xlsx": lambda frame: frame.to_excel("t.xlsx", index=False),
    "t.parquet": lambda frame: frame.to_parquet("t.parquet"),
}


@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
@pytest.mark.parametrize("name", WRITERS)
def test_stored_numbers_beside_decimal_commas_keep_their_value(name, keys):
    WRITERS[name](pd.DataFrame({"x": EXACT, "text": ["1,5", "2,5", "3", "4,25"], "y": EXACT}))
    data = load_file(name, "y", **keys)
    columns = data.X.T.tolist()
    assert columns == [EXACT, [1.5, 2.5, 3, 4.25]]
    assert data.y.tolist() == EXACT


@pytest.mark.parametrize("name", WRITERS)
def test_the_point_in_a_stored_number_is_not_suspected_of_grouping_thousands(name):
    WRITERS[name](pd.DataFrame({"x": EXACT, "y": [0, 1, 0, 1]}))
    assert load_file(name, "y").X[:, 0].tolist() == EXACT


@pytest.mark.parametrize("keys", [{}, {"decimal": ","}])
def test_a_sheets_column_may_mix_numbers_and_text(keys):
    WRITERS["t.xlsx"](pd.DataFrame({"x": [1.125, "1,5", 0.25, "2.000,5"], "y": [0, 1, 0, 1]}))
    data = load_file("t.xlsx", "y", **keys)
    assert data.X[:, 0].tolist() == [1.125, 1.5, 0.25, 2000.5]


def test_parquets_decimals_keep_their_value():
    decimals = [Decimal(f"{number:.3f}") for number in EXACT]
    pd.DataFrame({"x": decimals, "y": [0, 1, 0, 1]}).to_parquet("t.parquet")
    assert load_file("t.parquet", "y", decimal=",").X[:, 0].tolist() == EXACT


@pytest.fixture
def model_of_decimal_commas():
    """A model of y = x, from a table whose decimal commas imply that a point groups thousands."""
    rows = [f"{row},5;{row},5\n" for row in range(30)]
    Path("t.csv").write_text("x;y\n" + "".join(rows))
    run("linear_regression", data="t.csv", target="y", method="lstsq")


def test_a_models_decimal_comma_is_not_applied_to_a_sheets_numbers(cli, model_of_decimal_commas):
    WRITERS["t.xlsx"](pd.DataFrame({"x": EXACT}))
    rows = cli("predict last t.xlsx --json").json
    assert [row["prediction"] for row in rows] == pytest.approx(EXACT)


def test_a_models_decimal_comma_is_not_applied_to_a_frames_numbers(model_of_decimal_commas):
    frame = pd.DataFrame({"x": pd.Series(EXACT, dtype=object)})
    assert load_model("last").predict(frame) == pytest.approx(EXACT)


# Six consecutive ids, each on two rows. As floats they would all be equal.
LONG_IDS = [1_234_567_890_123_456_780 + row // 2 for row in range(12)]


@pytest.mark.parametrize("name", ["t.csv", *WRITERS])
def test_group_ids_of_19_digits_stay_apart(name):
    frame = pd.DataFrame({"who": LONG_IDS, "x": np.arange(12) % 5, "y": [None, *range(11)]})
    frame.to_csv("t.csv", index=False)
    WRITERS["t.parquet"](frame)
    WRITERS["t.xlsx"](frame.astype({"who": str}))  # a sheet's numbers have only 15 digits
    groups = load_file(name, "y", group="who").groups
    assert groups.tolist() == [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]  # the first row lacks a target


def test_long_group_ids_keep_their_order_as_numbers():
    larger = 10**18  # as text, this would come first
    smaller = 9 * 10**17
    text = f"who,x,y\n{larger},1,0\n{smaller},2,1\n"
    assert load_text(text, group="who").groups.tolist() == [1, 0]


def test_an_unseen_long_id_is_not_taken_for_its_neighbour():
    Path("test.csv").write_text(f"who,y\n{LONG_IDS[0] + 1},0\n")
    text = f"who,y\n{LONG_IDS[0]},0\n7,1\n"
    data = load_text(text, categorical="who", test_data="test.csv")
    code_of_unseen_id = data.X[-1, 0]  # the row of test.csv comes last
    assert np.isnan(code_of_unseen_id)


def rerun_with_another_digest(cli, part, is_old, **keys):
    """Record a run, change one of its digests, and return what `rerun` then prints.

    `part` says which digest: "data" or "folds". With `is_old`, the run is made to look as if an
    old release had recorded it. Those releases had no `header_rows` key.
    """
    frame = pd.DataFrame({"who": LONG_IDS, "x": EXACT * 3, "y": np.arange(12) / 8})
    WRITERS["t.parquet"](frame)
    run("linear_model", data="t.parquet", target="y", features="x", pictures=False, **keys)
    edit_json("runs/1/info.json", lambda info: info[part].update(sha256="0" * 64))
    if is_old:
        edit_json("runs/1/config.json", lambda config: config.pop("header_rows"))
    return cli("rerun 1").out


@pytest.mark.parametrize("is_old", [True, False])
def test_a_rerun_names_the_misreading_of_stored_numbers_only_for_an_old_run(cli, is_old):
    printed = rerun_with_another_digest(cli, "data", is_old)
    names_the_misreading = "as 1125" in printed  # an old release could read 1.125 as 1125
    assert names_the_misreading == is_old


@pytest.mark.parametrize("group", ["who", None])
def test_a_rerun_names_the_old_merging_of_group_ids_only_if_the_run_has_groups(cli, group):
    printed = rerun_with_another_digest(cli, "folds", is_old=True, group=group)
    names_the_merging = "could merge group ids" in printed
    assert names_the_merging == (group is not None)
