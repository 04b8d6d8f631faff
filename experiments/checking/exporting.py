"""What a bundle needs beyond its runs' records, so that they can be repeated elsewhere."""

from pathlib import Path

from experiments.checking.repeating import best_folder, folder_of, script_of
from experiments.store.folders import FolderRecord
from experiments.store.script_files import (
    absolute,
    digest_of,
    imported_packages,
    input_files,
    local_sources,
)
from experiments.terminal.streams import warn


def files_needed(record: FolderRecord, with_data: bool) -> dict[str, Path]:
    """Where each file that the record lacks is now, by the path at which the run looks for it."""
    script = script_of(record)
    sources = local_sources(script) if script and script.is_file() else []
    base = Path("/", record.base_dir)
    recorded = {absolute(name, base) for name in record.source_digests()}
    needs = {str(path): path for path in sources if path not in recorded}
    if with_data:
        needs |= _data_files(record, sources, best_folder(record, script))
        _warn_of_changed_data(record, needs)
    return needs


def versions_needed(records: list[FolderRecord]) -> dict[str, str]:
    """The version of each package that the runs use, but for this one."""
    scripts = {script_of(record) for record in records}
    sources = [source for script in scripts if script for source in local_sources(script)]
    # Stock Sacred misses some packages; their versions here are the best that is known.
    versions = imported_packages(sources)
    for record in records:
        versions |= record.versions
    versions.pop("mlcore-experiments", None)
    return versions


def _data_files(record: FolderRecord, sources: list[Path], folder_now: Path) -> dict[str, Path]:
    folder_then = folder_of(record)
    names = [value for value in record.settings.values() if isinstance(value, str)]
    originals = {absolute(name, folder_now): absolute(name, folder_then) for name in names}
    files = {}
    for path in input_files(record.config, sources, folder_now):
        original = originals.get(path, path)
        files[str(original)] = path
    # A resource's stored copy is as the run read it, so it wins over the file itself.
    for resource, stored_as in record.resources:
        copy = record.store / "_resources" / Path(stored_as).name
        if copy.is_file():
            files[resource] = copy
            for original in originals.values():
                if original.name == Path(resource).name:
                    files[str(original)] = copy
    return files


def _warn_of_changed_data(record: FolderRecord, needs: dict[str, Path]) -> None:
    for name, md5 in record.inputs.items():
        if name in needs and digest_of(needs[name]) != md5:
            warn(f"{name} has changed since run {record.id} read it")
    table = record.config.get("data")
    if not record.data or not isinstance(table, str):
        return
    if str(absolute(table, folder_of(record))) not in needs:
        warn(f"run {record.id}'s data, {table}, was not found, so it is not in the bundle")
