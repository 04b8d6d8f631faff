"""Write runs into one zip file, with their sources, data and package versions, to be verified.

Without ids or filters, it takes all completed runs.

examples:
  python -m experiments export 3 4 -o paper.zip
  python -m experiments export tags=paper --no-data -o paper.zip
  python -m experiments export --sweep last -o sweep.zip
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.checking.exporting import files_needed, versions_needed
from experiments.commands.arguments import add_json, add_selection, add_store
from experiments.config.names import counted, listing
from experiments.store.bundle import write_bundle
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.selection import select_runs
from experiments.terminal.streams import say, say_json
from experiments.views.bundle_readme import bundle_readme, verify_command
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="runs.zip", help="default: runs.zip"
    )
    parser.add_argument("--no-data", action="store_true", help="leave out the data files")
    add_store(parser, mongo_help=None)
    add_json(parser)


def run(args: Namespace) -> None:
    path = Path(args.output).expanduser()
    if path.suffix.lower() != ".zip":
        raise InputError(f"a bundle is a zip file; name it .zip, not {args.output}")
    records = _completed_runs(FolderStore(args.file_storage), args.words, args.sweep)
    needs = {record.id: files_needed(record, with_data=not args.no_data) for record in records}
    files = {file for of_run in needs.values() for file in of_run.values()}
    data = sorted(str(file) for file in files if file.suffix != ".py")
    readme = bundle_readme(records, has_data=bool(data))
    try:
        write_bundle(path, records, needs, versions_needed(records), readme)
    except OSError as error:
        raise InputError(f"cannot write {args.output}: {error.strerror}") from None

    if args.json:
        say_json({"file": args.output, "runs": list(needs), "data": data})
        return
    contents = f"the data in {listing(data)}" if data else "no data"
    say(f"Wrote {counted(len(records), 'run')} to {args.output}, with {contents}")
    say(f"To check it: {verify_command(args.output, records)}")


def _completed_runs(store: FolderStore, words: list[str], sweep: str | None) -> list[FolderRecord]:
    records = select_runs(store, words, sweep).without_failed_matches().runs
    if not words:
        records = [record for record in records if not record.is_aside]
    if not records:
        raise InputError(f"there are no such completed runs in {store}")
    for record in records:
        if record.failure:
            raise InputError(f"run {record.id} is {record.status}, so it has no result to verify")
    return [store.read(record.id) for record in records]
