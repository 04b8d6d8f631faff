"""A sweep's settings, best first.

A trial is one run of a sweep. A setting is the trials that differ only in their seeds. A loss is a
score that is signed so that lower is better.
"""

import json
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from experiments.analysis.choosing import Assumption, Choice, Offer, assumption_in, choose_scores
from experiments.analysis.grouping import grouped, seed_of
from experiments.analysis.scored_data import ScoredData, representatives_by_data
from experiments.config.values import flattened
from experiments.store.fields import Caution
from experiments.store.records import RESULT, Record, RunId
from experiments.store.score import Score


@dataclass(frozen=True, slots=True)
class Outcome:
    """The little that a ranking needs of a trial, so that 100,000 trials fit in memory."""

    parameters: dict[str, Any]  # the swept keys, without the seed
    run_id: RunId
    score: Score
    result: float | None  # the trial's value of `score`
    data: ScoredData = ScoredData()
    failure: str | None = None  # why the run did not complete
    other_scores: list[str] | None = None  # the trial's scores, if it lacks the score asked for
    seed: str | None = None  # trials of a setting with the same seed repeat each other
    warnings: Sequence[Caution] = ()
    assumption: Assumption | None = None
    offer: Offer | None = None  # the scores that the trial could be ranked by, if none was named
    has_diverged: bool = False  # the score is NaN or infinite
    is_deleted: bool = False  # the run was deleted after it ended
    is_pruned: bool = False  # a pruned trial has a `failure`, but does not count as failed
    is_interrupted: bool = False  # `has_failed` is true, but a sweep lists it separately

    @classmethod
    def of(cls, record: Record, asked_for: Score | None = None) -> Self:
        score = record.directed(asked_for or Score(record.result_name))
        is_completed = not record.failure
        result = record.score(score) if is_completed else None
        # A returned NaN leaves no value in the record, so the return value never counts as absent.
        is_return_value = score.name in (RESULT, record.result_name)
        has_score = is_return_value or record.has_score(score)
        needs_choice = is_completed and asked_for is None and not record.names_its_result
        is_nan = is_completed and has_score and result is None
        return cls(
            parameters=_swept_values(record),
            run_id=record.id,
            score=score,
            result=result,
            data=ScoredData.of(record),
            failure=record.failure,
            other_scores=None if has_score else record.score_names,
            seed=seed_of(record),
            warnings=tuple(record.warnings),
            assumption=assumption_in(score, record),
            offer=Offer.of(record) if needs_choice else None,
            # In a score that we computed ourselves, NaN means "undefined", not "diverged".
            has_diverged=is_nan and not record.has_our_scores,
            is_pruned=record.is_pruned,
            is_interrupted=record.run["status"] == "INTERRUPTED",
        )

    def as_deleted(self) -> Self:
        return type(self)(self.parameters, self.run_id, self.score, result=None, is_deleted=True)

    @property
    def has_failed(self) -> bool:
        if self.is_pruned:
            return False
        lacks_score_asked_for = self.other_scores is not None
        return bool(self.failure) or lacks_score_asked_for

    @property
    def is_ranked(self) -> bool:
        return self.result is not None or self.has_diverged

    @property
    def loss(self) -> float | None:
        return None if self.result is None else self.score.loss(self.result)


@dataclass(frozen=True, slots=True)
class Seed:
    """The runs of one setting with one seed. Several such runs count as one piece of evidence."""

    runs: list[RunId]
    results: list[float]
    name: str = ""  # the same in every setting that has this seed

    @property
    def result(self) -> float:
        if len(set(self.results)) == 1:  # averaging equal numbers could add a rounding error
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
    diverged: list[RunId]  # the unscored trials whose score is NaN or infinite
    assumption: Assumption | None = None

    @cached_property
    def results(self) -> list[float]:
        """The result of each seed."""
        return [seed.result for seed in self.seeds]

    @property
    def runs(self) -> list[RunId]:
        return [run_id for seed in self.seeds for run_id in seed.runs]

    @property
    def mean(self) -> float:
        """The mean over the seeds; NaN if every trial has diverged."""
        return statistics.fmean(self.results) if self.results else math.nan

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.results) if len(self.results) > 1 else None

    @property
    def loss(self) -> float:
        return self.score.loss(self.mean) if self.results else math.inf

    @property
    def is_complete(self) -> bool:
        return self.n_unscored == 0


