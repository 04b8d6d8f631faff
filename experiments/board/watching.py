"""Pushing run folders as they appear and change."""

from contextlib import suppress
from typing import Any, NamedTuple

from pymongo.errors import ConnectionFailure

from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.mongo.address import cause_of
from experiments.store.mongo.copier import COPY_ERRORS, FolderCopier
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import warn


class _Version(NamedTuple):
    """The state of a run's run.json, which every heartbeat rewrites."""

    modified_ns: int
    n_bytes: int


class Watcher:
    """Keeps a database's copies in step with a store's run folders."""

    def __init__(self, store: FolderStore, copier: FolderCopier) -> None:
        self.store = store
        self.copier = copier
        # The tags and notes that removed copies had in Omniboard, by uid, for their next copies.
        self._rescued_edits: dict[str, Any] = {}
        if copier.is_private:
            self._remove_strays()
        self._finished_tags_at_start = copier.finished_tags()
        self._seen_versions: dict[int | str, _Version] = {}
        self._is_reachable = True

    def push_changes(self) -> None:
        """Copy every run that has changed since the last call. Trouble only brings a warning."""
        ids = self.store.ids()
        if self.copier.is_private:
            with suppress(ConnectionFailure):
                self._remove_copies(deleted_ids=self._seen_versions.keys() - set(ids))
        with ProgressBar("Copying runs", len(ids)) as report:
            for n_done, run_id in enumerate(ids):
                report(n_done)
                try:
                    self._push_if_changed(run_id)
                except ConnectionFailure as error:
                    del self._seen_versions[run_id]  # so that the next call tries again
                    self._note_outage(error)
                    return
                except COPY_ERRORS as error:
                    warn(f"run {run_id} was not copied: {cause_of(error)}")

    def _remove_strays(self) -> None:
        """Remove the copies of deleted runs, and copies whose id is not their folder's."""
        records, _ = self.store.read_all()
        folder_ids = {record.uid: record.id for record in records}
        # The copy of a damaged run may be all that is left of it.
        damaged_ids = set(self.store.ids()) - set(folder_ids.values())
        query = {"meta.folder_id": {"$exists": True, "$nin": list(damaged_ids)}}
        copies = list(self.copier.runs.find(query, {"meta.uid": 1}))
        for copy in copies:
            uid = copy["meta"]["uid"]
            folder_id = folder_ids.get(uid)
            is_deleted = folder_id is None
            is_misplaced = isinstance(folder_id, int) and folder_id != copy["_id"]
            if is_deleted or is_misplaced:
                self._rescued_edits[uid] = self.copier.remove(copy["_id"])

    def _remove_copies(self, deleted_ids: set[int | str]) -> None:
        for run_id in deleted_ids:
            self.copier.remove_matching({"meta.folder_id": run_id})
            del self._seen_versions[run_id]

    def _note_outage(self, error: ConnectionFailure) -> None:
        """Warn once for each outage."""
        if self._is_reachable:
            warn(f"MongoDB does not answer ({cause_of(error)}); runs will be copied when it does")
        self._is_reachable = False

    def _push_if_changed(self, run_id: int | str) -> None:
        run_file = self.store.path / str(run_id) / "run.json"
        try:
            status = run_file.stat()
        except FileNotFoundError:
            return  # the run is just starting
        version = _Version(status.st_mtime_ns, status.st_size)
        if self._seen_versions.get(run_id) == version:
            return
        self._seen_versions[run_id] = version

        record = self.store.read(run_id)
        if self._had_full_copy_at_start(record):
            return
        copy_id = self.copier.copy(record)
        if edits := self._rescued_edits.pop(record.uid, None):
            self.copier.runs.update_one({"_id": copy_id}, {"$set": {"omniboard": edits}})
        self._is_reachable = True

    def _had_full_copy_at_start(self, record: FolderRecord) -> bool:
        """Whether the run's copy was finished when watching began, and had the run's tags."""
        if record.uid not in self._finished_tags_at_start:
            return False
        return self._finished_tags_at_start[record.uid] == record.meta.get("tags")
