"""The run store: a folder of runs in Sacred's layout."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from experiments.store.files import (
    md5_of,
    persistently,
    scratch_folder,
    write_atomically,
    write_from,
)
from experiments.store.metrics_file import JOURNAL, add_journal
from experiments.store.records import (
    PARTS,
    DamagedRecord,
    Metrics,
    Record,
    Store,
    digest_in,
    in_order,
)
from mlcore.errors import InputError

HIGHEST_ID = "_highest_id"
STORE_VARIABLE = "EXPERIMENTS_RUNS"

# Stock Sacred writes NaN and Infinity bare.
_DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))


@dataclass
class FolderRecord(Record):
    store: Path

    @property
    def folder(self) -> Path:
        return self.store / str(self.id)

    def metrics(self) -> Metrics:
        journal = b""
        with suppress(OSError):
            journal = (self.folder / JOURNAL).read_bytes()
        metrics = _read_json(self.store, self.id, "metrics.json", required=False)
        for points in metrics.values():
            parts = [points.get(k) if isinstance(points, dict) else None for k in PARTS]
            if not all(isinstance(part, list) for part in parts):
                raise DamagedRecord(
                    f"run {self.id} is damaged: metrics.json does not hold steps and values"
                )
        add_journal(metrics, journal)
        return metrics

    def artifact(self, name: str) -> bytes:
        return self._read(self.folder, name)

    def source(self, name: str) -> bytes:
        return self.stored(dict(self.sources)[name])

    def stored(self, stored_as: str) -> bytes:
        return self._read(self.store, stored_as)

    def source_digests(self) -> dict[str, str]:
        return {name: digest_in(stored) for name, stored in self.sources}

    def _read(self, folder: Path, name: str) -> bytes:
        """A record may come from anyone, so it can name only files inside the store."""
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise DamagedRecord(f"run {self.id} lists the file {name}, which is not in {folder}")
        return path.read_bytes()


class FolderStore(Store):
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path or os.environ.get(STORE_VARIABLE) or "runs").expanduser()
        self._last_claimed, self._shared = 0, set[str]()

    def __str__(self) -> str:
        return str(self.path)

    def ids(self) -> list[int | str]:
        if not self.path.is_dir():
            return []
        with os.scandir(self.path) as entries:
            names = [
                entry.name for entry in entries if entry.is_dir() and entry.name[0] not in "._"
            ]
        numbers: list[int | str] = [int(name) for name in names if _is_number(name)]
        return in_order(
            numbers
            + [n for n in names if not _is_number(n) and (self.path / n / "run.json").exists()]
        )

    def read(self, run_id: int | str) -> FolderRecord:
        # run.json first: once it says that the run has ended, every other file is final.
        run = _read_json(self.path, run_id, "run.json")
        config = _read_json(self.path, run_id, "config.json")
        return FolderRecord(
            run_id,
            run,
            config,
            _read_json(self.path, run_id, "info.json", required=False),
            self.path,
        )

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot keep runs in {self}: {error.strerror}; choose a folder with -F"
            ) from None

    def add(self, files: Mapping[str, bytes], wanted: int | None = None) -> int:
        """Make a new run of these files. It appears whole or not at all. Returns its id."""
        self.create()
        with scratch_folder(self.path) as incoming:
            for name, content in files.items():
                write_from(incoming / Path(name).name, 0, content)
            run_id = wanted or max(self._last_claimed or self._highest_id(), self._retired()) + 1
            while not _move(incoming, self.path / str(run_id)):
                if wanted:
                    raise InputError(f"run {wanted} exists in {self}; choose another --id")
                run_id += 1
        self._last_claimed = run_id
        with suppress(OSError):  # the run is there, and `delete` does this again
            self._retire(run_id)
        return run_id

    def _highest_id(self) -> int:
        return max([self._retired(), *map(int, filter(_is_number, os.listdir(self.path)))])

    def _retired(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.path / HIGHEST_ID).read_text())
        return 0

    def _retire(self, run_id: int) -> None:
        """So that no later run takes this id, even if its folder is deleted by hand."""
        if run_id > self._retired():
            write_atomically(self.path / HIGHEST_ID, b"%d\n" % run_id)

    def delete(self, run_id: int | str) -> None:
        self._retire(self._highest_id())
        # Renamed first, so that nobody sees half a run.
        with scratch_folder(self.path) as scratch:
            shutil.rmtree((self.path / str(run_id)).rename(scratch / "run"))

    def set_tags(self, run_id: int | str, tags: list[str]) -> None:
        run = json.loads((path := self.path / str(run_id) / "run.json").read_bytes())
        write_atomically(
            path, json.dumps(run | {"meta": (run.get("meta") or {}) | {"tags": tags}}).encode()
        )

    def keep_sources(self, base: Path, sources: Iterable[Sequence[str]]) -> list[list[str]]:
        """From each source's name and MD5 to its name and the place of its copy."""
        (self.path / "_sources").mkdir(exist_ok=True)
        present, kept = set(os.listdir(self.path / "_sources")), []
        for name, md5 in sources:
            known = stored_name(name, md5)
            is_kept = known in present
            kept.append(
                [
                    name,
                    f"_sources/{known}"
                    if is_kept
                    else self.keep_file(*shared_file("_sources", base / name)),
                ]
            )
        return kept

    def keep_file(self, stored_as: str, content: bytes) -> str:
        """A file that runs share. Its name holds its MD5, so each version is stored once."""
        if stored_as not in self._shared and not (self.path / stored_as).exists():
            (self.path / stored_as).parent.mkdir(exist_ok=True)
            write_atomically(self.path / stored_as, content)
        self._shared.add(stored_as)
        return stored_as

    def adopt(self, files: Mapping[str, bytes], shared: Mapping[str, bytes]) -> FolderRecord:
        """Add a run made elsewhere: its own files, and the shared ones."""

        def add_all() -> int:
            for name in shared.keys() - self._shared:
                folder = "_sources" if name.startswith("_sources") else "_resources"
                self.keep_file(f"{folder}/{Path(name).name}", shared[name])
            return self.add(files)

        self.create()
        return self.read(persistently(add_all))


def _move(folder: Path, target: Path) -> bool:
    """Of several processes that try one name, only one can succeed."""
    try:
        return not target.exists() and bool(folder.rename(target))
    except OSError:
        if not target.exists():
            raise
        return False


def shared_file(folder: str, path: Path) -> tuple[str, bytes]:
    """Its place in a store, and its content."""
    return f"{folder}/{stored_name(path.name, md5_of(content := path.read_bytes()))}", content


def stored_name(name: str, md5: str) -> str:
    stem, suffix = os.path.splitext(os.path.basename(name))
    return f"{stem}_{md5}{suffix}"


def _is_number(name: str) -> bool:
    return name.isascii() and name.isdecimal() and (name[0] != "0" or name == "0")


def _read_json(store: Path, run_id: int | str, name: str, required: bool = True) -> dict[str, Any]:
    try:
        with open(f"{store}/{run_id}/{name}", "rb") as file:
            content = _DECODER.decode(file.read().decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        if isinstance(error, FileNotFoundError) and not required:
            return {}
        cause = error.strerror if isinstance(error, OSError) else "not valid JSON"
        raise DamagedRecord(f"run {run_id} is damaged: {store}/{run_id}/{name}: {cause}") from None
    if not isinstance(content, dict):
        raise DamagedRecord(f"run {run_id} is damaged: {store}/{run_id}/{name}: not a JSON object")
    return content
