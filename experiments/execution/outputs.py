"""What a trial wrote: keeping it with its run, and putting it where the project expects it.

A trial works in a "view": a private tree of the project's files. A file that it wrote outside the
view was written "in place". A run's "footprint" lists the files that it read and wrote.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from experiments.execution.launch import Launch
from experiments.probe.view import is_within, is_within_any
from experiments.store.digests import Stamp, stamp_of
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.footprint import Footprint
from experiments.store.records import RunId

WRITERS_FILE = "_written.jsonl"  # in the store; each line is [path, size, modified_ns, run_id]
_NS_PER_SECOND = 1e9


@dataclass
class Outputs:
    """What is new or changed in a trial's view. The paths are those in the real project."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # new folders, without their subfolders


@dataclass
class Unplaced:
    """The written files that the user is to be told about."""

    # Not copied into the project, because several runs each wrote their own version.
    written_by_several: list[str] = field(default_factory=list)
    # Not copied, because the project's file has changed meanwhile, or cannot be written.
    not_replaced: list[str] = field(default_factory=list)
    # Written in place by several runs, which may have overwritten each other's versions.
    shared_in_place: list[str] = field(default_factory=list)


def find_outputs(launch: Launch) -> Outputs:
    view = launch.view
    outputs = Outputs()
    for entry in _entries_under(view.root):
        original = view.original(entry.path)
        if entry.is_dir(follow_symlinks=False):
            is_in_new_folder = is_within_any(original, outputs.folders)
            if not is_in_new_folder and not _was_laid_out(launch, original):
                outputs.folders.append(original)
        elif _is_written(launch, entry, original):
            outputs.files.append(original)
    return outputs


def keep_outputs(launch: Launch, footprint: Footprint, run_folder: Path) -> None:
    """Move the written files from the view to the run's folder. Moving is fast at any size."""
    for original in footprint.written:
        path = launch.view.inside(original)
        kept = run_folder / footprint.kept_as(original)
        kept.parent.mkdir(parents=True, exist_ok=True)
        if os.path.islink(path):  # a relative link would lead nowhere from its new place
            link_target = os.path.realpath(path)
            kept.symlink_to(launch.view.original(link_target))
        else:
            os.replace(path, kept)


def place_outputs(store: FolderStore, records: Iterable[FolderRecord], since: float) -> Unplaced:
    """Copy each file that only one of these runs wrote to where that run meant it to be.

    `since` is when the project's files were taken for the runs' views. A project file that has
    changed after that time is not replaced.
    """
    written: dict[str, list[_Written]] = defaultdict(list)
    in_place: dict[str, list[_Written]] = defaultdict(list)
    for record in records:
        footprint = record.footprint
        if footprint is None:
            continue
        for path in footprint.written:
            written[path].append(_Written(path, record, footprint))
        for path in footprint.written_in_place:
            in_place[path].append(_Written(path, record, footprint))

    unplaced = Unplaced()
    for versions in written.values():
        first = versions[0]
        if len(versions) > 1:
            unplaced.written_by_several.append(first.name)
        elif _needs_placing(first, since):
            is_placed = _place(first, store, since)
            if not is_placed:
                unplaced.not_replaced.append(first.name)
    for path, versions in in_place.items():
        if len(versions) > 1:
            unplaced.shared_in_place.append(versions[0].name)
        last = versions[-1]
        if last.run_started_since(since):
            _note_writer(store, path, last.record.id)
    return unplaced


def writers_of(store: FolderStore, paths: Iterable[str]) -> dict[str, RunId]:
    """The id of the run that wrote each file. Files that no stored run wrote are left out."""
    writer_by_version: dict[tuple[str, Stamp | None], RunId] = {}
    with suppress(OSError), open(store.path / WRITERS_FILE, encoding="utf-8") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):
                path, size, modified_ns, run_id = json.loads(line)
                writer_by_version[path, Stamp(size, modified_ns)] = run_id
    writers = {}
    for path in paths:
        version = (path, stamp_of(path))
        writer = writer_by_version.get(version)
        if not writer:
            writer = _run_holding(store, path)
        if writer:
            writers[path] = writer
    return writers


