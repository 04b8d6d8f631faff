"""The run of a forest experiment: cross-validate, then fit one last forest on all rows."""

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
from experiments.views.text import score
from mlcore.metrics import correlation


def run_forest(run: Run, data: Dataset, draws_curves: bool = True) -> float | None:
    options, outputs = ForestOptions.among(run.config), Outputs.among(run.config)
    correlations = data.correlations or _correlations_with_target(data)
    run.info["correlations"] = dict(correlations)
    run.info["correlation_ranking"] = sorted(
        correlations, key=lambda name: -abs(correlations[name] or 0)
    )
    if options.backend == "sklearn":
        return cross_validate(run, SklearnForestLearner(options), data, draws_curves)
    learner = ForestLearner(options)
    result = cross_validate(run, learner, data, draws_curves)
    has_oob = (
        options.oob and data.groups is None and data.times is None
    )  # a row's own group or future is in the bag
    if not (has_oob or outputs.pictures or outputs.save_model):
        return result
    with ProgressBar("Final model") as bar:
        model = learner.fit(data, data.own_rows, f"{run.config['seed']}/final", bar)
    if has_oob and model.training:
        validation = CrossValidation.among(run.config)
        scoring = Scoring.of(data, validation.metric, validation.positive)
        outputs_out_of_bag = model.training.out_of_bag(model.forest)
        scores, n_left_out = model.training.out_of_bag_scores(
            outputs_out_of_bag, scoring.positive or 0
        )
        run.info["oob"] = {"scores": scores, "rows_left_out": n_left_out}
        run.info["scores"][f"oob_{scoring.metric}"] = scores.get(scoring.metric)
        left_out = f" (without {n_left_out:,} rows that every tree drew)" if n_left_out else ""
        say(f"Out-of-bag {scoring.metric}: {score(scores.get(scoring.metric))}{left_out}")
    if outputs.pictures:
        add_artifact(run, "tree.txt", describe_top(model.forest, data).encode())
    if outputs.save_model:
        add_artifact(run, MODEL_FILE, SavedModel.of(data, model, data.own_rows).to_bytes())
    return result


def _correlations_with_target(data: Dataset) -> dict[str, float | None]:
    """Of the number columns, where the target is a number or one of two classes."""
    if data.labels and len(data.labels) > 2:
        return {}
    y = data.y.astype(float)
    return {
        c.name: correlation(data.X[:, i], y) for i, c in enumerate(data.columns) if not c.categories
    }
