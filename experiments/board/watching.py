"""Pushing run folders as they appear and change."""

from contextlib import suppress
from typing import Any

from pymongo.errors import ConnectionFailure

from experiments.store.folders import FolderStore
from experiments.store.mongo.address import cause_of
from experiments.store.mongo.copier import COPY_ERRORS, FolderCopier
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import warn


class Watcher:
    def __init__(self, store: FolderStore, copier: FolderCopier) -> None:
        self.store, self.copier = store, copier
        self._edits = self._remove_strays() if copier.is_private else {}
        self._finished_at_start = copier.finished_tags()
        self._versions: dict[int | str, tuple[int, int]] = {}
        self._is_reachable = True

    def _remove_strays(self) -> dict[str, Any]:
        """Remove the copies of deleted runs, and those under another id than their folder's. Returns their notes."""
        records, _ = self.store.read_all()
        ids, edits = {record.uid: record.id for record in records}, {}
        damaged = [*{*self.store.ids()} - {*ids.values()}]  # their copies may be all that is left
        for copy in list(
            self.copier.runs.find(
                {"meta.folder_id": {"$exists": True, "$nin": damaged}}, {"meta.uid": 1}
            )
        ):
            if isinstance(own := ids.get(copy["meta"]["uid"], 0), int) and own != copy["_id"]:
                edits[copy["meta"]["uid"]] = self.copier.remove(copy["_id"])
        return edits

    def push_changes(self) -> None:
        ids = self.store.ids()
        with suppress(ConnectionFailure):
            for run_id in self._versions.keys() - {*ids} if self.copier.is_private else ():
                for copy in self.copier.runs.find({"meta.folder_id": run_id}, {"_id": 1}):
                    self.copier.remove(copy["_id"])
                del self._versions[run_id]
        with ProgressBar("Copying runs", len(ids)) as report:
            for done, run_id in enumerate(ids):
                report(done)
                try:
                    self._push_if_changed(run_id)
                except ConnectionFailure as error:
                    del self._versions[run_id]
                    if self._is_reachable:
                        warn(
                            f"MongoDB does not answer ({cause_of(error)}); runs will be copied when it does"
                        )
                    self._is_reachable = False
                    return
                except COPY_ERRORS as error:
                    warn(f"run {run_id} was not copied: {cause_of(error)}")

    def _push_if_changed(self, run_id: int | str) -> None:
        try:
            status = (
                self.store.path / str(run_id) / "run.json"
            ).stat()  # every heartbeat rewrites it
        except FileNotFoundError:
            return  # just starting
        if self._versions.get(run_id) != (version := (status.st_mtime_ns, status.st_size)):
            self._versions[run_id] = version
            record = self.store.read(run_id)
            if self._finished_at_start.get(record.uid, False) != record.meta.get("tags"):
                copy_id = self.copier.copy(record)
                if edits := self._edits.pop(record.uid, None):
                    self.copier.runs.update_one({"_id": copy_id}, {"$set": {"omniboard": edits}})
                self._is_reachable = True
