"""How a re-run differs from its record, to the last bit.

By default, every value in the record is compared. This module decides which ones are skipped.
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
from experiments.checking.ignoring import IGNORE_NOTHING, is_ignored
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
# Places where our own code records sentences, which a later release may rephrase.
_PROSE_IN_INFO = (WARNINGS, NOTES, Place(Part.INFO, ("data", "source")))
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
    NOT_AN_ARTIFACT = auto()  # a file that the run wrote, but did not add as an artifact
    NOT_IN_RECORD = auto()  # an artifact that was removed, or left out of a copy of the record
    LEFT_TO_THE_CLOCK = auto()  # a baseline that is fitted or not, depending on a measured time
    ESTIMATOR = auto()  # its outputs are compared instead
    ESTIMATOR_NOT_SAVED = auto()  # the new run saved no estimator, as when skops is missing
    CORRECTED = auto()  # a value whose formula was wrong in the old run's release


@dataclass(frozen=True)
class Skipped:
    why: WhySkipped
    pair: Pair  # what would have been compared


@dataclass
class Differences:
    """The outcome of a comparison. As a bool, it is True if the new run failed or differs."""

    failure: str | None = None
    found: list[Difference] = field(default_factory=list)
    reworded: list[Pair] = field(default_factory=list)  # shown, but not counted as differences
    skipped: list[Skipped] = field(default_factory=list)
    n_compared: int = 0  # counts the numbers, the texts in a result, and whole files
    n_printed: int = 0  # how many of `n_compared` are numbers in the printed output
    last_values: list[Pair] = field(default_factory=list)  # each number, and each curve's end

    def __bool__(self) -> bool:
        return bool(self.failure or self.found)

    @property
    def are_real(self) -> bool:
        """Whether the differences go beyond the last digits.

        A change in the last digits is enough to change a file's digest, and two digests have no
        measurable gap. So differing digests count only if no other difference was found.
        """
        measured = [difference for difference in self.found if difference.gap is not None]
        deciding = measured if measured else self.found
        return bool(self.failure) or any(difference.is_real for difference in deciding)

    @property
    def largest_gap(self) -> float:
        gaps = [difference.gap or 0.0 for difference in self.found]
        return max(gaps, default=0.0)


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
        self._is_baseline_left_to_the_clock = _is_baseline_left_to_the_clock(old, new)
        self._differences = Differences()
        self._has_compared_a_number = False

    def compare(self) -> Differences:
        differences = self._differences
        for pairs_of in (result_pairs, info_pairs, metric_pairs):
            self._check_all(pairs_of(self._old, self._new))
        # Printed numbers are compared only if the result, info and metrics hold no number.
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
        reworded_places = set()
        for pair in pairs:
            prose_place = self._prose_allowed_to_differ(pair.place)
            if prose_place is None:
                self._check(pair)
            elif difference_in(pair) and prose_place not in reworded_places:
                reworded_places.add(prose_place)
                self._differences.reworded.append(self._whole_prose_pair(prose_place))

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
        old_values = points_of(pair.was).values()
        if any(is_number(value) for value in old_values):
            self._has_compared_a_number = True
        for ends in _last_values(pair):
            if is_number(ends.was) or is_number(ends.now):
                self._differences.last_values.append(ends)

    def _may_have_been_added(self, pair: Pair) -> bool:
        """Whether there is a good reason why only the new run has this value.

        Newer code may record more, and a copy in MongoDB may have been cut to fit.
        """
        if _is_a_whole_artifact(pair.place) and pair.place.name in self._old.artifacts:
            return False  # the old run had this file too, and it has since been lost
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
        if place == _LINEAR_BASELINE and self._is_baseline_left_to_the_clock:
            return WhySkipped.LEFT_TO_THE_CLOCK
        if place == _ESTIMATOR_FILE.at(ESTIMATOR_ARRAY):
            return WhySkipped.ESTIMATOR
        is_estimator_missing = place == _ESTIMATOR_FILE and pair.now is Lack.ABSENT
        if is_estimator_missing and self._old.data:  # without `data`, the file is a script's own
            return WhySkipped.ESTIMATOR_NOT_SAVED
        if _is_a_whole_artifact(place):
            return _why_file_is_skipped(pair)
        return self._guess_timing_or_location(pair)

    def _guess_timing_or_location(self, pair: Pair) -> WhySkipped | None:
        """TIMING or LOCATION if a script's value looks like a time or a path, and else None.

        Our own experiments record no times or paths, so nothing is guessed for them.
        """
        wants_all_compared = IGNORE_NOTHING in self._ignored  # `--ignore none`
        if self._old.installed_experiment or wants_all_compared:
            return None
        columns = self._old.data.columns if self._old.data else []
        if looks_like_a_timing(pair, columns):
            return WhySkipped.TIMING
        if looks_like_a_location(pair):
            return WhySkipped.LOCATION
        return None

    def _prose_allowed_to_differ(self, place: Place) -> Place | None:
        """The place of the prose that `place` is part of, such as the list of warnings.

        Returns None if `place` is not part of our prose, or if the prose had no reason to change.
        """
        if self._old.data is None:  # the run is a user's script, which records no prose of ours
            return None
        has_data_moved = self._old.config != self._new.config  # as after --data
        # Even with the same code, a note may name another file, or say that a baseline was skipped.
        may_be_reworded = (
            not self._has_same_code or has_data_moved or self._is_baseline_left_to_the_clock
        )
        if not may_be_reworded:
            return None
        for prose_place in (*_PROSE_IN_INFO, Place(Part.ARTIFACT, (_TREE_IN_WORDS,))):
            if _is_within(place, prose_place):
                return prose_place
        return None

    def _whole_prose_pair(self, place: Place) -> Pair:
        """The old and the new prose in full, such as both lists of warnings."""
        if place.part is not Part.INFO:  # a file's content is not shown
            return Pair(place, was=None, now=None)
        return Pair(place, _value_at(self._old, place), _value_at(self._new, place))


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
    """The pair's final values: the ends of two curves or lists.

    A result that is a short list, such as `[loss, accuracy]`, gives a pair for each entry instead.
    """
    are_lists = isinstance(pair.was, list) and isinstance(pair.now, list)
    are_equally_long = are_lists and len(pair.was) == len(pair.now)
    is_short = are_equally_long and len(pair.was) <= _MOST_SCORES_IN_A_LIST
    if pair.place.part is Part.RESULT and is_short:
        entries = []
        for position in range(len(pair.was)):
            entries.append(Pair(pair.place.at(position), pair.was[position], pair.now[position]))
        return entries
    return [Pair(pair.place, last_value(pair.was), last_value(pair.now))]


def _count_evidence(pair: Pair) -> int:
    """How many values in the pair count as checked results.

    Numbers count, and so does a file with an equal digest. A text counts only in the run's result:
    an equal "cpu" in `info` proves nothing.
    """
    if isinstance(pair.was, Digest):
        return 1 if pair.was == pair.now else 0
    n_numbers = count_numbers(pair.was)
    if pair.place.part is not Part.RESULT:
        return n_numbers
    texts = [value for value in points_of(pair.was).values() if isinstance(value, str)]
    # An object's repr, such as "<Model object>", says nothing about its content.
    informative_texts = [text for text in texts if not text.startswith("<")]
    return n_numbers + len(informative_texts)


def _is_baseline_left_to_the_clock(old: Record, new: Record) -> bool:
    """Whether only one run has the linear baseline, and a difference in speed can explain that.

    That baseline is fitted only if the model is slow enough. For our own models the time is
    estimated, so every run decides alike. For other models it is measured, so runs may differ.
    """
    is_time_measured = not old.installed_experiment or old.config.get("backend") == "sklearn"
    is_in_only_one_run = ("linear" in old.baselines) != ("linear" in new.baselines)
    return old.folds is not None and is_time_measured and is_in_only_one_run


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
    """The places of the precision scores, if the run's release computed them wrongly.

    With more than two classes, the faulty release left out a class that was never predicted. Its
    runs are recognised by their folds, which do not record `test_to_train`.
    """
    is_of_faulty_release = old.folds is not None and not old.folds.test_to_train
    has_many_classes = old.confusion is not None and len(old.confusion.labels) > 2
    if not is_of_faulty_release or not has_many_classes:
        return []
    return [
        Place(Part.INFO, ("scores", "precision")),
        Place(Part.INFO, ("scores", "oob_precision")),
        Place(Part.INFO, ("oob", "scores", "precision")),
        Place(Part.METRIC, (Score("precision").fold_metric,)),
    ]
