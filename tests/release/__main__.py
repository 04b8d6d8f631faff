"""`python -m release FOLDER` writes the fixture of whichever release is on Python's path.

A fixture holds a release's runs and its commands' output, with no trace of the machine in them.
"""

import gzip
import json
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from release import neutral, recording
from release.answers import answers
from release.library import library_results
from release.surface import surface
from release.tables import write_tables

PROJECT = Path(__file__).parent / "project"


def write_fixture(fixture):
    project = fixture / "project"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        made_by = fill_project()
        shutil.copytree(".", project, ignore=shutil.ignore_patterns("__pycache__"))
        write_json(fixture / "library.json", library_results())
    write_json(fixture / "made_by.json", made_by)
    write_json(fixture / "surface.json", surface())

    push_output, documents = recording.push(project / "runs")
    push_output["database"] = None  # the address holds the server's port, which changes
    write_json(fixture / "answers.json", answers(project) | {"push": push_output})
    neutral.check_is_neutral("MongoDB", documents)
    (fixture / "mongodb.json.gz").write_bytes(gzip.compress(documents, mtime=0))

    for path in fixture.rglob("*"):
        if path.is_file():
            neutral.check_is_neutral(path, path.read_bytes())


def fill_project():
    """Make the tables, runs and bundles in the current folder. Return each run's command line."""
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    write_tables(Path.cwd())
    made_by = recording.record_runs(Path("runs"))
    neutral.neutralise(Path("runs"))
    recording.export_bundles()  # last, so that the bundles hold the neutralised runs
    return made_by


def write_json(path, content):
    path.write_text(json.dumps(content) + "\n")


if __name__ == "__main__":
    print(f"Writing the fixture of {neutral.CHECKOUT}")
    write_fixture(Path(sys.argv[1]).absolute())
