"""Which runs the user means. Every command that takes ids or filters asks here.

A word on the command line names runs if it is a run's id, `last`, or several of these joined by
commas. Any other word is a filter. The selection is the named runs, plus the runs that pass all the
filters.

A store may hold other stores in its subfolders. Each of these "nests" numbers its own runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from experiments.config.names import listing
from experiments.store.filters import filtered, is_condition
from experiments.store.ids import by_nest, nest_of
from experiments.store.records import DamagedRecord, Record, RunId, Store
from experiments.store.sweeps import sweeps_among
from experiments.terminal.streams import warn
from mlcore.errors import InputError

LAST = "last"
_NEVER_STARTED = datetime.min.replace(tzinfo=UTC)


@dataclass
class Selection:
    named: list[Record] = field(default_factory=list)  # the runs that the user named by id
    matched: list[Record] = field(default_factory=list)  # chosen by the filters or the sweep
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
        """A copy that keeps only the completed runs of `matched`. Runs named by id all stay."""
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
    allows_damaged: bool = False  # if False, naming a damaged run is an error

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
        return all(part in self._ids or _looks_like_an_id(part) for part in parts)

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
        """The store's ids by their text, in order."""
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
            all_ids = list(self._ids.values())
            ids_by_nest = by_nest(all_ids)
            comparable_ids = ids_by_nest.get(nest_of(text), all_ids)
            highest = comparable_ids[-1]
            raise InputError(f"there is no run {text} in {self.store}; the last is {highest}")
        return self._ids[text]

    def _last_id(self) -> RunId:
        """The latest run's id. An ordinary run is preferred to any that `reproduce` made."""
        ids_by_nest = by_nest(self._ids.values())
        # The last runs of several nests are compared by start time, so damaged runs must be
        # skipped. In a single nest the ids give the order, so a damaged last run is an error.
        skips_damaged = len(ids_by_nest) > 1
        last_runs = []
        for run_ids in ids_by_nest.values():
            if record := self._last_among(run_ids, skips_damaged):
                last_runs.append(record)
        if not last_runs:
            raise InputError(f"every run in {self.store} is damaged")
        ordinary_runs = [run for run in last_runs if not run.is_from_reproduce]
        candidates = ordinary_runs if ordinary_runs else last_runs
        latest = max(candidates, key=lambda run: run.started or _NEVER_STARTED)
        return latest.id

    def _last_among(self, run_ids: list[RunId], skips_damaged: bool) -> Record | None:
        """The last run of one nested store, or None if all its runs are damaged.

        An ordinary run is preferred to any that `reproduce` made.
        """
        last_reproduction = None
        for run_id in reversed(run_ids):
            try:
                record = self.store.read(run_id)
            except DamagedRecord as error:
                if not skips_damaged:
                    raise
                warn(f"{error}; skipped")
                continue
            if not record.is_from_reproduce:
                return record
            if last_reproduction is None:
                last_reproduction = record
        return last_reproduction

    @cached_property
    def _candidates(self) -> list[Record]:
        """All runs, or only the sweep's runs. A damaged run is skipped with a warning."""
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


def _looks_like_an_id(word: str) -> bool:
    """Whether the word is `last`, a number, or a path that ends in a number."""
    own_id = word.removeprefix(nest_of(word))
    ends_in_a_number = own_id.isdecimal() and not is_condition(word)
    return word == LAST or ends_in_a_number
