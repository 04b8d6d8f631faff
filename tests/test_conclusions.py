"""Ranking settings, the corrected score of the winner, and the test of its lead.

The best of many scores is partly luck. The correction for that is a bootstrap: each "draw" is a
sample of the held-out rows, with replacement.
"""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.model_selection import KFold

from experiments.analysis import optimism
from experiments.analysis.comparisons import RunGroup, compare_groups
from experiments.analysis.conclusion import conclude
from experiments.analysis.drawn_scores import scores_by_draw
from experiments.analysis.ranking import Outcome, rank
from experiments.store.predictions import PREDICTIONS_FILE, Predictions
from experiments.store.records import Record
from experiments.store.score import Score
from experiments.views.rankings import conclusion_lines, setting_label
from mlcore import RandomForestClassifier

N_FOLDS = 5
NO_GROUPS = np.empty(0)


@dataclass
class InMemoryRecord(Record):
    """A run's record whose metrics and artifact come from `held_out`, not from a store."""

    held_out: Predictions
    source = None
    source_digests = None

    def accuracies(self):
        is_correct = self.held_out.actual == self.held_out.predicted
        return [is_correct[self.held_out.fold == fold].mean() for fold in range(N_FOLDS)]

    def metrics(self):
        return {"fold.accuracy": {"steps": range(N_FOLDS), "values": self.accuracies()}}

    def artifact(self, name):
        return self.held_out.to_bytes()


def noise(random):
    X = random.normal(size=(120, 6))
    y = random.integers(2, size=120)
    return X, y


def held_out_predictions(X, y, setting, seed):
    fold_of_row = np.empty(len(y), int)
    probabilities = np.empty((len(y), 2))
    splits = KFold(N_FOLDS, shuffle=True, random_state=seed).split(X)
    for fold, (train, test) in enumerate(splits):
        forest_seed = 100 * setting + 10 * seed + fold  # settings differ in nothing else
        forest = RandomForestClassifier(n_trees=3, max_depth=3, n_jobs=1, random_state=forest_seed)
        probabilities[test] = forest.fit(X[train], y[train]).predict_proba(X[test])
        fold_of_row[test] = fold
    predicted = probabilities.argmax(axis=1)
    rows = np.arange(len(y))
    labels = [0, 1]
    return Predictions(labels, rows, fold_of_row, y, predicted, probabilities, NO_GROUPS)


def cross_validated(X, y, setting, seed):
    held_out = held_out_predictions(X, y, setting, seed)
    run = {
        "experiment": {"name": "noise"},
        "status": "COMPLETED",
        "artifacts": [PREDICTIONS_FILE],
        "result": (held_out.predicted == y).mean(),
        "meta": {"sweep": {"id": "", "trial": "", "keys": ["setting"]}},
    }
    info = {
        "result_name": "accuracy",
        "data": {"sha256": "x"},
        "folds": {"count": N_FOLDS, "sha256": str(seed)},
    }
    run_id = f"{setting}/{seed}"
    config = {"setting": setting}
    return InMemoryRecord(run_id, run, config, info, held_out)


def conclusion_on_noise(random, n_settings, seeds):
    X, y = noise(random)
    runs = []
    for setting in range(n_settings):
        runs += [cross_validated(X, y, setting, seed) for seed in seeds]
    runs_by_id = {run.id: run for run in runs}
    (ranking,) = rank(map(Outcome.of, runs))
    return conclude(ranking, runs_by_id.get, setting_label)


def ranking_of(results_by_name, score_name):
    """The ranking of named settings, given one result per seed. None marks a failed run."""
    score = Score(score_name)
    outcomes = []
    for name, results in results_by_name.items():
        for result in results:
            outcomes.append(Outcome({"name": name}, run_id=1, score=score, result=result))
    (ranking,) = rank(outcomes)
    return ranking


def names_in(ranking):
    return [setting.parameters["name"] for setting in ranking]


