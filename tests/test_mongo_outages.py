"""Trouble with MongoDB never fails a run, and a later `push` completes the copy."""

import shlex
import signal
from pathlib import Path

import pytest
from conftest import ROOT, finish, free_port, read_json, run, wait_for
from mongo_contents import dump

from experiments.store.mongo import address
from experiments.store.mongo.uploads import Uploader

WAITING_SCRIPT = ROOT / "tests" / "waiting_experiment.py"
QUICK_RUN = "boston_regression with pictures=False"
NOT_WRITABLE_PRIMARY = 10107  # MongoDB's code for that error


@pytest.fixture
def impatient(monkeypatch):
    """Commands in this process soon give up on a database that is down."""
    monkeypatch.setitem(address._CLIENT_OPTIONS, "serverSelectionTimeoutMS", 100)


@pytest.mark.usefixtures("impatient")
def test_a_database_that_is_down_costs_a_run_one_warning(cli):
    done = cli(f"{QUICK_RUN} -m 127.0.0.1:{free_port()}:test")
    assert done.status == 0
    assert done.err.count("warning") == 1
    assert "python -m experiments push 1" in done.err
    assert read_json("runs/1/run.json")["status"] == "COMPLETED"


@pytest.mark.usefixtures("impatient")
def test_push_to_a_database_that_is_down_fails_in_one_line(cli):
    run("boston_regression")
    pushed = cli(f"push -m 127.0.0.1:{free_port()}:test")
    assert pushed.status == 1
    assert len(pushed.err.splitlines()) == 1


@pytest.mark.parametrize(
    "outage_signal", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"]
)
def test_after_an_outage_mid_run_the_advised_command_completes_the_copy(
    cli, spawn_warm, own_mongod, outage_signal
):
    def n_points_in_folder():
        return len(read_json("runs/1/metrics.json")["count"]["values"])

    server = own_mongod()
    process = spawn_warm("", WAITING_SCRIPT, "-b", "0.1", "-m", server.address)
    has_six_points = {"values.5": {"$exists": True}}  # "values.5" is MongoDB's values[5]
    wait_for(lambda: server.db.metrics.find_one(has_six_points))
    assert server.db.runs.find_one()["status"] == "RUNNING"

    server.client.admin.command("fsync")  # so that the copy so far survives a kill
    server.process.send_signal(outage_signal)
    wait_for(lambda: n_points_in_folder() > 60)  # the run goes on without the database
    Path("stop").touch()  # the script runs until this file exists
    done = finish(process)
    assert done.status == 0
    assert done.err.count("warning") == 1

    # server.kill() closes the client, which would wait for a frozen mongod, so kill mongod first.
    server.process.kill()
    server.kill()
    server.start()
    assert server.db.runs.find_one()["status"] == "RUNNING"

    advice = done.err.splitlines()[-1].strip()
    arguments = shlex.split(advice.removeprefix("python -m experiments"))
    assert cli(*arguments).status == 0
    (document,) = server.db.runs.find()
    assert document["status"] == "COMPLETED"
    n_steps = int(document["result"])
    assert server.db.metrics.find_one()["values"] == list(range(n_steps))


def test_a_copy_is_not_marked_completed_if_the_database_refuses_a_metric(cli, mongod):
    any_but_kappa = {"name": {"$ne": "fold.kappa"}}
    mongod.db.create_collection("metrics", validator=any_but_kappa)
    done = cli(f"hr_forest -m {mongod.address}")
    assert done.status == 0
    assert done.err.count("warning") == 1
    assert mongod.db.runs.find_one()["status"] == "RUNNING"


def test_push_completes_a_partial_copy_and_keeps_omniboards_edits(cli, mongod, monkeypatch):
    run("hr_forest", pictures=True)
    put = Uploader._put

    def die_during_model_upload(uploader, file_id, filename, *args, **kwargs):
        put(uploader, file_id, filename, *args, **kwargs)
        if filename.endswith("model.npz"):
            # A file's description is written last, so a killed upload leaves only its chunks.
            mongod.db.fs.files.delete_one({"_id": file_id})
            raise SystemExit(9)

    with monkeypatch.context() as patch:
        patch.setattr(Uploader, "_put", die_during_model_upload)
        assert cli(f"push -m {mongod.address}").status == 9
    assert mongod.db.runs.find_one()["status"] == "RUNNING"

    edits = {"tags": ["keep"], "notes": "mine"}
    mongod.db.runs.update_one({}, {"$set": {"omniboard": edits}})
    cli(f"push -m {mongod.address}")
    completed = dump(mongod.db)
    (document,) = completed["runs"]
    assert document["omniboard"] == edits

    # Apart from the edits, the completed copy equals that of an undisturbed push.
    del document["omniboard"]
    mongod.client.drop_database("test")
    cli(f"push -m {mongod.address}")
    assert dump(mongod.db) == completed


def test_uploads_by_push_and_during_a_run_survive_a_change_of_primary_server(
    cli, own_mongod, monkeypatch
):
    # After each refusal, pymongo waits this long before it looks at the server again.
    monkeypatch.setattr("pymongo.common.MIN_HEARTBEAT_INTERVAL", 0.05)
    server = own_mongod("--setParameter", "enableTestCommands=1")
    failure = {"failCommands": ["insert", "update"], "errorCode": NOT_WRITABLE_PRIMARY}
    run("boston_regression")
    commands = ["push", QUICK_RUN]  # each adds one copy to the database
    for n_copies, command in enumerate(commands, start=1):
        # The server refuses the next six writes.
        server.client.admin.command(
            "configureFailPoint", "failCommand", mode={"times": 6}, data=failure
        )
        done = cli(f"{command} -m {server.address}")
        assert done.status == 0
        assert done.err == ""
        assert server.db.runs.count_documents({"status": "COMPLETED"}) == n_copies
