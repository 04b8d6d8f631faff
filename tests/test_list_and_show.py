import csv
import io
from pathlib import Path

import pytest
from conftest import run
from made_up_runs import listed_ids, record_with_stock_sacred, write_run
from sacred.observers import FileStorageObserver

from experiments.commands import COMMANDS


@pytest.fixture
def runs():
    """Runs 1 to 3 have 1, 9 and 3 trees, and more trees give better scores. Run 4 has failed."""
    for run_id, n_trees in enumerate((1, 9, 3), start=1):
        scores = {"kappa": n_trees / 20, "log_loss": 1 / n_trees}
        info = {"result_name": "accuracy", "scores": scores}
        write_run(run_id, "trees", {"n_trees": n_trees}, result=n_trees / 10, info=info)
    write_run(4, "line", status="FAILED")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"\n  python -m experiments {command}" in cli(f"{command} --help").out


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        # Without :asc or :desc, scores are sorted best first and other keys in ascending order.
        # A run that lacks the value always comes last.
        ("--sort result", [2, 3, 1, 4]),
        ("--sort kappa", [2, 3, 1, 4]),
        ("--sort log_loss", [2, 3, 1, 4]),
        ("--sort kappa:asc", [1, 3, 2, 4]),
        ("--sort log_loss:desc", [1, 3, 2, 4]),
        ("--sort n_trees", [1, 3, 2, 4]),
        ("--sort n_trees:desc", [2, 3, 1, 4]),
        ("--sort experiment", [4, 1, 2, 3]),
        ("--reverse", [4, 3, 2, 1]),
        ("--status failed", [4]),
    ],
)
def test_the_options_of_list(cli, runs, options, ids):
    assert listed_ids(cli, *options.split()) == ids


@pytest.mark.parametrize(
    ("info", "order"),
    [
        ({}, [2, 1]),
        ({"result_name": "Brier"}, [1, 2]),
        ({"result_name": "days", "lower_is_better": True}, [1, 2]),
        ({"result_name": "loss", "lower_is_better": False}, [2, 1]),
    ],
)
def test_the_best_result_comes_first_whether_higher_or_lower_is_better(cli, info, order):
    write_run(1, result=1, info=info)
    write_run(2, result=2, info=info)
    assert listed_ids(cli, "--sort", "result") == order


def test_list_has_a_column_for_each_key_that_varies(cli, runs):
    first_line = cli("list trees").out.splitlines()[0]
    headings = first_line.split()
    assert headings == ["id", "experiment", "status", "started", "seconds", "result", "n_trees"]


def test_a_damaged_run_is_named_and_skipped(cli, runs):
    Path("runs/2/run.json").write_text('{"status": "COMP')
    assert listed_ids(cli) == [1, 3, 4]
    assert "run 2 is damaged" in cli("list").err
    assert cli("report").status == 0


def test_list_show_report_and_compare_read_a_stock_sacred_run_with_numpy_values(cli, runs):
    # This makes run 5, named "stock", with the result 0.75 and the config key `depth`.
    record_with_stock_sacred(FileStorageObserver("runs"))
    assert "0.7500" in cli("list stock").out
    assert "depth" in cli("show 5").out
    assert cli("report").status == 0
    assert cli("compare 1 5").status == 0


def test_markup_and_escapes_are_printed_as_text(cli):
    write_run(1, meta={"comment": "[red]x[/red] \x1b[2J"})
    assert "[red]x[/red] \\x1b[2J" in cli("list").out
    assert "[red]x[/red] \\x1b[2J" in cli("show 1").out


def test_a_formula_is_text_in_csv(cli):
    write_run(1, meta={"comment": "=1+1"})
    (row,) = csv.DictReader(io.StringIO(cli("list --csv").out))
    assert row["comment"] == "'=1+1"  # the apostrophe makes a spreadsheet treat it as text


def test_show_gives_config_scores_matrix_and_artifacts(cli):
    done = run("hr_forest", seed=1)
    shown = cli("show last").out
    for text in ("n_trees", f"{done.result:.4f}", "actual \\ predicted", "model.npz"):
        assert text in shown
    metrics = cli("show 1 --json").json["metrics"]
    assert len(metrics["fold.kappa"]["values"]) == 10  # the default number of folds


def test_show_refuses_an_empty_store(cli):
    assert cli("show last").is_refusal("no runs")


def test_show_refuses_an_unknown_id(cli, runs):
    assert cli("show 9").is_refusal("no run 9", "the last is 4")