Ranking = list[Setting]


def scored_alike(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """The outcomes, in order. Where no score was named, a score is chosen for them."""
    outcomes = list(outcomes)
    offers = {outcome.run_id: outcome.offer for outcome in outcomes if outcome.offer}
    choices = choose_scores(offers)
    scored = [_with_choice(outcome, choices.get(outcome.run_id)) for outcome in outcomes]
    # If no trial has a result, the script may simply return nothing, which is no divergence.
    if all(outcome.result is None and outcome.score.name == RESULT for outcome in scored):
        return [replace(outcome, has_diverged=False) for outcome in scored]
    return scored


def _with_choice(outcome: Outcome, choice: Choice | None) -> Outcome:
    offer = outcome.offer
    if offer is None or choice is None:
        return outcome
    name = choice.score.name
    result = offer.values.get(name)
    # An offer holds a NaN as None. So a score that is offered, but has no value, is taken for NaN.
    is_offered = name in offer.values
    return replace(
        outcome,
        score=choice.score,
        result=result,
        assumption=choice.assumption,
        has_diverged=result is None and (is_offered or offer.has_returned_nan),
    )


def rank(outcomes: Iterable[Outcome]) -> list[Ranking]:
    """A ranking for each table and score, by the mean over seeds.

    Failed and pruned trials are left out. A setting that failed or diverged on some seed comes
    after the complete settings. A setting that diverged on every seed comes last.
    """
    comparable = grouped(settings_among(outcomes), lambda each: (each.data, each.score.name))
    rankings = [sorted(alike, key=_complete_then_best) for alike in comparable.values()]
    return [ranking for ranking in rankings if _best_has_results(ranking)]


def _best_has_results(ranking: Ranking) -> bool:
    best = ranking[0]
    return bool(best.results)


def settings_among(outcomes: Iterable[Outcome]) -> list[Setting]:
    """The settings of which some trial has a result or has diverged, in the trials' order."""
    by_parameters = grouped(scored_alike(outcomes), lambda outcome: json.dumps(outcome.parameters))
    all_trials = [trial for trials in by_parameters.values() for trial in trials]
    representatives = representatives_by_data(trial.data for trial in all_trials if trial.is_ranked)
    settings = []
    for trials in by_parameters.values():
        settings += _settings_of(trials, representatives)
    return settings


def _complete_then_best(setting: Setting) -> tuple[bool, float]:
    return not setting.is_complete, setting.loss


def _settings_of(
    trials: list[Outcome], representatives: Mapping[ScoredData, ScoredData]
) -> list[Setting]:
    """The settings of trials that share their parameters. Usually there is exactly one.

    There is none if no trial can be ranked. There are several if the data changed between trials.
    """
    ranked = [trial for trial in trials if trial.is_ranked]
    n_unscored = sum(trial.result is None for trial in trials)
    by_data = grouped(ranked, lambda trial: representatives[trial.data])
    paths_vary_with_seed = len({trial.data.paths for trial in ranked}) > 1
    if paths_vary_with_seed:
        # The trials are still one setting, as when a config derives split3.csv from the seed 3.
        first_data = next(iter(by_data))
        by_data = {first_data: ranked}
    settings = []
    for data, alike in by_data.items():
        setting = Setting(
            parameters=alike[0].parameters,
            data=data,
            score=alike[0].score,
            seeds=_seeds_of(alike),
            n_unscored=n_unscored,
            diverged=[trial.run_id for trial in alike if trial.has_diverged],
            assumption=alike[0].assumption,
            warnings={trial.run_id: trial.warnings for trial in alike if trial.warnings},
        )
        settings.append(setting)
    return settings


def _seeds_of(trials: list[Outcome]) -> list[Seed]:
    seeds: dict[str, Seed] = {}
    for position, trial in enumerate(trials):
        if trial.result is not None:
            name = trial.seed or f"trial {position}"
            seed = seeds.setdefault(name, Seed(runs=[], results=[], name=name))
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
