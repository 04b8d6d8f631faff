"""Our copies in MongoDB are like stock Sacred's, and `push` takes stock Sacred's folders."""

from pathlib import Path

import sacred
from conftest import edit_json
from made_up_runs import record_with_stock_sacred
from sacred.observers import FileStorageObserver, MongoObserver

from experiments.tracking import Experiment


def stock_observer(mongod):
    return MongoObserver(client=mongod.client, db_name="test")


def run_with_files(experiment_class, observers=(), options=None):
    """Make a run that has a resource, two artifacts and a metric."""
    Path("input.txt").write_text("input")
    ex = experiment_class("files", save_git_info=False)
    ex.observers += observers

    @ex.main
    def main(_run):
        _run.add_resource("input.txt")
        _run.add_artifact("input.txt", "plain.txt")
        _run.add_artifact("input.txt", "described", metadata={"epoch": 3}, content_type="text/csv")
        _run.log_scalar("loss", 0.5)

    ex.run(options=options)


def field_types(document):
    """The type of each field but the result, whose type depends on the experiment."""
    return {key: type(value) for key, value in document.items() if key != "result"}


def artifact_details(database, document):
    """The metadata and content type of each of a run's artifacts."""
    details = []
    for artifact in document["artifacts"]:
        file = database.fs.files.find_one(artifact["file_id"])
        details.append({"metadata": file["metadata"], "type": file["contentType"]})
    return details


def test_the_schema_is_stock_sacreds_and_both_can_share_a_database(cli, mongod):
    cli(f"boston_regression with pictures=False -m {mongod.address}")
    record_with_stock_sacred(stock_observer(mongod))

    ours, stock = mongod.db.runs.find().sort("_id")
    assert field_types(ours) == field_types(stock)
    listed = cli(f"list --json -m {mongod.address}").json
    assert [row["experiment"] for row in listed] == ["boston_regression", "stock"]


def test_resources_and_artifacts_are_copied_as_sacred_does(mongod):
    run_with_files(Experiment, options={"--mongo_db": mongod.address})
    run_with_files(sacred.Experiment, observers=[stock_observer(mongod)])

    ours, stock = mongod.db.runs.find().sort("_id")
    assert ours["resources"] == stock["resources"]
    assert artifact_details(mongod.db, ours) == artifact_details(mongod.db, stock)
    _, described = artifact_details(mongod.db, ours)
    assert described == {"metadata": {"epoch": 3}, "type": "text/csv"}


def test_push_takes_stock_folders_and_skips_damaged_ones(cli, mongod):
    for _ in range(3):
        record_with_stock_sacred(FileStorageObserver("runs"))
    Path("runs/2/config.json").write_text("{")
    # Run 3 stays readable, but lists a file outside the store as an artifact.
    Path("secret").write_text("not in the store")
    edit_json("runs/3/run.json", lambda record: record["artifacts"].append("../../secret"))

    for _ in range(2):  # the second push must add nothing
        done = cli(f"push -m {mongod.address}")
        assert done.status == 1
        assert "run 2" in done.err
    # Runs 1 and 3 are copied, each with its own artifact and without the secret.
    artifact_counts = [len(document["artifacts"]) for document in mongod.db.runs.find()]
    assert artifact_counts == [1, 1]
    losses = [None, 0.5]  # each run logged NaN, which is copied as None, and then 0.5
    assert [metric["values"] for metric in mongod.db.metrics.find()] == [losses, losses]


def test_push_recognises_a_run_that_stock_sacred_logged_to_folder_and_database(cli, mongod):
    for _ in range(2):
        both = [stock_observer(mongod), FileStorageObserver("runs")]
        run_with_files(sacred.Experiment, observers=both)
    # Make it look as if Sacred lost its connection to the database before run 2 ended.
    mongod.db.runs.update_one({"_id": 2}, {"$set": {"status": "RUNNING"}})
    run_1_before_push = mongod.db.runs.find_one(1)

    for _ in range(2):  # the second push must add nothing
        assert cli(f"push --json -m {mongod.address}").json["pushed"] == {"1": 1, "2": 2}
    assert [run["status"] for run in mongod.db.runs.find()] == ["COMPLETED", "COMPLETED"]
    assert mongod.db.runs.find_one(1) == run_1_before_push
    assert mongod.db.metrics.count_documents({}) == 2
