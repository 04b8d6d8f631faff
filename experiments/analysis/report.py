"""What goes into the HTML report, as plain data and pictures."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from experiments.analysis.across_tables import study_results
from experiments.analysis.conclusion import conclude
from experiments.analysis.pushes import pushes_picture
from experiments.analysis.ranking import Outcome, label, rank, table_of
from experiments.analysis.summaries import fold_scores, grouped, local_time, summary, varying_keys
from experiments.store.predictions import Predictions
from experiments.store.records import DamagedRecord, Record
from experiments.terminal.streams import warn
from experiments.views import figures
from experiments.views.score_pictures import importance_pictures, prediction_pictures
from experiments.views.study_table import caption, study_rows
from experiments.views.text import cell
from mlcore.errors import InputError

MOST_DETAILED = 8  # settings of one table that get charts; more could not be told apart
_NOT_SETTINGS = (
    "seed",
    "tags",
    "pictures",
    "save_model",
    "baselines",
    "n_jobs",
    "permutation_importance",
)


def report_content(records: Sequence[Record], sweeps: Mapping[str, list[Record]]) -> dict[str, Any]:
    """A section for each study, and for each table and measure of each sweep and of the other runs."""
    studies, sections = [], []
    for name, trials in sweeps.items():
        sweep = trials[0].sweep
        outcomes = [Outcome.of(trial, sweep.metric if sweep else None) for trial in trials]
        if sweep and sweep.is_study:
            studies.append(_study(name, outcomes, trials))
        else:
            sections += _sections(
                f"Sweep {name} of {trials[0].name}", outcomes, trials, is_sweep=True
            )
    swept = {trial.id for trials in sweeps.values() for trial in trials}
    others = [record for record in records if record.id not in swept and not record.failure]
    for alike in grouped(
        others, lambda record: json.dumps([table_of(record), record.result_name])
    ).values():
        names = ", ".join(dict.fromkeys(record.name for record in alike))
        sections += _sections(names, _as_trials(alike), alike, is_sweep=False)
    warned = grouped(
        ((r.id, caution.message) for r in records for caution in r.warnings), lambda pair: pair[1]
    )
    failed = grouped(
        (record for record in records if record.failure), lambda record: str(record.failure)
    )
    return {
        "studies": studies,
        "sections": sections,
        "warnings": {message: [run_id for run_id, _ in pairs] for message, pairs in warned.items()},
        "failures": {cause: [record.id for record in alike] for cause, alike in failed.items()},
        "runs": [
            summary(r)
            | {"config": r.settings, "started": local_time(r), "result_name": r.result_name}
            for r in records
        ],
        "keys": varying_keys(records),
    }


def _as_trials(records: list[Record]) -> list[Outcome]:
    """Runs that differ only in their seeds are one setting."""
    keys = [key for key in varying_keys(records) if key not in _NOT_SETTINGS]
    has_many = len({record.name for record in records}) > 1
    settings = [
        ({"experiment": r.name} if has_many else {})
        | {key: r.settings[key] for key in keys if key in r.settings}
        for r in records
    ]
    return [
        Outcome.of(record)._replace(parameters=each)
        for record, each in zip(records, settings, strict=True)
    ]


def _study(study_id: str, outcomes: list[Outcome], trials: list[Record]) -> dict[str, Any]:
    results = study_results(outcomes, {trial.id: trial for trial in trials}.__getitem__)
    difference = results["critical_difference"]
    return {
        "id": study_id,
        "lines": results["lines"],
        "rows": study_rows(results),
        "caption": caption(results),
        "charts": {"mean ranks": figures.critical_difference(results["ranks"], difference)}
        if difference
        else {},
    }


def _sections(
    title: str, outcomes: list[Outcome], records: list[Record], is_sweep: bool
) -> list[dict[str, Any]]:
    by_id, sections = {record.id: record for record in records}, []
    for ranking in rank(outcomes):
        table, metric = ranking[0]["table"], ranking[0]["result_name"]
        trials = [(row["parameters"], result) for row in ranking for result in row["results"]]
        keys = list(dict.fromkeys(key for row in ranking for key in row["parameters"]))
        varying = [
            key for key in keys if is_sweep and len({cell(each.get(key)) for each, _ in trials}) > 1
        ]
        results = [result for _, result in trials]
        charts = {
            key: figures.score_against_parameter([p[key] for p, _ in trials], results, key, metric)
            for key in varying
        }
        # One run of each of the best settings; of a single setting, its seeds.
        ids = [row["runs"][0] for row in ranking] if len(ranking) > 1 else ranking[0]["runs"]
        section = _details([by_id[run_id] for run_id in ids[:MOST_DETAILED]], metric)
        try:
            lines = conclude(ranking, by_id.__getitem__)["lines"]
        except DamagedRecord as error:
            lines = [f"Best: {label(ranking[0]['parameters'])}. It is not tested, because {error}."]
        heading = f"{title}: {metric}" + f" on {re.sub(r'[^ ,]*/', '', table)}" * bool(table)
        section |= {
            "title": heading,
            "lines": lines,
            "ranking": ranking,
            "parameters": keys,
            "n_runs": len(trials),
        }
        sections.append(section | {"charts": charts | section["charts"]})
    if not sections and not is_sweep:  # runs with no result may still have curves
        blank = {
            "title": title,
            "lines": ["These runs give no result."],
            "ranking": [],
            "n_runs": len(records),
        }
        sections.append(_details(records[:MOST_DETAILED], "result") | blank)
    return sections


def _details(shown: list[Record], metric: str) -> dict[str, Any]:
    series = {record.id: _series(record) for record in shown}
    keys = varying_keys(shown, across_experiments=True)
    curves: dict[str, dict[str, Any]] = {}
    for run_id, metrics in series.items():
        for metric_name, points in metrics.items():
            if metric_name == f"fold.{metric}" or not metric_name.startswith("fold."):
                curves.setdefault(metric_name, {})[f"run {run_id}"] = (
                    list(points),
                    list(points.values()),
                )
    return {
        "metric": metric,
        "runs": [
            summary(r)
            | {
                "config": r.settings,
                "confusion": r.confusion,
                "folds": fold_scores(series[r.id]).get(metric, {}),
            }
            for r in shown
        ],
        "keys": keys,
        "score_names": list(dict.fromkeys(score for record in shown for score in record.scores)),
        "shared_config": ", ".join(
            f"{key}={cell(value)}" for key, value in shown[0].settings.items() if key not in keys
        ),
        "data": list({repr(record.data): record.data for record in shown if record.data}.values()),
        "charts": {metric_name: _chart(metric_name, lines) for metric_name, lines in curves.items()}
        | _pictures(shown)
        | _effects(shown[0]),
    }


def _pictures(records: list[Record]) -> dict[str, bytes]:
    """Of the runs that have the first one's target."""
    found = [(record, predictions) for record in records if (predictions := _predictions(record))]
    if not found:
        return {}
    target, labels = found[0][0].data.target if found[0][0].data else "", found[0][1].labels
    alike = {
        f"run {r.id}": each
        for r, each in found
        if each.labels == labels and r.data and r.data.target == target
    }
    return (prediction_pictures(alike, target) if alike else {}) | importance_pictures(
        found[0][0].by_column
    )


def _effects(record: Record) -> dict[str, bytes]:
    try:
        picture = pushes_picture(record)
        return {f"effects in run {record.id}": picture} if picture else {}
    except (InputError, DamagedRecord) as error:
        warn(f"run {record.id}'s effects are not drawn: {error}")
        return {}


def _predictions(record: Record) -> Predictions | None:
    try:
        return Predictions.of(record)
    except DamagedRecord as error:
        warn(f"{error}; its pictures are left out")
        return None


def _series(record: Record) -> dict[str, dict[Any, float]]:
    try:
        return record.series()
    except DamagedRecord as error:
        warn(f"{error}; its metrics are left out")
        return {}


def _chart(name: str, lines: dict[str, Any]) -> bytes:
    is_loss = name.endswith(".loss")
    x_label = "fold" if name.startswith("fold.") else "epoch" if is_loss else "step"
    return figures.curves(lines, x_label, name, log=is_loss)
