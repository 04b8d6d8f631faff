"""Text on a run's footprint: the files that the user's command read and wrote."""

import shlex
from collections.abc import Iterable

from experiments.analysis.grouping import distinct
from experiments.config.names import counted, listing
from experiments.execution.outputs import Unplaced
from experiments.probe.artifacts import KEPT_FILES
from experiments.store.footprint import Footprint
from experiments.store.records import Record

MOST_NAMED = 5  # files in one sentence


def footprint_lines(footprint: Footprint) -> list[str]:
    inputs = [footprint.short(path) for path in footprint.inputs]
    written = [footprint.short(path) for path in footprint.written + footprint.written_in_place]
    written += [f"{name} (in the run's folder)" for name in footprint.written_in_run_folder]
    return [
        f"Command: {shlex.join(footprint.command)}, in {footprint.cwd}",
        f"  Loaded: {counted(len(footprint.modules), 'module')} of its own",
        f"  Read: {listing(inputs, MOST_NAMED) or 'no files seen'}",
        f"  Wrote: {listing(written, MOST_NAMED) or 'no files seen'}",
    ]


def cautions_about(records: Iterable[Record]) -> list[str]:
    lines = []
    for record in records:
        footprint = record.footprint
        if footprint is None:
            continue
        for path, writer in footprint.made_by.items():
            lines.append(f"{footprint.short(path)} was read as an input; run {writer} wrote it.")
        if footprint.has_more_runs and not record.failure:
            command = shlex.join(footprint.command)
            lines.append(f"{command} makes several runs. It was stopped after the first.")
        if footprint.exit_status and record.status == "COMPLETED":
            status = footprint.exit_status
            lines.append(f"Run {record.id} completed, but then its command exited with {status}.")
    return distinct(lines)


def unplaced_lines(unplaced: Unplaced) -> list[str]:
    """Lines on the files that trials wrote, but that stay in run folders or may be mixed up."""
    where_kept = f"in its folder, under {KEPT_FILES}"
    lines = []
    if unplaced.written_by_several:
        names = listing(unplaced.written_by_several, MOST_NAMED)
        lines.append(f"Several trials wrote {names}. Each has its own copy {where_kept}.")
    if unplaced.not_replaced:
        names = listing(unplaced.not_replaced, MOST_NAMED)
        lines.append(
            f"{names} changed after the run was launched, or cannot be replaced. "
            f"The run's copy is {where_kept}."
        )
    if unplaced.shared_in_place:
        names = listing(unplaced.shared_in_place, MOST_NAMED)
        lines.append(
            f"Several trials wrote {names} in place, so they may have read each other's data. "
            "A relative path would give each trial its own file."
        )
    return lines
