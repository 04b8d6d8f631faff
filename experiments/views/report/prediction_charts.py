"""The charts of held-out predictions: how good they are, and which rows to flag."""

import numpy as np

from experiments.analysis.decisions.calibration import calibration_of
from experiments.analysis.decisions.flagging import Policy, cheapest_threshold, curve_of, decide
from experiments.store.predictions import Predictions
from experiments.store.records import DamagedRecord, Record
from experiments.terminal.streams import warn
from experiments.views import decisions
from experiments.views.flagging_pictures import cost_picture, gains_picture
from experiments.views.plain_words import class_names_in, percent
from experiments.views.report.charts import Chart, ChartGroup
from experiments.views.score_pictures import MOST_CLASSES, prediction_pictures

USUAL_MISS_COSTS = (1, 3, 10)  # in false alarms per miss; drawn if the user names no cost
TOP_SHARE = 0.1  # the sentence on gains says what flagging this share of the rows catches

RunsWithPredictions = list[tuple[Record, Predictions]]

_WORDS = {  # a title and a caption, by the picture's name
    "fit": (
        "Predicted against actual",
        "Each dot is a row that the model was not trained on. The nearer the line, the better.",
    ),
    "roc": (
        "How well it tells the classes apart (ROC)",
        "For {positive}: the nearer the top left corner, the better. The area under the curve "
        "(AUC) is 0.5 by chance and 1 if perfect. It is computed over all held-out rows together, "
        "so it can differ a little from roc_auc, which is a mean over folds.",
    ),
    "precision_recall": (
        "Catching more means more false alarms",
        "For {positive}: how many of the flagged rows are right, as more are caught. Flagging at "
        "random gives the base rate. AP is the average precision, and is 1 if perfect.",
    ),
    "calibration": (
        "Whether the probabilities come true (calibration)",
        "{calibration} Each dot is a band of similar probabilities; the larger it is, the more "
        "predictions it holds. The numbers above the chart count the predictions in each band of "
        "the blue line.",
    ),
}


def with_predictions(records: list[Record]) -> RunsWithPredictions:
    """Each run that keeps held-out predictions, paired with those predictions."""
    found = []
    for record in records:
        try:
            held_out = Predictions.of(record)
        except DamagedRecord as error:
            warn(f"{error}; its pictures are left out")
            continue
        if held_out and record.data:
            found.append((record, held_out))
    return found


def charts_of_predictions(runs_with_predictions: RunsWithPredictions) -> list[ChartGroup]:
    """The charts of held-out predictions, for the runs with the same task as the first run."""
    if not runs_with_predictions:
        return []
    first, held_out = runs_with_predictions[0]
    task = _task_of(first, held_out)
    alike = {}
    for run, predictions in runs_with_predictions:
        if _task_of(run, predictions) == task:
            alike[f"run {run.id}"] = predictions
    names = class_names_in(first, held_out.labels or [])
    target = first.data.target if first.data else ""
    pictures = prediction_pictures(alike, target, names)

    positive = _what_is_positive(held_out, names, n_runs=len(alike))
    calibration = ""
    if "calibration" in pictures:
        calibration = decisions.calibration_line(calibration_of(held_out), first, held_out)
        if len(alike) > 1:
            calibration = f"Run {first.id}: {calibration}"
    charts = []
    for name, png in pictures.items():
        title, caption = _WORDS[name]
        caption = caption.format(positive=positive, calibration=calibration)
        charts.append(Chart(name, title, caption, png))
    return [ChartGroup("How good the predictions are", charts)] if charts else []


def charts_of_flagging(
    runs_with_predictions: RunsWithPredictions, miss_cost: float | None
) -> list[ChartGroup]:
    """The first run's gains and costs, if its task has two classes."""
    if not runs_with_predictions:
        return []
    record, held_out = runs_with_predictions[0]
    if not can_flag(held_out):
        return []
    names = class_names_in(record, held_out.labels or [])
    positive = names[held_out.positive]
    heading = f"Which rows to flag, by run {record.id}"
    gains = _gains_chart(held_out, positive)
    if not held_out.are_probabilities:
        note = "Costs are not drawn: the model ranks the rows, but gives no probabilities."
        return [ChartGroup(heading, [gains], (note,))]
    return [ChartGroup(heading, [gains, _cost_chart(held_out, positive, miss_cost)])]


def can_flag(held_out: Predictions) -> bool:
    """Whether there are two classes, and held-out rows of both."""
    return held_out.n_classes == 2 and len(np.unique(held_out.actual)) == 2


def gains_sentence(held_out: Predictions, positive: str) -> str:
    decision = decide(held_out, Policy(top=TOP_SHARE))
    share_flagged = decision.outcome.flagged / decision.total_weight
    n_positives = decision.all.caught  # flagging all rows catches every positive
    share_caught = decision.outcome.caught / n_positives
    return (
        f"The {percent(share_flagged)} of rows that the model rates highest contain "
        f"{percent(share_caught)} of all cases of “{positive}”, {decision.lift:.1f} times as many "
        "as rows picked at random."
    )


def cost_sentences(held_out: Predictions, positive: str, miss_cost: float) -> list[str]:
    decision = decide(held_out, Policy(cost=miss_cost))
    return [decisions.rule_line(decision, positive), *decisions.expectation_lines(decision)]


def _task_of(record: Record, held_out: Predictions) -> tuple[object, ...]:
    target = record.data.target if record.data else None
    return target, held_out.labels, held_out.positive


def _what_is_positive(held_out: Predictions, names: list[str], n_runs: int) -> str:
    if held_out.n_classes == 2:
        return f"“{names[held_out.positive]}”"
    if n_runs == 1 and held_out.n_classes <= MOST_CLASSES:
        return "each class against the rest"
    return "all classes pooled, each against the rest"


def _gains_chart(held_out: Predictions, positive: str) -> Chart:
    png = gains_picture(curve_of(held_out), positive)
    return Chart("gains", "What flagging catches (gains)", gains_sentence(held_out, positive), png)


def _cost_chart(held_out: Predictions, positive: str, miss_cost: float | None) -> Chart:
    miss_costs = USUAL_MISS_COSTS if miss_cost is None else (miss_cost,)
    thresholds = {cost: cheapest_threshold(held_out, cost) for cost in miss_costs}
    if miss_cost is None:
        caption = (
            "A dot marks the cheapest threshold. The more a miss costs relative to a false alarm, "
            "the lower that threshold is. "
            "Use report --cost RATIO to draw your own ratio and see what to expect."
        )
    else:
        caption = " ".join(cost_sentences(held_out, positive, miss_cost))
    png = cost_picture(curve_of(held_out), thresholds, positive)
    return Chart("cost", "What each threshold costs", caption, png)
