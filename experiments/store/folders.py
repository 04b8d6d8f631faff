"""The run store: a folder of runs in Sacred's layout.

Each run has a folder, named by its id. Sources and resources are "shared files": each version is
stored once for all runs, in `_sources` or `_resources`. `stored_as` is such a copy's path in the
store, such as `_sources/train_MD5.py`.
"""

import json
import os
import re
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from experiments.config.plain import to_json
from experiments.store.digests import digest_of
from experiments.store.files import (
    copy_atomically,
    md5_of,
    persistently,
    scratch_folder,
    write_atomically,
    write_from,
)
from experiments.store.finding import HIGHEST_ID, find_runs
from experiments.store.ids import by_nest, is_number
from experiments.store.markers import stop_sacred_reusing_ids
from experiments.store.metrics_file import JOURNAL, add_journal
from experiments.store.notices import Notices
from experiments.store.records import (
    METRIC_FIELDS,
    DamagedRecord,
    Metrics,
    Record,
    RunId,
    Store,
    digest_in,
)
from mlcore.errors import InputError

STORE_VARIABLE = "EXPERIMENTS_RUNS"
INFO = "info.json"
METRICS = "metrics.json"

_MD5 = re.compile("[0-9a-f]{32}")
# Stock Sacred writes NaN and Infinity without quotes. NaN is read as None.
_DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))
_copy_lock = threading.Lock()  # so that parallel trials do not all copy the same large file


class _DamagedFile(Exception):
    """A file of a run cannot be read. The message gives the file's path and the fault."""


@dataclass
class FolderRecord(Record):
    store: Path
    notices: Notices = field(default_factory=Notices, compare=False)
    # By file name. info.json has an entry only if it is damaged; metrics.json gets one when read.
    is_damaged: dict[str, bool] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> Path:
        return self.store / str(self.id)

    @property
    def own_store(self) -> Path:
        """The store that directly holds the run and its shared files. It may be a nested store."""
        return self.folder.parent

    def metrics(self) -> Metrics:
        # A live run keeps its newest points in a journal, and later moves them to metrics.json.
        # Read the journal first, so as not to miss a point that moves between the two reads.
        journal = b""
        with suppress(OSError):
            journal = (self.folder / JOURNAL).read_bytes()
        try:
            metrics = _read_metrics(self.store, self.id)
            self.is_damaged[METRICS] = False
        except _DamagedFile as error:
            metrics = {}
            self.note_damage(METRICS, error)
        add_journal(metrics, journal)
        return metrics

    def damaged_files(self) -> list[str]:
        if METRICS not in self.is_damaged:
            self.metrics()  # reading the file fills in `is_damaged`
        return [name for name, is_damaged in self.is_damaged.items() if is_damaged]

    def note_damage(self, name: str, error: Exception) -> None:
        self.is_damaged[name] = True
        self.notices.warn_of_damaged_file(f"{error}; run {self.id} is read without it")

    def artifact(self, name: str) -> bytes:
        return self.artifact_path(name).read_bytes()

    def artifact_digest(self, name: str) -> str | None:
        return digest_of(self.artifact_path(name))

    def artifact_size(self, name: str) -> int:
        return self.artifact_path(name).stat().st_size

    def output(self) -> str:
        try:
            return self.artifact("cout.txt").decode(errors="replace")
        except DamagedRecord:
            return ""

    def artifact_path(self, name: str) -> Path:
        return self._path_inside(self.folder, name)

    def source(self, name: str) -> bytes:
        stored_as = dict(self.sources)[name]
        return self.stored(stored_as)

    def stored(self, stored_as: str) -> bytes:
        """The content of a file that runs share, such as a source."""
        return self.stored_path(stored_as).read_bytes()

    def stored_path(self, stored_as: str) -> Path:
        if "/" not in stored_as:  # the run was made on Windows
            stored_as = stored_as.replace("\\", "/")
        return self._path_inside(self.own_store, stored_as)

    def source_digests(self) -> dict[str, str]:
        """Each source file's MD5, by its name, where the record has the MD5.

        With `copy_sources=False`, stock Sacred keeps neither a copy nor a digest.
        """
        digests = {name: digest_in(stored_as) for name, stored_as in self.sources}
        return {name: md5 for name, md5 in digests.items() if _MD5.fullmatch(md5)}

    def _path_inside(self, folder: Path, name: str) -> Path:
        """The path of the file `name` in `folder`.

        A record may come from anyone, so a name that leads out of the folder is refused.
        """
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise DamagedRecord(f"run {self.id} lists the file {name}, which is not in {folder}")
        return path


