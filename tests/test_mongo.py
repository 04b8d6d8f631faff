"""Live logging, `push` and reading back, against a real mongod."""

from pathlib import Path

import gridfs
from conftest import ROOT, edit_json, read_json, run, wait_for
from mongo_contents import dump
from warm_workers import run_hr_forest_after_barrier, warm_context

from mlcore.metrics import CLASSIFICATION_SCORES

QUICK_RUN = "boston_regression with pictures=False"


def assert_holds_run_1(database):
    """The database has one run, which is a whole copy of the hr_forest run in runs/1."""
    (document,) = database.runs.find()
    assert document["status"] == "COMPLETED"
    assert document["result"] == read_json("runs/1/run.json")["result"]
    assert document["config"] == read_json("runs/1/config.json")
    assert "10,975" in document["captured_out"]  # the HR table's number of rows

    kappa = database.metrics.find_one({"name": "fold.kappa"})
    assert kappa["values"] == read_json("runs/1/metrics.json")["fold.kappa"]["values"]

    files = gridfs.GridFS(database)
    assert len(document["artifacts"]) == 4  # predictions, confusion matrix, tree and model
    for artifact in document["artifacts"]:
        original = Path("runs/1", artifact["name"])
        assert files.get(artifact["file_id"]).read() == original.read_bytes()

    source_ids = dict(document["experiment"]["sources"])
    source = files.get(source_ids["mlcore/metrics.py"]).read()
    assert source == (ROOT / "mlcore/metrics.py").read_bytes()


def test_a_live_run_and_a_pushed_one_read_back_the_same(cli, mongod):
    assert cli(f"hr_forest with seed=1 -c hello -m {mongod.address}").status == 0
    live = dump(mongod.db)
    mongod.client.drop_database("test")
    for _ in range(2):  # the second push must change nothing
        assert cli(f"push -m mongodb://127.0.0.1:{mongod.port}/test").status == 0
        assert dump(mongod.db) == live
    assert_holds_run_1(mongod.db)


def test_commands_read_the_same_from_the_database(cli, mongod, monkeypatch):
    monkeypatch.setenv("EXPERIMENTS_MONGO_URL", mongod.address)
    cli("hr_forest with seed=1")
    cli("sweep hr_forest n_trees=2,3 seed=1")
    from_database = f"-m {mongod.address} -F elsewhere"  # a folder that has none of these runs

    assert cli(f"compare 1 2 3 {from_database}").out == cli("compare 1 2 3").out

    table = ROOT / "experiments/tables/data/hr.csv"
    assert cli(f"predict 1 {table} {from_database}").out == cli(f"predict 1 {table}").out

    verdict = cli(f"rerun 1 --json {from_database}").json
    assert verdict["verdict"] == "identical"
    assert verdict["changes"] == []
    assert verdict["not_compared"] == []

    assert cli(f"report {from_database}").status == 0
    assert mongod.db.runs.count_documents({}) == 4  # one run, two trials and the rerun


def test_a_run_gets_a_free_id_in_mongodb_and_its_two_copies_record_each_others_id(cli, mongod):
    others = [{"_id": 1, "owner": "someone"}, {"_id": 2}, {"_id": "text"}]
    mongod.db.runs.insert_many(others)
    mongod.db.metrics.insert_one({"run_id": 3, "name": "left by a deleted run"})

    run("boston_regression")
    # Run 1 gets id 4 in MongoDB, where ids 1 and 2 are taken by runs, and id 3 by a metric.
    assert cli(f"push --json -m {mongod.address}").json["pushed"] == {"1": 4}

    cli(f"{QUICK_RUN} -m {mongod.address}")
    # This live run is number 2 in runs/, and number 5 in MongoDB.
    assert read_json("runs/2/mongo.json") == {f"127.0.0.1:{mongod.port}/test": 5}
    assert mongod.db.runs.find_one(5)["meta"]["folder_id"] == 2
    for other in others:
        assert mongod.db.runs.find_one(other["_id"]) == other


def test_pushing_a_stale_record_does_not_undo_the_end_of_a_run(cli, mongod):
    cli(f"{QUICK_RUN} -m {mongod.address}")
    # Imitate a `push` that reads the folder just before the run ends, and writes just after.
    edit_json("runs/1/run.json", lambda record: record.update(status="RUNNING", result=None))
    before = mongod.db.runs.find_one()
    assert before["status"] == "COMPLETED"
    assert cli(f"push -m {mongod.address}").status == 0
    assert mongod.db.runs.find_one() == before


def test_twenty_runs_at_once_are_each_copied_whole(mongod):
    n_runs = 20
    context = warm_context()
    barrier = context.Barrier(n_runs)
    stderr_path = "err"
    processes = []
    for seed in range(n_runs):
        line = f"hr_forest with n_folds=2 pictures=False seed={seed} -m {mongod.address}"
        process = context.Process(
            target=run_hr_forest_after_barrier, args=(line, barrier, stderr_path)
        )
        processes.append(process)
    for process in processes:
        process.start()
    wait_for(lambda: not any(process.is_alive() for process in processes))
    assert {process.exitcode for process in processes} == {0}
    assert Path(stderr_path).read_text() == ""

    documents = list(mongod.db.runs.find())
    seeds = [document["config"]["seed"] for document in documents]
    assert sorted(seeds) == list(range(n_runs))
    for document in documents:
        assert document["status"] == "COMPLETED"
        n_metrics = mongod.db.metrics.count_documents({"run_id": document["_id"]})
        assert n_metrics == len(CLASSIFICATION_SCORES)
        folder_id = document["meta"]["folder_id"]
        assert read_json(f"runs/{folder_id}/config.json") == document["config"]
