"""Stores inside a store, as pymarl keeps them: results/sacred/qmix/3m/1.

A "level" is a folder on the way down to a run, such as qmix or 3m.
"""

import os
import shutil
from pathlib import Path

import pytest
from conftest import edit_json, run, run_stock_example
from made_up_runs import listed_ids, write_run

from experiments import load_runs
from experiments.store.folders import FolderStore

NESTED_IDS = ["qmix/3m/2", "qmix/3m/10", "qmix/8m/1", "qmix/10m/1", "vdn/3m/1"]


@pytest.fixture
def nested():
    """The runs of NESTED_IDS, whose seeds and results count up from 0."""
    for number, run_id in enumerate(NESTED_IDS):
        write_run(run_id, config={"seed": number}, result=number)


def move_store_into(subfolder):
    """Move everything in runs/ down into runs/<subfolder>/."""
    os.rename("runs", "moved")
    os.renames("moved", f"runs/{subfolder}")


def test_nested_runs_are_listed_in_natural_order_before_those_at_the_top(cli, nested):
    write_run(1)
    assert listed_ids(cli) == [*NESTED_IDS, 1]


def test_sorting_by_id_is_natural(cli, nested):
    assert listed_ids(cli, "--sort", "id:desc") == NESTED_IDS[::-1]


@pytest.mark.parametrize("word", ["qmix/3m/10,vdn/3m/1", "id=qmix/3m/10,vdn/3m/1", "seed=1,4"])
def test_nested_runs_are_chosen_by_id_or_filter(cli, nested, word):
    assert listed_ids(cli, word) == ["qmix/3m/10", "vdn/3m/1"]


def test_an_id_may_look_like_a_filter(cli):
    write_run("lr=0.1/1")
    write_run("lr=0.2/1")
    assert listed_ids(cli, "lr=0.2/1") == ["lr=0.2/1"]


def test_a_filter_may_end_like_an_id(cli):
    write_run(1, config={"data": "sets/1"})
    assert listed_ids(cli, "data=sets/1") == [1]


def test_the_refusal_of_a_missing_id_names_the_last_id_of_its_store(cli, nested):
    assert cli("show qmix/3m/11").is_refusal("no run qmix/3m/11", "the last is qmix/3m/10")


@pytest.mark.parametrize("line", ["show qmix/3m/2", "compare qmix/3m/2 vdn/3m/1", "report"])
def test_commands_that_read_runs_accept_nested_runs(cli, nested, line):
    assert cli(line).status == 0


def test_load_runs_is_indexed_by_nested_ids(nested):
    assert list(load_runs("runs").index) == NESTED_IDS


def test_the_word_last_means_the_run_that_started_last(cli, nested):
    write_run(7)
    write_run("qmix/8m/2")
    assert listed_ids(cli, "last") == ["qmix/8m/2"]


def test_the_last_run_is_found_despite_a_damaged_run_in_another_store(cli, nested):
    Path("runs/qmix/8m/1/run.json").write_text("{")
    assert listed_ids(cli, "last") == ["vdn/3m/1"]


def test_a_nested_run_is_tagged(cli, nested):
    cli("tag qmix/8m/1 paper")
    assert listed_ids(cli, "tags=paper") == ["qmix/8m/1"]


def test_a_nested_id_is_not_taken_for_a_tag(cli, nested):
    assert cli("tag qmix/8m/1 vdn/3m/1").is_refusal("vdn/3m/1 is a run")


def test_deleting_leaves_the_other_ids_as_they_were(cli, nested):
    cli("delete qmix/3m/2 vdn/3m/1 --yes")
    assert listed_ids(cli) == ["qmix/3m/10", "qmix/8m/1", "qmix/10m/1"]


def test_a_level_whose_name_is_a_number_is_not_taken_for_a_run(cli):
    write_run("42/qmix/1")
    write_run(43)
    assert listed_ids(cli) == ["42/qmix/1", 43]
    assert cli("delete 42 --yes").is_refusal("there is no run 42")


def test_a_level_whose_runs_are_all_deleted_is_not_taken_for_a_damaged_run(cli):
    write_run("42/qmix/1")
    cli("delete last --yes")
    assert cli("list").err == ""


@pytest.mark.parametrize("run_id", ["3", "qmix/3m/2"])
def test_a_run_without_its_run_json_is_damaged(cli, nested, run_id):
    write_run(3)
    Path("runs", run_id, "run.json").unlink()
    assert f"run {run_id} is damaged" in cli("list").err


