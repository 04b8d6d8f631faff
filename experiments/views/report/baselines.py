"""A run's score beside those of its baselines, in plain sentences.

The constant baseline gives every row the same answer. The linear baseline is a simple linear model.
"""

import math
from collections.abc import Callable

from experiments.store.lenient import as_numbers_by_name
from experiments.store.records import Record
from experiments.store.score import Score
from experiments.views.plain_words import amount, class_names_in, percent
from experiments.views.report.charts import which_way_is_better
from experiments.views.text import format_score
from mlcore.metrics import SCORES_OF_PROBABILITIES, Scores

CONSTANT = "constant"
LINEAR = "linear"
SHARE_TOLERANCE = 0.005  # an accuracy this near to a class's share of the rows counts as equal
# The score over all tested rows is mentioned if its relative gap to the folds' mean exceeds this.
POOLED_GAP = 0.05


def baselines_of(record: Record) -> dict[str, Scores]:
    """The scores of the run's baselines.

    The linear baseline is left out if it has the run's own scores, as when the run's model is
    linear. If the run did not score the constant baseline, its score is worked out from the record.
    """
    baselines = dict(record.baselines)
    linear = baselines.get(LINEAR, {})
    linear_equals_run = all(record.scores.get(name) == value for name, value in linear.items())
    if linear_equals_run:
        baselines.pop(LINEAR, None)
    if CONSTANT in baselines:
        return baselines
    implied = _implied_constant(record)
    if implied:
        return {CONSTANT: implied, **baselines}
    return baselines


def verdict_sentences(record: Record, score: Score) -> list[str]:
    """How good the run is against its baselines. The most informative sentence comes first."""
    by_score = _by_score(record, score)
    if record.confusion and record.scores.get("accuracy") is not None:
        by_accuracy = _by_accuracy(record)
        sentences = [by_accuracy] if score.name == "accuracy" else [by_score, by_accuracy]
    elif record.scores.get("mae") is not None:
        by_error = _by_error(record)
        sentences = [by_error] if score.name == "mae" else [by_error, by_score]
    elif record.scores.get("r2") is not None and score.name != "r2":
        sentences = [_by_score(record, Score("r2")), by_score]
    else:
        sentences = [by_score]
    return sentences + _about_unbeaten(record, score) + _about_pooling(record, score)


def baseline_lines(record: Record, score: Score) -> list[str]:
    """A line on what the baselines score on the folds of one run; none if they have no score."""
    baselines_text = _baselines_text(record, score.name, format_score)
    if not baselines_text:
        return []
    return [f"On the folds of run {record.id}, {score.name} is {baselines_text}."]


def _implied_constant(record: Record) -> Scores:
    """The constant baseline's score, where it follows from the record; or else an empty dict."""
    if record.scores.get("r2") is not None:
        return {"r2": 0}  # the r2 of always answering the mean
    # The constant baseline's accuracy is the largest class share, unless the rows are weighted.
    is_weighted = record.config.get("weights") is not None
    shares = class_shares(record)
    if is_weighted or not shares:
        return {}
    return {"accuracy": max(shares)}


def class_shares(record: Record) -> list[float]:
    """Each class's share of the tested rows; empty if the run has no confusion matrix."""
    if not record.confusion:
        return []
    sizes = [sum(row) for row in record.confusion.counts]
    if not any(sizes):
        return []
    n_rows = sum(sizes)
    return [size / n_rows for size in sizes]


def _by_accuracy(record: Record) -> str:
    accuracy = record.scores["accuracy"] or 0
    sentence = f"The model is right {percent(accuracy, decimals=1)} of the time"
    return _with_baselines(sentence, record, "accuracy", lambda share: percent(share, decimals=1))


def _by_error(record: Record) -> str:
    sentence = f"The model is off by {amount(record.scores['mae'] or 0)} on average"
    return _with_baselines(sentence, record, "mae", amount)


def _by_score(record: Record, score: Score) -> str:
    hint = "1 is perfect" if score.name == "r2" else which_way_is_better(score)
    sentence = f"The model's {score.name} ({hint}) is {format_score(record.score(score))}"
    return _with_baselines(sentence, record, score.name, format_score)


def _with_baselines(sentence: str, record: Record, name: str, write: Callable[[float], str]) -> str:
    baselines_text = _baselines_text(record, name, write)
    return f"{sentence}, against {baselines_text}." if baselines_text else f"{sentence}."


def _baselines_text(record: Record, name: str, write: Callable[[float], str]) -> str:
    """Text on the baselines' scores, such as "79% for a simple linear model"; empty if none."""
    parts = []
    for baseline, scores in baselines_of(record).items():
        value = scores.get(name)
        if value is not None:
            parts.append(f"{write(value)} for {_description(baseline, record, name)}")
    return " and ".join(parts)


def _description(baseline: str, record: Record, score_name: str) -> str:
    if baseline == LINEAR:
        return "a simple linear model"
    if baseline != CONSTANT:
        return baseline
    if score_name in SCORES_OF_PROBABILITIES:
        return "giving every row the same probabilities"
    shares = class_shares(record)
    if record.confusion is None or not shares:
        return "always answering the mean"
    # The constant baseline answers the commonest class of the training rows. With weights or in
    # time order, that may differ from the commonest class of the tested rows.
    constant_scores = baselines_of(record)[CONSTANT]
    constant_accuracy = constant_scores.get("accuracy") or 0
    answers_another_class = abs(constant_accuracy - max(shares)) > SHARE_TOLERANCE
    if answers_another_class:
        return "always answering the commonest class of the training rows"
    names = class_names_in(record, record.confusion.labels)
    commonest = shares.index(max(shares))
    return f"always answering “{names[commonest]}”"


def _about_unbeaten(record: Record, score: Score) -> list[str]:
    """A sentence on the baselines that score as well as the run, or better."""
    ours = record.score(score)
    unbeaten = []
    for baseline, scores in baselines_of(record).items():
        theirs = scores.get(score.name)
        if ours is not None and theirs is not None and score.loss(theirs) <= score.loss(ours):
            unbeaten.append(f"the {baseline} baseline")
    if not unbeaten:
        return []
    return [f"So by {score.name} it does no better than {' or '.join(unbeaten)}."]


def _about_pooling(record: Record, score: Score) -> list[str]:
    mean = record.score(score)
    pooled = as_numbers_by_name(record.info.get("pooled")).get(score.name)
    if mean is None or pooled is None or math.isclose(mean, pooled, rel_tol=POOLED_GAP):
        return []
    return [
        f"These are means over folds. Over all tested rows together, {score.name} is "
        f"{format_score(pooled)}."
    ]
