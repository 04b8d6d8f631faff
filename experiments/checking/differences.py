"""How a re-run differs from its record, to the last bit."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from experiments.checking.changes import changed_sources
from experiments.config.plain import plain
from experiments.config.unpickling import is_opaque, unpickled
from experiments.config.values import flattened
from experiments.store.records import Record
from experiments.store.score import Score

LAST_DIGITS = 1e-9  # as a share of the value: what another kind of CPU may change
_WORD_FOR_A_TIME = re.compile(
    r"(^|[\W_]) ((run|wall|cpu)?time | seconds | secs | duration | elapsed | timestamp) ($|[\W_])",
    re.IGNORECASE | re.VERBOSE,
)


class Part(Enum):
    """Where in a record a value stands."""

    FIELD = auto()  # of the result or of `info`, named by its dotted path
    SCORE = auto()
    BASELINE = auto()
    METRIC = auto()
    CONFUSION_MATRIX = auto()
    DATA = auto()


@dataclass(frozen=True)
class Place:
    part: Part
    name: str = ""
    baseline: str = ""  # whose score it is


@dataclass(frozen=True)
class Difference:
    place: Place
    was: Any = None
    now: Any = None
    step: Any = None  # of a metric: where it has these values
    n_more_steps: int = 0  # at which it differs too
    is_new: bool = False  # the record lacks this metric altogether

    @property
    def is_real(self) -> bool:
        """Whether it is more than a difference in the last digits."""
        return self.is_new or not _are_close(self.was, self.now)


class WhySkipped(Enum):
    TIME = auto()
    PICKLED = auto()
    CORRECTED = auto()  # a later release has mended its formula


@dataclass(frozen=True)
class Skipped:
    why: WhySkipped
    value: Difference  # what would have been compared


@dataclass
class Differences:
    """True if the new run has failed, or anything differs."""

    failure: str | None = None
    found: list[Difference] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    n_compared: int = 0

    def __bool__(self) -> bool:
        return bool(self.failure or self.found)

    @property
    def are_real(self) -> bool:
        return bool(self.failure) or any(difference.is_real for difference in self.found)


def differences_between(old: Record, new: Record) -> Differences:
    """Where the new run departs from the old. A score that only the new has is no difference."""
    if new.failure:
        return Differences(failure=new.failure)
    return _Comparer(old, new).compare()


class _Comparer:
    def __init__(self, old: Record, new: Record) -> None:
        self._old = old
        self._new = new
        self._corrected = _corrected_scores(old, new)
        self._differences = Differences()

    def compare(self) -> Differences:
        for score in self._corrected:
            place = Place(Part.SCORE, score.name)
            values = Difference(place, self._old.score(score), self._new.score(score))
            self._skip(WhySkipped.CORRECTED, values)
        self._compare_values()
        self._compare_confusion()
        self._compare_metrics()
        self._compare_data()
        return self._differences

    def _compare_values(self) -> None:
        new_values = dict(_values(self._new))
        for place, was in _values(self._old):
            is_corrected = place.part is Part.SCORE and Score(place.name) in self._corrected
            # Whether the linear baseline is fitted depends on the clock.
            is_left_out = place.baseline == "linear" and place not in new_values
            if self._is_a_time(place):
                self._skip(WhySkipped.TIME, Difference(place))
            elif not is_corrected and not is_left_out:
                now = new_values.get(place)
                self._check(Difference(place, plain(was), plain(now)))

    def _compare_confusion(self) -> None:
        was = self._old.confusion
        now = self._new.confusion
        if was and was != now:
            self._differences.found.append(Difference(Place(Part.CONFUSION_MATRIX), was, now))

    def _compare_data(self) -> None:
        if self._old.data is None:
            return
        was = self._old.data.sha256
        now = self._new.data.sha256 if self._new.data else None
        if was != now:
            self._differences.found.append(Difference(Place(Part.DATA), was, now))

    def _compare_metrics(self) -> None:
        old_metrics = self._old.metrics()
        new_metrics = self._new.metrics()
        added = [name for name in new_metrics if name not in old_metrics]
        if added and not changed_sources(self._old, self._new):  # a later version may log more
            for name in added:
                place = Place(Part.METRIC, name)
                self._differences.found.append(Difference(place, is_new=True))
        corrected = [score.fold_metric for score in self._corrected]
        for name, metric in old_metrics.items():
            place = Place(Part.METRIC, name)
            if self._is_a_time(place):
                self._skip(WhySkipped.TIME, Difference(place))
            elif name not in corrected:
                new_metric = new_metrics.get(name, {})
                self._compare_points(place, _points(metric), _points(new_metric))

    def _compare_points(self, place: Place, then: dict[Any, Any], now: dict[Any, Any]) -> None:
        """One difference stands for a metric: at the first step where it is real, if any is."""
        # MongoDB's copy of a record may hold only some of a long metric's steps.
        is_thinned = "copy_notes" in self._old.info
        steps = then if is_thinned else then | now
        differing = [step for step in steps if then.get(step) != now.get(step)]
        if not differing:
            self._differences.n_compared += len(then)
            return
        step = _first_real_step(differing, then, now)
        n_more_steps = len(differing) - 1
        self._check(Difference(place, then.get(step), now.get(step), step, n_more_steps))
        self._differences.n_compared += len(then) - 1  # `_check` has counted that step

    def _check(self, candidate: Difference) -> None:
        if is_opaque(candidate.was):
            self._skip(WhySkipped.PICKLED, candidate)
            return
        self._differences.n_compared += 1
        if candidate.was != candidate.now:
            self._differences.found.append(candidate)

    def _skip(self, why: WhySkipped, value: Difference) -> None:
        self._differences.skipped.append(Skipped(why, value))

    def _is_a_time(self, place: Place) -> bool:
        """Our own experiments record no times. Of a script's values, the name is all we know."""
        if self._old.installed_experiment:
            return False
        return bool(_WORD_FOR_A_TIME.search(place.name))