class FolderStore(Store):
    def __init__(self, path: str | Path | None = None, notices: Notices | None = None) -> None:
        folder = path or os.environ.get(STORE_VARIABLE) or "runs"
        self.path = Path(folder).expanduser()
        self._notices = notices or Notices()
        self._last_added = 0  # the id of the last run that this object added; 0 before the first
        self._shared_files: set[str] = set()  # the shared files that are known to be stored

    def __str__(self) -> str:
        return str(self.path)

    def ids(self) -> list[RunId]:
        if not self.path.is_dir():
            return []
        found = find_runs(self.path)
        if not found.is_complete:
            self._notices.warn_once(
                f"{self} holds too many other files to search it all, so runs may be missing; "
                "name the folder that holds the runs"
            )
        return found.ids

    def read(self, run_id: RunId) -> FolderRecord:
        # run.json first: once it says that the run has ended, every other file is final.
        try:
            run = _read_json(self.path, run_id, "run.json")
            config = _read_json(self.path, run_id, "config.json")
        except _DamagedFile as error:
            raise DamagedRecord(f"run {run_id} is damaged: {error}") from None
        try:
            info = _read_json(self.path, run_id, INFO, required=False)
        except _DamagedFile as error:  # stock Sacred writes in place, so a kill can cut a file off
            record = FolderRecord(run_id, run, config, {}, self.path, self._notices)
            record.note_damage(INFO, error)
            return record
        return FolderRecord(run_id, run, config, info, self.path, self._notices)

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot keep runs in {self}: {error.strerror}; choose a folder with -F"
            raise InputError(message) from None

    def add(self, files: Mapping[str, bytes], wanted: int | None = None) -> int:
        """Add a run made of these files, and return its id. The run appears whole or not at all.

        If `wanted` is given, the run must get that id. Otherwise it gets the next free id.
        """
        self.create()
        with scratch_folder(self.path) as incoming:
            for name, content in files.items():
                write_from(incoming / Path(name).name, offset=0, content=content)
            run_id = wanted or self._next_id()
            while not _claim(incoming, self.path / str(run_id)):
                if wanted:
                    raise InputError(f"run {wanted} exists in {self}; choose another --id")
                run_id += 1
        self._last_added = run_id
        # Retiring an id keeps it from being reused. If that fails here, `delete` does it later.
        with suppress(OSError):
            self._retire_ids_up_to(run_id)
        return run_id

    def adopt(
        self, files: Mapping[str, bytes], shared: Mapping[str, bytes], into: int | None = None
    ) -> FolderRecord:
        """Add a run that was made elsewhere, and return its record.

        `files` go into the run's folder, and `shared` holds its sources and resources. `into` is
        the id of a placeholder run to fill. Without it, the run gets a new id.
        """

        def add_all() -> int:
            not_yet_stored = shared.keys() - self._shared_files
            for name in not_yet_stored:
                folder = "_sources" if name.startswith("_sources") else "_resources"
                self.keep_file(f"{folder}/{Path(name).name}", shared[name])
            if into is None:
                return self.add(files)
            self.fill(into, files)
            return into

        self.create()
        run_id = persistently(add_all)
        return self.read(run_id)

    def delete(self, *run_ids: RunId) -> None:
        """Remove the runs, and keep any later run from taking their ids."""
        # A `nest` is a nested store's path, such as "qmix/3m/", or "" for this store.
        for nest, ids_in_nest in by_nest(run_ids).items():
            own_store = FolderStore(self.path / nest)
            names = [str(run_id).removeprefix(nest) for run_id in ids_in_nest]
            stop_sacred_reusing_ids(own_store.path, names)
            own_store.discard(*names)

    def discard(self, *run_ids: RunId) -> None:
        """Remove runs that this store holds directly, not through a nested store.

        This project will not reuse their ids. A plain Sacred script may; `delete` prevents that.
        """
        self._retire_ids_up_to(self._highest_id())
        with scratch_folder(self.path) as scratch:
            doomed = scratch / "run"
            for run_id in run_ids:
                # Renamed first, so that nobody sees half a run.
                (self.path / str(run_id)).rename(doomed)
                shutil.rmtree(doomed)

    def update_meta(self, run_id: RunId, **fields: Any) -> None:
        path = self.path / str(run_id) / "run.json"
        run = json.loads(path.read_bytes())
        meta = run.get("meta") or {}
        run["meta"] = meta | fields
        write_atomically(path, to_json(run).encode())

    def keep_sources(self, base: Path, sources: Iterable[Sequence[str]]) -> list[list[str]]:
        """Store the sources, given as (name, MD5). Returns [name, stored_as] for each."""
        folder = self.path / "_sources"
        folder.mkdir(exist_ok=True)
        present = set(os.listdir(folder))
        kept = []
        for name, md5 in sources:
            file_name = stored_name(name, md5)
            if file_name in present:
                stored_as = f"_sources/{file_name}"
            else:
                stored_as, content = shared_file("_sources", base / name)
                self.keep_file(stored_as, content)
            kept.append([name, stored_as])
        return kept

    def keep_file(self, stored_as: str, content: bytes) -> None:
        """Store a file that runs share. Its name holds its MD5, so each version is stored once."""
        path = self.path / stored_as
        if stored_as not in self._shared_files and not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, content)
        self._shared_files.add(stored_as)

    def keep_copy(self, folder: str, name: str, file: str | Path, md5: str) -> str:
        """Copy the file into the store's `folder`, if it is not there. Returns its `stored_as`."""
        stored_as = f"{folder}/{stored_name(name, md5)}"
        path = self.path / stored_as
        with _copy_lock:
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                copy_atomically(file, path)
        return stored_as

    def fill(self, run_id: RunId, files: Mapping[str, bytes]) -> None:
        """Write files into a run's folder. A key of `files` is a path relative to that folder."""
        folder = self.path / str(run_id)
        names = [name for name in files if name != "run.json"]
        if "run.json" in files:  # written last, since it tells readers that the rest is final
            names.append("run.json")
        for name in names:
            may_lead_outside = ".." in Path(name).parts or Path(name).is_absolute()
            if may_lead_outside:
                continue
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, files[name])

    def _next_id(self) -> int:
        # Once this object has added a run, it need not list the store again.
        highest = self._last_added or self._highest_id()
        return max(highest, self._highest_retired_id()) + 1

    def _highest_id(self) -> int:
        present = [int(name) for name in os.listdir(self.path) if is_number(name)]
        return max([self._highest_retired_id(), *present])

    def _highest_retired_id(self) -> int:
        try:
            return int((self.path / HIGHEST_ID).read_text())
        except (OSError, ValueError):
            return 0

    def _retire_ids_up_to(self, run_id: int) -> None:
        """Keep later runs from taking these ids, even if their folders are deleted by hand."""
        if run_id > self._highest_retired_id():
            write_atomically(self.path / HIGHEST_ID, f"{run_id}\n".encode())


