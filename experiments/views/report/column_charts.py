"""Which columns matter to a run's model, in charts and sentences.

The main columns are those with the largest effects. A column's push is a sentence on which way it
moves the prediction. Throughout, `names` are the names of the classes, and are empty in regression.
"""

from dataclasses import dataclass, field

import numpy as np

from experiments.analysis.dependence import Dependence
from experiments.analysis.effects import SampledEffects, sampled_effects
from experiments.analysis.training_rows import table_of
from experiments.config.names import counted
from experiments.models.files import MODEL_FILE
from experiments.store.lenient import as_mapping
from experiments.store.records import Record
from experiments.terminal.streams import warn
from experiments.views.dependence_picture import dependence_picture
from experiments.views.effects_picture import effects_picture
from experiments.views.plain_words import class_names_in
from experiments.views.report.charts import Chart, ChartGroup
from experiments.views.report.pushes import push_sentence, writer_for
from experiments.views.score_pictures import MOST_CLASSES, importance_pictures
from mlcore.errors import InputError

_IMPORTANCE_WORDS = {  # a title and a caption, by the picture's name
    "importances": (
        "What the model used in training (importance)",
        "For trees, how much the splits on each column reduced the training error. This favours "
        "columns with many different values, so its order can differ from that of the effects or "
        "of shuffling, which are the better guides.",
    ),
    "permutation_importances": (
        "Which columns the score depends on (permutation importance)",
        "How much worse the held-out score gets when a column is shuffled. If another column "
        "holds the same information, the importance is small, even if the effects are large.",
    ),
}


@dataclass(frozen=True)
class Columns:
    groups: list[ChartGroup]
    subject: str = ""  # what the columns push, such as "the probability of churn = yes"
    pushes: dict[str, str] = field(default_factory=dict)  # by main column, the strongest first
    notes: tuple[str, ...] = ()  # why there are no pushes, or that the training table has changed


def charts_of_columns(record: Record) -> Columns:
    effects, notes = _effects_of(record)
    heading = f"Which columns matter in run {record.id}"
    importance_charts = _importance_charts(record)
    if effects is None:
        has_content = bool(importance_charts or notes)
        groups = [ChartGroup(heading, importance_charts, notes)] if has_content else []
        return Columns(groups, notes=notes)

    names = class_names_in(record, effects.saved.labels or [])
    subject = _subject(effects, names)
    pushes = {each.name: _push(each, effects, names) for each in effects.main_columns}
    groups = []
    if pushes:
        how_to_read = (
            f"Each chart shows the mean prediction for {counted(effects.n_rows, 'row')} "
            "of the training table, with one column set to each of its values in turn. "
            "All have the same scale."
        )
        charts = _dependence_charts(effects, pushes, names)
        groups.append(
            ChartGroup(f"Which way the columns push in run {record.id}", charts, (how_to_read,))
        )
    charts = [_effects_chart(record, effects, names), *importance_charts]
    reliance_notes = _reliance_notes(record, main_columns=list(pushes))
    groups.append(ChartGroup(heading, charts, notes + reliance_notes))
    return Columns(groups, subject, pushes, notes)


def _effects_of(record: Record) -> tuple[SampledEffects | None, tuple[str, ...]]:
    """The run's effects (None if it has none), and notes for the page.

    A note says why the effects are missing, or that the training table has changed since the run.
    """
    table = table_of(record)
    if table is None:
        return None, ()
    not_shown = "Which way the columns push is not shown"
    if MODEL_FILE not in record.artifacts:
        return None, (f"{not_shown}: run {record.id} saved no model that can be explained.",)
    try:
        effects = sampled_effects(table, record)
    except InputError as error:
        warn(f"run {record.id}'s effects are not drawn: {error}")
        return None, (f"{not_shown}: {str(error).removesuffix('.')}.",)
    if not effects.has_file_changed:
        return effects, ()
    note = (
        f"{table} has changed since the run. It still holds all the rows that the model was "
        "trained on, and only those are used here."
    )
    return effects, (note,)


