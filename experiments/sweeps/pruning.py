"""Running a sweep's settings so that hopeless ones stop early.

A setting is judged on the trial with its first seed. Those trials run in batches, called "waves".
A trial's curve must reach the "bars": the medians of the curves that earlier waves completed. Since
only earlier waves count, no verdict depends on the number of workers, or on which trial is quick.
"""

from collections.abc import Sequence
from dataclasses import replace

from experiments.analysis.ranking import Outcome
from experiments.analysis.scored_data import representatives_by_data
from experiments.config.names import listing
from experiments.probe.pruning import Judge, Rule
from experiments.store.curves import LEAST, Curve, Summary
from experiments.store.records import DamagedRecord, Record, RunId
from experiments.store.score import ASCENDING, DESCENDING, Score
from experiments.sweeps.driver import Driver
from experiments.sweeps.median_rule import (
    FEWEST_CURVES,
    FIRST_JUDGED_POINT,
    Points,
    bars_from,
    logged_curves,
    replayed,
)
from experiments.sweeps.trial import Trial
from mlcore.errors import InputError

# A wave's size, as a share of the settings before it. Short waves leave workers idle more often,
# while long waves are judged by older bars. Older bars cost little: on real curves, a sweep logs
# 23% of the points that it would log unpruned, against 22% if every wave has 5 settings.
WAVE_SHARE = 0.5


def wave_size(n_before: int) -> int:
    """The number of settings in the next wave, after `n_before` settings have run.

    It does not depend on the sweep's size, so a larger `--trials` changes no earlier verdict.
    """
    return max(FEWEST_CURVES, int(WAVE_SHARE * n_before))


