"""`tag` and `delete`, and how a deleted run's id is kept from being used again."""

import io
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from conftest import program, run
from made_up_runs import in_sweep, listed_ids, write_run

from experiments.store.folders import FolderStore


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


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("paper", id="no run"),
        pytest.param("1 2", id="no name"),
        pytest.param("1 a,b", id="a comma in the name"),
    ],
)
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
    ("answer", "status", "ids_left"),
    [
        ("n\n", 1, [1, 2, 3]),
        ("\n", 1, [1, 2, 3]),
        ("y\n", 0, [1, 2]),
    ],
)
def test_delete_asks_first(cli, monkeypatch, answer, status, ids_left):
    answer_on_a_terminal(monkeypatch, answer)
    assert cli("delete 3").status == status
    assert listed_ids(cli) == ids_left


def test_deleting_a_sweep_leaves_all_other_runs(cli):
    assert cli("delete --sweep first --yes").status == 0
    assert listed_ids(cli) == [1, 3]


@pytest.mark.parametrize("selection", ["4", "seed>2"])
def test_a_running_run_is_not_deleted_nor_are_the_others(cli, selection):
    write_run(4, config={"seed": 4}, status="RUNNING")
    assert cli("delete --yes", selection).is_refusal("run 4 is still running")
    assert listed_ids(cli) == [1, 2, 3, 4]


def test_a_damaged_run_is_deleted_by_its_id(cli):
    Path("runs/2/run.json").write_text("{")
    assert cli("delete 2 --yes --json").json == {"deleted": [2]}
    assert not Path("runs/2").exists()


def test_a_deleted_runs_id_is_not_used_again(cli):
    cli("delete 2,3 --yes")
    assert run("boston_regression")._id == 4


@pytest.mark.parametrize("line", ["delete --yes {}", "tag {} paper"])
def test_the_store_is_not_listed_again_for_each_run(cli, line):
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
    assert 1 <= len(listings) <= 3  # far fewer than the 30 runs


def run_plain_sacred(store="runs", python=sys.executable):
    script = "import sacred; ex = sacred.Experiment('plain', save_git_info=False)\n"
    script += "@ex.automain\ndef main(): pass\n"
    Path("plain.py").write_text(script)
    subprocess.run([python, "plain.py", "-F", store], check=True, capture_output=True)


def test_plain_sacred_does_not_take_a_deleted_id(cli):
    cli("delete 3 --yes")
    cli("delete 2 --yes")
    run_plain_sacred()
    assert listed_ids(cli) == [1, 4]


@pytest.mark.ci_only
def test_old_sacred_does_not_take_a_deleted_id_in_a_nested_store(cli):
    # .ci/run makes python-with-old-sacred, a symlink into an environment with an old Sacred.
    link = program("python-with-old-sacred")
    python = Path(link).resolve().with_name("python")
    write_run("qmix/3m/9")
    cli("delete qmix/3m/9 --yes")
    run_plain_sacred("runs/qmix/3m", python)
    assert listed_ids(cli) == ["qmix/3m/10", 1, 2, 3]


def test_the_marker_of_a_deleted_id_is_neither_a_run_nor_damage(cli):
    cli("delete 3 --yes")
    records, problems = FolderStore("runs").read_all()
    assert [record.id for record in records] == [1, 2]
    assert problems == []


def test_only_the_highest_deleted_id_has_a_marker(cli):
    cli("delete 3 --yes")
    write_run(4)
    cli("delete 1 4 --yes")
    # The marker is the folder "04", which plain Sacred counts as id 4.
    assert sorted(os.listdir("runs")) == ["04", "2", "_highest_id"]


def test_a_users_folder_that_is_named_like_a_marker_is_kept(cli):
    write_run("01")
    Path("runs/02").mkdir()
    Path("runs/02/README.txt").write_text("mine")
    cli("delete 3 --yes")
    assert listed_ids(cli) == ["01", 1, 2]
    assert Path("runs/02/README.txt").read_text() == "mine"
