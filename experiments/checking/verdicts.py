"""What repeating a run found."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from experiments.checking.changes import Changes, changes_between
from experiments.checking.differences import Differences, differences_between
from experiments.store.records import Record, RunId


class Finding(StrEnum):
    """The values are those of `verify --json`."""

    IDENTICAL = "identical"
    LAST_DIGITS = "last digits"
    ALTERED = "ALTERED"
    DIFFERENT = "DIFFERENT"
    FAILED = "FAILED"


class FileKind(StrEnum):
    RECORD = "record"
    SOURCE = "source file"
    DATA = "data"


@dataclass(frozen=True)
class BundledFile:
    kind: FileKind
    name: str


@dataclass(frozen=True)
class Verdict:
    run_id: RunId
    rerun_id: RunId
    experiment: str
    differences: Differences
    changes: Changes
    altered: list[BundledFile] = field(default_factory=list)  # since their export

    @property
    def finding(self) -> Finding:
        if self.differences.failure:
            return Finding.FAILED
        if self.differences.are_real:
            return Finding.DIFFERENT
        if self.altered:
            return Finding.ALTERED
        if self.differences:
            return Finding.LAST_DIGITS
        return Finding.IDENTICAL

    @property
    def is_unexplained(self) -> bool:
        """Whether the numbers differ, and nothing on record says why."""
        return bool(self.differences.found) and not self.changes and not self.altered


def judge_rerun(old: Record, new: Record, altered: list[BundledFile] | None = None) -> Verdict:
    differences = differences_between(old, new)
    left_overs = _left_overs_read(old, new)
    if left_overs and not differences.failure:
        cause = f"it read {left_overs[0]}, which run {old.id} wrote. Move that file, and try again"
        differences = replace(differences, failure=cause)
    return Verdict(
        run_id=old.id,
        rerun_id=new.id,
        experiment=old.name,
        differences=differences,
        changes=changes_between(old, new),
        altered=altered or [],
    )


def _left_overs_read(old: Record, new: Record) -> list[str]:
    """The old run's outputs that could not be hidden from the rerun, and that the rerun read.

    Such a rerun proves nothing.
    """
    if old.footprint is None or new.footprint is None:
        return []
    made = [path for path in old.footprint.written_in_place if path not in old.footprint.inputs]
    return [path for path in made if path in new.footprint.inputs]
