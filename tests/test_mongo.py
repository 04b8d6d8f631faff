"""Live logging and push, against a real mongod."""

import json
import shlex
import signal
from pathlib import Path

import bson
import gridfs
import pymongo
import pytest
import sacred
from conftest import ROOT, edit_json, finish, free_port, read_json, run, wait_for
from test_commands import record_with_stock_sacred
from warm_processes import run_hr_with_others, warm_context

from experiments.store.folders import FolderRecord
from experiments.store.mongo import series
from experiments.store.mongo.address import parse_address
from experiments.store.mongo.uploads import Uploader
from experiments.store.mongo.mirror import Mirror
from experiments.tracking import Experiment

WAITING = ROOT / "tests" / "waiting_experiment.py"
QUICK = "boston_regression with pictures=False"


def dump(db):
    return {
        name: list(db[name].find().sort("_id"))
        for name in ("runs", "metrics", "fs.files", "fs.chunks")
    }


def test_a_live_run_and_a_pushed_one_read_back_the_same(cli, mongod):
    assert cli(f"hr_forest with seed=1 -c hello -m {mongod.address}").status == 0
    live = dump(mongod.db)
    mongod.client.drop_database("test")
    for _ in range(2):
        assert cli(f"push -m mongodb://127.0.0.1:{mongod.port}/test").status == 0
        assert dump(mongod.db) == live

    (document,) = live["runs"]
    assert (
        document["status"] == "COMPLETED"
        and document["result"] == read_json("runs/1/run.json")["result"]
    )
    assert (
        document["config"] == read_json("runs/1/config.json")
        and "10,975" in document["captured_out"]
    )
    assert (
        mongod.db.metrics.find_one({"name": "fold.kappa"})["values"]
        == read_json("runs/1/metrics.json")["fold.kappa"]["values"]
    )
    files = gridfs.GridFS(mongod.db)
    assert [
        files.get(a["file_id"]).read() == Path("runs/1", a["name"]).read_bytes()
        for a in document["artifacts"]
    ] == [True] * 4
    assert (
        files.get(dict(document["experiment"]["sources"])["mlcore/metrics.py"]).read()
        == (ROOT / "mlcore/metrics.py").read_bytes()
    )


def test_the_schema_is_stock_sacreds_and_both_can_share_a_database(cli, mongod):
    cli(f"{QUICK} -m {mongod.address}")
    record_with_stock_sacred(sacred.observers.MongoObserver(client=mongod.client, db_name="test"))
    ours, stock = mongod.db.runs.find().sort("_id")
    assert {k: type(v) for k, v in ours.items() if k != "result"} == {
        k: type(v) for k, v in stock.items() if k != "result"
    }
    assert [row["experiment"] for row in cli(f"list --json -m {mongod.address}").json] == [
        "boston_regression",
        "stock",
    ]


def test_commands_read_the_same_from_the_database(cli, mongod, monkeypatch):
    monkeypatch.setenv("EXPERIMENTS_MONGO_URL", mongod.address)
    cli("hr_forest with seed=1")
    cli("sweep hr_forest n_trees=2,3 seed=1")
    there = f"-m {mongod.address} -F elsewhere"
    assert cli(f"compare 1 2 3 {there}").out == cli("compare 1 2 3").out
    table = ROOT / "experiments/tables/data/hr.csv"
    assert cli(f"predict 1 {table} {there}").out == cli(f"predict 1 {table}").out
    assert cli(f"rerun 1 --json {there}").json | {"rerun": 0} == {
        "run": 1,
        "rerun": 0,
        "identical": True,
        "differences": [],
        "changes": [],
        "not_compared": [],
    }
    assert cli(f"report {there}").status == 0 and mongod.db.runs.count_documents({}) == 4


def test_ids_that_are_taken_are_avoided_and_each_side_knows_the_other(cli, mongod):
    others = [{"_id": 1, "owner": "someone"}, {"_id": 2}, {"_id": "text"}]
    mongod.db.runs.insert_many(others)
    mongod.db.metrics.insert_one({"run_id": 3, "name": "left by a deleted run"})
    run("boston_regression")
    assert cli(f"push --json -m {mongod.address}").json["pushed"] == {"1": 4}
    cli(f"{QUICK} -m {mongod.address}")
    assert read_json("runs/2/mongo.json") == {f"127.0.0.1:{mongod.port}/test": 5}
    assert mongod.db.runs.find_one(5)["meta"]["folder_id"] == 2
    assert all(mongod.db.runs.find_one(other["_id"]) == other for other in others)


