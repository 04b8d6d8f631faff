"""Strays: copies in a private database whose run folders were deleted or renumbered.

A copy is a run folder's document in MongoDB. Strays arise while no board is running. A run's uid
stays the same when its folder gets another number.
"""

from typing import Any

from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.ids import RunId
from experiments.store.mongo.copier import SPARE_IDS_ABOVE, FolderCopier
from experiments.store.records import DamagedRecord


class Strays:
    """Removes the stray copies.

    Finding them all means reading every folder. So the search waits until the board has read the
    folders anyway, or until a stray is in the way of a new copy.
    """

    def __init__(self, store: FolderStore, copier: FolderCopier) -> None:
        self._store = store
        self._copier = copier
        self._uids: dict[RunId, str] = {}  # of the folders that have been read
        # The Omniboard tags and notes of removed copies, by uid, to be put on the runs' new copies.
        self._rescued_edits: dict[str, Any] = {}
        copy_ids = copier.runs.distinct("_id") if copier.is_private else []
        self._may_have_strays = bool(copy_ids)
        if self._may_have_strays:
            ids_without_folder = set(copy_ids).difference(store.ids())
            self._remove_obvious(ids_without_folder)

    def note_folder(self, record: FolderRecord) -> None:
        self._uids[record.id] = record.uid

    def conflicts_with(self, record: FolderRecord) -> bool:
        """Whether another run's copy has this folder's id, or this run's copy has another id."""
        if not self._may_have_strays or not isinstance(record.id, int):
            return False
        other_run = {"_id": record.id, "meta.uid": {"$ne": record.uid}}
        other_id = {"_id": {"$ne": record.id}, "meta.uid": record.uid}
        query = {"$or": [other_run, other_id]}
        return self._copier.runs.find_one(query, {"_id": 1}) is not None

    def remove(self) -> list[RunId]:
        """Remove all strays, unless that is done already. Returns the folders to copy again.

        Rescued edits exist only in memory until they are copied, so their folders are urgent.
        Those folders are put at the end of the list, which is where the board starts copying.
        """
        if not self._may_have_strays:
            return []
        folder_ids, damaged_ids = self._read_folders()
        # A damaged run's copy is kept, since it may be all that is left of the run.
        query = {"meta.folder_id": {"$exists": True, "$nin": damaged_ids}}
        copies = list(self._copier.runs.find(query, {"meta.uid": 1}))
        for copy in copies:
            uid = copy["meta"]["uid"]
            folder_id = folder_ids.get(uid)
            is_deleted = folder_id is None
            is_misplaced = isinstance(folder_id, int) and folder_id != copy["_id"]
            if is_deleted or is_misplaced:
                self._rescued_edits[uid] = self._copier.remove(copy["_id"])
        self._may_have_strays = False
        moved_uids = [uid for uid in self._rescued_edits if uid in folder_ids]
        moved_uids.sort(key=lambda uid: bool(self._rescued_edits[uid]))
        return [folder_ids[uid] for uid in moved_uids]

    def restore_edits(self, record: FolderRecord, copy_id: int) -> None:
        if edits := self._rescued_edits.pop(record.uid, None):
            self._copier.runs.update_one({"_id": copy_id}, {"$set": {"omniboard": edits}})

    def _remove_obvious(self, ids_without_folder: set[Any]) -> None:
        """Remove the copies that have lost their numbered folder, and have no edits to rescue."""
        query = {
            # Ids above SPARE_IDS_ABOVE are for copies that could not keep their folder's number.
            "_id": {"$in": list(ids_without_folder), "$lte": SPARE_IDS_ABOVE},
            "$expr": {"$eq": ["$_id", "$meta.folder_id"]},
            "omniboard": {"$exists": False},
        }
        self._copier.remove_matching(query)

    def _read_folders(self) -> tuple[dict[str, RunId], list[RunId]]:
        """Each run's folder by its uid, and the folders that cannot be read."""
        folder_ids = {}
        damaged_ids = []
        for run_id in self._store.ids():
            try:
                uid = self._uids.get(run_id) or self._store.read(run_id).uid
            except DamagedRecord:
                damaged_ids.append(run_id)
            else:
                folder_ids[uid] = run_id
        return folder_ids, damaged_ids
