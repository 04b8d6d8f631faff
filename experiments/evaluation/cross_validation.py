"""A cross-validated experiment: its shared keys, and the steps of its run."""

import time
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from experiments.config.table_keys import MAX_CLASSES, TableOptions, as_list
from experiments.evaluation import recording, remarks
from experiments.evaluation.baselines import Baselines, against_constant, evaluate_baselines
from experiments.evaluation.estimator_run import save_estimator
from experiments.evaluation.fold_log import FoldLog
from experiments.evaluation.folds import Evaluation, evaluate
from experiments.evaluation.options import CrossValidation, Outputs
from experiments.evaluation.reliance import Reliance, measure_reliance
from experiments.evaluation.scoring import Scoring
from experiments.evaluation.splits import check_split_keys, describe_splits, make_splits
from experiments.evaluation.traps.search import traps_in
from experiments.models.estimators import EstimatorLearner
from experiments.models.learner import Learner
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.target import MOST_NUMERIC_CLASSES
from experiments.tables.training_table import load_table
from experiments.terminal.progress import ProgressBar
from experiments.tracking import Experiment, Run
from mlcore.errors import InputError
from mlcore.params import Params
from mlcore.splits import Split


class TableExperiment(Experiment):
    """An Experiment with config keys for the table, the cross-validation and the given `model`."""

    def __init__(
        self, *args: Any, model: type[Params] = Params, without: Collection[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.add_keys(TableOptions, model, CrossValidation, Outputs, without=without)

        @self.config_hook
        def check_together(config: dict[str, Any], command_name: str, logger: Any) -> None:
            model.among(config)  # refuses values that do not go together
            check_split_keys(TableOptions.among(config), CrossValidation.among(config))
            # An experiment that ships its own table, such as hr_forest, has no `target` key.
            has_own_table = "target" not in config
            needs_table = command_name == self.default_command and not has_own_table
            if needs_table and config["data"] is None:
                raise InputError(
                    "name your table and the column to predict: with data=FILE target=COLUMN"
                )


def cross_validate(
    run: Run, model: Any, data: Dataset | None = None, draws_curves: bool = True
) -> float | None:
    """The mean of `metric` over the folds, for a scikit-learn estimator on the run's table.

    The scores, baselines and warnings are printed and recorded. With `save_model`, the estimator
    is then fitted on all rows, and saved.
    """
    learner = model if isinstance(model, Learner) else EstimatorLearner(model)
    options = CrossValidation.among(run.config)
    if data is None:
        data = _load_table_for(learner, run.config)
    recording.record_data(run, data)

    scoring = Scoring.of(data, options.metric, options.positive)
    splits = make_splits(data, options, run.config["seed"])
    folds = describe_splits(data, splits)
    run.info["folds"] = vars(folds)

    started = time.monotonic()
    evaluation = _evaluate_and_log(run, data, learner, splits, scoring, options)
    seconds_per_fold = (time.monotonic() - started) / len(splits)
    baseline_names = as_list(options.baselines or [])
    baselines = evaluate_baselines(baseline_names, evaluation, learner, seconds_per_fold)
    reliance = None
    # Measuring reliance on a column means refitting the model without it. That is not done for a
    # user's estimator: the user did not ask for extra fits, and it may need every column.
    if options.diagnose and not isinstance(learner, EstimatorLearner):
        reliance = measure_reliance(evaluation, learner, _fold_seeds(run, len(splits)))
    if reliance:
        run.info["reliance"] = {"column": reliance.column, "score_without": reliance.score_without}
    sentences = _remarks(run, evaluation, learner, baselines, reliance)
    result = recording.record_evaluation(run, evaluation, baselines, sentences, draws_curves)

    cautions = list(_cautions(evaluation, learner, options))
    if "constant" in baselines.evaluations:
        constant = baselines.evaluations["constant"]
        cautions += against_constant(evaluation, constant, folds.test_to_train or 0)
    recording.record_warnings(run, cautions)
    if isinstance(learner, EstimatorLearner) and run.config.get("save_model"):
        save_estimator(run, data, learner)
    return result


def _load_table_for(learner: Learner, config: dict[str, Any]) -> Dataset:
    """The config's table. With task=auto, an estimator's own kind decides the task."""
    table = TableOptions.among(config)
    if table.task != "auto" or not isinstance(learner, EstimatorLearner):
        return load_table(table)
    for_learner = TableOptions.among(config, task=learner.task)
    if learner.task == "regression":
        return load_table(for_learner)
    try:
        data = load_table(for_learner)
    except InputError:
        # Loading fails if the target has too many values to be classes. If the reason is that the
        # target is continuous, say so instead.
        _refuse_continuous_target(learner, load_table(table))
        raise
    _refuse_continuous_target(learner, data)
    return data


def _refuse_continuous_target(learner: EstimatorLearner, data: Dataset) -> None:
    """Refuse a target that shows at least two of three signs of being continuous.

    One sign is not enough: real classes can be fractions (0.5, 1.5) or can be many (1 to 26).
    """
    values = np.unique(data.labels if data.labels else data.y)
    if not np.issubdtype(values.dtype, np.number) or len(values) == 2:
        return
    has_fractions = bool((values != values.round()).any())
    are_many = len(values) > MOST_NUMERIC_CLASSES
    seldom_repeat = len(values) > len(data.y) / 2
    n_signs = [has_fractions, are_many, seldom_repeat].count(True)
    if n_signs < 2:
        return
    message = (
        f"{type(learner.estimator).__name__} is a classifier, but the target {data.target!r} is "
        f"continuous: it holds {len(values):,} different numbers. Use a regressor"
    )
    if len(values) <= MAX_CLASSES:
        message += ", or set task=classification if each number is a class"
    raise InputError(message) from None


def _evaluate_and_log(
    run: Run,
    data: Dataset,
    learner: Learner,
    splits: list[Split],
    scoring: Scoring,
    options: CrossValidation,
) -> Evaluation:
    n_folds = len(splits)  # counting the folds of every repeat
    seeds = _fold_seeds(run, n_folds)
    with ProgressBar(f"Fold 1 of {n_folds}") as bar:
        log = FoldLog(run, scoring, n_folds, bar)
        return evaluate(
            data,
            learner,
            splits,
            seeds,
            scoring,
            permute=options.permutation_importance,
            keeps_spread=Outputs.among(run.config).save_model,  # for `predict --interval`
            on_fold=log.add,
            progress=bar,
        )


def _fold_seeds(run: Run, n_folds: int) -> list[str]:
    seed = run.config["seed"]
    return [f"{seed}/fold {number}" for number in range(1, n_folds + 1)]


def _remarks(
    run: Run,
    evaluation: Evaluation,
    learner: Learner,
    baselines: Baselines,
    reliance: Reliance | None,
) -> list[str]:
    """The sentences that stand under the scores."""
    sentences = [*baselines.notes, *remarks.on_pooled_scores(evaluation)]
    if reliance:
        sentences.append(reliance.sentence(evaluation))
    if "linear" in baselines.evaluations:
        linear = baselines.evaluations["linear"]
        sentences += remarks.on_linear_baseline(evaluation, linear, learner, run.config)
    return sentences + remarks.on_positive_class(evaluation, run.config)


def _cautions(
    evaluation: Evaluation, learner: Learner, options: CrossValidation
) -> Iterator[Caution]:
    """The warnings about the table and the learner."""
    yield from evaluation.data.cautions
    yield from traps_in(evaluation, options)
    if learner.reweighting:
        message = f"{learner.reweighting} shifts the probabilities, so they are not the true risks"
        yield Caution("probabilities", columns=[], message=message)
