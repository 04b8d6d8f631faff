"""The run of the articles' regressions: one split, and the error on each part of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from experiments.evaluation.folds import evaluate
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
from mlcore.splits import Split


def run_regression(
    run: Run, data: Dataset, learner: LinearLearner, split: Split, n_shown: int = 0
) -> float | None:
    """Returns the test MSE, or the training MSE with no test rows. `n_shown` of the predictions are printed."""
    seed, outputs = run.config["seed"], Outputs.among(run.config)
    train, valid = learner.split(split.train, seed)
    parts = {
        "train": train,
        **({"valid": valid} if "valid_size" in run.config else {}),
        "test": split.test,
    }
    run.info["split"] = {part: len(rows) for part, rows in parts.items()}
    parts = {part: rows for part, rows in parts.items() if len(rows)}
    say("Split: " + ", ".join(f"{len(rows):,} {part}" for part, rows in parts.items()))
    judged = "test" if "test" in parts else "train"

    def log(epoch: int, train_loss: float, valid_loss: float | None) -> None:
        for name, loss in (("train.loss", train_loss), ("valid.loss", valid_loss)):
            if loss is not None:
                run.log_scalar(name, loss, epoch)

    splits = [Split(split.train, parts[judged])]
    with ProgressBar("Epochs") as bar:
        evaluation = evaluate(
            data, replace(learner, on_epoch=log), splits, [seed], Scoring.of(data), progress=bar
        )
    model, actual, predicted = (
        evaluation.last_model,
        data.y[evaluation.rows],
        evaluation.predictions.predicted,
    )
    _record_fit(run, model, learner.options.epochs)
    everywhere = model.predict(data.X)[:, 0]
    scores: Any = {
        f"{part}_mse": metrics.mse(data.y[rows], everywhere[rows], data.weights_of(rows))
        for part, rows in parts.items()
    }
    scores |= {name: evaluation.scores[name] for name in ("rmse", "r2")}
    say(
        "\nScores\n"
        + table([[name, "-" if v is None else f"{v:.12g}"] for name, v in scores.items()], "  ")
    )
    if n_shown:
        say(f"\nFirst {judged} rows")
        for name, values in (("y", actual[:n_shown]), ("p", predicted[:n_shown])):
            run.info[f"first_{name}"] = values.tolist()
            say(f"  {name}" + "".join(f"{value:8.2f}" for value in values))
    if judged == "test":
        add_artifact(run, PREDICTIONS_FILE, evaluation.predictions.to_bytes())
    if outputs.save_model:
        add_artifact(run, MODEL_FILE, SavedModel.of(data, model, train).to_bytes())
    if outputs.pictures:
        _add_pictures(run, model, data, evaluation.rows, predicted)
    return record_scores(run, scores, f"{judged}_mse")


def _record_fit(run: Run, model: LinearFit, epochs: int) -> None:
    if model.initial_loss is not None:
        run.info["initial_loss"] = model.initial_loss
        say(f"Initial loss: {model.initial_loss:.12g}")
    if descent := model.descent:
        run.info["best_epoch"], losses = descent.best_epoch, descent.train_loss
        reason = "lowest validation loss" if descent.valid_loss else "last"
        say(f"Kept epoch {descent.best_epoch} of {len(losses)} ({reason})")
        if (
            descent.best_epoch > 0.9 * epochs
            and losses[-1] < 0.99 * losses[int(0.8 * (len(losses) - 1))]
        ):
            say("The loss was still falling: raise epochs, or use method=lstsq.")
    coefficients = by_name(model.expansion.names, model.line.coefficients)
    run.info |= {"coefficients": coefficients, "intercept": model.line[1]}
    shown = [*list(coefficients.items())[:15], *[("...", "")] * (len(coefficients) > 15)]
    say("\nCoefficients\n" + table([*shown, ("(intercept)", model.line[1])], "  ", right_from=1))


def _add_pictures(
    run: Run, model: LinearFit, data: Dataset, rows: np.ndarray, predicted: np.ndarray
) -> None:
    from experiments.views import figures

    if descent := model.descent:
        losses = {"train.loss": descent.train_loss, "valid.loss": descent.valid_loss}
        series = {
            name: (range(1, len(values) + 1), values) for name, values in losses.items() if values
        }
        add_artifact(
            run,
            "loss.png",
            figures.curves(
                series, "epoch", "mean squared error", log=True, kept=descent.best_epoch
            ),
        )
    if (X := model.expansion.apply(data.X[rows])).shape[1] == 1:
        picture = figures.fitted_line(
            X[:, 0], data.y[rows], predicted, model.expansion.names[0], data.target
        )
    else:
        picture = figures.predicted_against_actual(data.y[rows], predicted, data.target)
    add_artifact(run, "fit.png", picture)
