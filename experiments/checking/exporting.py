"""What a bundle needs beyond its runs' records, so that they can be repeated elsewhere.

A run's "footprint" lists what it read and wrote. A run without one is "unobserved".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from experiments.checking import unobserved
from experiments.config.paths import absolute, paths_named_in
from experiments.config.secrets import is_hidden, keys_with_passwords, looks_secret
from experiments.config.table_keys import FILE_KEYS
from experiments.execution.layout import OUR_FOLDERS
from experiments.probe.view import is_within_any
from experiments.store.bundle import Packing
from experiments.store.digests import digest_of, files_among, names_matching
from experiments.store.folders import FolderRecord
from experiments.store.records import RunId, digest_in
from mlcore.errors import InputError


class Doubt(Enum):
    """Why a bundle may not repeat its run."""

    # The file is left out of the bundle:
    HIDDEN = auto()
    SECRET = auto()
    MADE_BY_THE_RUN = auto()
    GONE = auto()
    ONLY_LISTED = auto()  # the run saw the file's name in a folder, but did not read the file
    # The file is packed as it is now, which may not be as the run saw it:
    CHANGED = auto()
    NOT_STORED = auto()
    MADE_BY_ANOTHER_RUN = auto()


@dataclass(frozen=True)
class Remark:
    doubt: Doubt
    path: str
    run_id: RunId  # the run that needs the file; for MADE_BY_ANOTHER_RUN, the run that made it


@dataclass
class Export:
    packings: list[Packing] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)

    @property
    def records(self) -> list[FolderRecord]:
        return [packing.record for packing in self.packings]

    @property
    def unobserved_runs(self) -> list[FolderRecord]:
        """The runs of users' scripts that have no footprint, so that their inputs are unknown."""
        script_runs = [record for record in self.records if not record.installed_experiment]
        return [record for record in script_runs if record.footprint is None]

    @property
    def data(self) -> list[str]:
        paths = {path for packing in self.packings for path in packing.files}
        return sorted(path for path in paths if not path.endswith(".py"))

    @property
    def sources(self) -> list[str]:
        """The users' own source files. This package's sources are in every bundle."""
        paths = set()
        recorded = set()
        for packing in self.packings:
            paths |= {path for path in packing.files if path.endswith(".py")}
            if not packing.record.installed_experiment:
                recorded |= {(name, packing.record.base_dir) for name in packing.sources}
        for name, base_dir in recorded:
            source = absolute(name, Path("/", base_dir))
            paths.add(str(source))
        return sorted(path for path in paths if not _is_ours(path))

    @property
    def versions(self) -> dict[str, str]:
        """The version of each package that the runs use, except mlcore-experiments itself."""
        versions: dict[str, str] = {}
        for record in self.records:
            versions |= record.versions
        versions.pop("mlcore-experiments", None)
        return versions


def plan_export(records: list[FolderRecord], with_data: bool) -> Export:
    export = Export()
    shared = _Shared()
    for record in records:
        keys = keys_with_passwords(record.settings)
        if keys:
            raise InputError(
                f"run {record.id}'s config seems to hold a password, in {keys[0]}.\n"
                "Let the program take it from the environment, and make the run again"
            )
        packer = _Packer(record, export.remarks, shared)
        export.packings.append(packer.pack(with_data))
    return export


class _CodeKey(NamedTuple):
    """A cache key: runs with an equal key, such as a sweep's trials, need the same source files."""

    store: Path
    project: Path
    base_dir: str
    mainfile: str | None
    sources: tuple[tuple[str, ...], ...]
    is_installed: bool
    has_footprint: bool


class _CodeFiles(NamedTuple):
    sources: dict[str, Path]
    unrecorded_modules: dict[str, Path]
    remarks: list[Remark]  # about the first run that had this code


class _Shared:
    """The caches of one export. Runs share most of their files, so each is examined once."""

    def __init__(self) -> None:
        self.code_files: dict[_CodeKey, _CodeFiles] = {}
        self.digest_of = cache(digest_of)
        self.names_matching = cache(names_matching)
        self.files_at = cache(_files_at)
        self.reason_to_leave_out = cache(_reason_to_leave_out)


