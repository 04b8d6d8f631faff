"""A cross-validated experiment: its shared keys, and the steps of its run."""

import time
from collections.abc import Collection, Iterator
from typing import Any

from experiments.config.table_keys import TableOptions, as_list
from experiments.evaluation import recording
from experiments.evaluation.baselines import against_constant, evaluate_baselines
from experiments.evaluation.folds import Fold, evaluate
from experiments.evaluation.leaks import groups_in, leaks_in
from experiments.evaluation.options import CrossValidation, Outputs
from experiments.evaluation.scoring import Scoring
from experiments.evaluation.splits import check_split_keys, describe_splits, make_splits
from experiments.models.estimators import EstimatorLearner
from experiments.models.learner import Learner
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.training_table import load_table
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from experiments.tracking import Experiment, Run
from experiments.views.text import score
from mlcore.errors import InputError
from mlcore.params import Params

MOST_FOLDS_SHOWN = 10


class TableExperiment(Experiment):
    """An Experiment with the keys for reading a table and cross-validating on it, and those of a `model`."""

    def __init__(
        self, *args: Any, model: type[Params] = Params, without: Collection[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        # Saving a user's own model would take pickle, and loading that can run code.
        unsaved = ["save_model"] if model is Params else []
        self.add_keys(TableOptions, model, CrossValidation, Outputs, without=[*without, *unsaved])

        @self.config_hook
        def check_together(config: dict[str, Any], command_name: str, logger: Any) -> None:
            model.among(config)
            check_split_keys(TableOptions.among(config), CrossValidation.among(config))
            # One that leaves out `target` has a table of its own.
            if (
                command_name == self.default_command
                and config["data"] is None
                and "target" in config
            ):
                raise InputError(
                    "name your table and the column to predict: with data=FILE target=COLUMN"
                )


def cross_validate(
    run: Run, model: Any, data: Dataset | None = None, draws_curves: bool = True
) -> float | None:
    """Score a scikit-learn estimator on the run's table, print and record it all, and return the mean of `metric`."""
    learner = model if isinstance(model, Learner) else EstimatorLearner(model)
    options, table, seed = (
        CrossValidation.among(run.config),
        TableOptions.among(run.config),
        run.config["seed"],
    )
    if table.task == "auto" and isinstance(learner, EstimatorLearner):
        table = TableOptions.among(run.config, task=learner.task)
    data = data or load_table(table)
    recording.record_data(run, data)
    scoring, splits = (
        Scoring.of(data, options.metric, options.positive),
        make_splits(data, options, seed),
    )
    folds = describe_splits(data, splits)
    run.info["folds"] = vars(folds)
    shown, number, started = (
        list(dict.fromkeys([*scoring.names[:2], scoring.metric])),
        1,
        time.monotonic(),
    )

    def log(fold: Fold) -> None:
        nonlocal number
        for name, value in fold.scores.items():
            if value is not None:
                run.log_scalar(f"fold.{name}", value, number)
        bar.hide()
        if number == 1:
            say("\nfold" + "".join(f"{name:>{max(12, len(name) + 2)}}" for name in shown))
        if number <= MOST_FOLDS_SHOWN:
            say(
                f"{number:>4}"
                + "".join(f"{score(fold.scores[name]):>{max(12, len(name) + 2)}}" for name in shown)
            )
        elif number == len(splits):
            say(f"  and {number - MOST_FOLDS_SHOWN:,} more")
        number += 1
        bar.description = f"Fold {number} of {len(splits)}"

    seeds = [f"{seed}/fold {i}" for i in range(1, len(splits) + 1)]
    with ProgressBar(f"Fold 1 of {len(splits)}") as bar:
        evaluation = evaluate(
            data, learner, splits, seeds, scoring, options.permutation_importance, log, bar
        )
    names, seconds = as_list(options.baselines or []), (time.monotonic() - started) / len(splits)
    baselines, notes = evaluate_baselines(names, evaluation, learner, seconds)
    result = recording.record_evaluation(run, evaluation, baselines, notes, draws_curves)
    cautions = list(_cautions(data, learner))
    if "constant" in baselines:
        cautions += against_constant(evaluation, baselines["constant"], folds.test_to_train or 0)
    recording.record_warnings(run, cautions)
    return result


def _cautions(data: Dataset, learner: Learner) -> Iterator[Caution]:
    yield from leaks_in(data)
    if data.groups is None and not data.n_test_rows:
        yield from groups_in(data)
    if data.times is None and not data.n_test_rows and (dates := data.date_columns):
        fix = f"to test on what comes later, set time={dates[0]!r}"
        yield Caution(
            "time", dates, f"{dates[0]} holds dates, and random folds train on the future; {fix}"
        )
    yield from recording.duplicates_in(
        data, "across folds and flatter the scores; drop_duplicates=True removes them"
    )
    if key := learner.reweighting:
        yield Caution(
            "probabilities", [], f"{key} shifts the probabilities, so they are not the true risks"
        )
