"""What the commands answer with `--json`. Each runs in a fresh copy of a fixture's project."""

import json
import shutil
import subprocess
import sys
import tempfile

from release.library import MODEL_RUNS

# In the command lines below, a name in braces stands for the id of a stored sweep.
# That id is read from one of the sweep's runs, whose number is given here.
ONE_RUN_OF_SWEEP = {"grid": 15, "reusing": 18, "study": 19, "script": 23}

# These give the same answer whether the runs are stored in folders or in MongoDB.
READING_LINES = [
    "list tags=paper",
    "list linear_model result>0.6 --sort kappa",
    "list --sweep {grid}",
    "list --sweep {study}",
    "list --sweep {script}",
    "show 7",
    "show 3 --predictions",
    "show 4 --predictions",
    "show 5 --predictions",
    "show 99",
    "compare 1 2",
    "compare 1 3",
    "compare 14,15 16,17 --metric kappa",
    "compare 23 24 --metric loss",
    "report --sweep {study}",
    *(f"predict {run_id} new.csv --explain" for run_id in MODEL_RUNS),
    "predict 7 german_new.csv",
]
# These need the runs to be stored in folders.
FOLDER_LINES = [
    "list --sweep {reusing}",
    "report --sweep {reusing}",
    "report --sweep {script} -o script.html",
    "report 4 25",
    "rerun 1",
    "rerun 1 --data later.csv",
    "rerun 11",
    "tag 1 2 kept",
    "tag 1 paper --remove",
    "delete --sweep {study} --yes",
    "export 1 11",
    "verify forest.zip",
    "verify script.zip",
]
# These start from an empty store.
RUNNING_LINES = [
    "sweep grid.yaml --workers 1 -F new",
    "sweep random.yaml --workers 1 -F new",
    "sweep linear_regression method=batch epochs=5 lr=0.1,99 --workers 1 -F new",
    "sweep train.py optimiser.lr=0.05,0.2 --metric loss:asc --workers 1 -F new",
    "study wide_study.yaml --workers 1 -F new",
    "reproduce --claims claims.yaml --trust -F new",
]

# An "open" field must be present, but its value is not compared, since it may differ next time.
# `config` is open because a separate test compares it with the run's config.json.
OPEN_FIELDS = {"started", "seconds", "timestamps", "changes", "causes", "notes", "config"}
# These fields hold ids, and are open for RUNNING_LINES: a new sweep's id depends on the source
# files, and its runs may get their ids in any order.
NEW_IDS = {"sweep", "study", "runs", "run", "baseline"}


def answers(project):
    """Return the answers to the three lists of command lines above."""
    return {
        "reading": answers_to(READING_LINES, project, OPEN_FIELDS),
        "folder": answers_to(FOLDER_LINES, project, OPEN_FIELDS | {"data"}),
        "running": answers_to(RUNNING_LINES, project, OPEN_FIELDS | NEW_IDS),
    }


def answers_to(lines, project, open_fields):
    """Map each command line to its exit status and the JSON that later releases must match."""
    found = {}
    for template in lines:
        line = template.format(**sweep_ids(project))
        command = [sys.executable, "-m", "experiments", *line.split(), "--json"]
        with tempfile.TemporaryDirectory() as copy:
            shutil.copytree(project, copy, dirs_exist_ok=True)
            done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
        printed = json.loads(done.stdout or "null")
        found[line] = {"status": done.returncode, "json": promised_part(printed, open_fields)}
    return found


def sweep_ids(project):
    ids = {}
    for name, run_id in ONE_RUN_OF_SWEEP.items():
        run = json.loads((project / f"runs/{run_id}/run.json").read_text())
        ids[name] = run["meta"]["sweep"]["id"]
    return ids


def promised_part(value, open_fields):
    """Return the value with None in place of each open field, sentence and list of sentences."""
    if isinstance(value, dict):
        return {
            key: None if key in open_fields else promised_part(item, open_fields)
            for key, item in value.items()
        }
    if isinstance(value, list):
        if any(is_sentence(item) for item in value):
            return None
        return [promised_part(item, open_fields) for item in value]
    return None if is_sentence(value) else value


def is_sentence(value):
    return isinstance(value, str) and " " in value
