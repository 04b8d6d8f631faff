"""The run of a linear regression experiment: one split of the rows, and each part's error."""

from dataclasses import replace

import numpy as np

from experiments.evaluation.folds import Evaluation, evaluate
from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import add_artifact, by_name, record_scores
from experiments.evaluation.scoring import Scoring
from experiments.models.linear import LinearFit, LinearLearner
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.tables.dataset import Dataset
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.text import table
from mlcore import metrics
from mlcore.linear.descent import Descent
from mlcore.splits import Split

MOST_COEFFICIENTS_SHOWN = 15  # the record has them all

# Gradient descent has stopped too soon if the best epoch is in the last tenth of the epochs,
# and the training loss fell by over 1% during the last fifth of them.
LAST_TENTH_STARTS = 0.9
LAST_FIFTH_STARTS = 0.8
STILL_FALLING_RATIO = 0.99

Parts = dict[str, np.ndarray]  # the rows of "train", "valid" and "test"


def run_regression(
    run: Run, data: Dataset, learner: LinearLearner, split: Split, n_shown: int = 0
) -> float | None:
    """Fit and record a model. Returns the test MSE, or the training MSE if there are no test rows.

    The first `n_shown` predictions are printed.
    """
    parts = _record_parts(run, learner, split)
    judged_part = "test" if "test" in parts else "train"
    # The learner gets all of split.train, since it holds out the validation rows itself.
    judged_split = Split(split.train, parts[judged_part])
    evaluation = _evaluate_and_log(run, data, learner, judged_split)
    model = evaluation.last_model
    _record_fit(run, model, learner.options.epochs)

    scores = _scores(evaluation, parts)
    _print_scores(scores)
    if n_shown:
        say(f"\nFirst {judged_part} rows")
        predictions = evaluation.predictions
        _record_and_print_values(run, "y", predictions.actual[:n_shown])
        _record_and_print_values(run, "p", predictions.predicted[:n_shown])

    outputs = Outputs.among(run.config)
    if judged_part == "test":
        add_artifact(run, PREDICTIONS_FILE, evaluation.predictions.to_bytes())
    if outputs.save_model:
        saved = SavedModel.of(data, model, parts["train"])
        add_artifact(run, MODEL_FILE, saved.to_bytes())
    if outputs.pictures:
        if model.descent:
            add_artifact(run, "loss.png", _loss_picture(model.descent))
        add_artifact(run, "fit.png", _fit_picture(evaluation))
    return record_scores(run, scores, result_name=f"{judged_part}_mse")


def _record_parts(run: Run, learner: LinearLearner, split: Split) -> Parts:
    """Record the size of each part of the split, and return the parts that have rows."""
    train, valid = learner.split(split.train, run.config["seed"])
    parts = {"train": train, "valid": valid, "test": split.test}
    if "valid_size" not in run.config:  # as in boston_regression, which never validates
        del parts["valid"]
    run.info["split"] = {part: len(rows) for part, rows in parts.items()}
    nonempty = {part: rows for part, rows in parts.items() if len(rows) > 0}
    sizes = [f"{len(rows):,} {part}" for part, rows in nonempty.items()]
    say("Split: " + ", ".join(sizes))
    return nonempty


def _evaluate_and_log(run: Run, data: Dataset, learner: LinearLearner, split: Split) -> Evaluation:
    def log_losses(epoch: int, train_loss: float, valid_loss: float | None) -> None:
        run.log_scalar("train.loss", train_loss, epoch)
        if valid_loss is not None:
            run.log_scalar("valid.loss", valid_loss, epoch)

    logging_learner = replace(learner, on_epoch=log_losses)
    seed = run.config["seed"]
    with ProgressBar("Epochs") as bar:
        return evaluate(data, logging_learner, [split], [seed], Scoring.of(data), progress=bar)


def _record_fit(run: Run, model: LinearFit, epochs: int) -> None:
    if model.initial_loss is not None:
        run.info["initial_loss"] = model.initial_loss
        say(f"Initial loss: {model.initial_loss:.12g}")
    if model.descent:
        _record_descent(run, model.descent, epochs)
    _record_coefficients(run, model)


def _record_descent(run: Run, descent: Descent, epochs: int) -> None:
    run.info["best_epoch"] = descent.best_epoch
    was_validated = bool(descent.valid_loss)
    reason = "lowest validation loss" if was_validated else "last"
    say(f"Kept epoch {descent.best_epoch} of {len(descent.train_loss)} ({reason})")
    if _has_stopped_too_soon(descent, epochs):
        say("The loss was still falling: raise epochs, or use method=lstsq.")


def _has_stopped_too_soon(descent: Descent, epochs: int) -> bool:
    if descent.best_epoch <= LAST_TENTH_STARTS * epochs:
        return False
    losses = descent.train_loss
    last_index = len(losses) - 1
    last_fifth_start = int(LAST_FIFTH_STARTS * last_index)
    return losses[-1] < STILL_FALLING_RATIO * losses[last_fifth_start]


def _record_coefficients(run: Run, model: LinearFit) -> None:
    coefficients = by_name(model.expansion.names, model.line.coefficients)
    run.info["coefficients"] = coefficients
    run.info["intercept"] = model.intercept

    rows: list[tuple[str, object]] = list(coefficients.items())
    if len(rows) > MOST_COEFFICIENTS_SHOWN:
        rows = [*rows[:MOST_COEFFICIENTS_SHOWN], ("...", "")]
    rows.append(("(intercept)", model.intercept))
    say("\nCoefficients\n" + table(rows, indent="  ", right_from=1))


def _scores(evaluation: Evaluation, parts: Parts) -> metrics.Scores:
    """The MSE of each part, and the RMSE and R² of the part that was judged."""
    data = evaluation.data
    predicted = evaluation.last_model.predict(data.X)[:, 0]
    scores: metrics.Scores = {}
    for part, rows in parts.items():
        scores[f"{part}_mse"] = metrics.mse(data.y[rows], predicted[rows], data.weights_of(rows))
    scores["rmse"] = evaluation.scores["rmse"]
    scores["r2"] = evaluation.scores["r2"]
    return scores


def _print_scores(scores: metrics.Scores) -> None:
    rows = []
    for name, value in scores.items():
        text = "-" if value is None else f"{value:.12g}"
        rows.append([name, text])
    say("\nScores\n" + table(rows, indent="  "))


def _record_and_print_values(run: Run, name: str, values: np.ndarray) -> None:
    run.info[f"first_{name}"] = values.tolist()
    cells = "".join(f"{value:8.2f}" for value in values)
    say(f"  {name}{cells}")


def _loss_picture(descent: Descent) -> bytes:
    from experiments.views import figures

    epochs = range(1, len(descent.train_loss) + 1)
    series = {"train.loss": (epochs, descent.train_loss)}
    if descent.valid_loss:
        series["valid.loss"] = (epochs, descent.valid_loss)
    return figures.curves(series, "epoch", "mean squared error", log=True, kept=descent.best_epoch)


def _fit_picture(evaluation: Evaluation) -> bytes:
    """The fitted line if the model has one feature, or else predicted against actual values."""
    from experiments.views import figures

    data = evaluation.data
    expansion = evaluation.last_model.expansion
    X = expansion.apply(data.X[evaluation.rows])
    actual = evaluation.predictions.actual
    predicted = evaluation.predictions.predicted
    n_features = X.shape[1]
    if n_features == 1:
        return figures.fitted_line(X[:, 0], actual, predicted, expansion.names[0], data.target)
    return figures.predicted_against_actual(actual, predicted, data.target)