def test_twenty_runs_at_once(mongod):
    lines = [
        f"hr_forest with n_folds=2 pictures=False seed={seed} -m {mongod.address}"
        for seed in range(20)
    ]
    start = warm_context().Barrier(20)
    processes = [
        warm_context().Process(target=run_hr_with_others, args=(line, start, "err"))
        for line in lines
    ]
    for process in processes:
        process.start()
    wait_for(lambda: not any(process.is_alive() for process in processes))
    assert [process.exitcode for process in processes] == [0] * 20 and Path("err").read_text() == ""
    documents = list(mongod.db.runs.find())
    assert sorted(d["config"]["seed"] for d in documents) == list(range(20))
    for document in documents:
        assert (
            document["status"] == "COMPLETED"
            and mongod.db.metrics.count_documents({"run_id": document["_id"]}) == 12
        )
        assert read_json(f"runs/{document['meta']['folder_id']}/config.json") == document["config"]


def test_a_database_that_is_down_costs_one_warning(cli):
    done = cli(f"{QUICK} -m 127.0.0.1:{free_port()}:test")
    assert (
        done.status == 0
        and done.err.count("warning") == 1
        and "python -m experiments push 1" in done.err
    )
    assert read_json("runs/1/run.json")["status"] == "COMPLETED"
    pushed = cli(f"push -m 127.0.0.1:{free_port()}:test")
    assert pushed.status == 1 and len(pushed.err.splitlines()) == 1


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_database_lost_mid_run_is_completed_by_the_warnings_command(cli, spawn, own_mongod, fate):
    server = own_mongod()
    process = spawn("", WAITING, "-b", "0.1", "-m", server.address)
    wait_for(lambda: server.db.metrics.find_one({"values.5": {"$exists": True}}))
    assert server.db.runs.find_one()["status"] == "RUNNING"
    server.client.admin.command("fsync")
    server.process.send_signal(fate)
    wait_for(lambda: len(read_json("runs/1/metrics.json")["count"]["values"]) > 60)
    Path("stop").touch()
    done = finish(process)
    assert done.status == 0 and done.err.count("warning") == 1

    server.process.kill()
    server.kill()
    server.start()
    assert server.db.runs.find_one()["status"] == "RUNNING"
    assert cli(*shlex.split(done.err.splitlines()[-1])[3:]).status == 0
    (document,) = server.db.runs.find()
    assert document["status"] == "COMPLETED"
    assert server.db.metrics.find_one()["values"] == list(range(int(document["result"])))


def test_a_refused_document_never_leaves_completed_over_missing_metrics(cli, mongod):
    mongod.db.create_collection("metrics", validator={"name": {"$ne": "fold.kappa"}})
    done = cli(f"hr_forest -m {mongod.address}")
    assert done.status == 0 and done.err.count("warning") == 1
    assert mongod.db.runs.find_one()["status"] == "RUNNING"


def test_push_completes_a_partial_copy_and_keeps_omniboards_edits(cli, mongod, monkeypatch):
    run("hr_forest", pictures=True)
    put = Uploader._put

    def die_after_the_chunks(self, file_id, filename, *rest, **keys):
        put(self, file_id, filename, *rest, **keys)
        if filename.endswith("model.npz"):
            mongod.db.fs.files.delete_one({"_id": file_id})
            raise SystemExit(9)

    with monkeypatch.context() as patch:
        patch.setattr(Uploader, "_put", die_after_the_chunks)
        assert cli(f"push -m {mongod.address}").status == 9
    edits = {"tags": ["keep"], "notes": "mine"}
    assert (
        mongod.db.runs.find_one_and_update({}, {"$set": {"omniboard": edits}})["status"]
        == "RUNNING"
    )
    cli(f"push -m {mongod.address}")
    completed = dump(mongod.db)
    assert completed["runs"][0].pop("omniboard") == edits
    mongod.client.drop_database("test")
    cli(f"push -m {mongod.address}")
    assert dump(mongod.db) == completed