@dataclass(frozen=True)
class _Written:
    """One run's version of a file."""

    path: str
    record: FolderRecord
    footprint: Footprint

    @property
    def name(self) -> str:
        return self.footprint.short(self.path)

    @property
    def kept(self) -> Path:
        return self.record.folder / self.footprint.kept_as(self.path)

    def run_started_since(self, since: float) -> bool:
        """Whether its run started at or after this time, and so is not a reused run."""
        return self.record.started is not None and self.record.started.timestamp() >= since


def _needs_placing(written: _Written, since: float) -> bool:
    """Whether the file is to be copied into the project.

    A reused run's file is copied only if it is missing there, since the user may have edited it.
    """
    if not os.path.lexists(written.kept):
        return False
    return written.run_started_since(since) or not os.path.exists(written.path)


def _place(written: _Written, store: FolderStore, since: float) -> bool:
    """Copy the file to where its run meant it to be. Returns whether that was done."""
    kept = written.kept
    target = Path(written.path)
    existing = stamp_of(target)
    has_changed_since = existing is not None and existing.modified_ns / _NS_PER_SECOND > since
    if has_changed_since:
        return False
    if not kept.is_symlink():
        # If the target is the user's own link, write through it, as the program would have.
        target = Path(os.path.realpath(target))
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(kept, partial, follow_symlinks=False)
        os.replace(partial, target)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        return False
    _note_writer(store, written.path, written.record.id)
    return True


def _note_writer(store: FolderStore, path: str, run_id: RunId) -> None:
    stamp = stamp_of(path)
    if stamp:
        line = json.dumps([path, *stamp, run_id])
        with suppress(OSError), open(store.path / WRITERS_FILE, "a", encoding="utf-8") as file:
            file.write(line + "\n")


def _run_holding(store: FolderStore, path: str) -> RunId | None:
    """The id of the run in whose folder the file lies; None if it lies in no run's folder."""
    real_path = Path(path).resolve()
    store_path = store.path.resolve()
    if not real_path.is_relative_to(store_path):
        return None
    for folder in reversed(real_path.relative_to(store_path).parents):
        if (store_path / folder / "run.json").is_file():
            name = folder.as_posix()
            return int(name) if name.isdecimal() else name
    return None


def _entries_under(folder: str) -> Iterator[os.DirEntry[str]]:
    """All entries, parents first, without following links."""
    with os.scandir(folder) as scanned:
        entries = sorted(scanned, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name != "__pycache__":
            yield entry
            if entry.is_dir(follow_symlinks=False):
                yield from _entries_under(entry.path)


def _was_laid_out(launch: Launch, folder: str) -> bool:
    """Whether the view had this folder before the trial started."""
    layout = launch.layout
    if layout.is_staged:
        laid_out = [*layout.folders, *layout.copies]
        return any(is_within(path, folder) for path in laid_out)
    return os.path.isdir(folder) and folder not in layout.left_out


def _is_written(launch: Launch, entry: os.DirEntry[str], original: str) -> bool:
    """Whether the trial made or changed this entry of its view."""
    if entry.is_symlink():
        targets_of_our_links = (original, launch.view.link_target(original))
        return os.readlink(entry.path) not in targets_of_our_links
    if not entry.is_file():
        return False
    if original in launch.copy_stamps:
        return stamp_of(entry.path) != launch.copy_stamps[original]
    # When the trial might write to a linked file, the link is first replaced by a copy.
    # If the trial then writes nothing, that copy still has the original's stamp.
    is_unchanged_copy = stamp_of(entry.path) == stamp_of(original)
    return not is_unchanged_copy
