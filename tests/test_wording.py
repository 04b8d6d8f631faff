"""Counts, whole numbers and colours in what the commands print."""

import pytest
from made_up_runs import write_run

from experiments.views.text import format_score, mean_and_sd


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (506, "506"),
        (10975.0, "10,975"),
        (-7, "-7"),
        (1, "1.0000"),  # not taken for a count, since a perfect score is often exactly 1
        (506.5, "506.5000"),
    ],
)
def test_a_count_has_no_decimals(value, text):
    assert format_score(value) == text


@pytest.mark.parametrize(("values", "text"), [([506, 506], "506 ± 0"), ([4, 6], "5.0000 ± 1.4142")])
def test_a_whole_mean_keeps_its_decimals_if_it_has_a_spread(values, text):
    assert mean_and_sd(values) == text


@pytest.mark.parametrize(("n_rows", "text"), [(1, "1 row\n"), (10975, "10,975 rows\n")])
def test_show_counts_the_rows(cli, n_rows, text):
    write_run(1, info={"data": {"sha256": "", "source": "t.csv", "rows": n_rows}})
    assert text in cli("show 1").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("print_named_configs", "published"),
        ("print_config", "n_trees"),
        ("print_dependencies --print-config", "n_trees"),
    ],
)
def test_sacreds_commands_print_no_colour_codes_into_a_pipe(cli, words, expected):
    printed = cli(f"hr_forest {words}").out
    assert expected in printed
    assert "\x1b" not in printed
    assert "x1b" not in printed  # the escape character, spelt out as text
