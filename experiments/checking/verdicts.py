"""What repeating a run found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from experiments.checking.changes import Changes, changes_between
from experiments.checking.differences import Differences, differences_between
from experiments.checking.plausibility import AmongRepeats, scores_among_repeats
from experiments.store.records import Record, RunId


class Finding(StrEnum):
    """The verdict in a word, as `--json` prints it. The values in capitals are failures."""

    IDENTICAL = "identical"
    LAST_DIGITS = "last digits"
    WITHIN_TOLERANCE = "within tolerance"
    PLAUSIBLE = "plausible"
    UNCHECKED = "UNCHECKED"
    ALTERED = "ALTERED"
    IMPLAUSIBLE = "IMPLAUSIBLE"
    DIFFERENT = "DIFFERENT"
    FAILED = "FAILED"


PASSING = (Finding.IDENTICAL, Finding.LAST_DIGITS, Finding.WITHIN_TOLERANCE, Finding.PLAUSIBLE)


class FileKind(StrEnum):
    RECORD = "record"
    SOURCE = "source file"
    DATA = "data"
    BUNDLE = "bundle"  # a file that belongs to no single run, such as requirements.txt


@dataclass(frozen=True)
class BundledFile:
    kind: FileKind
    name: str


@dataclass(frozen=True)
class RerunCriteria:
    """What the user asks of a rerun. By default, a single rerun must match to the last bit."""

    tolerance: float | None = None  # as a share of each recorded value
    ignored: Sequence[str] = ()
    times: int = 1


@dataclass(frozen=True)
class Verdict:
    run_id: RunId
    rerun_ids: list[RunId]
    experiment: str
    criteria: RerunCriteria
    differences: Differences  # of the rerun that is furthest from the record
    changes: Changes
    scores: list[AmongRepeats] = field(default_factory=list)  # empty unless the reruns vary
    altered: list[BundledFile] = field(default_factory=list)  # files changed since the export

    @property
    def finding(self) -> Finding:
        finding = self._finding_from_numbers
        has_no_other_fault = finding in PASSING or finding is Finding.UNCHECKED
        if self.altered and has_no_other_fault:
            return Finding.ALTERED
        return finding

    @property
    def is_unexplained(self) -> bool:
        """Whether the numbers differ, and nothing on record says why."""
        do_differ = self.finding in (Finding.DIFFERENT, Finding.IMPLAUSIBLE, Finding.LAST_DIGITS)
        return do_differ and not self.changes and not self.altered

    @property
    def _finding_from_numbers(self) -> Finding:
        differences = self.differences
        if differences.failure:
            return Finding.FAILED
        if not differences.n_compared:
            # Some values, such as texts in `info`, are not in `n_compared` but can still differ.
            return Finding.DIFFERENT if differences else Finding.UNCHECKED
        if not differences:
            return Finding.IDENTICAL
        tolerance = self.criteria.tolerance
        if tolerance is not None and differences.largest_gap <= tolerance:
            return Finding.WITHIN_TOLERANCE
        if self.scores:  # the reruns vary among themselves
            are_plausible = all(score.is_plausible for score in self.scores)
            return Finding.PLAUSIBLE if are_plausible else Finding.IMPLAUSIBLE
        return Finding.DIFFERENT if differences.are_real else Finding.LAST_DIGITS


def judge_reruns(old: Record, reruns: Sequence[Record], criteria: RerunCriteria) -> Verdict:
    differences_by_id = {new.id: _differences(old, new, criteria) for new in reruns}
    furthest = max(reruns, key=lambda new: _distance(differences_by_id[new.id]))
    differences = differences_by_id[furthest.id]
    changes = changes_between(old, furthest)
    scores = []
    has_same_data = not changes.table and not changes.files
    is_comparable = has_same_data and not differences.failure
    if is_comparable and _do_vary(reruns, criteria):
        scores = scores_among_repeats(list(differences_by_id.values()))
    rerun_ids = list(differences_by_id)
    return Verdict(old.id, rerun_ids, old.name, criteria, differences, changes, scores)


def _differences(old: Record, new: Record, criteria: RerunCriteria) -> Differences:
    differences = differences_between(old, new, criteria.ignored)
    outputs_read = _old_outputs_read(old, new)
    if outputs_read and not differences.failure:
        path = outputs_read[0]
        cause = f"it read {path}, which run {old.id} wrote. Move that file, and try again"
        return replace(differences, failure=cause)
    return differences


def _distance(differences: Differences) -> tuple[bool, bool, float, bool]:
    """A key that sorts reruns by how far they are from the record."""
    has_failed = bool(differences.failure)
    differs_at_all = bool(differences)
    return has_failed, differences.are_real, differences.largest_gap, differs_at_all


def _do_vary(reruns: Sequence[Record], criteria: RerunCriteria) -> bool:
    """Whether the reruns differ among themselves. If not, chance cannot explain a difference."""
    first, *others = reruns
    return any(differences_between(first, other, criteria.ignored) for other in others)


def _old_outputs_read(old: Record, new: Record) -> list[str]:
    """The old run's outputs that could not be hidden from the rerun, and that the rerun read.

    Such a rerun proves nothing.
    """
    if old.footprint is None or new.footprint is None:
        return []
    written = old.footprint.written_in_place
    old_outputs = [path for path in written if path not in old.footprint.inputs]
    return [path for path in old_outputs if path in new.footprint.inputs]