def test_other_programs_folders_are_neither_runs_nor_damaged(cli, nested):
    Path("runs/models/qmix/5000").mkdir(parents=True)
    Path("runs/tools/job").mkdir(parents=True)
    Path("runs/tools/job/run.json").write_text("{}")
    assert cli("list").err == ""


def test_runs_inside_another_run_or_a_hidden_folder_are_not_listed(cli):
    for run_id in (1, "1/copies/1", ".trash/1", "_sources/1"):
        write_run(run_id)
    assert listed_ids(cli) == [1]


@pytest.mark.parametrize("target", [".", "..", "../..", "link", "3m", "3m/2", "nowhere"])
def test_a_symlink_does_not_make_a_run_appear_twice(cli, nested, target):
    Path("runs/qmix/link").symlink_to(target)
    assert listed_ids(cli) == NESTED_IDS


def test_a_linked_store_is_read_once_despite_a_loop(cli):
    write_run("3m/1")
    os.rename("runs", "elsewhere")
    Path("elsewhere/3m/again").symlink_to("..")
    Path("runs").mkdir()
    Path("runs/qmix").symlink_to("../elsewhere")
    assert listed_ids(cli) == ["qmix/3m/1"]


@pytest.fixture
def too_many_files(monkeypatch):
    """Runs 1 to 6, and a level 42 with more stray files than the search will look at."""
    monkeypatch.setattr("experiments.store.finding.MOST_OTHER_ENTRIES", 3)
    for run_id in [*range(1, 7), "42/deep/1"]:
        write_run(run_id)
    for name in "abcd":
        Path("runs/42", name).touch()


def test_a_search_that_gives_up_says_so(cli, too_many_files):
    assert cli("list").err.count("runs may be missing") == 1


def test_a_search_that_gives_up_still_finds_every_top_level_run(cli, too_many_files):
    assert listed_ids(cli) == [1, 2, 3, 4, 5, 6]


def test_a_level_that_was_not_searched_cannot_be_deleted_as_a_damaged_run(cli, too_many_files):
    assert "there is no run 42" in cli("delete 42 --yes").err


def test_a_sweep_in_nested_stores_has_the_trials_of_each(cli):
    cli("sweep boston_regression seed=1,2 pictures=False")
    move_store_into("a")
    shutil.copytree("runs/a", "runs/b")
    assert sorted(listed_ids(cli, "--sweep", "last")) == ["a/1", "a/2", "b/1", "b/2"]


def test_a_nested_sweep_has_the_trials_that_it_reused(cli):
    cli("sweep boston_regression seed=1 pictures=False")
    cli("sweep boston_regression seed=1,2 pictures=False")
    move_store_into("a")
    assert listed_ids(cli, "--sweep", "last") == ["a/1", "a/2"]


def test_a_rerun_of_a_nested_run_goes_to_the_top(cli):
    run("boston_regression")
    move_store_into("linear/boston")
    verdict = cli("rerun linear/boston/1 --json").json
    assert verdict["verdict"] == "identical"
    assert verdict["rerun"] == 1  # the new run's id, with no level in front


@pytest.fixture
def nested_bundle(cli):
    run_stock_example()
    move_store_into("forest/gym:boston")
    assert cli("export -o paper.zip").status == 0
    shutil.rmtree("code")  # the example's scripts, which must now come from the bundle


def test_a_nested_run_is_exported_and_verified(cli, nested_bundle):
    (verdict,) = cli("verify paper.zip --trust --json").json
    assert verdict["run"] == "forest/gym:boston/1"
    assert verdict["verdict"] == "identical"


def test_push_copies_a_nested_runs_sources(cli, mongod):
    run("boston_regression")
    move_store_into("linear")
    cli("push -m", mongod.address)
    # If push had not found a source, it would have said so in "copy_notes".
    assert "copy_notes" not in mongod.db.runs.find_one()["info"]


def test_a_source_that_was_stored_on_windows_is_found():
    write_run("qmix/1")
    sources = [["main.py", "_sources\\main_0.py"]]
    edit_json("runs/qmix/1/run.json", lambda record: record["experiment"].update(sources=sources))
    Path("runs/qmix/_sources").mkdir()
    Path("runs/qmix/_sources/main_0.py").write_text("pass")
    record = FolderStore("runs").read("qmix/1")
    assert record.source("main.py") == b"pass"


def test_push_lets_the_runs_at_the_top_keep_their_numbers(cli, mongod):
    write_run("qmix/1")
    write_run(1)
    edit_json("runs/1/config.json", lambda config: config.update(seed=1))  # so that the runs differ
    mongo_id_by_run = cli("push --json -m", mongod.address).json["pushed"]
    assert mongo_id_by_run == {"1": 1, "qmix/1": 2}
