"""What is done with the files that a user's program wrote, once its runs have ended."""

from collections.abc import Iterable

from experiments.execution.outputs import place_outputs
from experiments.store.folders import FolderStore
from experiments.store.records import RunId
from experiments.views.footprints import cautions_about, unplaced_lines


def settle_files(store: FolderStore, run_ids: Iterable[RunId], since: float) -> list[str]:
    """Put the runs' files where the program meant to write them. Returns notes for the user.

    `since` is when the runs got their view of the project. If the project's own copy of a file has
    changed since then, it is not overwritten.
    """
    records = [store.read(run_id) for run_id in run_ids]
    unplaced = place_outputs(store, records, since)
    return cautions_about(records) + unplaced_lines(unplaced)
