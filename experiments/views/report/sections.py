"""The report's section on one ranking: its conclusion, its table, and its best runs in detail."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from experiments.analysis.comparisons import NADEAU_BENGIO, WELCH
from experiments.analysis.conclusion import Conclusion, conclude
from experiments.analysis.grouping import (
    distinct,
    grouped,
    score_names_of,
    setting_keys,
    varying_keys,
)
from experiments.analysis.ranking import Outcome, Ranking, Setting, rank
from experiments.store.fields import Data
from experiments.store.records import DamagedRecord, Points, Record, RunId
from experiments.store.score import Score
from experiments.views.rankings import conclusion_lines, data_label, setting_label, warning_lines
from experiments.views.report.baselines import baseline_lines, baselines_of
from experiments.views.report.charts import Chart, ChartGroup, against_each_key
from experiments.views.report.column_charts import charts_of_columns
from experiments.views.report.curves import Curves, SettingRuns, curves_of
from experiments.views.report.opening import Opening, doubts_of, opening_of
from experiments.views.report.prediction_charts import (
    charts_of_flagging,
    charts_of_predictions,
    with_predictions,
)
from experiments.views.text import format_value
from mlcore.metrics import Scores

MOST_DETAILED_RUNS = 8  # more runs could not be told apart in one chart
_FOLDERS = re.compile(r"[^ ,]*/")  # "data/" and "old/" in "data/a.csv, old/b.csv"
_TEST_NAMES = {
    NADEAU_BENGIO: "Nadeau and Bengio's corrected t-test on the folds of all seeds",
    WELCH: "Welch's t-test on the seeds' scores",
}


@dataclass(frozen=True)
class Details:
    """A few runs, side by side."""

    runs: list[Record]
    score: Score
    by_fold: dict[RunId, Points] = field(default_factory=dict)  # of the runs that have folds
    chart_groups: list[ChartGroup] = field(default_factory=list)
    opening: Opening | None = None  # plain sentences about the first of `runs`

    @property
    def baselines(self) -> dict[str, Scores]:
        """The scores of the first run's baselines."""
        return baselines_of(self.runs[0]) if self.runs[0].data else {}

    @property
    def score_names(self) -> list[str]:
        """The names of the runs' scores, including the score that ranks them.

        That score may be derived from a curve, like "loss:min", so the runs need not list it.
        """
        names = score_names_of(self.runs)
        is_missing = self.score.name not in names
        if is_missing and any(run.has_score(self.score) for run in self.runs):
            return [self.score.name, *names]
        return names

    def scores_named(self, name: str) -> list[float | None]:
        if name == self.score.name:
            return [run.score(self.score) for run in self.runs]
        return [run.scores.get(name) for run in self.runs]

    @property
    def varying_keys(self) -> list[str]:
        return varying_keys(self.runs, across_experiments=True)

    @property
    def shared_config(self) -> str:
        varying = self.varying_keys
        config = self.runs[0].settings
        return ", ".join(
            f"{key}={format_value(config[key])}" for key in config if key not in varying
        )

    @property
    def data(self) -> list[Data]:
        found = []
        for record in self.runs:
            if record.data and record.data not in found:
                found.append(record.data)
        return found


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[str]
    details: Details
    curves: Curves
    ranking: Ranking = field(default_factory=list)
    charts_by_key: list[Chart] = field(default_factory=list)  # the score against each key
    warnings: list[str] = field(default_factory=list)  # those of the ranked runs
    tests: list[str] = field(default_factory=list)  # the names of the tests that were made

    @property
    def opening(self) -> Opening | None:
        """Plain sentences about the model, or None unless the ranking has exactly one setting."""
        return self.details.opening if len(self.ranking) == 1 else None

    @property
    def parameters(self) -> list[str]:
        return distinct(key for setting in self.ranking for key in setting.parameters)

    @property
    def n_ranked_runs(self) -> int:
        return sum(len(setting.runs) for setting in self.ranking)


def ranked_sections(
    title: str,
    outcomes: list[Outcome],
    records: list[Record],
    draws_chart_per_key: bool,
    miss_cost: float | None,
) -> list[Section]:
    """A section for each data set and score. If nothing can be ranked, one section of curves."""
    records_by_id = {record.id: record for record in records}
    n_pruned = sum(outcome.is_pruned for outcome in outcomes)
    sections = []
    for ranking in rank(outcomes):
        score = ranking[0].score
        shown = [records_by_id[run_id] for run_id in _runs_to_detail(ranking)]
        settings = [_runs_of(setting, records_by_id) for setting in ranking]
        lines, tests = _conclusion(ranking, records_by_id, n_pruned)
        details = _details(shown, score, miss_cost)
        is_opening_hidden = details.opening and len(ranking) > 1
        if is_opening_hidden:
            # The opening would have given the baselines' scores, so give them after the verdict.
            verdict, *evidence = lines
            lines = [verdict, *baseline_lines(shown[0], score), *evidence]
        section = Section(
            title=_heading(title, ranking),
            lines=lines,
            details=details,
            curves=curves_of(settings, score),
            ranking=ranking,
            charts_by_key=against_each_key(ranking) if draws_chart_per_key else [],
            warnings=_warnings(ranking, shown[0]),
            tests=tests,
        )
        sections.append(section)
    completed = [outcome for outcome in outcomes if not outcome.failure]
    if completed and not sections:
        return [_section_without_ranking(title, completed, records_by_id)]
    return sections


