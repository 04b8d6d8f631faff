"""A sweep's settings, best first."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from experiments.analysis.grouping import ScoredData, grouped
from experiments.config.values import flattened
from experiments.store.records import Record, RunId
from experiments.store.score import Score


@dataclass(frozen=True, slots=True)
class Outcome:
    """The little that a ranking needs of a trial, so that 100,000 fit in memory."""

    parameters: dict[str, Any]  # the swept keys, without the seed
    run_id: RunId
    score: Score
    result: float | None  # its value of that score
    data: ScoredData = ScoredData()
    failure: str | None = None  # as its record gives it
    other_scores: list[str] | None = None  # what it has instead, if it lacks the score asked for

    @classmethod
    def of(cls, record: Record, asked_for: Score | None = None) -> Self:
        score = record.directed(asked_for or record.main_score)
        lacks_score = asked_for is not None and score.name not in record.score_names
        parameters = _swept_values(record)
        result = None if record.failure else record.score(score)
        other_scores = record.score_names if lacks_score else None
        return cls(
            parameters=parameters,
            run_id=record.id,
            score=score,
            result=result,
            data=ScoredData.of(record),
            failure=record.failure,
            other_scores=other_scores,
        )

    @property
    def has_failed(self) -> bool:
        return bool(self.failure) or self.other_scores is not None

    @property
    def loss(self) -> float | None:
        return None if self.result is None else self.score.loss(self.result)


@dataclass(frozen=True)
class Setting:
    """The trials that differ only in their seeds."""

    parameters: dict[str, Any]
    data: ScoredData
    score: Score
    results: list[float]
    runs: list[RunId]  # that gave those results
    n_unscored: int  # trials that failed, or gave no number

    @property
    def mean(self) -> float:
        return statistics.fmean(self.results)

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.results) if len(self.results) > 1 else None

    @property
    def loss(self) -> float:
        return self.score.loss(self.mean)

    @property
    def is_complete(self) -> bool:
        return self.n_unscored == 0


Ranking = list[Setting]


def rank(outcomes: Iterable[Outcome]) -> list[Ranking]:
    """A ranking for each table and score, by the mean over seeds.

    A failed trial has no part in it. A setting that failed on some seed comes after the others.
    """
    by_parameters = grouped(outcomes, lambda outcome: json.dumps(outcome.parameters))
    settings = [_setting_of(trials) for trials in by_parameters.values()]
    scored = [setting for setting in settings if setting]
    comparable = grouped(scored, lambda setting: (setting.data, setting.score.name))
    return [sorted(alike, key=_complete_then_best) for alike in comparable.values()]


def _complete_then_best(setting: Setting) -> tuple[bool, float]:
    return not setting.is_complete, setting.loss


def _setting_of(trials: list[Outcome]) -> Setting | None:
    """None if no trial has a result."""
    scored = [trial for trial in trials if trial.result is not None]
    if not scored:
        return None
    first = scored[0]
    return Setting(
        parameters=first.parameters,
        data=first.data,
        score=first.score,
        results=[trial.result for trial in trials if trial.result is not None],
        runs=[trial.run_id for trial in scored],
        n_unscored=len(trials) - len(scored),
    )


def _swept_values(record: Record) -> dict[str, Any]:
    if record.sweep is None:
        return {}
    if record.sweep.parameters:
        return record.sweep.parameters
    config = flattened(record.config, keep_branches=True)
    return {key: config.get(key) for key in record.sweep.keys}
