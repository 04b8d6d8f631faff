"""The report's section on one ranking: its conclusion, its table, and its best runs in detail."""

import re
from dataclasses import dataclass, field

from experiments.analysis.conclusion import conclude
from experiments.analysis.grouping import distinct, score_names_of, varying_keys
from experiments.analysis.ranking import Outcome, Ranking, rank
from experiments.store.fields import Data
from experiments.store.records import DamagedRecord, Points, Record, RunId
from experiments.store.score import Score
from experiments.views.rankings import conclusion_lines, data_label, setting_label
from experiments.views.report import charts
from experiments.views.text import cell

MOST_DETAILED = 8  # runs in one chart; more could not be told apart
_FOLDERS = re.compile(r"[^ ,]*/")  # "data/" and "old/" in "data/a.csv, old/b.csv"


@dataclass(frozen=True)
class Details:
    """A few runs, side by side."""

    runs: list[Record]
    score: Score
    by_fold: dict[RunId, Points]  # of the runs that have folds
    charts: dict[str, bytes]

    @property
    def score_names(self) -> list[str]:
        return score_names_of(self.runs)

    @property
    def varying_keys(self) -> list[str]:
        return varying_keys(self.runs, across_experiments=True)

    @property
    def shared_config(self) -> str:
        varying = self.varying_keys
        config = self.runs[0].settings
        return ", ".join(f"{key}={cell(config[key])}" for key in config if key not in varying)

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
    ranking: Ranking = field(default_factory=list)
    charts_by_key: dict[str, bytes] = field(default_factory=dict)  # the score against each key

    @property
    def charts(self) -> dict[str, bytes]:
        return self.charts_by_key | self.details.charts

    @property
    def parameters(self) -> list[str]:
        return distinct(key for setting in self.ranking for key in setting.parameters)

    @property
    def n_ranked_runs(self) -> int:
        return sum(len(setting.runs) for setting in self.ranking)


def ranked_sections(
    title: str, outcomes: list[Outcome], records: list[Record], charts_each_key: bool
) -> list[Section]:
    records_by_id = {record.id: record for record in records}
    sections = []
    for ranking in rank(outcomes):
        shown = [records_by_id[run_id] for run_id in _runs_to_detail(ranking)]
        heading = _heading(title, ranking)
        details = _details(shown, ranking[0].score)
        lines = _conclusion(ranking, records_by_id)
        charts_by_key = charts.against_each_key(ranking) if charts_each_key else {}
        sections.append(Section(heading, lines, details, ranking, charts_by_key))
    return sections


def section_without_result(title: str, records: list[Record]) -> Section:
    """A section with no ranking. Its runs may still have curves."""
    details = _details(records[:MOST_DETAILED], Score("result"))
    return Section(title, ["These runs give no result."], details)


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
        return ranking[0].runs[:MOST_DETAILED]
    return [setting.runs[0] for setting in ranking[:MOST_DETAILED] if setting.runs]


def _conclusion(ranking: Ranking, records_by_id: dict[RunId, Record]) -> list[str]:
    try:
        conclusion = conclude(ranking, lambda run_id: records_by_id[run_id], setting_label)
    except DamagedRecord as error:
        return [f"Best: {setting_label(ranking[0])}. It is not tested, because {error}."]
    return conclusion_lines(conclusion)


def _details(records: list[Record], score: Score) -> Details:
    series_by_run = {record.id: record.series() for record in records}
    by_fold = {}
    for run_id, series in series_by_run.items():
        if series.get(score.fold_metric):
            by_fold[run_id] = series[score.fold_metric]
    drawn = {
        **charts.of_metrics(series_by_run, score),
        **charts.of_predictions(records),
        **charts.of_effects(records[0]),
    }
    return Details(records, score, by_fold, drawn)
