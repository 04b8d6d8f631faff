"""One trial, as a worker runs it.

The run is recorded in a scratch store and sent back as files. Only the client writes to the real
store, so a worker needs no shared disk, and one that dies or repeats a trial leaves no trace.
"""

import functools
import io
import json
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.names import is_script
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore, shared_file
from experiments.store.script_files import absolute
from experiments.tracking.catalog import load_experiment, updates_for
from experiments.tracking.observer import FolderObserver

# A Sacred experiment, its output's capture and the working directory belong to the whole process.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Job:
    experiment: str  # an installed one's name, or a script's absolute path
    config: dict[str, Any]
    meta: dict[str, Any]
    cwd: str = field(default_factory=os.getcwd)
    command: str | None = None
    named_configs: Sequence[
        str
    ] = ()  # a script's own, which may give values that `config` cannot hold
    needs: Sequence[Path] = ()  # the files that it reads, for a worker that cannot reach them
    copies: Mapping[str, bytes] = field(
        default_factory=dict
    )  # files to use in place of those at these paths


class TrialFiles(NamedTuple):
    files: dict[str, bytes]
    shared: dict[str, bytes]  # by their place in a store


def run_job(job: Job, sent: Mapping[str, bytes]) -> TrialFiles:
    """With copies of files, it runs in a scratch folder that has each under its original path."""
    with _one_at_a_time, scratch_folder() as folder:
        scratch, copies = folder.resolve(), {**sent, **job.copies}
        store, root = _ScratchStore(scratch / "runs"), scratch / "root"
        is_staged = bool(copies) or not os.path.isdir(job.cwd)

        def staged(path: str | Path) -> Path:
            whole = absolute(str(path), Path(job.cwd).absolute())
            return root / whole.relative_to(whole.anchor) if is_staged else whole

        def moved(value: Any) -> Any:
            if isinstance(value, dict | list):
                return (
                    {k: moved(v) for k, v in value.items()}
                    if isinstance(value, dict)
                    else list(map(moved, value))
                )
            is_moved = (
                is_staged
                and isinstance(value, str)
                and str(absolute(value, Path(job.cwd))) in copies
            )
            return (
                str(staged(value))
                if is_moved and os.path.isabs(os.path.expanduser(value))
                else value
            )

        for path, content in copies.items():
            staged(path).parent.mkdir(parents=True, exist_ok=True)
            staged(path).write_bytes(content)
        staged(job.cwd).mkdir(parents=True, exist_ok=True)
        with chdir(staged(job.cwd)), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            experiment = (
                str(staged(job.experiment)) if is_script(job.experiment) else job.experiment
            )
            _run(experiment, job, moved(job.config), store)
        files = {path.name: path.read_bytes() for path in (store.path / "1").iterdir()}
        for each in (
            ("run.json", "config.json", "info.json") if is_staged else ()
        ):  # they name the original paths
            files[each] = files[each].replace(json.dumps(str(root))[1:-1].encode(), b"")
        resources = {
            f"_resources/{path.name}": path.read_bytes() for path in store.path.glob("_resources/*")
        }
        return TrialFiles(files, store.sources | resources)


def _run(name: str, job: Job, config: dict[str, Any], store: FolderStore) -> None:
    """A failure is in the record. Only one before the run has started raises."""
    experiment, named = load_experiment(name), []
    if is_script(name):
        named = [
            each for each in job.named_configs if each in dict(experiment.gather_named_configs())
        ]
        config = updates_for(
            experiment, job.command or experiment.default_command or "", config, named
        )
    options = {
        "--unobserved": True,
        "--force": True,
        "--capture": "fd" if is_script(name) else "sys",
    }
    run = experiment._create_run(job.command, config, named, meta_info=job.meta, options=options)
    run.unobserved, run.store = False, store
    run.observers = [FolderObserver(store, keeps_refusals=True)]  # and none of the script's own
    try:
        run()
    except (Exception, SystemExit):
        if run._id is None:
            raise


class _ScratchStore(FolderStore):
    """Keeps the sources in memory. Writing them takes a quarter of a small trial's time."""

    def keep_sources(self, base: Path, sources: Iterable[Sequence[str]]) -> list[list[str]]:
        kept = {name: _source(base / name, md5) for name, md5 in sources}
        self.sources = dict(kept.values())
        return [[name, stored_as] for name, (stored_as, _) in kept.items()]


@functools.lru_cache(1000)
def _source(path: Path, _md5: str) -> tuple[str, bytes]:
    return shared_file("_sources", path)
