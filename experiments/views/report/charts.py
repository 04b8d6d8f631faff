"""A section's charts, as PNGs by name.

A chart that cannot be drawn is left out, with a warning.
"""

from experiments.analysis.effects import sampled_effects
from experiments.analysis.grouping import distinct
from experiments.analysis.ranking import Ranking
from experiments.store.predictions import Predictions
from experiments.store.records import DamagedRecord, Record
from experiments.terminal.streams import warn
from experiments.views import figures
from experiments.views.effects_picture import effects_picture
from experiments.views.score_pictures import importance_pictures, prediction_pictures
from experiments.views.text import cell
from mlcore.errors import InputError


def against_each_key(ranking: Ranking) -> dict[str, bytes]:
    """The trials' scores against each swept key that varies among them."""
    results = []
    parameters = []  # of the trial that gave each result
    for setting in ranking:
        for result in setting.results:
            results.append(result)
            parameters.append(setting.parameters)
    score_name = ranking[0].score.name
    charts = {}
    swept_keys = distinct(key for setting in ranking for key in setting.parameters)
    for key in swept_keys:
        values = [each.get(key) for each in parameters]
        distinct_values = {cell(value) for value in values}
        if len(distinct_values) > 1:
            charts[key] = figures.score_against_parameter(values, results, key, score_name)
    return charts


def of_predictions(records: list[Record]) -> dict[str, bytes]:
    """The first run's importances, and the held-out predictions of the runs with its target."""
    found = {record.id: _predictions(record) for record in records}
    held_out = {run_id: predictions for run_id, predictions in found.items() if predictions}
    predicting = [record for record in records if record.id in held_out]
    if not predicting:
        return {}
    first = predicting[0]
    target = first.data.target if first.data else ""
    labels = held_out[first.id].labels
    alike = {}
    for record in predicting:
        has_the_target = record.data is not None and record.data.target == target
        if has_the_target and held_out[record.id].labels == labels:
            alike[f"run {record.id}"] = held_out[record.id]
    charts = prediction_pictures(alike, target) if alike else {}
    return charts | importance_pictures(first.by_column)


def of_effects(record: Record) -> dict[str, bytes]:
    try:
        effects = sampled_effects(record)
    except InputError as error:
        warn(f"run {record.id}'s effects are not drawn: {error}")
        return {}
    if effects is None:
        return {}
    subject = effects.target if effects.label is None else f"the probability of {effects.label}"
    return {f"effects in run {record.id}": effects_picture(effects.columns, subject)}


def _predictions(record: Record) -> Predictions | None:
    try:
        return Predictions.of(record)
    except DamagedRecord as error:
        warn(f"{error}; its pictures are left out")
        return None
