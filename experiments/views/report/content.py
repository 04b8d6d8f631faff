"""What goes into the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from experiments.analysis.grouping import distinct, grouped, setting_keys, varying_keys
from experiments.analysis.ranking import Outcome
from experiments.analysis.scored_data import ScoredData, identified
from experiments.analysis.study import study_results
from experiments.store.records import Record, RunId
from experiments.views import figures
from experiments.views.report.sections import Section, ranked_sections, section_without_result
from experiments.views.study_findings import study_lines
from experiments.views.study_table import Entry, caption, study_rows


@dataclass(frozen=True)
class StudySection:
    id: str
    lines: list[str]
    rows: list[list[Entry]]
    caption: str
    charts: dict[str, bytes]


@dataclass(frozen=True)
class Report:
    studies: list[StudySection]
    sections: list[Section]
    warnings: dict[str, list[RunId]]  # by message
    failures: dict[str, list[RunId]]  # by cause
    runs: Sequence[Record]
    keys: list[str]  # the config keys that vary among the runs


def report_on(records: Sequence[Record], sweeps: Mapping[str, list[Record]]) -> Report:
    """A report with a section for each study.

    A sweep gets a section for each table and score, and so do the runs outside any sweep.
    """
    studies = []
    sections = []
    for sweep_id, trials in sweeps.items():
        sweep = trials[0].sweep
        score = sweep.score if sweep else None
        outcomes = [Outcome.of(trial, score) for trial in trials]
        if sweep and sweep.is_study:
            studies.append(_study_section(sweep_id, outcomes, trials))
        else:
            title = f"Sweep {sweep_id} of {trials[0].name}"
            sections += ranked_sections(title, outcomes, trials, charts_each_key=True)
    swept = {trial.id for trials in sweeps.values() for trial in trials}
    others = [record for record in records if record.id not in swept and not record.failure]
    sections += _sections_of_single_runs(others)
    keys = varying_keys(records)
    return Report(studies, sections, _warnings(records), _failures(records), records, keys)


def _study_section(study_id: str, outcomes: list[Outcome], trials: list[Record]) -> StudySection:
    trials_by_id = {trial.id: trial for trial in trials}
    sweep = trials[-1].sweep
    scale = sweep.scale if sweep else None
    results = study_results(outcomes, lambda run_id: trials_by_id[run_id], scale)
    tests = results.tests
    charts = {}
    if tests.critical_difference:
        charts["mean ranks"] = figures.critical_difference(tests)
    lines = study_lines(results)
    return StudySection(study_id, lines, study_rows(results), caption(results), charts)


def _sections_of_single_runs(records: list[Record]) -> list[Section]:
    sections = []
    own_data = {record.id: ScoredData.of(record) for record in records}
    same_data = identified(own_data.values())
    comparable = grouped(records, lambda run: (same_data[own_data[run.id]], run.result_name))
    for (data, _), alike in comparable.items():
        names = distinct(record.name for record in alike)
        title = ", ".join(names)
        ranked = ranked_sections(title, _as_trials(alike, data), alike, charts_each_key=False)
        sections += ranked or [section_without_result(title, alike)]
    return sections


def _as_trials(records: list[Record], data: ScoredData) -> list[Outcome]:
    """The runs as a sweep's trials, so that the seeds of one config are pooled."""
    keys = setting_keys(records)
    has_several_experiments = len({record.name for record in records}) > 1
    outcomes = []
    for record in records:
        parameters: dict[str, Any] = {}
        if has_several_experiments:
            parameters["experiment"] = record.name
        parameters |= {key: record.settings[key] for key in keys if key in record.settings}
        outcomes.append(replace(Outcome.of(record), parameters=parameters, data=data))
    return outcomes


def _warnings(records: Sequence[Record]) -> dict[str, list[RunId]]:
    runs_by_message: dict[str, list[RunId]] = {}
    for record in records:
        for caution in record.warnings:
            runs_by_message.setdefault(caution.message, []).append(record.id)
    return runs_by_message


def _failures(records: Sequence[Record]) -> dict[str, list[RunId]]:
    runs_by_cause: dict[str, list[RunId]] = {}
    for record in records:
        if record.failure:
            runs_by_cause.setdefault(record.failure, []).append(record.id)
    return runs_by_cause