class _Packer:
    """Chooses the files to pack for one run, and adds a Remark to `remarks` for each doubt."""

    def __init__(self, record: FolderRecord, remarks: list[Remark], shared: _Shared) -> None:
        self._record = record
        self._remarks = remarks
        self._shared = shared
        self._project = unobserved.folder_of(record)

    def pack(self, with_data: bool) -> Packing:
        code_files = self._code_files()
        # The cached remarks may name an earlier run, so each is made anew for this run.
        for remark in code_files.remarks:
            self._remark(remark.doubt, remark.path)
        files = dict(code_files.unrecorded_modules)
        if with_data:
            files |= self._data() | self._stored_resources()
        allowed = {path: file for path, file in files.items() if self._admit_or_remark(path, file)}
        return Packing(self._record, code_files.sources, allowed, self._artifacts())

    def _code_files(self) -> _CodeFiles:
        record = self._record
        key = _CodeKey(
            store=record.own_store,
            project=self._project,
            base_dir=record.base_dir,
            mainfile=record.mainfile,
            sources=tuple(map(tuple, record.sources)),
            is_installed=bool(record.installed_experiment),
            has_footprint=bool(record.footprint),
        )
        if key not in self._shared.code_files:
            # The remarks on the sources are cached too, so they go into a list of their own.
            source_remarks: list[Remark] = []
            source_packer = _Packer(record, source_remarks, self._shared)
            sources = source_packer._sources()
            is_unobserved = not key.is_installed and not key.has_footprint
            modules = self._modules_that_sacred_missed() if is_unobserved else {}
            self._shared.code_files[key] = _CodeFiles(sources, modules, source_remarks)
        return self._shared.code_files[key]

    def _artifacts(self) -> list[str]:
        allowed = []
        for name in self._record.artifacts:
            file = self._record.folder / name
            if file.is_file() and looks_secret(name, self._record.artifact_path(name)):
                self._remark(Doubt.SECRET, name)
            else:
                allowed.append(name)
        return allowed

    def _sources(self) -> dict[str, Path]:
        """The file to pack for each of the record's sources, by its name."""
        record = self._record
        names_with_stored_copy = set(record.source_digests())
        sources = {}
        for name, stored_as in record.sources:
            original = absolute(name, Path("/", record.base_dir))
            if name in names_with_stored_copy:
                file = record.stored_path(stored_as)
            elif original.suffix == ".py" and original.is_file():  # as with copy_sources=False
                file = original
                self._remark(Doubt.NOT_STORED, original)
            else:
                self._remark(Doubt.GONE, original)
                continue
            is_ours = record.installed_experiment or _is_ours(str(original))
            if is_ours or self._admit_or_remark(str(original), file):
                sources[name] = file
        return sources

    def _modules_that_sacred_missed(self) -> dict[str, Path]:
        base = Path("/", self._record.base_dir)
        recorded = {absolute(name, base) for name, _ in self._record.sources}
        modules = unobserved.modules_beside(unobserved.script_of(self._record))
        return {str(path): path for path in modules if path not in recorded and path.is_file()}

    def _data(self) -> dict[str, Path]:
        """The file to pack for each input, by the path at which the run looks for that input."""
        footprint = self._record.footprint
        if footprint is None:
            return self._named_files()
        self._remark_on_changes(footprint.inputs)
        for path, writer in footprint.made_by.items():
            self._remarks.append(Remark(Doubt.MADE_BY_ANOTHER_RUN, path, writer))
        files: dict[str, Path] = {}
        for path in footprint.inputs:
            files |= self._shared.files_at(path)
        for pattern in footprint.listings:
            folder, _, _ = pattern.partition("*")
            names = self._shared.names_matching(pattern)
            are_all_read = all(folder + name in files for name in names)
            if not are_all_read:
                self._remark(Doubt.ONLY_LISTED, pattern)
        return files

    def _named_files(self) -> dict[str, Path]:
        """The inputs of a run with no footprint: the files that its config or record names."""
        record = self._record
        self._remark_on_changes(record.inputs)
        files = unobserved.files_named_by(record, record.config)
        has_loaded_a_table = record.data is not None
        for key in FILE_KEYS:
            table = record.config.get(key)
            if not has_loaded_a_table or not isinstance(table, str):
                continue
            if str(absolute(table, self._project)) not in files:
                self._remark(Doubt.GONE, table)
        if record.installed_experiment:
            return files
        made = unobserved.files_made_by(record, files.values())
        for path in made:
            self._remark(Doubt.MADE_BY_THE_RUN, path)
        return {original: file for original, file in files.items() if str(file) not in made}

    def _stored_resources(self) -> dict[str, Path]:
        """The file to pack for each resource, by the path at which the run looks for it.

        The stored copy is preferred to the original file, since the copy is what the run read.
        """
        record = self._record
        if not record.resources:
            return {}
        config_paths = paths_named_in(record.config, self._project)
        files = {}
        for resource, stored_as in record.resources:
            stored_copy = record.own_store / "_resources" / Path(stored_as).name
            if not stored_copy.is_file() and digest_of(resource) == digest_in(stored_as):
                file = Path(resource)  # the original is unchanged, so it can stand in
            else:
                file = stored_copy
            if not file.is_file() or self._was_made_by_the_run(resource):
                continue
            files[resource] = file
            # Without a footprint, we can only guess where the run will look for the file. So the
            # file is also packed for each path in the config that has the same file name.
            if record.footprint is None:
                for path in config_paths:
                    if path.name == Path(resource).name:
                        files[str(path)] = file
        return files

    def _was_made_by_the_run(self, path: str) -> bool:
        footprint = self._record.footprint
        if footprint is None:
            return bool(unobserved.files_made_by(self._record, [path]))
        return path in footprint.written and path not in footprint.inputs

    def _remark_on_changes(self, digests: Mapping[str, str | None]) -> None:
        resources = dict(self._record.resources)
        for path, md5 in digests.items():
            if path in resources:  # a resource is packed from its stored copy
                continue
            if not Path(path).exists():
                self._remark(Doubt.GONE, path)
            elif self._shared.digest_of(path) != md5:
                self._remark(Doubt.CHANGED, path)

    def _admit_or_remark(self, original: str, file: Path) -> bool:
        """Whether the file may go into the bundle. If not, a remark says why."""
        doubt = self._shared.reason_to_leave_out(original, file, self._project)
        if doubt:
            self._remark(doubt, original)
        return doubt is None

    def _remark(self, doubt: Doubt, path: str | Path) -> None:
        self._remarks.append(Remark(doubt, str(path), self._record.id))


def _files_at(path: str) -> dict[str, Path]:
    """The file, or all the files in the folder, by their paths."""
    return {str(file): file for file in files_among([path])}


def _reason_to_leave_out(original: str, file: Path, project: Path) -> Doubt | None:
    if is_hidden(Path(original), project):
        return Doubt.HIDDEN
    if looks_secret(Path(original).name, file):
        return Doubt.SECRET
    return None


def _is_ours(path: str) -> bool:
    return is_within_any(path, OUR_FOLDERS)