def _section_without_ranking(
    title: str, outcomes: list[Outcome], records_by_id: dict[RunId, Record]
) -> Section:
    score = outcomes[0].score
    settings = []
    by_parameters = grouped(outcomes, lambda outcome: json.dumps(outcome.parameters))
    for alike in by_parameters.values():
        runs = [records_by_id[outcome.run_id] for outcome in alike]
        settings.append(SettingRuns(alike[0].parameters, runs))
    shown = [records_by_id[outcome.run_id] for outcome in outcomes[:MOST_DETAILED_RUNS]]
    if any(outcome.has_diverged for outcome in outcomes):
        line = f"These runs diverged: none has a finite {score.name}."
    else:
        line = f"These runs give no {score.name}."
    details = _details(shown, score, miss_cost=None)
    return Section(title, [line], details, curves_of(settings, score))


def unfinished_section(records: list[Record]) -> Section | None:
    """A section with the curves of running or stopped runs, or None if they have no curves."""
    keys = setting_keys(records)
    settings = []
    by_values = grouped(records, lambda run: json.dumps(_values_of(keys, run)))
    for alike in by_values.values():
        parameters = _values_of(keys, alike[0])
        settings.append(SettingRuns(parameters, alike))
    first = records[0]
    sweep_score = first.sweep.score if first.sweep else None
    score = sweep_score or Score(first.result_name)
    curves = curves_of(settings, score)
    if not curves.charts:
        return None
    statuses = Counter(record.status.lower() for record in records)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    line = f"Not ranked: {counts}. Their curves are drawn as far as they go."
    details = Details(records[:MOST_DETAILED_RUNS], score)
    return Section(f"{first.name}: unfinished runs", [line], details, curves)


def _values_of(keys: list[str], record: Record) -> dict[str, Any]:
    return {key: record.settings[key] for key in keys if key in record.settings}


def _runs_of(setting: Setting, records_by_id: dict[RunId, Record]) -> SettingRuns:
    runs = [records_by_id[run_id] for run_id in setting.runs + setting.diverged]
    return SettingRuns(setting.parameters, runs, has_diverged=bool(setting.diverged))


def _heading(title: str, ranking: Ranking) -> str:
    best = ranking[0]
    heading = f"{title}: {best.score.name}"
    data = data_label(best.data)
    if data:
        heading += " on " + _FOLDERS.sub("", data)
    return heading


def _runs_to_detail(ranking: Ranking) -> list[RunId]:
    """One run of each of the best settings. If there is only one setting, several of its runs."""
    if len(ranking) == 1:
        return ranking[0].runs[:MOST_DETAILED_RUNS]
    return [setting.runs[0] for setting in ranking[:MOST_DETAILED_RUNS] if setting.runs]


def _conclusion(
    ranking: Ranking, records_by_id: dict[RunId, Record], n_pruned: int
) -> tuple[list[str], list[str]]:
    """The conclusion's lines without the warnings, and the names of the tests that were made."""
    try:
        conclusion = conclude(
            ranking, lambda run_id: records_by_id[run_id], setting_label, n_pruned
        )
    except DamagedRecord as error:
        return [f"Best: {setting_label(ranking[0])}. It is not tested, because {error}."], []
    methods = {comparison.method for comparison in conclusion.comparisons if comparison.test}
    tests = [name for method, name in _TEST_NAMES.items() if method in methods]
    warnings = warning_lines(conclusion)
    lines = [line for line in conclusion_lines(conclusion) if line not in warnings]
    return lines, tests


def _warnings(ranking: Ranking, first_run: Record) -> list[str]:
    best, *rivals = ranking
    is_one_run = not rivals and len(best.runs) == 1 and not best.diverged
    if is_one_run and first_run.data:
        return doubts_of(first_run)
    return warning_lines(Conclusion(best, rivals), spells_out_all=True)


def _details(records: list[Record], score: Score, miss_cost: float | None) -> Details:
    fold_scores = {record.id: record.score_by_fold(score) for record in records}
    by_fold = {run_id: points for run_id, points in fold_scores.items() if points}
    first = records[0]
    runs_with_predictions = with_predictions(records)
    column_charts = charts_of_columns(first)
    chart_groups = [
        *column_charts.groups,
        *charts_of_flagging(runs_with_predictions, miss_cost),
        *charts_of_predictions(runs_with_predictions),
    ]
    matches = [held_out for run, held_out in runs_with_predictions if run is first]
    held_out_of_first = matches[0] if matches else None
    opening = opening_of(first, score, held_out_of_first, column_charts, miss_cost)
    return Details(records, score, by_fold, chart_groups, opening)
