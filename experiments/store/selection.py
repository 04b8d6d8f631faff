"""Which runs the user means. Every command that takes ids or filters asks here.

An id is a run's own, `last`, or several of these with commas. Any other word is a filter. The
words select the runs that the ids name, and also those that pass all the filters.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from experiments.config.names import listing
from experiments.store.filters import filtered
from experiments.store.records import DamagedRecord, Record, RunId, Store
from experiments.store.sweeps import sweeps_among
from experiments.terminal.streams import warn
from mlcore.errors import InputError

LAST = "last"


@dataclass
class Selection:
    named: list[Record] = field(default_factory=list)  # by id
    matched: list[Record] = field(default_factory=list)  # by the filters or the sweep
    damaged: list[RunId] = field(default_factory=list)  # named by id, but unreadable

    @property
    def runs(self) -> list[Record]:
        """Each run once, the named ones first."""
        by_id = {record.id: record for record in self.named + self.matched}
        return list(by_id.values())

    @property
    def ids(self) -> list[RunId]:
        return [record.id for record in self.runs] + self.damaged

    def without_failed_matches(self) -> Self:
        """A copy in which the filters match only completed runs. Those named by id all stay."""
        completed = [record for record in self.matched if not record.failure]
        return replace(self, matched=completed)


def select_runs(
    store: Store, words: Sequence[str], sweep: str | None = None, allows_damaged: bool = False
) -> Selection:
    """The runs that the words mean; with no words, all. A sweep counts as one more filter."""
    return Selector(store, sweep, allows_damaged).select(words)


def select_one_run(store: Store, word: str) -> Record:
    runs = select_runs(store, [word]).runs
    if not runs:
        raise InputError(f"there is no run {word} in {store}")
    if len(runs) > 1:
        ids = listing([str(record.id) for record in runs])
        raise InputError(f"{word} means the runs {ids}; name one of them")
    return runs[0]


@dataclass
class Selector:
    """Lists the store once, and reads all its runs at most once, however much is asked."""

    store: Store
    sweep: str | None = None  # its id, or `last`
    allows_damaged: bool = False  # else the id of a damaged run is refused

    def select(self, words: Sequence[str]) -> Selection:
        ids = [word for word in words if self.is_id(word)]
        filters = [word for word in words if not self.is_id(word)]
        selection = self.by_ids(ids)
        has_only_ids = bool(ids) and not filters and not self.sweep
        if not has_only_ids:
            selection.matched = filtered(self._candidates, filters)
        return selection

    def is_id(self, word: str) -> bool:
        parts = self._parts(word)
        return all(part in self._ids or part == LAST or part.isdecimal() for part in parts)

    def by_ids(self, words: Sequence[str]) -> Selection:
        run_ids: list[RunId] = []
        for word in words:
            run_ids += [self._find_id(part) for part in self._parts(word)]
        selection = Selection()
        for run_id in dict.fromkeys(run_ids):
            try:
                selection.named.append(self.store.read(run_id))
            except DamagedRecord:
                if not self.allows_damaged:
                    raise
                selection.damaged.append(run_id)
        return selection

    @cached_property
    def _ids(self) -> dict[str, RunId]:
        """The store's ids by their text, oldest first."""
        return {str(run_id): run_id for run_id in self.store.ids()}

    def _parts(self, word: str) -> list[str]:
        if word in self._ids:  # stock Sacred's text ids may hold a comma
            return [word]
        return word.split(",")

    def _find_id(self, text: str) -> RunId:
        if not self._ids:
            advice = "run an experiment, or name another store with -F or -m"
            raise InputError(f"there are no runs in {self.store}; {advice}")
        if text == LAST:
            return self._last_id()
        if text not in self._ids:
            highest = list(self._ids)[-1]
            raise InputError(f"there is no run {text} in {self.store}; the last is {highest}")
        return self._ids[text]

    def _last_id(self) -> RunId:
        """The latest run's id. A run of `reproduce` counts only if there is no other."""
        latest_first = list(reversed(self._ids.values()))
        for run_id in latest_first:
            if not self.store.read(run_id).is_aside:
                return run_id
        return latest_first[0]

    @cached_property
    def _candidates(self) -> list[Record]:
        """All runs, or the sweep's. Damaged ones are named and skipped."""
        records, problems = self.store.read_all()
        for problem in problems:
            warn(f"{problem}; skipped")
        if self.sweep is None:
            return records
        sweeps = sweeps_among(self.store, records)
        if self.sweep == LAST and sweeps:
            latest = list(sweeps)[-1]
            return sweeps[latest]
        if self.sweep not in sweeps:
            known = ", ".join(sweeps) or "none"
            raise InputError(f"there is no sweep {self.sweep} in {self.store}; it has: {known}")
        return sweeps[self.sweep]