class Pruner:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._first_outcomes: dict[str, Outcome] = {}  # of each setting's first trial, by trial key
        self._n_settings_run = 0
        self._unread: list[Outcome] = []  # completed first trials whose curves are yet to be read
        self._completed_curves: list[Points] = []  # the watched curve of each completed first trial
        self._rule: Rule | None = None  # None until the first trials show which curve to watch
        self._pruned_by: dict[RunId, Rule] = {}  # the rule that pruned each run, by the run's id

    @property
    def watched(self) -> Score | None:
        """The curve that trials are judged on, with its direction; None while there are no bars."""
        if self._rule is None or not self._rule["bars"]:
            return None
        direction = ASCENDING if self._rule["lower_is_better"] else DESCENDING
        return Score(self._rule["curve"], direction)

    def run(self, settings: Sequence[Sequence[Trial]]) -> list[list[Outcome]]:
        """Run each setting's trials, and return their outcomes. A pruned setting has only one."""
        firsts = self._run_in_waves([trials[0] for trials in settings])
        kept: list[Trial] = []
        for trials, first in zip(settings, firsts, strict=True):
            if first.is_pruned:
                self._driver.skip(trials[1:])
            else:
                kept += trials
        outcomes = self._driver.run(kept)  # the driver reuses the outcomes of the first trials
        by_key = {trial.key: outcome for trial, outcome in zip(kept, outcomes, strict=True)}
        by_setting = []
        for trials, first in zip(settings, firsts, strict=True):
            if first.is_pruned:
                by_setting.append([first])
            else:
                by_setting.append([by_key[trial.key] for trial in trials])
        return by_setting

    def judge_of(self, outcome: Outcome) -> Judge | None:
        """A judge that has followed a pruned trial's curve, and so knows how far the trial came.

        None if the trial was not pruned, or if its run has been deleted.
        """
        if not outcome.is_pruned:
            return None
        record = self._read(outcome)
        return replayed(self._pruned_by[outcome.run_id], record) if record else None

    def _run_in_waves(self, trials: list[Trial]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        while len(outcomes) < len(trials):
            size = wave_size(self._n_settings_run)
            start = len(outcomes)
            outcomes += self._run_wave(trials[start : start + size])
        return outcomes

    def _run_wave(self, trials: list[Trial]) -> list[Outcome]:
        self._update_rule()
        outcomes = self._driver.run([replace(trial, pruning=self._rule) for trial in trials])
        self._n_settings_run += len(trials)
        for trial, outcome in zip(trials, outcomes, strict=True):
            if trial.key in self._first_outcomes:  # a search has repeated this setting
                continue
            self._first_outcomes[trial.key] = outcome
            if outcome.is_pruned and self._rule:
                self._pruned_by[outcome.run_id] = self._rule
            elif not outcome.has_failed:
                self._unread.append(outcome)
        self._refuse_unlike_data()
        return outcomes

    def _update_rule(self) -> None:
        """Bring the rule up to date with the first trials that have completed."""
        for outcome in self._unread:
            record = self._read(outcome)
            if record is None:
                continue
            curves = logged_curves(record)
            if self._rule is None:
                self._rule = _rule_for(outcome, curves)
            if self._rule and self._rule["curve"] in curves:
                watched_curve = curves[self._rule["curve"]]
                self._completed_curves.append(Points.of(watched_curve))
        if self._unread and self._rule is None:
            raise self._no_curve(self._unread[0])
        self._unread = []
        if self._rule:
            self._rule = self._rule | {"bars": bars_from(self._completed_curves)}

    def _read(self, outcome: Outcome) -> Record | None:
        try:
            return self._driver.store.read(outcome.run_id)
        except DamagedRecord:  # the run has been deleted since it ended
            return None

    def _no_curve(self, outcome: Outcome) -> InputError:
        record = self._read(outcome)
        curves = logged_curves(record) if record else {}
        names = [name for name in curves if _can_be_watched(name, curves)]
        advice = "No other curve is logged either, so leave --prune out"
        if names:
            advice = f"Name a curve with --metric: {listing(names)}"
        return InputError(
            f"--prune has no curve to watch: run {outcome.run_id} does not log "
            f"{outcome.score.name} with log_scalar as it goes.\n"
            f"{advice}. The trials so far are kept"
        )

    def _refuse_unlike_data(self) -> None:
        """Raise InputError if the settings' first trials have read different data.

        A pruned trial may have stopped before it read all its files. So its data counts as
        different only if it read a path that no completed trial read.
        """
        outcomes = self._first_outcomes.values()
        completed_data = [outcome.data for outcome in outcomes if outcome.is_ranked]
        distinct_data = set(representatives_by_data(completed_data).values())
        known_paths = {path for data in completed_data for path in data.paths}
        pruned_data = [outcome.data for outcome in outcomes if outcome.is_pruned]
        pruned_paths = {path for data in pruned_data for path in data.paths}
        unknown_paths = pruned_paths - known_paths
        if len(distinct_data) > 1 or unknown_paths:
            raise InputError(
                "--prune would compare curves that are not alike, since the trials read different "
                "data. Sweep one data set at a time"
            )


def _rule_for(outcome: Outcome, curves: dict[str, Curve]) -> Rule | None:
    """A rule with no bars, for the curve behind the outcome's score. None if there is no curve."""
    name = outcome.score.name
    assumption = outcome.assumption
    if assumption and assumption.is_score_assumed and assumption.direction_from:
        # The run may have returned an unnamed number. Watch the logged score that equals it.
        name = assumption.direction_from
    summary = Summary.parse(name, curves)
    if summary is None:
        return None
    curve = summary.curve
    lower_is_better = outcome.score.lower_is_better
    if summary.chosen_on:
        # The score is, say, the test curve's value at the validation curve's best step. Watch the
        # validation curve, since the test curve must have no say in which settings are kept.
        curve = summary.chosen_on
        lower_is_better = summary.pick == LEAST
    if not _can_be_watched(curve, curves):
        return None
    return Rule(curve=curve, lower_is_better=lower_is_better, bars=[])


def _can_be_watched(name: str, curves: dict[str, Curve]) -> bool:
    """Whether this is a learning curve: not a score by fold, nor one logged only at the end."""
    return not Score.of_fold_metric(name) and len(curves[name].values) >= FIRST_JUDGED_POINT
