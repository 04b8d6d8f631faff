"""Strips a fixture of most of our source files, and of all traces of the machine that wrote it."""

import io
import json
import socket
import sys
import tempfile
import zipfile
from pathlib import Path

import experiments

CHECKOUT = Path(experiments.__file__).parent.parent
NEUTRAL_HOST = {"hostname": "host", "os": ["Linux", "Linux"], "cpu": "cpu", "ENV": {}}
# A run of ours lists about a hundred of our source files. The fixture keeps only this small one:
KEPT_SOURCE = "mlcore/errors.py"


def neutralise(store):
    """Rewrite the runs in this store, which were made in the current folder."""
    for path in store.glob("*/run.json"):
        _trim_run(path)
    _remove_unlisted_sources(store)

    neutral_paths = {Path.cwd(): "/project", sys.prefix: "/venv", CHECKOUT: "/package"}
    for path in [*store.glob("*/*.json"), *store.glob("*/cout.txt")]:
        text = path.read_text()
        for real, neutral in neutral_paths.items():
            text = text.replace(str(real), neutral)
        path.write_text(text)


def _trim_run(path):
    run = json.loads(path.read_text())
    experiment = run["experiment"]
    experiment["sources"] = [
        [name, stored_as] for name, stored_as in experiment["sources"] if _is_kept(name)
    ]
    experiment["repositories"] = []
    run["host"] = NEUTRAL_HOST | {"python_version": run["host"]["python_version"]}
    path.write_text(json.dumps(run))


def _is_kept(source):
    is_the_users_own = "/" not in source
    return is_the_users_own or source.endswith(KEPT_SOURCE)


def _remove_unlisted_sources(store):
    text_of_all_records = "".join(path.read_text() for path in store.glob("*/run.json"))
    for path in store.glob("_sources/*"):
        if path.name not in text_of_all_records:
            path.unlink()


def check_is_neutral(name, content):
    """Raise if these bytes, or a file zipped in them, name this machine or a folder on it."""
    folders = [CHECKOUT, sys.prefix, sys.base_prefix, Path.home(), tempfile.gettempdir()]
    traces = [f"{folder}/" for folder in folders]
    traces.append(f'"{socket.gethostname()}"')
    for trace in traces:
        assert trace.encode() not in content, f"{name} holds {trace}"

    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                check_is_neutral(f"{name}/{member}", archive.read(member))
