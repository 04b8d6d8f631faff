"""Made-up runs, for tests that need a record and no model."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import sacred


def write_run(
    run_id, name="mine", config=None, result=None, status="COMPLETED", info=None, meta=None
):
    """Write a folder in ./runs, as if a stock Sacred script had just run."""
    folder = Path("runs", str(run_id))
    folder.mkdir(parents=True)
    description = {"name": name, "mainfile": f"{name}.py", "base_dir": "/project", "sources": []}
    run = {
        "experiment": description,
        "status": status,
        "start_time": datetime.now(UTC).replace(tzinfo=None).isoformat(),
        "result": result,
        "meta": meta or {},
    }
    (folder / "run.json").write_text(json.dumps(run))
    (folder / "config.json").write_text(json.dumps(config or {}))
    (folder / "info.json").write_text(json.dumps(info or {}))


def write_curves(run_id, **curves):
    """Write a run's metrics.json. A curve is a list of values, or a dict from steps to values."""
    metrics = {}
    for name, curve in curves.items():
        points = curve if isinstance(curve, dict) else dict(enumerate(curve))
        metrics[name] = {"steps": list(points), "values": list(points.values()), "timestamps": []}
    Path("runs", str(run_id), "metrics.json").write_text(json.dumps(metrics))


def in_sweep(sweep_id):
    """The `meta` of a sweep's trial."""
    return {"sweep": {"id": sweep_id, "trial": "", "keys": []}}


def record_with_stock_sacred(*observers):
    """Record a run of stock Sacred, with values that JSON lacks: a tuple, NaN and an array."""
    ex = sacred.Experiment("stock", save_git_info=False)
    ex.add_config(depth=3, shape=(1, 2))
    ex.observers.extend(observers)

    @ex.main
    def main(_run):
        _run.log_scalar("loss", float("nan"))
        _run.log_scalar("loss", 0.5)
        _run.info["confusion_matrix"] = np.eye(2)
        _run.add_artifact(__file__, "note.txt")
        return np.float64(0.75)

    ex.run(options={"--capture": "sys"})


def listed_ids(cli, *words):
    rows = cli("list --json", *words).json
    return [row["id"] for row in rows]
