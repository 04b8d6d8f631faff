"""How a re-run differs from its record, to the last bit.

All that the record holds is compared. This module says what is passed over, and why.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from experiments.checking.artifacts import artifact_pairs, differing_files, is_a_picture
from experiments.checking.changes import has_same_code
from experiments.checking.circumstances import looks_like_a_location, looks_like_a_timing
from experiments.checking.gaps import (
    Difference,
    count_numbers,
    difference_in,
    last_value,
    points_of,
)
from experiments.checking.ignoring import NOTHING, is_ignored
from experiments.checking.pairs import (
    Digest,
    Lack,
    Pair,
    Part,
    Place,
    info_pairs,
    is_partial_copy,
    metric_pairs,
    result_pairs,
)
from experiments.checking.printed import output_pairs
from experiments.config.unpickling import is_opaque
from experiments.models.files import ESTIMATOR_ARRAY, ESTIMATOR_FILE
from experiments.store.records import Record
from experiments.store.score import Score
from mlcore.rules import is_number

WARNINGS = Place(Part.INFO, ("warnings",))
NOTES = Place(Part.INFO, ("data", "notes"))
# What our own code says in words, which a later release may say better.
_WORDING = (WARNINGS, NOTES, Place(Part.INFO, ("data", "source")))
_TREE_IN_WORDS = "tree.txt"
_LINEAR_BASELINE = Place(Part.INFO, ("baselines", "linear"))
_ESTIMATOR_FILE = Place(Part.ARTIFACT, (ESTIMATOR_FILE,))
_MOST_SCORES_IN_A_LIST = 10  # one for each of ten folds; a longer list is taken for a curve


class WhySkipped(Enum):
    IGNORED = auto()  # as the user asked
    TIMING = auto()
    LOCATION = auto()
    PICKLED = auto()
    PICTURE = auto()
    NOT_AN_ARTIFACT = auto()  # a file that the run wrote
    NOT_IN_RECORD = auto()  # an artifact that was removed, or left out of a copy
    LEFT_TO_THE_CLOCK = auto()
    ESTIMATOR = auto()  # its outputs are compared instead
    ESTIMATOR_NOT_SAVED = auto()  # by the new run, as without skops
    CORRECTED = auto()  # a later release has mended its formula


@dataclass(frozen=True)
class Skipped:
    why: WhySkipped
    pair: Pair  # what would have been compared


@dataclass
class Differences:
    """True if the new run has failed, or anything differs."""

    failure: str | None = None
    found: list[Difference] = field(default_factory=list)
    reworded: list[Pair] = field(default_factory=list)  # shown, but no difference
    skipped: list[Skipped] = field(default_factory=list)
    n_compared: int = 0  # numbers, the texts in a result, and whole files
    n_printed: int = 0  # of those, the numbers in its output
    last_values: list[Pair] = field(default_factory=list)  # each number, and each curve's end

    def __bool__(self) -> bool:
        return bool(self.failure or self.found)

    @property
    def are_real(self) -> bool:
        """Whether the differences go beyond the last digits.

        A change in the last digits may change any file's bytes. So a difference that cannot be
        measured decides only if there is no other kind.
        """
        measured = [difference for difference in self.found if difference.gap is not None]
        deciding = measured or self.found
        return bool(self.failure) or any(difference.is_real for difference in deciding)

    @property
    def largest_gap(self) -> float:
        return max((difference.gap or 0.0 for difference in self.found), default=0.0)


def differences_between(old: Record, new: Record, ignored: Sequence[str] = ()) -> Differences:
    """Where the new run departs from the old. `ignored` has the patterns of --ignore."""
    if new.failure:
        return Differences(failure=new.failure)
    return _Comparer(old, new, ignored).compare()


class _Comparer:
    def __init__(self, old: Record, new: Record, ignored: Sequence[str]) -> None:
        self._old = old
        self._new = new
        self._ignored = ignored
        self._corrected = _corrected_places(old)
        self._has_same_code = has_same_code(old, new)
        self._is_baseline_in_doubt = _is_baseline_left_to_the_clock(old, new)
        self._differences = Differences()
        self._has_compared_a_number = False

    def compare(self) -> Differences:
        differences = self._differences
        for pairs_of in (result_pairs, info_pairs, metric_pairs):
            self._check_all(pairs_of(self._old, self._new))
        # Printed numbers stand in for recorded ones. The numbers in artifacts do not count here.
        needs_printed_numbers = not self._has_compared_a_number
        self._check_all(artifact_pairs(self._old, self._new))
        if needs_printed_numbers:
            n_before = differences.n_compared
            self._check_all(output_pairs(self._old, self._new))
            differences.n_printed = differences.n_compared - n_before
        for name in differing_files(self._old, self._new):
            whole_file = Pair(Place(Part.ARTIFACT, (name,)), was=None, now=None)
            differences.skipped.append(Skipped(WhySkipped.NOT_AN_ARTIFACT, whole_file))
        return differences

    def _check_all(self, pairs: Iterable[Pair]) -> None:
        shown_wording = set()
        for pair in pairs:
            wording = self._excused_wording(pair.place)
            if wording is None:
                self._check(pair)
            elif difference_in(pair) and wording not in shown_wording:
                shown_wording.add(wording)
                self._differences.reworded.append(self._pair_of_whole(wording))

    def _check(self, pair: Pair) -> None:
        if pair.was is Lack.ABSENT and self._may_have_been_added(pair):
            return
        difference = difference_in(pair)
        why_skipped = self._why_skipped(pair, differs=difference is not None)
        if why_skipped:
            self._differences.skipped.append(Skipped(why_skipped, pair))
            return
        if difference:
            self._differences.found.append(difference)
        self._differences.n_compared += _count_evidence(pair)
        if any(map(is_number, points_of(pair.was).values())):
            self._has_compared_a_number = True
        for ends in _last_values(pair):
            if is_number(ends.was) or is_number(ends.now):
                self._differences.last_values.append(ends)

    def _may_have_been_added(self, pair: Pair) -> bool:
        """Whether the record may lack this value for a good reason: later code records more."""
        if _is_a_whole_artifact(pair.place) and pair.place.name in self._old.artifacts:
            return False  # the record lists the file, so the file was lost
        return not self._has_same_code or is_partial_copy(self._old)

    def _why_skipped(self, pair: Pair, differs: bool) -> WhySkipped | None:
        place = pair.place
        if is_ignored(place, self._ignored):
            return WhySkipped.IGNORED
        if is_opaque(pair.was):
            return WhySkipped.PICKLED
        if not differs:
            return None
        if any(_is_within(place, corrected) for corrected in self._corrected):
            return WhySkipped.CORRECTED
        if place == _LINEAR_BASELINE and self._is_baseline_in_doubt:
            return WhySkipped.LEFT_TO_THE_CLOCK
        if place == _ESTIMATOR_FILE.at(ESTIMATOR_ARRAY):
            return WhySkipped.ESTIMATOR
        if place == _ESTIMATOR_FILE and pair.now is Lack.ABSENT and self._old.data:
            return WhySkipped.ESTIMATOR_NOT_SAVED
        if _is_a_whole_artifact(place):
            return _why_file_is_skipped(pair)
        return self._guess(pair)

    def _guess(self, pair: Pair) -> WhySkipped | None:
        """Our own experiments record no times or paths. Of a script's, the name is all we know."""
        if self._old.installed_experiment or NOTHING in self._ignored:
            return None
        columns = self._old.data.columns if self._old.data else []
        if looks_like_a_timing(pair, columns):
            return WhySkipped.TIMING
        if looks_like_a_location(pair):
            return WhySkipped.LOCATION
        return None

    def _excused_wording(self, place: Place) -> Place | None:
        """The wording that this value is part of, if there is a good reason for that to change."""
        if self._old.data is None:  # then these are a script's own keys
            return None
        # A note may name the data's file, or say that a baseline was skipped.
        has_data_moved = self._old.config != self._new.config
        if self._has_same_code and not has_data_moved and not self._is_baseline_in_doubt:
            return None
        for wording in (*_WORDING, Place(Part.ARTIFACT, (_TREE_IN_WORDS,))):
            if _is_within(place, wording):
                return wording
        return None

    def _pair_of_whole(self, wording: Place) -> Pair:
        if wording.part is not Part.INFO:
            return Pair(wording, was=None, now=None)
        return Pair(wording, _value_at(self._old, wording), _value_at(self._new, wording))


