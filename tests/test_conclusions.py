"""The corrected score of a sweep's winner, and the test of its lead."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.model_selection import KFold

from experiments.analysis import optimism
from experiments.analysis.conclusion import conclude
from experiments.analysis.ranking import Outcome, rank
from experiments.analysis.significance import Group, compare_groups, holm
from experiments.store.predictions import PREDICTIONS_FILE, Predictions
from experiments.store.records import Record
from mlcore import RandomForestClassifier


@dataclass
class Made(Record):
    """A run's record, from its held-out predictions."""

    held_out: Predictions
    source = source_digests = None

    def metrics(self):
        hits, fold = self.held_out.actual == self.held_out.predicted, self.held_out.fold
        return {
            "fold.accuracy": {
                "steps": range(5),
                "values": [hits[fold == i].mean() for i in range(5)],
            }
        }

    def artifact(self, name):
        return self.held_out.to_bytes()


def cross_validated(X, y, setting, seed):
    fold, probabilities = np.empty(len(y), int), np.empty((len(y), 2))
    for i, (train, test) in enumerate(KFold(5, shuffle=True, random_state=seed).split(X)):
        forest = RandomForestClassifier(
            3, max_depth=3, n_jobs=1, random_state=100 * setting + 10 * seed + i
        )
        fold[test], probabilities[test] = i, forest.fit(X[train], y[train]).predict_proba(X[test])
    held_out = Predictions(
        [0, 1], np.arange(len(y)), fold, y, probabilities.argmax(1), probabilities, np.empty(0)
    )
    run = {"experiment": {"name": "noise"}, "status": "COMPLETED", "artifacts": [PREDICTIONS_FILE]}
    run |= {"result": (held_out.predicted == y).mean()}
    run |= {"meta": {"sweep": {"id": "", "trial": "", "keys": ["setting"]}}}
    info = {
        "result_name": "accuracy",
        "data": {"sha256": "x"},
        "folds": {"count": 5, "sha256": str(seed)},
    }
    return Made(f"{setting}/{seed}", run, {"setting": setting}, info, held_out)


def sweep_on_noise(random, n_settings, seeds):
    X, y = random.normal(size=(120, 6)), random.integers(2, size=120)
    runs = {
        run.id: run
        for run in (cross_validated(X, y, i, seed) for i in range(n_settings) for seed in seeds)
    }
    (ranking,) = rank(map(Outcome.of, runs.values()))
    return ranking[0]["mean"], conclude(ranking, runs.get)


def test_on_noise_the_corrected_interval_holds_chance():
    random = np.random.default_rng(0)
    winners, found = zip(*(sweep_on_noise(random, 12, [0]) for _ in range(100)), strict=True)
    corrected = [each["corrected"] for each in found]
    held = np.mean([each["low"] <= 0.5 <= each["high"] for each in corrected])
    print(np.mean(winners), np.mean([each["score"] for each in corrected]), held)
    assert np.mean(winners) > 0.55 and np.mean(
        [each["score"] for each in corrected]
    ) == pytest.approx(0.5, abs=0.015)
    assert held >= 0.92
    # The rows left out are 44 or so, whose accuracy has a 95% interval of ±0.15.
    assert np.mean([each["high"] - each["low"] for each in corrected]) < 0.31


@pytest.mark.parametrize("seeds", [[0], [0, 1, 2]])
def test_settings_that_differ_only_in_their_randomness_are_rarely_called_different(
    seeds, monkeypatch
):
    monkeypatch.setattr(optimism, "MOST_DRAWS", 5)  # the corrected score is not looked at
    random = np.random.default_rng(0)
    calls = [
        sweep_on_noise(random, 2, seeds)[1]["comparisons"][0]["significant"] for _ in range(150)
    ]
    print(np.mean(calls))
    assert np.mean(calls) <= 0.06


def test_seeds_are_pooled_and_a_repeated_run_adds_nothing():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(120, 6)), random.integers(2, size=120)
    a, b = ([cross_validated(X, y, setting, seed) for seed in (0, 1, 2)] for setting in (0, 1))
    (test,) = compare_groups(Group("a", a), [Group("b", [*b[::-1], b[0]])], "accuracy")
    scores = [
        [value for run in runs for value in run.metrics()["fold.accuracy"]["values"]]
        for runs in (b, a)
    ]
    assert test["t"] == pytest.approx(stats.ttest_rel(*scores).statistic / np.sqrt(1 + 15 / 4))


def test_holms_correction_gives_the_usual_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_groups_are_drawn_whole():
    random, groups = np.random.default_rng(0), np.arange(1000) // 50
    rows, actual, nothing = np.arange(1000), np.zeros(1000), np.empty((1000, 0))
    errors = random.normal(size=20)[groups]
    widths = []
    for given in (groups, np.empty(0)):
        found = optimism.bias_corrected(
            [[Predictions(None, rows, rows, actual, errors, nothing, given)]], "mse"
        )
        widths.append(found.high - found.low)
    assert widths[0] > 4 * widths[1]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_scores_of_drawn_rows_equal_scikit_learns(n_classes):
    random = np.random.default_rng(0)
    counts, rows = random.integers(3, size=(1, 80)), np.arange(80)
    shares = random.integers(1, 5, size=(80, n_classes))
    own = random.exponential(size=80)
    p, weights = shares / shares.sum(axis=1, keepdims=True), {"sample_weight": counts[0] * own}
    y, said = (
        (random.integers(n_classes, size=80), p.argmax(1))
        if n_classes
        else random.normal(size=(2, 80))
    )
    if n_classes:
        one_hot, ranked = (y, p[:, 1]) if n_classes == 2 else (np.eye(3)[y], p)
        wanted = {
            "accuracy": sk.accuracy_score(y, said, **weights),
            "kappa": sk.cohen_kappa_score(y, said, **weights),
        }
        wanted |= {
            "log_loss": sk.log_loss(y, p, **weights),
            "brier": sk.brier_score_loss(y, ranked, **weights),
        }
        wanted |= {"roc_auc": sk.roc_auc_score(one_hot, ranked, **weights)}
        wanted |= {"average_precision": sk.average_precision_score(one_hot, ranked, **weights)}
    else:
        peers = {"r2": sk.r2_score, "mse": sk.mean_squared_error, "mae": sk.mean_absolute_error}
        wanted = {
            name: peer(y, said, **weights)
            for name, peer in (peers | {"rmse": sk.root_mean_squared_error}).items()
        }
    held_out = Predictions(
        list(range(n_classes)) or None, rows, rows, y, said, p, np.empty(0), weight=own
    )
    assert {
        name: optimism._scores(held_out, name, rows, counts)[0] for name in wanted
    } == pytest.approx(wanted)
