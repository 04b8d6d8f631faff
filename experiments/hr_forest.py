"""Who will leave the company? The random forest of "Swift & Machine Learning" \
(Lucas Farris, 2017)."""

from experiments.articles.data import load_hr
from experiments.config.table_keys import TableOptions
from experiments.evaluation import TableExperiment
from experiments.evaluation.forest_run import run_forest
from experiments.models.forests import ForestOptions
from experiments.tracking import Run
from mlcore.metrics import CLASSIFICATION_SCORES
from mlcore.rules import one_of

ex = TableExperiment(
    model=ForestOptions,
    without=["target", "task", "drop", "categorical", "header", "positive"],
    rules={"metric": one_of(*CLASSIFICATION_SCORES)},
)


@ex.config
def config() -> None:
    n_trees = 10
    max_depth = 10
    min_size = 50
    sample_size = 0.1
    n_folds = 10
    stratify = False
    oob = False
    baselines = ["constant"]
    diagnose = False
    drop_duplicates = True
    metric = "accuracy"  # the score whose fold mean is the result
    features = "article"  # article (the article's four), all (all nine), or a list of names
    data = None  # your own copy of the HR table; the shipped one if None


@ex.named_config
def published() -> None:
    """The author's split rule and majority vote, which give the article's 0.883."""
    gini = "unweighted"
    voting = "hard"


@ex.named_config
def balanced() -> None:
    """The balanced forest of Chen, Liaw and Breiman."""
    balanced = True


@ex.named_config
def weighted() -> None:
    """Chen, Liaw and Breiman's weighted forest, with classes weighted by inverse frequency."""
    class_weight = "balanced"


@ex.named_config
def best() -> None:
    """All nine features and 100 fully grown trees, without duplicate rows."""
    features = "all"
    n_trees = 100
    max_depth = None
    min_size = 1
    sample_size = 1.0


@ex.automain
def main(_run: Run) -> float | None:
    data = load_hr(TableOptions.among(_run.config))
    return run_forest(_run, data, draws_score_pictures=False)