def test_push_takes_stock_folders_and_skips_damaged_ones(cli, mongod):
    for _ in range(3):
        record_with_stock_sacred(sacred.observers.FileStorageObserver("runs"))
    Path("runs/2/config.json").write_text("{")
    Path("secret").write_text("not in the store")
    edit_json("runs/3/run.json", lambda record: record["artifacts"].append("../../secret"))
    for _ in range(2):
        done = cli(f"push -m {mongod.address}")
        assert done.status == 1 and "run 2" in done.err
    assert [len(document["artifacts"]) for document in mongod.db.runs.find()] == [1, 1]
    assert [metric["values"] for metric in mongod.db.metrics.find()] == [[None, 0.5]] * 2


def test_what_passes_the_document_limit_is_cut_in_the_copy_only(mongod, capsys):
    ex = Experiment("large")

    @ex.main
    def main(_run):
        _run.info |= {"$price": {"a.b": 2**70}, "large": "x" * 17_000_000}
        print("é" * 9_000_000 + "the end")
        for step in range(400_000):
            _run.log_scalar("loss", float(step))

    ex.run(options={"--mongo_db": mongod.address, "--beat-interval": "600"})
    document, metric = mongod.db.runs.find_one(), mongod.db.metrics.find_one()
    assert document["status"] == "COMPLETED" and len(document["info"]["copy_notes"]) == 3
    assert "bytes are cut" in document["captured_out"] and document["captured_out"].endswith(
        "the end\n"
    )
    assert metric["values"][-1] == 399_999 and metric["values"] == metric["steps"]
    assert len(read_json("runs/1/metrics.json")["loss"]["values"]) == 400_000
    assert Path("runs/1/cout.txt").stat().st_size > 18_000_000


def test_a_password_works_and_appears_nowhere(cli, own_mongod):
    server = own_mongod("--auth")
    server.client.admin.command("createUser", "me", pwd="hunter2@", roles=["root"])
    host = f"127.0.0.1:{server.port}"
    good, wrong = (
        f"mongodb://me:hunter2%40@{host}/test?authSource=admin",
        f"mongodb://me:hunter2x@{host}/test",
    )
    said = [
        cli(f"{QUICK} -m {good}"),
        cli(f"{QUICK} -m {wrong}"),
        cli(f"{QUICK} -m mongodb://me:hunter2@/x@{host}"),
        cli(f"{QUICK} -m {good} --oops"),
        cli(f"push -m {wrong}"),
        cli(f"push --oops {good}"),
        cli(f"push -m mongodb://me:hunter2%40@{host}"),
        cli(f"list --json -m {good}"),
    ]
    assert [done.status for done in said] == [0, 0, 2, 2, 1, 2, 0, 0] and said[0].err == ""
    assert "me:PASSWORD@" in said[1].err and "Authentication failed" in said[4].err
    assert "hunter2" not in str(said) + str(dump(type(server.client)(good).test))
    assert not any(
        b"hunter2" in path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()
    )


def test_a_live_metric_is_sent_once_and_ends_as_a_pushed_one_does(cli, mongod, monkeypatch):
    monkeypatch.setattr(series, "MOST_POINTS", 300)
    sizes, ex = [], Experiment("long")

    def count(mirror, event):
        sizes.append(len(bson.encode(event.command)) * (event.command.get("update") == "metrics"))

    monkeypatch.setattr(Mirror, "started", count)

    @ex.main
    def main(_run):
        for step in range(1000):
            _run.log_scalar("loss", step / 2)
            if step % 20 == 0:
                _run._emit_heartbeat()
                wait_for(lambda step=step: mongod.db.metrics.find_one({"steps": step}))

    with monkeypatch.context() as patch:
        patch.setattr(FolderRecord, "metrics", None)
        ex.run(options={"--mongo_db": mongod.address, "--beat-interval": "600"})
    live = mongod.db.metrics.find_one()
    assert live["steps"] == [*range(0, 1000, 4), 999] and sum(sizes) < 6 * len(bson.encode(live))
    mongod.client.drop_database("test")
    cli(f"push -m {mongod.address}")
    assert mongod.db.metrics.find_one() == live


def test_sacreds_forms_of_an_address(cli, mongod):
    cli(f"{QUICK} method=batch epochs=2 -m {mongod.address}!5")
    cli(f"{QUICK} method=batch epochs=3 -F other -m {mongod.address}.mine!-1")
    cli(f"push -m {mongod.address}.mine")
    assert (mongod.db.runs.count_documents({}), mongod.db.mine.count_documents({})) == (1, 2)
    for there, lengths in (("", [2]), (".mine", [3, 2])):
        ids = [row["id"] for row in cli(f"list --json -m {mongod.address}{there}").json]
        shown = [cli(f"show {run_id} --json -m {mongod.address}{there}").json for run_id in ids]
        assert [len(each["metrics"]["train.loss"]["steps"]) for each in shown] == lengths
    assert cli(f"{QUICK} -m {mongod.address}.mine:7").is_refusal("cannot overwrite run 7")
    assert cli(f"board -m {mongod.address}.mine").is_refusal("only the collection")


