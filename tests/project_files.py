"""Writing a user's project into the test's folder, and looking at what its runs left."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

from conftest import program, read_json

PYTHON = sys.executable

_TRAINING_SCRIPT = """\
import glob, json, os, shutil, subprocess, sys, time
from pathlib import Path
from sacred import Experiment
{head}
ex = Experiment("mine", save_git_info=False)
ex.add_config({config!r})

@ex.automain
def main(n, _run, _config):
{body}
"""


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text))
    return path


def write_training(body, head="", name="train.py", **config):
    """Write a stock Sacred script whose main function has this body.

    `head` is code to put after the imports. The script's config is `n=1`, updated with `config`.
    """
    body = indent(dedent(body).strip("\n"), "    ")
    script = _TRAINING_SCRIPT.format(head=dedent(head), config={"n": 1, **config}, body=body)
    write(name, script)


def git(line):
    author = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run([program("git"), *author, *line.split()], check=True)


def put_first_on_python_path(monkeypatch, folder):
    """Let the scripts that a test starts import from this folder."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [entry for entry in entries if entry]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.path.abspath(folder), *others]))


def replace_in_script(old, new):
    """Edit the train.py that `write_training` wrote."""
    script = Path("train.py")
    script.write_text(script.read_text().replace(old, new))


def run_command(cli, *words, options=""):
    """What `run --json` gives for `python WORDS`. The run must complete."""
    done = cli(f"run --json {options} --", PYTHON, *words)
    assert done.status == 0, done.err
    return done.json


def swept(cli, line, *more):
    """What `sweep --json` gives. Every trial must complete."""
    found = cli(f"sweep --json {line}", *more).json
    assert found["failed"] == []
    return found


def means_by(key, found):
    """The mean score for each value of the config key. `found` is a result of `swept`."""
    return {row["parameters"][key]: row["mean"] for row in found["ranking"]}


def footprint_of(run_id):
    return read_json(f"runs/{run_id}/run.json")["meta"]["footprint"]


def names(paths):
    """The paths, sorted, and relative to the test's folder."""
    relative_paths = [Path(path).relative_to(Path.cwd()) for path in paths]
    return sorted(str(path) for path in relative_paths)