def _first_real_step(steps: list[Any], then: dict[Any, Any], now: dict[Any, Any]) -> Any:
    """The first step that differs beyond its last digits; failing that, the first."""
    for step in steps:
        if not _are_close(then.get(step), now.get(step)):
            return step
    return steps[0]


def _values(record: Record) -> Iterator[tuple[Place, Any]]:
    """Its result, and its scores and baselines. Of a script without folds, all numbers in info."""
    result = unpickled(record.run.get("result"))
    for path, value in flattened({"result": result}).items():
        yield Place(Part.FIELD, path), value
    if not record.folds and not record.installed_experiment:
        yield from _numbers_in_info(record)
        return
    for name, value in record.scores.items():
        yield Place(Part.SCORE, name), value
    for baseline, scores in record.baselines.items():
        for name, value in scores.items():
            yield Place(Part.BASELINE, name, baseline), value


def _numbers_in_info(record: Record) -> Iterator[tuple[Place, Any]]:
    bookkeeping = ("metrics", "format")
    info = {key: value for key, value in record.info.items() if key not in bookkeeping}
    for path, value in flattened({"info": unpickled(info)}).items():
        if _may_hold_numbers(value):
            yield Place(Part.FIELD, path), value


def _may_hold_numbers(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_may_hold_numbers, value))
    return isinstance(value, int | float | dict)


def _corrected_scores(old: Record, new: Record) -> list[Score]:
    """The scores that differ because the old run's release had their formula wrong.

    With more than two classes, its precision left out a class that was never predicted. Its runs
    can be told by their lack of `test_to_train`.
    """
    is_of_that_release = old.folds is not None and not old.folds.test_to_train
    has_many_classes = old.confusion is not None and len(old.confusion.labels) > 2
    if not is_of_that_release or not has_many_classes:
        return []
    affected = [Score("precision"), Score("oob_precision")]
    return [score for score in affected if old.score(score) != new.score(score)]


def _are_close(was: Any, now: Any) -> bool:
    if isinstance(was, list) and isinstance(now, list):
        return len(was) == len(now) and all(map(_are_close, was, now))
    if isinstance(was, float) and isinstance(now, float):
        return math.isclose(was, now, rel_tol=LAST_DIGITS)
    return bool(was == now)


def _points(metric: Mapping[str, list[Any]]) -> dict[Any, Any]:
    """The value at each step; a list of them where a step was logged more than once."""
    steps = metric.get("steps", [])
    values = plain(unpickled(metric.get("values", [])))
    logged: dict[Any, list[Any]] = {}
    for step, value in zip(steps, values, strict=False):
        logged.setdefault(step, []).append(value)
    points = {}
    for step, values_at_step in logged.items():
        points[step] = values_at_step[0] if len(values_at_step) == 1 else values_at_step
    return points