@pytest.mark.parametrize(
    ("rest", "source"),
    [
        ("", "admin"),
        ("/?authMechanism=PLAIN", "$external"),
        ("/?authMechanism=MONGODB-AWS", "$external"),
        ("/a", "a"),
    ],
)
def test_pymongo_decides_where_a_user_is_looked_up(rest, source):
    address = parse_address(f"mongodb://me:secret@127.0.0.1:1{rest}")
    options = pymongo.MongoClient(address.url, connect=False).options
    assert options.pool_options._credentials.source == source
    assert ("authSource=admin" in address.url_with_database()) == (source == "admin")


def test_srv_options_are_left_to_pymongo():
    url = "mongodb+srv://me:secret@db.example.org/mine?srvMaxHosts=2&srvServiceName=own"
    assert (parse_address(url).url, parse_address(url).label) == (url, "db.example.org/mine")


def test_a_change_of_primary_ends_neither_push_nor_a_live_copy(cli, own_mongod):
    server = own_mongod("--setParameter", "enableTestCommands=1")
    run("boston_regression")
    for count, line in enumerate(["push", QUICK], 1):
        failing = {"failCommands": ["insert", "update"], "errorCode": 10107}  # NotWritablePrimary
        server.client.admin.command(
            "configureFailPoint", "failCommand", mode={"times": 6}, data=failing
        )
        assert cli(f"{line} -m {server.address}")[::2] == (0, "")
        assert server.db.runs.count_documents({"status": "COMPLETED"}) == count


def with_files(kind, *observers, **options):
    Path("input.txt").write_text("input")
    ex = kind("files", save_git_info=False)
    ex.observers += observers

    @ex.main
    def main(_run):
        _run.add_resource("input.txt")
        _run.add_artifact("input.txt", "plain.txt")
        _run.add_artifact("input.txt", "described", metadata={"epoch": 3}, content_type="text/csv")
        _run.log_scalar("loss", 0.5)

    ex.run(options=options)


def test_resources_and_artifacts_are_copied_as_sacred_does(mongod):
    with_files(Experiment, **{"--mongo_db": mongod.address})
    with_files(
        sacred.Experiment, sacred.observers.MongoObserver(client=mongod.client, db_name="test")
    )

    def described(run):
        files = [mongod.db.fs.files.find_one(artifact["file_id"]) for artifact in run["artifacts"]]
        return run["resources"], [(file["metadata"], file["contentType"]) for file in files]

    ours, stock = map(described, mongod.db.runs.find().sort("_id"))
    assert ours == stock and ours[1][1] == ({"epoch": 3}, "text/csv")


def test_push_knows_a_run_that_stock_sacred_logged_to_both_places(cli, mongod):
    for _ in range(2):
        database = sacred.observers.MongoObserver(client=mongod.client, db_name="test")
        with_files(sacred.Experiment, database, sacred.observers.FileStorageObserver("runs"))
    mongod.db.runs.update_one(
        {"_id": 2}, {"$set": {"status": "RUNNING"}}
    )  # as when it loses the database
    first = mongod.db.runs.find_one(1)
    for _ in range(2):
        assert cli(f"push --json -m {mongod.address}").json["pushed"] == {"1": 1, "2": 2}
    assert [run["status"] for run in mongod.db.runs.find()] == ["COMPLETED"] * 2
    assert mongod.db.runs.find_one(1) == first and mongod.db.metrics.count_documents({}) == 2


@pytest.mark.parametrize(
    "result", [[0.5] * 2_000_000, json.loads("[" * 200 + "]" * 200)], ids=["large", "deep"]
)
def test_a_result_that_mongodb_cannot_hold_still_completes(mongod, result):
    ex = Experiment("large")
    ex.main(lambda: result)
    ex.run(options={"--mongo_db": mongod.address})
    assert (
        mongod.db.runs.find_one()["status"] == "COMPLETED"
        and read_json("runs/1/run.json")["result"] == result
    )
