"""One run of an installed experiment, as made by a warm worker: a process that runs many jobs.

The run is recorded in a scratch store and sent back as files. Only the client writes to the real
store, so a worker needs no shared disk. `relay` copies a long run's record while the run goes on.

A job that was sent copies of its files, or whose working folder is not on this machine, runs in a
"view": a scratch folder that stands for the root of the client's disk.
"""

import functools
import io
import json
import os
import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from experiments.config.paths import absolute
from experiments.config.table_keys import FILE_KEYS
from experiments.probe.pruning import PRUNED, Rule, prune_by
from experiments.probe.view import View, is_within
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderStore, shared_file

MOST_CACHED_SOURCES = 1000
_SCRATCH_STORE = "runs"
_ONLY_RUN_ID = "1"  # a scratch store holds one run
FILES_WITH_PATHS = ("run.json", "config.json", "info.json")

# Jobs take turns, since a process has only one working directory, one capture of its output, and
# one object for each Sacred experiment.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Job:
    experiment: str
    config: dict[str, Any]
    meta: dict[str, Any]
    cwd: str = field(default_factory=os.getcwd)
    needs: Sequence[Path] = ()  # input files, to be sent to a worker that cannot reach them
    # The file to use for each path that the config names. If given, the job can open only these.
    copies: Mapping[str, Path] | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # names its scratch folder
    pruning: Rule | None = None
    # An isolated job gets a process of its own, so that it can be ended without ending other jobs.
    # `timeout` and `environment` apply only to such a job.
    is_isolated: bool = False
    timeout: float | None = None  # in seconds
    environment: Mapping[str, str] = field(default_factory=dict)

    def with_variables(self, variables: Mapping[str, str]) -> Self:
        """The job with these environment variables, unless it has values of its own for them."""
        return replace(self, environment={**variables, **self.environment})


class Interrupted(KeyboardInterrupt):
    """Raised in a worker, to end its run and still send back the record."""


class TrialFiles(NamedTuple):
    files: dict[str, bytes]  # by their path in the run's folder
    shared: dict[str, bytes]  # sources and resources, by their path in a store


def run_job(job: Job) -> TrialFiles:
    """Run the job in a scratch store, and return the files of its record."""
    with _one_at_a_time, scratch_folder(label=job.token) as scratch:
        store = _ScratchStore(scratch / _SCRATCH_STORE)
        record_job(job, scratch, store)
        own, shared = store.files()
        return TrialFiles(with_original_paths(own, scratch), shared)


def record_job(job: Job, scratch: Path, store: FolderStore) -> None:
    """Run the job. Its record may hold paths in `scratch`; `with_original_paths` maps them back."""
    if job.copies is None and os.path.isdir(job.cwd):
        make_run(job, job.config, job.cwd, store)
        return
    view = View(_root_of_view(scratch), job.cwd, is_staged=True)
    _stage(job, view)
    make_run(job, _confined(job, view), view.inside(job.cwd), store)


def with_original_paths(files: Mapping[str, bytes], scratch: Path) -> dict[str, bytes]:
    """The files of a record that `record_job` made, with the paths as the client knows them."""
    root_in_json = json.dumps(_root_of_view(scratch))[1:-1].encode()  # without the quotes
    restored = dict(files)
    for name in files.keys() & FILES_WITH_PATHS:
        restored[name] = files[name].replace(root_in_json, b"")
    return restored


def folder_of_running(job: Job, temporary_files: Path) -> Path | None:
    """The folder in which the job is being recorded, or None if there is no such folder.

    `temporary_files` is the worker's temp directory.
    """
    run_folders = temporary_files.glob(f".*-{job.token}/{_SCRATCH_STORE}/{_ONLY_RUN_ID}")
    return next(run_folders, None)


def _root_of_view(scratch: Path) -> str:
    return str(scratch.resolve() / "root")


def _stage(job: Job, view: View) -> None:
    """Make the job's working folder in the view, and link each of the job's copies into place."""

    def place_for(original: str) -> Path:
        absolute_path = str(absolute(original, job.cwd))
        path = Path(view.inside(absolute_path))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    os.makedirs(view.inside(job.cwd), exist_ok=True)
    for original, file in (job.copies or {}).items():
        place_for(original).symlink_to(file)


def _confined(job: Job, view: View) -> dict[str, Any]:
    """The job's config, with each table's path changed if it would lead out of the view."""
    config = dict(job.config)
    for key in FILE_KEYS:
        name = config.get(key)
        if not isinstance(name, str) or not name:
            continue
        seen_from_view = absolute(name, view.inside(job.cwd))
        if not is_within(str(seen_from_view), view.root):
            original = absolute(name, job.cwd)
            config[key] = view.inside(str(original))
    return config


def make_run(job: Job, config: dict[str, Any], cwd: str, store: FolderStore) -> None:
    """Run the job. An error goes into the record, or is raised if there is no record yet."""
    # Imported here, since Sacred is slow to import and is not needed to run a user's command.
    from experiments.tracking.catalog import load_experiment
    from experiments.tracking.observer import FolderObserver

    options = {"--unobserved": True, "--force": True, "--capture": "sys"}
    with chdir(cwd), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        experiment = load_experiment(job.experiment)
        run = experiment._create_run(config_updates=config, meta_info=job.meta, options=options)
        run.unobserved = False  # the option served only to leave out the usual observers
        run.store = store
        observer = FolderObserver(store, keeps_refusals=True)
        run.observers = [observer]
        if job.pruning:
            prune_by(job.pruning, run, on_pruned=functools.partial(observer.will_end_as, PRUNED))
        try:
            run()
        except (Exception, SystemExit, Interrupted):
            has_record = run._id is not None
            if not has_record:
                raise


class _ScratchStore(FolderStore):
    """Holds one run, and keeps the run's source files in memory.

    Not writing them to disk saves a quarter of a small trial's time.
    """

    def keep_sources(self, base: Path, sources: Iterable[Sequence[str]]) -> list[list[str]]:
        self._sources = {}
        kept = []
        for name, md5 in sources:
            stored_as, content = _source(base / name, md5)
            self._sources[stored_as] = content
            kept.append([name, stored_as])
        return kept

    def files(self) -> TrialFiles:
        folder = self.path / _ONLY_RUN_ID
        own = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in own}
        resources = self.path.glob("_resources/*")
        shared = {f"_resources/{path.name}": path.read_bytes() for path in resources}
        return TrialFiles(files, self._sources | shared)


@functools.lru_cache(MOST_CACHED_SOURCES)
def _source(path: Path, _md5: str) -> tuple[str, bytes]:
    """The file's path in a store, and its content. `_md5` makes a changed file miss the cache."""
    return shared_file("_sources", path)
