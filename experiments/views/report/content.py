"""What goes into the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from experiments.analysis.grouping import (
    distinct,
    grouped,
    setting_keys,
    values_of_keys,
    varying_keys,
)
from experiments.analysis.ranking import Outcome, scored_alike
from experiments.analysis.scored_data import ScoredData, representatives_by_data
from experiments.analysis.study import study_results
from experiments.store.records import RESULT, Record, RunId
from experiments.store.score import Score
from experiments.views.one_run import returned_text
from experiments.views.report.charts import Chart, of_mean_ranks
from experiments.views.report.pooling import pooled_lines, unpooled_lines
from experiments.views.report.sections import Section, ranked_sections, unfinished_section
from experiments.views.study_findings import study_lines, study_warning_lines
from experiments.views.study_table import Entry, caption, study_rows
from experiments.views.text import format_score

_STILL_GOING = ("QUEUED", "RUNNING")
_UNFINISHED = ("RUNNING", "INTERRUPTED", "DEAD", "TIMEOUT")


@dataclass(frozen=True)
class StudySection:
    id: str
    lines: list[str]
    warnings: list[str]
    headings: list[str]
    rows: list[list[Entry]]  # one for each table of data in the study
    summary_rows: list[list[Entry]]
    caption: str
    charts: list[Chart]
    runs: list[RunId]  # the runs behind the study's cells


class RunScore(NamedTuple):
    text: str
    name: str = ""


@dataclass(frozen=True)
class Report:
    studies: list[StudySection]
    sections: list[Section]
    warnings: dict[str, list[RunId]]  # by message, for the runs that no section or study ranks
    failures: dict[str, list[RunId]]  # by cause
    unranked: dict[str, list[RunId]]  # completed runs, by what they lack
    runs: Sequence[Record]
    scores: dict[RunId, RunScore]
    keys: list[str]  # the config keys that vary among the runs


def report_on(
    records: Sequence[Record],
    sweeps: Mapping[str, list[Record]],
    metric: Score | None = None,
    by: Sequence[str] | None = None,
    miss_cost: float | None = None,
) -> Report:
    """A report with a section for each study.

    A sweep that is not a study gets a section for each table of data and each score. The runs
    outside any sweep are divided into sections in the same way.
    With `by`, the runs are grouped into settings by those keys, and sweeps and studies are ignored.
    `miss_cost` is what a missed positive costs, in false alarms.
    """
    if by:
        metric = metric or _score_shared_by_sweeps(sweeps, records)
        sweeps = {}
    studies = []
    sections = []
    all_outcomes = []
    for sweep_id, trials in sweeps.items():
        sweep = trials[0].sweep
        sweep_score = sweep.score if sweep else None
        outcomes = [Outcome.of(trial, metric or sweep_score) for trial in trials]
        all_outcomes += scored_alike(outcomes)
        if sweep and sweep.is_study:
            studies.append(_study_section(sweep_id, outcomes, trials))
        else:
            title = f"Sweep {sweep_id} of {trials[0].name}"
            sections += ranked_sections(
                title, outcomes, trials, draws_chart_per_key=True, miss_cost=miss_cost
            )

    swept = {trial.id for trials in sweeps.values() for trial in trials}
    unswept = [record for record in records if record.id not in swept]
    completed = [record for record in unswept if not record.failure]
    # The keyless runs are those whose config lacks one of the keys in `by`.
    keyless = {
        record.id: record for record in completed if values_of_keys(by or [], record) is None
    }
    single_runs = [record for record in completed if record.id not in keyless]
    for data, alike in _comparable(single_runs):
        outcomes = _as_trials(alike, data, metric, by)
        all_outcomes += outcomes
        sections += _sections_of_single_runs(alike, outcomes, by, miss_cost)

    sections += _sections_of_unfinished(records)

    unranked = _lacking_their_score(all_outcomes) if metric else {}
    if by and keyless:
        unranked[f"The config lacks {' or '.join(by)}"] = list(keyless)
    # Pruned trials of a sweep are left out here, since the sweep's own section counts them.
    pruned = [record.id for record in unswept if record.is_pruned]
    if pruned:
        unranked["Pruned, and a slow starter may be among them"] = pruned
    return Report(
        studies=studies,
        sections=sections,
        warnings=_warnings(_in_no_ranking(records, studies, sections)),
        failures=_failures(records),
        unranked=unranked,
        runs=records,
        scores=_run_scores(records, all_outcomes, prefers_result=metric is None),
        keys=varying_keys(records),
    )


def _score_shared_by_sweeps(
    sweeps: Mapping[str, list[Record]], records: Sequence[Record]
) -> Score | None:
    """The sweeps' score, if they all have the same one and every run belongs to a sweep."""
    all_trials = [trial for trials in sweeps.values() for trial in trials]
    swept = {trial.id for trial in all_trials}
    scores = {trial.sweep.score for trial in all_trials if trial.sweep}
    is_shared = len(scores) == 1 and all(record.id in swept for record in records)
    return scores.pop() if is_shared else None


