"""Write runs into one zip file, with the sources, data and package versions needed to verify them.

Without ids or filters, it takes all completed runs.

examples:
  python -m experiments export 3 4 -o paper.zip
  python -m experiments export tags=paper --no-data -o paper.zip
  python -m experiments export --sweep last -o sweep.zip
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from experiments.checking.exporting import plan_export
from experiments.commands.arguments import add_json, add_selection, add_store, store_to_read
from experiments.store.bundle import write_bundle
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.records import Record, Store
from experiments.store.selection import select_runs
from experiments.terminal.streams import say, say_json, warn
from experiments.views.bundle_readme import bundle_readme
from experiments.views.cautions import runs_label
from experiments.views.exports import export_as_json, export_lines, export_warnings
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="runs.zip", help="default: runs.zip"
    )
    parser.add_argument("--no-data", action="store_true", help="leave out the data files")
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    path = Path(args.output).expanduser()
    if path.suffix.lower() != ".zip":
        raise InputError(f"a bundle is a zip file; name it .zip, not {args.output}")
    records = _completed_runs(store_to_read(args), args.words, args.sweep)
    with scratch_folder() as scratch:
        folders = [_as_folder(record, scratch) for record in records]
        export = plan_export(folders, with_data=not args.no_data)
        readme = bundle_readme(records, has_data=bool(export.data))
        try:
            write_bundle(path, export.packings, export.versions, readme)
        except OSError as error:
            raise InputError(f"cannot write {args.output}: {error.strerror}") from None
    for warning in export_warnings(export):
        warn(warning)
    if args.json:
        say_json(export_as_json(export, args.output))
    else:
        say("\n".join(export_lines(export, args.output)))


def _completed_runs(store: Store, words: list[str], sweep: str | None) -> list[Record]:
    selection = select_runs(store, words, sweep).without_failed_matches()
    for record in selection.named:
        record.refuse_if_incomplete()
    records = _without_damaged(selection.runs)
    if not words:  # by default, leave out the runs that `reproduce` made
        records = [record for record in records if not record.is_from_reproduce]
    if not records:
        raise InputError(f"there are no such completed runs in {store}")
    for record in records:
        if record.failure:
            raise InputError(f"run {record.id} is {record.status}, so it has no result to verify")
    return records


def _without_damaged(records: list[Record]) -> list[Record]:
    """The runs that have no damaged file. A warning names the others."""
    damaged_ids = [record.id for record in records if record.damaged_files()]
    if damaged_ids:
        warn(f"left out, since a damaged file cannot be verified: {runs_label(damaged_ids)}")
    return [record for record in records if not record.damaged_files()]


def _as_folder(record: Any, scratch: Path) -> FolderRecord:
    """The run as a folder. A run from MongoDB is first copied into `scratch`."""
    if isinstance(record, FolderRecord):
        return record
    return record.copy_into(FolderStore(scratch))
