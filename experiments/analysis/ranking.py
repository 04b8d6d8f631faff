"""A sweep's settings, best first."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from experiments.analysis.grouping import grouped, seed_of
from experiments.analysis.scored_data import ScoredData, identified
from experiments.config.values import flattened
from experiments.store.fields import Caution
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
    seed: str | None = None  # shared with any trial that repeats it; None if no other can
    warnings: Sequence[Caution] = ()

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
            seed=seed_of(record),
            warnings=tuple(record.warnings),
        )

    @property
    def has_failed(self) -> bool:
        return bool(self.failure) or self.other_scores is not None

    @property
    def loss(self) -> float | None:
        return None if self.result is None else self.score.loss(self.result)


@dataclass(frozen=True, slots=True)
class Seed:
    """The runs of one setting with one seed. More than one are repeats, and no more evidence."""

    runs: list[RunId]
    results: list[float]

    @property
    def result(self) -> float:
        if len(set(self.results)) == 1:  # a mean could change its last digit
            return self.results[0]
        return statistics.fmean(self.results)


@dataclass(frozen=True)
class Setting:
    """The trials that differ only in their seeds."""

    parameters: dict[str, Any]
    data: ScoredData
    score: Score
    seeds: list[Seed]
    n_unscored: int  # trials that failed, or gave no number
    warnings: dict[RunId, Sequence[Caution]]

    @cached_property
    def results(self) -> list[float]:
        """One for each seed."""
        return [seed.result for seed in self.seeds]

    @property
    def runs(self) -> list[RunId]:
        return [run_id for seed in self.seeds for run_id in seed.runs]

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
    all_trials = [trial for trials in by_parameters.values() for trial in trials]
    same_data = identified(trial.data for trial in all_trials if trial.result is not None)
    settings = []
    for trials in by_parameters.values():
        settings += _settings_of(trials, same_data)
    comparable = grouped(settings, lambda setting: (setting.data, setting.score.name))
    return [sorted(alike, key=_complete_then_best) for alike in comparable.values()]


def _complete_then_best(setting: Setting) -> tuple[bool, float]:
    return not setting.is_complete, setting.loss


def _settings_of(
    trials: list[Outcome], same_data: Mapping[ScoredData, ScoredData]
) -> list[Setting]:
    """The trials' setting; none if no trial has a result, and several if their files changed."""
    scored = [trial for trial in trials if trial.result is not None]
    by_data = grouped(scored, lambda trial: same_data[trial.data])
    has_files_by_seed = len({trial.data.paths for trial in scored}) > 1
    if has_files_by_seed:  # as with a config that derives split3.csv from the seed 3
        first_data, *_ = by_data
        by_data = {first_data: scored}
    settings = []
    for data, alike in by_data.items():
        setting = Setting(
            parameters=alike[0].parameters,
            data=data,
            score=alike[0].score,
            seeds=_seeds_of(alike),
            n_unscored=len(trials) - len(scored),
            warnings={trial.run_id: trial.warnings for trial in alike if trial.warnings},
        )
        settings.append(setting)
    return settings


def _seeds_of(trials: list[Outcome]) -> list[Seed]:
    seeds: dict[str | int, Seed] = {}
    for position, trial in enumerate(trials):
        if trial.result is not None:
            seed = seeds.setdefault(trial.seed or position, Seed(runs=[], results=[]))
            seed.runs.append(trial.run_id)
            seed.results.append(trial.result)
    return list(seeds.values())


def _swept_values(record: Record) -> dict[str, Any]:
    if record.sweep is None:
        return {}
    if record.sweep.parameters:
        return record.sweep.parameters
    config = flattened(record.config, keep_branches=True)
    return {key: config.get(key) for key in record.sweep.keys}