def _study_section(study_id: str, outcomes: list[Outcome], trials: list[Record]) -> StudySection:
    trials_by_id = {trial.id: trial for trial in trials}
    sweep = trials[-1].sweep
    scale = sweep.scale if sweep else None
    results = study_results(outcomes, lambda run_id: trials_by_id[run_id], scale)
    # `study_lines` includes the warnings in brief. The report lists them separately, in full.
    brief_warnings = study_warning_lines(results)
    headings, *rows = study_rows(results)
    n_tables = len(results.tables)
    return StudySection(
        study_id,
        lines=[line for line in study_lines(results) if line not in brief_warnings],
        warnings=study_warning_lines(results, spells_out_all=True),
        headings=[entry.text for entry in headings],
        rows=rows[:n_tables],
        summary_rows=rows[n_tables:],
        caption=caption(results),
        charts=of_mean_ranks(results.tests),
        runs=[run_id for cell in results.cells for run_id in cell.runs],
    )


def _comparable(records: list[Record]) -> list[tuple[ScoredData, list[Record]]]:
    """A (data, runs) pair for each group of runs that share their data and their result's name."""
    own_data = {record.id: ScoredData.of(record) for record in records}
    # Data with the same content share one representative, so that their runs are grouped together.
    representative_of = representatives_by_data(own_data.values())

    def data_and_result_name(record: Record) -> tuple[ScoredData, str]:
        return representative_of[own_data[record.id]], record.result_name

    groups = grouped(records, data_and_result_name)
    return [(data, alike) for (data, _), alike in groups.items()]


def _as_trials(
    records: list[Record], data: ScoredData, metric: Score | None, by: Sequence[str] | None
) -> list[Outcome]:
    """The runs' outcomes, each given `parameters` as if it were a trial of a sweep.

    Runs with the same parameters, such as one config's seeds, are then ranked as one setting.
    """
    keys = setting_keys(records)
    has_several_experiments = len({record.name for record in records}) > 1
    outcomes = []
    for record in records:
        parameters: dict[str, Any] = {}
        if by:
            parameters = values_of_keys(by, record) or {}
        else:
            if has_several_experiments:
                parameters["experiment"] = record.name
            parameters |= {key: record.settings[key] for key in keys if key in record.settings}
        outcome = Outcome.of(record, metric)
        outcomes.append(replace(outcome, parameters=parameters, data=data))
    return scored_alike(outcomes)


def _sections_of_single_runs(
    records: list[Record],
    outcomes: list[Outcome],
    by: Sequence[str] | None,
    miss_cost: float | None,
) -> list[Section]:
    names = distinct(record.name for record in records)
    title = ", ".join(names)
    sections = ranked_sections(
        title, outcomes, records, draws_chart_per_key=False, miss_cost=miss_cost
    )
    remarks = pooled_lines(records, by) if by else unpooled_lines(records)
    return [replace(section, lines=section.lines + remarks) for section in sections]


def _sections_of_unfinished(records: Sequence[Record]) -> list[Section]:
    unfinished = [record for record in records if record.status in _UNFINISHED]
    by_experiment = grouped(unfinished, lambda record: record.name)
    sections = [unfinished_section(alike) for alike in by_experiment.values()]
    return [section for section in sections if section]


def _lacking_their_score(outcomes: list[Outcome]) -> dict[str, list[RunId]]:
    # `other_scores` is set only if a run lacks the score that was asked for.
    lacking = [each for each in outcomes if not each.failure and each.other_scores is not None]
    runs_by_lack = {}
    for name, alike in grouped(lacking, lambda outcome: outcome.score.name).items():
        runs_by_lack[f"There is no score {name}"] = distinct(each.run_id for each in alike)
    return runs_by_lack


def _run_scores(
    records: Sequence[Record], outcomes: list[Outcome], prefers_result: bool
) -> dict[RunId, RunScore]:
    """Each run's score to show: the one that ranks it, or its result.

    With `prefers_result`, a run that has a result shows it, even if another score ranks the run.
    """
    ranked = {outcome.run_id: outcome for outcome in outcomes if outcome.is_ranked}
    scores = {}
    for record in records:
        outcome = ranked.get(record.id)
        has_preferred_result = prefers_result and record.result is not None
        if has_preferred_result or outcome is None or outcome.score.name == RESULT:
            scores[record.id] = _result_of(record)
        elif outcome.has_diverged:
            scores[record.id] = RunScore("diverged", outcome.score.name)
        else:
            scores[record.id] = RunScore(format_score(outcome.result), outcome.score.name)
    return scores


def _result_of(record: Record) -> RunScore:
    if record.result is not None:
        return RunScore(format_score(record.result), record.result_name)
    # A NaN is stored as no result. A returned value that is not a number is shown as text.
    return RunScore(returned_text(record) or format_score(None))


def _in_no_ranking(
    records: Sequence[Record], studies: list[StudySection], sections: list[Section]
) -> list[Record]:
    ranked = {run_id for study in studies for run_id in study.runs}
    for section in sections:
        ranked.update(run_id for setting in section.ranking for run_id in setting.runs)
    return [record for record in records if record.id not in ranked]


def _warnings(records: Sequence[Record]) -> dict[str, list[RunId]]:
    runs_by_message: dict[str, list[RunId]] = {}
    for record in records:
        for caution in record.warnings:
            runs_by_message.setdefault(caution.message, []).append(record.id)
    return runs_by_message


def _failures(records: Sequence[Record]) -> dict[str, list[RunId]]:
    runs_by_cause: dict[str, list[RunId]] = {}
    for record in records:
        if record.failure and record.status not in _STILL_GOING and not record.is_pruned:
            runs_by_cause.setdefault(record.failure, []).append(record.id)
    return runs_by_cause