@pytest.mark.parametrize(
    ("score_name", "order"),
    [("loss", ["zero", "steady", "skewed"]), ("accuracy", ["skewed", "steady", "zero"])],
)
def test_settings_rank_by_their_mean_in_their_scores_direction(score_name, order):
    results = {"skewed": [1.0, 2.0, 6.0], "zero": [0.0] * 3, "steady": [2.5] * 3}
    assert names_in(ranking_of(results, score_name)) == order


def test_a_setting_has_the_mean_and_sd_of_its_seeds():
    results = [1.0, 2.0, 6.0]
    (setting,) = ranking_of({"skewed": results}, "loss")
    assert setting.mean == 3
    assert setting.sd == pytest.approx(np.std(results, ddof=1))


def test_a_setting_that_failed_on_some_seed_comes_last():
    ranking = ranking_of({"flaky": [0.1, None], "poor": [9.0, 9.0]}, "loss")
    assert names_in(ranking) == ["poor", "flaky"]


def test_on_noise_the_corrected_interval_covers_an_accuracy_of_one_half():
    random = np.random.default_rng(0)
    conclusions = [conclusion_on_noise(random, n_settings=12, seeds=[0]) for _ in range(100)]
    corrected = [conclusion.corrected for conclusion in conclusions]
    mean_of_winners = np.mean([conclusion.best.mean for conclusion in conclusions])
    mean_corrected = np.mean([each.score for each in corrected])
    coverage = np.mean([each.low <= 0.5 <= each.high for each in corrected])
    print(mean_of_winners, mean_corrected, coverage)  # the manual quotes these
    assert mean_of_winners > 0.55
    assert mean_corrected == pytest.approx(0.5, abs=0.015)
    assert coverage >= 0.92
    # A draw leaves out about 44 of the 120 rows. An accuracy on 44 rows has a 95% interval of
    # ±0.15, which is 0.3 wide.
    mean_width = np.mean([each.high - each.low for each in corrected])
    assert mean_width < 0.31


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]])
def test_settings_that_differ_only_in_randomness_are_rarely_called_different(seeds, monkeypatch):
    monkeypatch.setattr(optimism, "MOST_DRAWS", 5)  # the corrected score is not looked at
    random = np.random.default_rng(0)
    conclusions = [conclusion_on_noise(random, n_settings=2, seeds=seeds) for _ in range(150)]
    false_positive_rate = np.mean([each.comparisons[0].is_significant for each in conclusions])
    assert false_positive_rate <= 0.06


def test_seeds_are_pooled_and_a_repeated_run_adds_nothing():
    X, y = noise(np.random.default_rng(1))
    before = [cross_validated(X, y, setting=0, seed=seed) for seed in (0, 1, 2)]
    after = [cross_validated(X, y, setting=1, seed=seed) for seed in (0, 1, 2)]
    shuffled_with_a_repeat = RunGroup("after", [*reversed(after), after[0]])
    (comparison,) = compare_groups(
        RunGroup("before", before), [shuffled_with_a_repeat], Score("accuracy")
    )
    plain = stats.ttest_rel(
        np.ravel([run.accuracies() for run in after]),
        np.ravel([run.accuracies() for run in before]),
    )
    n_pooled_folds = len(before) * N_FOLDS
    test_to_train_ratio = 1 / (N_FOLDS - 1)
    # The folds share training rows, so the plain t-test underestimates the variance.
    variance_correction = 1 + n_pooled_folds * test_to_train_ratio
    assert comparison.test.t == pytest.approx(plain.statistic / np.sqrt(variance_correction))


