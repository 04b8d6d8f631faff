"""A target column of numbers in which some cells hold a mark for a missing value, such as ":"."""

from pathlib import Path

import pytest
from conftest import edit_json, run
from small_tables import load_text, recorded_after_advice


def with_target(cells):
    """Return the text of a table whose `y` holds these cells, beside an arbitrary feature `x`."""
    rows = [f"{row * 3 % 7};{cell}\n" for row, cell in enumerate(cells)]
    return "x;y\n" + "".join(rows)


MOSTLY_COLONS = with_target([":"] * 25 + [1, 2, 3] * 5)


@pytest.mark.parametrize("keys", ["", "task=regression"])
@pytest.mark.parametrize("mark", [":", "*", "n.d.", "'"])
@pytest.mark.parametrize("n_marks", [1, 25])
@pytest.mark.usefixtures("unrendered")
def test_following_a_refusals_advice_keeps_the_rows_with_numbers(cli, mark, n_marks, keys):
    numbers = ["1,5", "2,5", "4"] * 5  # with decimal commas
    cells = numbers + [mark] * n_marks
    Path("t.csv").write_text(with_target(cells))
    info = recorded_after_advice(cli, f"forest with data=t.csv target=y n_trees=2 {keys}")
    assert info["data"]["task"] == "regression"
    assert info["data"]["rows"] == len(numbers)


def test_the_advised_setting_includes_the_marks_already_declared_missing(cli):
    Path("t.csv").write_text(with_target([":"] * 25 + [1, 2, 3, "-"] * 5))
    done = cli("forest with data=t.csv target=y missing=-")
    assert done.is_refusal("line 2", "'missing=[-,:]'")


def test_several_marks_among_many_numbers_are_named_together(cli):
    marks = [":", ": c", ": z", ".."] * 3
    numbers = list(range(30))
    Path("t.csv").write_text(with_target(marks + numbers))
    info = recorded_after_advice(cli, "forest with data=t.csv target=y n_trees=2")
    assert info["data"]["rows"] == len(numbers)


@pytest.mark.parametrize("keys", [{"task": "classification"}, {"categorical": "y"}])
def test_a_mark_may_be_declared_a_class(keys):
    assert load_text(MOSTLY_COLONS, **keys).labels == ["1", "2", "3", ":"]


@pytest.mark.parametrize("words", [["None"], ["3+"], ["J", "Q"]])
def test_words_and_letters_among_a_few_numbers_are_classes(words):
    data = load_text(with_target(words * 25 + [1, 2] * 5))
    assert data.labels == ["1", "2", *words]


def test_an_old_run_that_had_a_mark_as_a_class_reruns(cli):
    def make_old(config):
        del config["header_rows"]  # a run of an old release is known by its lack of this key
        config["task"] = "auto"

    Path("t.csv").write_text(MOSTLY_COLONS)
    run("forest", data="t.csv", target="y", task="classification", n_trees=2)
    edit_json("runs/1/config.json", make_old)
    assert cli("rerun 1").status == 0
