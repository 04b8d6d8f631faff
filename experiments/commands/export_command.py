"""Write runs into one zip file, with their sources, data and package versions, for someone else to verify.

examples:
  python -m experiments export 3 4 -o paper.zip
  python -m experiments export tags=paper --no-data -o paper.zip
  python -m experiments export --sweep last -o sweep.zip
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.checking.repeating import best_folder, folder_of, script_of
from experiments.commands.arguments import add_store, readable_runs
from experiments.config.names import listing
from experiments.store.bundle import write_bundle
from experiments.store.filters import filtered
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.script_files import (
    absolute,
    digest_of,
    imported_packages,
    input_files,
    local_sources,
)
from experiments.terminal.streams import say, say_json, warn
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="ID | FILTER", help="default: all completed runs"
    )
    parser.add_argument(
        "--sweep", "--study", metavar="ID", help="this sweep's or study's trials; `last` is an id"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="runs.zip", help="default: runs.zip"
    )
    parser.add_argument("--no-data", action="store_true", help="leave out the data files")
    add_store(parser, mongo_help=None)


def run(args: Namespace) -> None:
    store, path = FolderStore(args.file_storage), Path(args.output).expanduser()
    if path.suffix.lower() != ".zip":
        raise InputError(f"a bundle is a zip file; name it .zip, not {args.output}")
    known = {*map(str, store.ids()), "last"}
    filters = [word for word in args.words if word not in known and not word.isdecimal()]
    ids = [store.get(word).id for word in args.words if word not in filters]
    if filters or args.sweep or not ids:
        found = filtered(readable_runs(store, args.sweep), filters)
        ids += [
            record.id
            for record in found
            if record.status == "COMPLETED" and (filters or not record.is_aside)
        ]
    records = [store.read(run_id) for run_id in dict.fromkeys(ids)]
    if not records:
        raise InputError(f"there are no such completed runs in {store}")
    for record in records:
        if record.failure:
            raise InputError(f"run {record.id} is {record.status}, so it has no result to verify")
    needs = {record.id: _needs(record, with_data=not args.no_data) for record in records}
    scripts = {script for record in records if (script := script_of(record))}
    # Stock Sacred misses some packages; their versions here are the best that is known.
    versions = (
        imported_packages([source for script in scripts for source in local_sources(script)])
        if scripts
        else {}
    )
    for record in records:
        versions |= record.versions
    versions.pop("mlcore-experiments", None)
    try:
        write_bundle(path, records, needs, versions)
    except OSError as error:
        raise InputError(f"cannot write {args.output}: {error.strerror}") from None
    data = sorted(
        {str(file) for files in needs.values() for file in files.values() if file.suffix != ".py"}
    )
    if args.json:
        say_json({"file": args.output, "runs": list(needs), "data": data})
        return
    say(
        f"Wrote {len(records):,} runs to {args.output}, with "
        + (f"the data in {listing(data)}" if data else "no data")
    )
    say(f"To check it: python -m experiments verify {args.output}{' --trust' * bool(scripts)}")


def _needs(record: FolderRecord, with_data: bool) -> dict[str, Path]:
    """Where each file that the record lacks is now, by the path at which the run looks for it."""
    script, then = script_of(record), folder_of(record)
    sources = local_sources(script) if script and script.is_file() else []
    base = Path("/", record.base_dir)
    recorded = {absolute(name, base) for name in record.source_digests()}
    needs = {str(path): path for path in sources if path not in recorded}
    if not with_data:
        return needs
    cwd = best_folder(record, script)
    named = {value for value in record.settings.values() if isinstance(value, str)}
    moved = {absolute(name, cwd): absolute(name, then) for name in named}
    needs |= {str(moved.get(path, path)): path for path in input_files(record.config, sources, cwd)}
    for name, stored_as in record.resources:  # these copies are as the run read them
        if (copy := record.store / "_resources" / Path(stored_as).name).is_file():
            needs[name] = copy
            needs |= {str(path): copy for path in moved.values() if path.name == Path(name).name}
    for name, md5 in (record.meta.get("inputs") or {}).items():
        if name in needs and digest_of(needs[name]) != md5:
            warn(f"{name} has changed since run {record.id} read it")
    if (
        record.data
        and isinstance(data := record.config.get("data"), str)
        and str(absolute(data, then)) not in needs
    ):
        warn(f"run {record.id}'s data, {data}, was not found, so it is not in the bundle")
    return needs
