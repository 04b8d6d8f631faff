"""The run of a forest experiment: cross-validate, then fit one last forest on all rows."""

from experiments.config.names import counted
from experiments.evaluation.cross_validation import cross_validate
from experiments.evaluation.options import CrossValidation, Outputs
from experiments.evaluation.recording import add_artifact
from experiments.evaluation.scoring import Scoring
from experiments.models.forests import ForestLearner, ForestOptions, SklearnForestLearner
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.models.tree_text import describe_top
from experiments.tables.dataset import Dataset
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.text import format_score
from mlcore.forest.fitting import Training
from mlcore.forest.model import Forest
from mlcore.forest.out_of_bag import predict_out_of_bag, score_out_of_bag
from mlcore.metrics import correlation


def run_forest(run: Run, data: Dataset, draws_score_pictures: bool = True) -> float | None:
    """The mean of the run's `metric` over the folds."""
    options = ForestOptions.among(run.config)
    _record_correlations(run, data)
    if options.backend == "sklearn":
        return cross_validate(run, SklearnForestLearner(options), data, draws_score_pictures)
    learner = ForestLearner(options)
    result = cross_validate(run, learner, data, draws_score_pictures)
    # With groups or times, an out-of-bag score would be too good: the trees that left a row
    # out were still trained on that row's group, or on its future.
    wants_oob = options.oob and data.groups is None and data.times is None
    _record_final_forest(run, data, learner, wants_oob)
    return result


def _record_final_forest(run: Run, data: Dataset, learner: ForestLearner, wants_oob: bool) -> None:
    outputs = Outputs.among(run.config)
    if not (wants_oob or outputs.pictures or outputs.save_model):
        return
    seed = run.config["seed"]
    with ProgressBar("Final model") as bar:
        model = learner.fit(data, data.training_table_rows, f"{seed}/final", bar)
    if wants_oob and model.training:  # `training` is None only in a model loaded from a file
        _record_out_of_bag(run, data, model.forest, model.training)
    if outputs.pictures:
        add_artifact(run, "tree.txt", describe_top(model.forest, data).encode())
    if outputs.save_model:
        saved = SavedModel.of(data, model, data.training_table_rows)
        add_artifact(run, MODEL_FILE, saved.to_bytes())


def _record_out_of_bag(run: Run, data: Dataset, forest: Forest, training: Training) -> None:
    options = CrossValidation.among(run.config)
    scoring = Scoring.of(data, options.metric, options.positive)
    outputs = predict_out_of_bag(training, forest)
    positive_class = 0 if scoring.positive is None else scoring.positive  # unused in regression
    scores, n_unscored = score_out_of_bag(training, outputs, positive_class)
    value = scores.get(scoring.metric)
    run.info["oob"] = {"scores": scores, "rows_left_out": n_unscored}
    run.info["scores"][f"oob_{scoring.metric}"] = value

    line = f"Out-of-bag {scoring.metric}: {format_score(value)}"
    if n_unscored:
        line += f" (without {counted(n_unscored, 'row')} that every tree drew)"
    say(line)


def _record_correlations(run: Run, data: Dataset) -> None:
    """Record each column's correlation with the target, and the columns ranked strongest first."""
    correlations = data.correlations
    if not correlations:
        correlations = _correlations_with_target(data)
    strengths = {name: abs(value or 0) for name, value in correlations.items()}
    run.info["correlations"] = dict(correlations)
    run.info["correlation_ranking"] = sorted(strengths, key=lambda name: -strengths[name])


def _correlations_with_target(data: Dataset) -> dict[str, float | None]:
    """Each number column's correlation with the target; empty with more than two classes."""
    if data.labels and len(data.labels) > 2:
        return {}
    y = data.y.astype(float)
    correlations = {}
    for feature, column in enumerate(data.columns):
        if not column.categories:
            correlations[column.name] = correlation(data.X[:, feature], y)
    return correlations
