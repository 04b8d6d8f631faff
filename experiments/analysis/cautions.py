"""Merging the warnings of several runs, so that a verdict on the runs shows each warning once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from experiments.analysis.grouping import distinct, grouped
from experiments.store.fields import Caution
from experiments.store.records import RunId

# Kinds of warning which mean that the held-out rows may be unlike new rows, gravest first.
MISLEADING_KINDS = ("leak", "group", "time", "totals", "duplicates")
# Kinds of warning which mean that a score, or a lead over another score, may not be what it seems.
UNDERMINING_KINDS = (*MISLEADING_KINDS, "baseline")


@dataclass(frozen=True)
class SharedCaution:
    """The warnings of several runs that are of the same kind and about the same columns."""

    caution: Caution  # as the first of these runs has it
    runs: list[RunId]
    has_other_wordings: bool  # whether the runs' messages differ, say in the numbers they quote

    @property
    def undermines(self) -> bool:
        return self.caution.kind in UNDERMINING_KINDS


def shared_cautions(by_run: Iterable[tuple[RunId, Sequence[Caution]]]) -> list[SharedCaution]:
    """Each of the runs' warnings once, the gravest first."""
    pairs = [(run_id, caution) for run_id, cautions in by_run for caution in cautions]
    shared = []
    for alike in grouped(pairs, _subject).values():
        runs = distinct(run_id for run_id, _ in alike)
        cautions = [caution for _, caution in alike]
        messages = {caution.message for caution in cautions}
        shared.append(SharedCaution(cautions[0], runs, has_other_wordings=len(messages) > 1))
    return sorted(shared, key=_severity_rank)


def _subject(run_and_caution: tuple[RunId, Caution]) -> tuple[str, ...]:
    _, caution = run_and_caution
    return caution.kind, *caution.columns


def _severity_rank(shared: SharedCaution) -> int:
    if shared.undermines:
        return UNDERMINING_KINDS.index(shared.caution.kind)
    return len(UNDERMINING_KINDS)
