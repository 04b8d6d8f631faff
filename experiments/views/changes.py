"""What changed between two runs, in words."""

from experiments.checking.changed_files import ChangedFile
from experiments.checking.changes import ChangedTable, ChangedValue, Changes
from experiments.config.names import counted, listing

MOST_SOURCES_NAMED = 10  # after an upgrade, nearly all source files have changed


def change_lines(changes: Changes) -> list[str]:
    lines = []
    if changes.table:
        lines.append(f"data: {_about_table(changes.table)}")
    lines += [f"data: {_about_file(file)}" for file in changes.files]
    for fault in changes.misreadings:
        lines.append(f"reading: the earlier release {fault}; that has since been corrected")
    if changes.sources:
        lines.append(f"source files: {listing(changes.sources, MOST_SOURCES_NAMED)}")
    lines += [f"package {_was_and_now(change)}" for change in changes.packages]
    lines += [f"platform {_was_and_now(change)}" for change in changes.platform]
    return lines


def _about_table(table: ChangedTable) -> str:
    if table.now is None:
        return f"{table.was.source} can no longer be read the same way"
    sizes = f"{counted(table.was.rows, 'row')} then, {table.now.rows:,} now"
    return f"{table.now.source} holds other values ({sizes})"


def _about_file(file: ChangedFile) -> str:
    if file.is_read_by_both:
        return f"{file.name} holds other bytes"
    return f"{file.name} was read by only one of the runs"


def _was_and_now(change: ChangedValue) -> str:
    return f"{change.name}: was {change.was!r}, now {change.now!r}"
