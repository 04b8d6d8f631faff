import io
import os
from pathlib import Path
from unittest import mock

import pytest
from conftest import run
from made_up_runs import in_sweep, listed_ids, write_run


@pytest.fixture(autouse=True)
def runs(empty_folder):
    write_run(1, config={"seed": 1})
    write_run(2, config={"seed": 2}, meta=in_sweep("first"))
    write_run(3, config={"seed": 3}, meta=in_sweep("second"))


def answer_on_a_terminal(monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)


def test_a_tag_is_found_by_its_filter(cli):
    assert cli("tag 1 last paper").out == "Put the tag paper on 2 runs\n"
    assert listed_ids(cli, "tags=paper") == [1, 3]


def test_removing_a_tag_leaves_the_others(cli):
    cli("tag 1 3 paper")
    cli("tag 1 draft")
    assert cli("tag 1 paper --remove --json").json == {"1": ["draft"]}
    assert listed_ids(cli, "tags=paper") == [3]


@pytest.mark.parametrize("words", ["paper", "1 2", "1 a,b"])
def test_a_tag_needs_runs_and_a_name(cli, words):
    assert cli(f"tag {words}").is_refusal("name the runs")


def test_a_running_run_is_not_tagged_nor_are_the_others(cli):
    write_run(4, status="RUNNING")
    assert cli("tag 1 4 paper").is_refusal("run 4 is still running")
    assert listed_ids(cli, "tags=paper") == []


def test_delete_needs_to_be_told_which_runs(cli):
    assert cli("delete --yes").is_refusal("name the runs")


def test_delete_without_a_terminal_needs_yes(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("delete 3").is_refusal("--yes")


@pytest.mark.parametrize(
    ("answer", "status", "left"), [("n\n", 1, [1, 2, 3]), ("\n", 1, [1, 2, 3]), ("y\n", 0, [1, 2])]
)
def test_delete_asks_first(cli, monkeypatch, answer, status, left):
    answer_on_a_terminal(monkeypatch, answer)
    assert cli("delete 3").status == status
    assert listed_ids(cli) == left


def test_deleting_a_sweep_leaves_all_other_runs(cli):
    assert cli("delete --sweep first --yes").status == 0
    assert listed_ids(cli) == [1, 3]


@pytest.mark.parametrize("word", ["4", "seed>2"])
def test_a_running_run_is_not_deleted_nor_are_the_others(cli, word):
    write_run(4, config={"seed": 4}, status="RUNNING")
    assert cli("delete --yes", word).is_refusal("run 4 is still running")
    assert listed_ids(cli) == [1, 2, 3, 4]


def test_a_damaged_run_is_deleted_by_its_id(cli):
    Path("runs/2/run.json").write_text("{")
    assert cli("delete 2 --yes --json").json == {"deleted": [2]}
    assert not Path("runs/2").exists()


def test_a_deleted_runs_id_is_not_used_again(cli):
    cli("delete 2,3 --yes")
    assert run("boston_regression")._id == 4


@pytest.mark.parametrize("line", ["delete --yes {}", "tag {} paper"])
def test_the_store_is_not_listed_once_for_each_run(cli, line):
    for run_id in range(4, 31):
        write_run(run_id)
    ids = " ".join(str(run_id) for run_id in range(1, 31))
    with (
        mock.patch("os.scandir", wraps=os.scandir) as scandir,
        mock.patch("os.listdir", wraps=os.listdir) as listdir,
    ):
        assert cli(line.format(ids)).status == 0
    calls = scandir.call_args_list + listdir.call_args_list
    listings = [call for call in calls if str(call.args[0]) == "runs"]
    assert 1 <= len(listings) <= 3