def _is_within(place: Place, outer: Place) -> bool:
    """Whether the place is `outer`, or lies inside it."""
    start_of_path = place.path[: len(outer.path)]
    return place.part is outer.part and start_of_path == outer.path


def _is_a_whole_artifact(place: Place) -> bool:
    """Whether the place is a file, and not a value inside a file."""
    return place.part is Part.ARTIFACT and len(place.path) == 1


def _value_at(record: Record, place: Place) -> Any:
    value = record.info
    for key in place.keys:
        value = value.get(key, {})
    return value


def _why_file_is_skipped(pair: Pair) -> WhySkipped | None:
    if pair.was is Lack.ABSENT:
        return WhySkipped.NOT_IN_RECORD
    if is_a_picture(pair.place):
        return WhySkipped.PICTURE
    return None


def _last_values(pair: Pair) -> list[Pair]:
    """The end of a curve or a list; but each entry of a result such as `loss, accuracy`."""
    are_lists = isinstance(pair.was, list) and isinstance(pair.now, list)
    is_short = are_lists and len(pair.was) == len(pair.now) <= _MOST_SCORES_IN_A_LIST
    if pair.place.part is Part.RESULT and is_short:
        entries = enumerate(zip(pair.was, pair.now, strict=True))
        return [Pair(pair.place.at(position), was, now) for position, (was, now) in entries]
    return [Pair(pair.place, last_value(pair.was), last_value(pair.now))]