def _reliance_notes(record: Record, main_columns: list[str]) -> tuple[str, ...]:
    """The run's note, if any, on how the model scores without the column that it relies on most.

    If that column is not the first main column, a second note explains why.
    """
    column = as_mapping(record.info.get("reliance")).get("column")
    all_notes = record.data.notes if record.data else []
    phrase = f"most on {column}"  # as in "The score rests most on age"
    notes = tuple(note for note in all_notes if phrase in note)
    is_first_main_column = bool(main_columns) and main_columns[0] == column
    if not notes or is_first_main_column:
        return notes
    why_not_first = (
        "That column was chosen by how much the errors grow when it is shuffled, whereas the "
        "effects measure how far a column moves the predictions."
    )
    return (*notes, why_not_first)


def _subject(effects: SampledEffects, names: list[str]) -> str:
    if len(names) > 2:
        return "the probabilities of the classes"
    return _output_name(effects, names, effects.output)


def _output_name(effects: SampledEffects, names: list[str], output: int) -> str:
    if names:
        return f"the probability of “{names[output]}”"
    return f"the predicted {effects.saved.target}"


def _outputs_most_moved_first(dependence: Dependence) -> np.ndarray:
    """The positions of the model's outputs, starting with the output that the column moves most."""
    spans = np.ptp(dependence.means, axis=0)
    return np.argsort(-spans, kind="stable")


def _push(dependence: Dependence, effects: SampledEffects, names: list[str]) -> str:
    if len(names) > 2:
        output = int(_outputs_most_moved_first(dependence)[0])
        subject = _output_name(effects, names, output)
    else:
        output = effects.output
        subject = "the probability" if names else "the prediction"
    spans_by_column = [np.ptp(each.means, axis=0) for each in effects.main_columns]
    widest_span = max(spans.max() for spans in spans_by_column)
    write = writer_for(widest_span, is_probability=bool(names))
    return push_sentence(dependence, output, subject, write)


def _dependence_charts(
    effects: SampledEffects, pushes: dict[str, str], names: list[str]
) -> list[Chart]:
    def drawn_outputs(dependence: Dependence) -> list[int]:
        if len(names) <= 2:
            return [effects.output]
        most_moved = _outputs_most_moved_first(dependence)[:MOST_CLASSES]
        return sorted(most_moved.tolist())

    drawn = [each.means[:, drawn_outputs(each)].ravel() for each in effects.main_columns]
    all_means = np.concatenate(drawn)
    axis_limits = (all_means.min(), all_means.max())
    axis_name = "probability" if len(names) > 2 else _subject(effects, names).removeprefix("the ")
    charts = []
    for dependence in effects.main_columns:
        outputs = {output: names[output] if names else "" for output in drawn_outputs(dependence)}
        png = dependence_picture(
            dependence, outputs, axis_name, axis_limits, is_probability=bool(names)
        )
        column = dependence.name
        charts.append(Chart(f"the prediction by {column}", column, pushes[column], png))
    return charts


def _effects_chart(record: Record, effects: SampledEffects, names: list[str]) -> Chart:
    subject = _output_name(effects, names, effects.output)
    caption = (
        f"Each dot is a row. To the right, the column raised {subject} for that row; to the left, "
        "it lowered it. The columns with the largest mean effect on it are on top."
    )
    png = effects_picture(effects.columns, subject)
    title = "How far each column moves the prediction (effects)"
    return Chart(f"effects in run {record.id}", title, caption, png)


def _importance_charts(record: Record) -> list[Chart]:
    pictures = importance_pictures(record.by_column)
    charts = []
    for name, png in pictures.items():
        title, caption = _IMPORTANCE_WORDS[name]
        charts.append(Chart(name, title, caption, png))
    return charts