def test_groups_are_drawn_whole():
    rows = np.arange(1000)
    groups = rows // 50
    error_of_group = np.random.default_rng(0).normal(size=20)
    by_row = Predictions(
        labels=None,
        row=rows,
        fold=rows,
        actual=np.zeros(1000),
        predicted=error_of_group[groups],
        probabilities=np.empty((1000, 0)),
        group=NO_GROUPS,
    )
    by_group = by_row._replace(group=groups)

    def width_of_interval(predictions):
        one_setting_with_one_seed = [[predictions]]
        corrected = optimism.bias_corrected(one_setting_with_one_seed, "mse")
        return corrected.high - corrected.low

    # A group's 50 rows share one error, so the interval should be about √50 times as wide.
    assert width_of_interval(by_group) > 4 * width_of_interval(by_row)


N_HELD_OUT = 80


def one_draw(random):
    """Two arrays: how often each row was drawn, and each row's own weight."""
    counts = random.integers(3, size=N_HELD_OUT)
    own_weights = random.exponential(size=N_HELD_OUT)
    return counts, own_weights


def score_in_draw(predictions, metric, counts):
    counts_by_draw = counts[None, :]
    (score,) = scores_by_draw(predictions, metric, units=predictions.row, counts=counts_by_draw)
    return score


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_scores_of_drawn_rows_equal_scikit_learns(n_classes):
    random = np.random.default_rng(0)
    counts, own_weights = one_draw(random)
    votes = random.integers(1, 5, size=(N_HELD_OUT, n_classes))
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    y = random.integers(n_classes, size=N_HELD_OUT)
    # scikit-learn wants one column per class, but only the positive one if there are two classes.
    if n_classes == 2:
        y_true = y
        y_score = probabilities[:, 1]
    else:
        y_true = np.eye(n_classes)[y]
        y_score = probabilities
    weights = counts * own_weights
    expected = {
        "accuracy": sk.accuracy_score(y, predicted, sample_weight=weights),
        "kappa": sk.cohen_kappa_score(y, predicted, sample_weight=weights),
        "log_loss": sk.log_loss(y, probabilities, sample_weight=weights),
        "brier": sk.brier_score_loss(y, y_score, sample_weight=weights),
        "roc_auc": sk.roc_auc_score(y_true, y_score, sample_weight=weights),
        "average_precision": sk.average_precision_score(y_true, y_score, sample_weight=weights),
    }
    rows = np.arange(N_HELD_OUT)
    held_out = Predictions(
        labels=list(range(n_classes)),
        row=rows,
        fold=rows,
        actual=y,
        predicted=predicted,
        probabilities=probabilities,
        group=NO_GROUPS,
        weight=own_weights,
    )
    found = {metric: score_in_draw(held_out, metric, counts) for metric in expected}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("r2", sk.r2_score),
        ("mse", sk.mean_squared_error),
        ("mae", sk.mean_absolute_error),
        ("rmse", sk.root_mean_squared_error),
    ],
)
def test_regression_scores_of_drawn_rows_equal_scikit_learns(metric, peer):
    random = np.random.default_rng(0)
    counts, own_weights = one_draw(random)
    y, predicted = random.normal(size=(2, N_HELD_OUT))
    rows = np.arange(N_HELD_OUT)
    held_out = Predictions(
        labels=None,
        row=rows,
        fold=rows,
        actual=y,
        predicted=predicted,
        probabilities=np.empty((N_HELD_OUT, 0)),
        group=NO_GROUPS,
        weight=own_weights,
    )
    expected = peer(y, predicted, sample_weight=counts * own_weights)
    assert score_in_draw(held_out, metric, counts) == pytest.approx(expected)


# A gain of 1e-9 does not show in the printed digits, so it needs no explanation.
@pytest.mark.parametrize(("gain", "is_explained"), [(0.01, True), (1e-9, False), (-0.01, False)])
def test_a_corrected_score_visibly_better_than_the_raw_one_is_explained(gain, is_explained):
    conclusion = conclusion_on_noise(np.random.default_rng(0), n_settings=6, seeds=[0])
    corrected = replace(conclusion.corrected, score=conclusion.best.mean + gain)
    lines = conclusion_lines(replace(conclusion, corrected=corrected))
    assert any("is no gain: it pools rows" in line for line in lines) == is_explained