def _count_evidence(pair: Pair) -> int:
    """How many results the pair holds. Two equal texts in `info`, such as "cpu", show nothing."""
    if isinstance(pair.was, Digest):
        return int(pair.was == pair.now)
    n_numbers = count_numbers(pair.was)
    if pair.place.part is not Part.RESULT:
        return n_numbers
    texts = [value for value in points_of(pair.was).values() if isinstance(value, str)]
    answers = [text for text in texts if not text.startswith("<")]  # unlike "<Model object>"
    return n_numbers + len(answers)


def _is_baseline_left_to_the_clock(old: Record, new: Record) -> bool:
    """Whether only one run has the linear baseline, which is fitted if the model is slow enough.

    The time of our own models is estimated, and only that of others is measured.
    """
    is_measured = not old.installed_experiment or old.config.get("backend") == "sklearn"
    is_in_one = ("linear" in old.baselines) != ("linear" in new.baselines)
    return old.folds is not None and is_measured and is_in_one


def _corrected_places(old: Record) -> list[Place]:
    """The values that may differ because the old run's release had their formula wrong."""
    return [*_corrected_precisions(old), *_corrected_standard_errors(old)]


def _corrected_standard_errors(old: Record) -> list[Place]:
    """The place of the standard errors, if the run has groups and did not cluster by them."""
    has_groups = old.installed_experiment == "linear_model" and old.config.get("group") is not None
    if not has_groups or "clustered_by" in old.info:
        return []
    return [Place(Part.INFO, ("standard_errors",))]


def _corrected_precisions(old: Record) -> list[Place]:
    """The places of the precision, if the run is of the release that had it wrong.

    With more than two classes, that release's precision left out a class that was never predicted.
    The runs of that release can be told by their lack of `test_to_train`.
    """
    is_of_that_release = old.folds is not None and not old.folds.test_to_train
    has_many_classes = old.confusion is not None and len(old.confusion.labels) > 2
    if not is_of_that_release or not has_many_classes:
        return []
    return [
        Place(Part.INFO, ("scores", "precision")),
        Place(Part.INFO, ("scores", "oob_precision")),
        Place(Part.INFO, ("oob", "scores", "precision")),
        Place(Part.METRIC, (Score("precision").fold_metric,)),
    ]
