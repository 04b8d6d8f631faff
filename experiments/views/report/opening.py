"""The plain sentences that open a model's report: what it predicts, how well, and from what."""

from dataclasses import dataclass
from pathlib import PurePath

from experiments.config.names import counted, listing
from experiments.store.fields import Data
from experiments.store.predictions import Predictions
from experiments.store.records import Record
from experiments.store.score import Score
from experiments.tables.dates import DATE_PARTS
from experiments.views.decisions import doubts_about_new_rows
from experiments.views.plain_words import class_names_in, percent
from experiments.views.report.baselines import class_shares, verdict_sentences
from experiments.views.report.column_charts import Columns
from experiments.views.report.prediction_charts import can_flag, cost_sentences, gains_sentence

MOST_COLUMNS_NAMED = 4
MOST_CLASSES_NAMED = 5
MAY_BE_NOISE = "The model has no clear lead over a constant answer, so what follows may be noise."


@dataclass(frozen=True)
class Opening:
    task: str
    verdict: list[str]  # sentences on how good the model is, the main one first
    flagging: list[str]  # sentences on using the model to flag rows of the positive class
    about_columns: str  # introduces `pushes`, or stands alone if `pushes` is empty
    pushes: dict[str, str]  # for each main column, a sentence on which way it moves the prediction
    column_notes: tuple[str, ...]


def opening_of(
    record: Record,
    score: Score,
    held_out: Predictions | None,
    columns: Columns,
    miss_cost: float | None,
) -> Opening | None:
    """The opening for a run on a table; None for any other run."""
    if record.data is None or not record.data.target:
        return None
    named_columns = list(columns.pushes)[:MOST_COLUMNS_NAMED]
    pushes = {name: columns.pushes[name] for name in named_columns}
    notes = columns.notes
    if pushes:
        about_columns = f"What moves {columns.subject} most, the strongest first:"
        notes += ("These are patterns that the model found. They need not be causes.",)
    else:
        about_columns = _by_importance(record)
    has_no_lead_over_baseline = any(caution.kind == "baseline" for caution in record.warnings)
    if about_columns and has_no_lead_over_baseline:
        about_columns = f"{MAY_BE_NOISE} {about_columns}"
    task_sentences = [
        _task(record, record.data),
        _how_it_was_scored(record, held_out),
        _classes(record),
    ]
    return Opening(
        task=" ".join(sentence for sentence in task_sentences if sentence),
        verdict=verdict_sentences(record, score),
        flagging=_flagging(record, held_out, miss_cost),
        about_columns=about_columns,
        pushes=pushes,
        column_notes=notes,
    )


def doubts_of(record: Record) -> list[str]:
    """A sentence for each reason not to take the run's score as it stands."""
    doubts = doubts_about_new_rows(record)
    for caution in record.warnings:
        is_quoted = any(caution.message in doubt for doubt in doubts)
        if not is_quoted:
            doubts.append(caution.message)
    return [f"Beware: {doubt}." for doubt in doubts]


def _task(record: Record, data: Data) -> str:
    column_names = {_column_behind(feature) for feature in data.columns}
    columns = counted(len(column_names), "column")
    sources = [data.source, record.config.get("test_data")]
    file_names = [PurePath(str(source)).name for source in sources if source]
    tables = " and ".join(file_names)
    rows = counted(data.rows, "row")
    return f"Run {record.id} predicts “{data.target}” from {columns} of {tables} ({rows})."


def _classes(record: Record) -> str:
    shares = class_shares(record)
    if record.confusion is None or not shares:
        return ""
    labels = record.confusion.labels
    shares_and_labels = zip(shares, labels, strict=True)
    commonest_first = sorted(shares_and_labels, key=lambda pair: pair[0], reverse=True)
    classes = [f"{percent(share)} “{label}”" for share, label in commonest_first]
    return f"The tested rows are {listing(classes, MOST_CLASSES_NAMED)}."


def _column_behind(feature: str) -> str:
    """The table's column behind a feature, such as `day` for `day:month`."""
    column, _, part = feature.rpartition(":")
    return column if column and part in DATE_PARTS else feature


def _how_it_was_scored(record: Record, held_out: Predictions | None) -> str:
    if record.folds or held_out or record.result_name.startswith("test_"):
        return "It is scored on rows that it was not trained on."
    if record.result_name.startswith("train_"):
        return "It is scored on the rows that it was trained on, so expect worse on new rows."
    return ""


def _flagging(record: Record, held_out: Predictions | None, miss_cost: float | None) -> list[str]:
    if held_out is None or not can_flag(held_out):
        return []
    names = class_names_in(record, held_out.labels or [])
    positive = names[held_out.positive]
    if miss_cost is not None and held_out.are_probabilities:
        return cost_sentences(held_out, positive, miss_cost)
    sentences = []
    recall = record.scores.get("recall")
    precision = record.scores.get("precision")
    if recall is not None and precision is not None:
        sentences.append(
            f"The model catches {percent(recall)} of the cases of “{positive}”, and "
            f"{percent(precision)} of the rows that it flags are such cases."
        )
    return [*sentences, gains_sentence(held_out, positive)]


def _by_importance(record: Record) -> str:
    importances = record.by_column("permutation_importances") or record.by_column("importances")
    used = [name for name in importances if importances[name] > 0]
    used.sort(key=lambda name: -importances[name])
    if not used:
        return ""
    return f"By importance, the model relies most on {listing(used[:MOST_COLUMNS_NAMED])}."
