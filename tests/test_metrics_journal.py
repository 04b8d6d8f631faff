"""A long run saves its metrics through a journal, and not by writing them all again."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import read_json

from experiments.store import metrics_file
from experiments.store.folders import FolderStore
from experiments.tracking import Experiment


@pytest.fixture
def sizes_written(monkeypatch):
    """A list that gains the size of each piece of metrics that is written to disk."""
    sizes = []
    write_atomically = metrics_file.write_atomically
    write_from = metrics_file.write_from

    def measured_write_atomically(path, *pieces):
        sizes.extend(len(piece) for piece in pieces)
        write_atomically(path, *pieces)

    def measured_write_from(path, offset, content):
        sizes.append(len(content))
        write_from(path, offset, content)

    monkeypatch.setattr(metrics_file, "write_atomically", measured_write_atomically)
    monkeypatch.setattr(metrics_file, "write_from", measured_write_from)
    return sizes


def test_saving_costs_in_proportion_to_what_is_new(monkeypatch, sizes_written):
    # Below SMALL_BYTES there is no journal. Above LARGE_BYTES, only the journal is written
    # until the run ends. Both limits are lowered, so that this run's metrics outgrow them.
    monkeypatch.setattr(metrics_file, "SMALL_BYTES", 1000)
    monkeypatch.setattr(metrics_file, "LARGE_BYTES", 50_000)
    loss_name = 'the "loss"'  # a name that JSON must escape
    name_of_unusual_metric = "odd"
    five_unusual_values = [np.float32(0.5), float("nan"), None, 'a "b"', np.arange(2)]
    unusual_values = iter(five_unusual_values * 20)  # a value for each of the 100 heartbeats
    ex = Experiment("mine")

    @ex.main
    def main(_run):
        for step in range(10_000):
            _run.log_scalar(loss_name, step / 8)
            if step % 100 == 0:
                _run.log_scalar(name_of_unusual_metric, next(unusual_values))
                _run._emit_heartbeat()
                so_far = FolderStore().read(1).metrics()
                assert so_far[loss_name]["steps"] == list(range(step + 1))

    ex.run(options={"--beat-interval": "600"})  # so that the timer adds no heartbeats

    stored = read_json("runs/1/metrics.json")
    assert stored[loss_name]["values"] == [step / 8 for step in range(10_000)]
    assert stored[name_of_unusual_metric]["values"] == [0.5, None, None, 'a "b"', [0, 1]] * 20
    assert list(stored[name_of_unusual_metric]) == ["steps", "values", "timestamps"]
    assert list(Path("runs/1").glob("*.jsonl")) == []  # the journal is gone
    # Each point is written about twice: to the journal, and then in the final metrics.json.
    final_size = Path("runs/1/metrics.json").stat().st_size
    assert sum(sizes_written) < 2.5 * final_size


def test_a_journal_that_is_stale_or_torn_does_no_harm():
    def points(*steps):
        return {"steps": list(steps), "values": list(steps), "timestamps": list(steps)}

    def line_for(step):
        n_points_before = step
        return json.dumps(["a", n_points_before, points(step)])

    metrics = {"a": points(0, 1)}
    stale = line_for(1)
    new = line_for(2)
    torn = line_for(3)[:-5]  # its end was never written
    metrics_file.add_journal(metrics, f"{stale}\n{new}\n{torn}".encode())
    assert metrics == {"a": points(0, 1, 2)}
