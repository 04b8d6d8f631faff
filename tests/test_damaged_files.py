"""A run whose info.json or metrics.json is cut off is still read, without that file."""

import shutil
from pathlib import Path

import pytest
from conftest import run
from made_up_runs import listed_ids, record_with_stock_sacred, write_run
from sacred.observers import FileStorageObserver, MongoObserver

from experiments import load_runs

FOREST = {"n_trees": 2, "n_folds": 2, "seed": 1, "save_model": False}


def cut_off(path):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) // 2])


@pytest.fixture(params=["info.json", "metrics.json"])
def name(request):
    """The name of the file to damage."""
    return request.param


@pytest.fixture
def damaged(name):
    """The path of a cut-off file of run 1. Run 2 is whole."""
    run("hr_forest", **FOREST)
    run("hr_forest", **FOREST | {"n_trees": 3})
    cut_off(f"runs/1/{name}")
    return f"runs/1/{name}"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b'{"a": [1,', id="cut off in a list"),
        pytest.param(b"[]", id="not an object"),
        pytest.param(b'{"\xc3', id="cut off in a UTF-8 character"),
        pytest.param(bytes(9), id="NUL bytes"),
    ],
)
def test_show_still_gives_the_result_and_config_of_a_damaged_run(cli, name, content):
    write_run(1, config={"seed": 7}, result=0.5)
    Path("runs/1", name).write_bytes(content)
    shown = cli("show 1 --json").json
    assert shown["result"] == 0.5
    assert shown["config"] == {"seed": 7}


def test_the_run_is_listed(cli, damaged):
    assert listed_ids(cli) == [1, 2]


@pytest.mark.parametrize("line", ["show 1", "report"])
@pytest.mark.usefixtures("unrendered")
def test_a_command_that_reads_the_run_names_the_file_once(cli, damaged, line):
    done = cli(line)
    assert done.status == 0
    assert done.err.count(damaged) == 1


def test_compare_gives_no_p_value_for_a_damaged_run(cli, damaged):
    (comparison,) = cli("compare 1 2 --json").json["comparisons"]
    assert comparison["p_value"] is None


def test_many_damaged_files_do_not_fill_the_screen(cli):
    for run_id in range(1, 31):
        write_run(run_id)
        cut_off(f"runs/{run_id}/info.json")
    *named, last = cli("list").err.splitlines()
    assert len(named) == 5  # the limit, `MOST_NAMED` in experiments/store/notices.py
    assert "more runs" in last


def test_load_runs_names_the_file_in_a_python_warning():
    write_run(1)
    cut_off("runs/1/info.json")
    with pytest.warns(UserWarning, match="runs/1/info.json"):
        assert list(load_runs().index) == [1]


def test_a_cut_off_config_makes_the_whole_run_unreadable(cli):
    write_run(1)
    cut_off("runs/1/config.json")
    assert cli("show 1").is_refusal("run 1 is damaged")


@pytest.mark.parametrize("line", ["rerun 1", "export 1"])
def test_rerun_and_export_refuse_a_damaged_run(cli, damaged, name, line):
    assert cli(line).is_refusal("run 1 is damaged", name)


def test_an_export_of_all_runs_leaves_a_damaged_run_out_and_says_so(cli, damaged):
    done = cli("export --json")
    assert done.json["runs"] == [2]
    assert "cannot be verified: run 1" in done.err


def test_verify_refuses_a_damaged_run(cli, name):
    run("hr_forest", **FOREST)
    cli("export")
    shutil.unpack_archive("runs.zip", "bundle")
    cut_off(f"bundle/1/{name}")
    assert cli("verify bundle").is_refusal("run 1 is damaged", name)


def test_a_sweep_runs_only_the_damaged_trial_again(cli, name):
    line = "sweep hr_forest seed=1,2 n_trees=2 n_folds=2 pictures=False"
    cli(line)
    cut_off(f"runs/1/{name}")
    cli(line)
    assert sorted(listed_ids(cli, "--sweep", "last")) == [2, 3]  # run 3 replaces run 1


def test_tag_leaves_the_file_as_it_is(cli, damaged):
    before = Path(damaged).read_bytes()
    assert cli("tag 1 paper").status == 0
    assert Path(damaged).read_bytes() == before


def test_a_pushed_copy_is_known_to_be_damaged(cli, damaged, name, mongod):
    cli("push -m", mongod.address)
    assert cli("rerun 1 -m", mongod.address).is_refusal("run 1 is damaged", name)


def test_a_damaged_run_can_be_pushed_again(cli, damaged, mongod):
    cli("push -m", mongod.address)
    assert cli("push -m", mongod.address).status == 0


def test_push_does_not_overwrite_a_whole_copy_with_a_damaged_run(cli, name, mongod):
    run("hr_forest", **FOREST)
    cli("push -m", mongod.address)
    before = mongod.db.runs.find_one()
    cut_off(f"runs/1/{name}")
    assert cli("push -m", mongod.address).status == 1
    assert mongod.db.runs.find_one() == before


def test_push_keeps_the_metrics_of_a_copy_that_sacred_left_unfinished(cli, mongod):
    in_database = MongoObserver(url=f"127.0.0.1:{mongod.port}", db_name="test")
    record_with_stock_sacred(FileStorageObserver("runs"), in_database)
    mongod.db.runs.update_one({}, {"$set": {"status": "RUNNING"}})
    cut_off("runs/1/metrics.json")
    cli("push -m", mongod.address)
    assert mongod.db.metrics.count_documents({}) == 1  # the run logged one metric


def test_pushing_again_after_the_file_is_restored_repairs_the_copy(cli, name, mongod):
    run("hr_forest", **FOREST)
    whole = Path("runs/1", name).read_bytes()
    cut_off(f"runs/1/{name}")
    cli("push -m", mongod.address)
    Path("runs/1", name).write_bytes(whole)
    cli("push -m", mongod.address)
    assert cli("rerun 1 -m", mongod.address).status == 0
