"""What is too large for a MongoDB document is cut in the copy, and kept whole in the folder."""

import json
from functools import partial
from pathlib import Path

import bson
import pytest
from conftest import read_json, wait_for

from experiments.store.folders import FolderRecord
from experiments.store.mongo import series
from experiments.store.mongo.mirror import Mirror
from experiments.tracking import Experiment

NO_TIMED_BEATS = {"--beat-interval": "600"}
LARGE_RESULT = [0.5] * 2_000_000
DEEP_RESULT = json.loads("[" * 200 + "]" * 200)


@pytest.mark.usefixtures("capsys")  # keeps the test's 18 MB of output in memory
def test_what_exceeds_the_16_mb_document_limit_is_cut_in_the_copy_only(mongod):
    ex = Experiment("large")

    @ex.main
    def main(_run):
        _run.info["$price"] = {"a.b": 2**70}  # awkward keys, and a number beyond 64 bits
        _run.info["large"] = "x" * 17_000_000
        print("é" * 9_000_000 + "the end")  # each é takes two bytes
        for step in range(400_000):
            _run.log_scalar("loss", float(step))

    ex.run(options={"--mongo_db": mongod.address, **NO_TIMED_BEATS})

    document = mongod.db.runs.find_one()
    assert document["status"] == "COMPLETED"
    notes = document["info"]["copy_notes"]
    assert len(notes) == 3  # one each for info["large"], the output and the metric
    assert "bytes are cut" in document["captured_out"]
    assert document["captured_out"].endswith("the end\n")
    metric = mongod.db.metrics.find_one()
    assert metric["values"][-1] == 399_999
    assert metric["values"] == metric["steps"]

    assert len(read_json("runs/1/metrics.json")["loss"]["values"]) == 400_000
    assert Path("runs/1/cout.txt").stat().st_size > 18_000_000


@pytest.mark.parametrize("result", [LARGE_RESULT, DEEP_RESULT], ids=["large", "deep"])
def test_a_result_that_mongodb_cannot_hold_still_completes(mongod, result):
    ex = Experiment("large")
    ex.main(lambda: result)
    ex.run(options={"--mongo_db": mongod.address})
    assert mongod.db.runs.find_one()["status"] == "COMPLETED"
    assert read_json("runs/1/run.json")["result"] == result


def test_a_live_metric_is_sent_in_increments_and_ends_equal_to_a_pushed_one(
    cli, mongod, monkeypatch
):
    sizes_sent = []

    def note_size(mirror, event):
        if event.command.get("update") == "metrics":
            sizes_sent.append(len(bson.encode(event.command)))

    monkeypatch.setattr(Mirror, "started", note_size)  # pymongo calls this for each command
    monkeypatch.setattr(series, "MOST_POINTS", 300)
    ex = Experiment("long")

    @ex.main
    def main(_run):
        for step in range(1000):
            _run.log_scalar("loss", step / 2)
            if step % 20 == 0:
                _run._emit_heartbeat()
                has_step_arrived = partial(mongod.db.metrics.find_one, {"steps": step})
                wait_for(has_step_arrived)

    with monkeypatch.context() as patch:
        # A live run must not read its metrics back, so make any call of this method fail.
        patch.setattr(FolderRecord, "metrics", None)
        ex.run(options={"--mongo_db": mongod.address, **NO_TIMED_BEATS})
    live = mongod.db.metrics.find_one()
    # Thinned twice to get below 300 points, the copy has every fourth step and the last.
    assert live["steps"] == [*range(0, 1000, 4), 999]
    # The whole document is resent only after a thinning. Resending it at each of the 50
    # heartbeats would far exceed this limit.
    assert sum(sizes_sent) < 6 * len(bson.encode(live))

    mongod.client.drop_database("test")
    cli(f"push -m {mongod.address}")
    assert mongod.db.metrics.find_one() == live
