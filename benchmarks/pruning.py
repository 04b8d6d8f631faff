"""What `sweep --prune` saves and loses, on real learning curves that a plain Sacred script replays.

Pass the path of deberta-base_tuning.results.jsonl, from github.com/nicholaslourie/opda. Its trials
are cut into searches of 100 trials each.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import child_environment, print_table
from experiments.store.folders import FolderStore

N_TRIALS = 100
SCRIPT = """
import json
from sacred import Experiment

ex = Experiment("replay", save_git_info=False)
ex.add_config(trial=0)


@ex.automain
def main(trial, _run):
    with open("curves.json") as file:
        curves = json.load(file)
    for step, accuracy in curves[trial]:
        _run.log_scalar("accuracy", accuracy, step)
"""

Curve = list[list[float]]  # a step and an accuracy for each point


def searches_in(file: Path) -> Iterator[list[Curve]]:
    lines = file.read_text().splitlines()
    trials = [json.loads(line) for line in lines]
    # "matched" is the file's name for one of the validation sets.
    curves = [trial["learning_curves"]["matched"] for trial in trials]
    n_searches = len(curves) // N_TRIALS
    for search in range(n_searches):
        start = search * N_TRIALS
        yield curves[start : start + N_TRIALS]


def _replay(curves: list[Curve]) -> list[str]:
    """Sweep over these curves with pruning, and return the search's row of the printed table."""
    trials = ",".join(str(trial) for trial in range(len(curves)))
    words = ["sweep", "replay.py", f"trial={trials}", "--metric", "accuracy", "--prune"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "replay.py").write_text(SCRIPT)
        Path(folder, "curves.json").write_text(json.dumps(curves))
        command = [sys.executable, "-m", "experiments", *words, "--json", "-F", "runs"]
        printed = subprocess.check_output(command, cwd=folder, env=child_environment())
        report = json.loads(printed)
        records, _ = FolderStore(Path(folder, "runs")).read_all()
        n_logged = sum(len(record.curves()["accuracy"].values) for record in records)
    n_points = sum(len(curve) for curve in curves)
    share_logged = n_logged / n_points
    last_points = [curve[-1] for curve in curves]
    best_without_pruning = max(accuracy for _step, accuracy in last_points)
    winner = report["ranking"][0]
    shortfall = best_without_pruning - winner["mean"]
    n_pruned = len(report["pruning"]["pruned"])
    return [str(n_pruned), f"{share_logged:.1%}", f"{shortfall:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pruning", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--searches", type=int, default=10, metavar="N")
    arguments = parser.parse_args()
    searches = list(searches_in(arguments.file))[: arguments.searches]
    print_table(["Pruned", "Points logged", "Winner's shortfall"], map(_replay, searches))


if __name__ == "__main__":
    main()
