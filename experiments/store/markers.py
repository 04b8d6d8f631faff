"""Keeping a plain Sacred script from taking a deleted run's id.

Sacred's FileStorageObserver numbers a new run after the highest folder whose name is all digits. So
when run 7 is deleted, we leave a "marker": a folder named `07`. Sacred counts that as 7, but
every version of this project ignores it because of the leading zero.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from experiments.store.ids import is_number

# A note inside the marker explains it, and keeps git from dropping it as an empty folder.
_NOTE = "deleted.txt"
_NOTE_TEXT = "This is no run. It keeps Sacred from using the ids of deleted runs again.\n"


def stop_sacred_reusing_ids(store: Path, doomed: Collection[str]) -> None:
    """Leave a marker if the highest numbered folder is in `doomed`, the names to be deleted."""
    with os.scandir(store) as entries:
        numbered = [entry.name for entry in entries if entry.name.isdecimal() and entry.is_dir()]
    highest = max(numbered, key=int, default=None)
    if highest is None or highest not in doomed:
        return
    marker = store / f"0{highest}"
    marker.mkdir(exist_ok=True)
    with suppress(OSError):  # the disk may be full, and the marker works without its note
        (marker / _NOTE).write_text(_NOTE_TEXT)
    for name in numbered:
        is_a_run = is_number(name)  # False for a name with a leading zero
        is_an_earlier_marker = not is_a_run and name != marker.name
        if is_an_earlier_marker:
            with suppress(OSError):  # a user's own folder has no note, so unlink fails and it stays
                (store / name / _NOTE).unlink()
                (store / name).rmdir()
