"""Which score to rank a script's runs by if the user names none, and which way is better."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from experiments.analysis.grouping import distinct, grouped
from experiments.store.records import RESULT, Record, RunId
from experiments.store.score import ASCENDING, DESCENDING, Score, by_likely_interest
from mlcore.score_names import names_a_score, names_a_timing


@dataclass(frozen=True)
class Offer:
    """The numbers that a run could be ranked by."""

    experiment: str
    returned: tuple[str, ...]  # the names of the numbers that the run returned
    values: dict[str, float | None]  # None means NaN; under RESULT it can also mean "no result"
    twins: list[str]  # the names of the scores and curves in which the run's result also appears

    @classmethod
    def of(cls, record: Record) -> Self:
        recorded = {RESULT: record.result} | record.numbers | record.scores
        values = {
            name: value for name, value in recorded.items() if not _echoes_config(name, record)
        }
        returned = tuple(name for name in (RESULT, *record.returned_names) if name in values)
        return cls(record.name, returned, values, _twins(record))

    @property
    def has_returned_a_number(self) -> bool:
        return any(self.values[name] is not None for name in self.returned)

    @property
    def has_returned_nan(self) -> bool:
        """Whether the run returned a dict that has NaN under some key."""
        return any(self.values[name] is None for name in self.returned if name != RESULT)


@dataclass(frozen=True)
class Assumption:
    """What was taken for granted in ranking by a score."""

    is_score_assumed: bool = False  # if False, only the direction was assumed
    direction_from: str | None = None  # the score or curve whose name implied the direction
    passed_over: list[str] = field(default_factory=list)  # preferred scores that do not vary
    others: list[str] = field(default_factory=list)  # scores that the user might have meant


class Choice(NamedTuple):
    score: Score
    assumption: Assumption


def assumption_in(score: Score, record: Record) -> Assumption | None:
    """What is assumed about a score that the user named; None if its direction is known."""
    if score.direction or record.has_our_scores:
        return None
    return Assumption(direction_from=score.name if score.is_directed_by_name else None)


def choose_scores(offers: Mapping[RunId, Offer]) -> dict[RunId, Choice]:
    """The score to rank each run by.

    The runs of an experiment share a choice. If some of them return other measures instead of the
    chosen score, a further choice is made for those runs.
    """
    choices: dict[RunId, Choice] = {}
    by_experiment = grouped(offers, lambda run_id: offers[run_id].experiment)
    for run_ids in by_experiment.values():
        while run_ids:
            choice = _choose([offers[run_id] for run_id in run_ids])
            choices |= dict.fromkeys(run_ids, choice)
            remaining = [
                run_id for run_id in run_ids if _gives_other_measures(offers[run_id], choice.score)
            ]
            if remaining == run_ids:  # choosing again would give the same score
                break
            run_ids = remaining
    return choices


def _gives_other_measures(offer: Offer, score: Score) -> bool:
    """Whether the run lacks this score, although it returned some number and no NaN.

    For example, a script may return an accuracy for one table, and an RMSE for another.
    """
    is_sound = offer.has_returned_a_number and not offer.has_returned_nan
    return is_sound and offer.values.get(score.name) is None


def _choose(offers: Sequence[Offer]) -> Choice:
    """The first candidate score that varies among the runs; if none varies, the first candidate.

    The numbers that the runs returned come first, and then the others by their likely interest.
    """
    returned = distinct(name for offer in offers for name in offer.returned)
    n_runs_with = Counter(name for offer in offers for name in offer.values)
    commonest_first = [name for name, _ in n_runs_with.most_common() if name not in returned]
    not_returned = by_likely_interest(commonest_first)
    names = [name for name in [*returned, *not_returned] if _has_a_number(name, offers)]
    # Timings come last. A timing that no run returned counts only if there is no other number.
    non_timings = [name for name in names if not names_a_timing(name)]
    returned_timings = [name for name in names if names_a_timing(name) and name in returned]
    candidates = non_timings + returned_timings
    if not candidates:
        candidates = names if names else [RESULT]
    varying = [name for name in candidates if _varies(name, offers)]
    chosen = varying[0] if varying else candidates[0]

    score = Score(chosen)
    direction_from = chosen if score.is_directed_by_name else None
    twin = _common_twin(offers) if chosen == RESULT else None
    if twin:  # the result's own name gives no direction, so the twin's name decides
        direction = ASCENDING if Score(twin).lower_is_better else DESCENDING
        score = Score(chosen, direction)
        direction_from = twin
    passed_over = candidates[: candidates.index(chosen)]
    other_names = [name for name in names if name != chosen and name not in passed_over]
    assumption = Assumption(
        is_score_assumed=True,
        direction_from=direction_from,
        passed_over=passed_over,
        others=other_names,
    )
    return Choice(score, assumption)


def _has_a_number(name: str, offers: Sequence[Offer]) -> bool:
    return any(offer.values.get(name) is not None for offer in offers)


def _varies(name: str, offers: Sequence[Offer]) -> bool:
    values = {offer.values[name] for offer in offers if name in offer.values}
    return len(values) > 1


def _echoes_config(name: str, record: Record) -> bool:
    """Whether the number only repeats the config, as in `return {"lr": lr, "acc": acc}`."""
    if name == RESULT or name not in record.settings or names_a_score(name):
        return False
    return record.settings[name] == record.scores.get(name)


def _twins(record: Record) -> list[str]:
    """The names of the scores and curves that hold the number which the run returned.

    For example, a script may log `val_loss` and return its last or its best value.
    """
    if record.result is None:
        return []
    twins = [name for name, value in record.scores.items() if value == record.result]
    for name, curve in record.curves().items():
        finite = [number for number in curve.numbers() if number is not None]
        if finite and record.result in (min(finite), max(finite)):
            twins.append(name)
    return [name for name in distinct(twins) if names_a_score(name)]


def _common_twin(offers: Sequence[Offer]) -> str | None:
    """The first twin that all the runs with a result share; None if they share no twin."""
    with_result = [offer for offer in offers if offer.values[RESULT] is not None]
    for name in distinct(name for offer in with_result for name in offer.twins):
        if all(name in offer.twins for offer in with_result):
            return name
    return None
