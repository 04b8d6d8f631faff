"""The record of a trial that runs elsewhere, while it runs.

The client, which started the trial, relays (copies) the worker's record into its own store.
"""

import json
import platform
from pathlib import Path
from unittest import mock

import pytest
from conftest import edit_json

from experiments.execution.first_record import starting_record
from experiments.execution.job import Job
from experiments.execution.relay import Seen, news_in, take_in
from experiments.execution.runner import run_one_job
from experiments.execution.workers import one_at_a_time
from experiments.store.folders import FolderStore
from experiments.store.metrics_file import JOURNAL

WORKER_RUN_FOLDER = Path("worker/1")


@pytest.fixture(autouse=True)
def worker_record_with_an_old_heartbeat():
    """The worker's record of a running trial, with a heartbeat that looks years old."""
    job = Job("forest", config={}, meta={})
    FolderStore("worker").add(starting_record(job))
    changes = {
        "experiment": {"name": "forest", "base_dir": "/worker", "sources": []},
        "host": {"hostname": "far"},
        "heartbeat": "2001-01-01T00:00:00",
        "resources": [["a.csv", "_resources/a.csv"]],
    }
    edit_json(WORKER_RUN_FOLDER / "run.json", lambda run: run.update(changes))


def relayed(run_id=None):
    """Relay the worker's run into ./runs, as `run_id` or as a new run. Return the copy."""
    store = FolderStore("runs")
    news = news_in(WORKER_RUN_FOLDER, Seen())
    relayed_id = take_in(news, store, run_id)
    return store.read(relayed_id)


def test_there_is_no_news_of_a_folder_without_a_run_json():
    (WORKER_RUN_FOLDER / "run.json").unlink()
    assert news_in(WORKER_RUN_FOLDER, Seen()) is None


def test_a_relayed_run_is_running_while_its_client_is():
    assert relayed().status == "RUNNING"


def test_a_relayed_run_is_running_as_seen_from_a_third_machine(monkeypatch):
    record = relayed()
    monkeypatch.setattr(platform, "node", lambda: "third")
    assert record.status == "RUNNING"


def test_a_relayed_run_is_dead_as_soon_as_its_client_is(spawn):
    dead_client = spawn("-c pass")
    dead_client.wait()
    relayed()
    edit_json("runs/1/run.json", lambda run: run["meta"]["process"].update(pid=dead_client.pid))
    assert FolderStore("runs").read(1).status == "DEAD"


def test_a_relayed_run_lists_no_resource_that_the_store_lacks():
    assert not relayed().resources


def test_a_retry_drops_the_metric_points_of_the_first_try():
    n_points_before = 0
    new_points = {"steps": [0], "values": [1], "timestamps": [""]}
    journal_line = ["loss", n_points_before, new_points]
    (WORKER_RUN_FOLDER / JOURNAL).write_text(json.dumps(journal_line))
    assert relayed().metrics()
    (WORKER_RUN_FOLDER / JOURNAL).unlink()  # a second try starts without a journal of points
    assert not relayed(run_id=1).metrics()


def test_an_isolated_trial_keeps_the_uid_of_its_first_record():
    job = Job("boston_regression", config={"pictures": False}, meta={}, is_isolated=True)
    store = FolderStore("runs")
    with one_at_a_time() as workers, mock.patch.object(store, "add", wraps=store.add) as add:
        record = run_one_job(job, store, workers)
    (first_files,) = add.call_args_list[0].args
    first_uid = json.loads(first_files["run.json"])["meta"]["uid"]
    assert record.status == "COMPLETED"
    assert record.meta["uid"] == first_uid