def _claim(folder: Path, target: Path) -> bool:
    """Rename `folder` to `target`, or return False if that name is taken.

    If several processes try the same name, only one succeeds.
    """
    if target.exists():
        return False
    try:
        folder.rename(target)
    except OSError:
        if target.exists():
            return False
        raise
    return True


def shared_file(folder: str, path: Path) -> tuple[str, bytes]:
    """The file's `stored_as` (its copy's path in a store), and its content."""
    content = path.read_bytes()
    file_name = stored_name(path.name, md5_of(content))
    return f"{folder}/{file_name}", content


def stored_name(name: str, md5: str) -> str:
    """The name of a shared file's copy: `src/train.py` gives `train_MD5.py`."""
    stem, suffix = os.path.splitext(os.path.basename(name))
    return f"{stem}_{md5}{suffix}"


def _read_metrics(store: Path, run_id: RunId) -> Metrics:
    metrics = _read_json(store, run_id, METRICS, required=False)
    if not all(map(_is_a_metric, metrics.values())):
        raise _DamagedFile(f"{store}/{run_id}/{METRICS}: does not hold steps and values")
    return metrics


def _is_a_metric(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(value.get(part), list) for part in METRIC_FIELDS
    )


def _read_json(store: Path, run_id: RunId, name: str, required: bool = True) -> dict[str, Any]:
    path = f"{store}/{run_id}/{name}"  # a str, since building a Path for every run is slow
    try:
        with open(path, "rb", buffering=0) as file:  # a buffer costs system calls
            text = file.read().decode("utf-8-sig")
        content = _DECODER.decode(text)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return {}
        raise _DamagedFile(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise _DamagedFile(f"{path}: not valid JSON") from None
    if not isinstance(content, dict):
        raise _DamagedFile(f"{path}: not a JSON object")
    return content
