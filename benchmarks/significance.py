"""How often `compare` finds a significant difference between equally good settings.

It also measures how often the confidence interval of the best setting covers the true score.

python -m benchmarks.significance [N_TABLES]
"""

import statistics
import sys

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.nulls import (
    N_FEATURES,
    NULLS,
    Design,
    Learner,
    more_features,
    own_errors,
    own_feature,
    runs_on_a_new_table,
)
from experiments.analysis.comparisons import RunGroup, compare_groups
from experiments.analysis.conclusion import conclude
from experiments.analysis.ranking import Outcome, rank
from experiments.store.score import Score

N_TABLES = 500
METRICS = ("mse", "accuracy")

DESIGNS = {
    "2 folds, 41 rows": Design(n_folds=2, n_rows=41),
    "3 folds, 41 rows": Design(n_folds=3, n_rows=41),
    "10 folds": Design(n_folds=10),
    "2 folds, 5 repeats": Design(n_folds=2, repeats=5),
    "5 folds, 3 seeds": Design(n_seeds=3),
    "Hold-out, 10 repeats": Design(holdout=0.2, repeats=10),
    "5 groups, 2 folds, 10 repeats": Design(n_groups=5, n_folds=2, repeats=10),
    "12 groups, 3 folds, 10 repeats": Design(n_groups=12, n_folds=3, repeats=10),
    "12 groups, 5 folds, 10 repeats": Design(n_groups=12, repeats=10),
    "12 uneven groups, 5 folds, 5 seeds": Design(n_groups=12, has_uneven_groups=True, n_seeds=5),
    "12 uneven groups, hold-out, 10 repeats": Design(
        n_groups=12, has_uneven_groups=True, holdout=0.2, repeats=10
    ),
    "30 groups, 10 folds, 3 repeats": Design(n_groups=30, n_folds=10, repeats=3),
    "Time, AR 0, 5 folds": Design(autocorrelation=0),
    "Time, AR 0.9, 2 folds": Design(autocorrelation=0.9, n_folds=2),
    "Time, AR 0.9, 3 folds": Design(autocorrelation=0.9, n_folds=3),
    "Time, AR 0.9, 5 folds, 3 seeds": Design(autocorrelation=0.9, n_seeds=3),
    "Time, AR 0.9, 10 folds": Design(autocorrelation=0.9, n_folds=10),
    "Time, AR 0.9, hold-out": Design(autocorrelation=0.9, holdout=0.2),
    "Time, AR 0.9, 30 groups, 5 folds": Design(autocorrelation=0.9, n_groups=30),
}


def share_called_different(design: Design, learner: Learner, metric: str, n_tables: int) -> float:
    """The share of the tables on which two settings differ significantly."""
    random = np.random.default_rng(0)
    n_called = 0
    for _ in range(n_tables):
        first, second = runs_on_a_new_table(design, learner, metric, n_settings=2, random=random)
        rival = RunGroup("second", second)
        (comparison,) = compare_groups(RunGroup("first", first), [rival], Score(metric))
        if comparison.is_significant:
            n_called += 1
    return n_called / n_tables


def coverage(design: Design, learner: Learner, metric: str, n_tables: int) -> float | None:
    """The share of the winners' intervals that cover the true score; None without intervals.

    The settings are equally good, so the true score is the mean of all settings on all tables.
    """
    random = np.random.default_rng(0)
    n_settings = N_FEATURES  # each setting uses one feature of its own
    mean_scores = []
    intervals = []
    for _ in range(n_tables):
        runs_by_setting = runs_on_a_new_table(
            design, learner, metric, n_settings=n_settings, random=random
        )
        runs_by_id = {}
        for runs in runs_by_setting:
            for run in runs:
                runs_by_id[run.id] = run
        outcomes = [Outcome.of(run) for run in runs_by_id.values()]
        (ranking,) = rank(outcomes)
        mean_scores += [setting.mean for setting in ranking]
        conclusion = conclude(ranking, read=runs_by_id.__getitem__, name_of=str)
        winners_interval = conclusion.corrected
        if winners_interval:
            intervals.append(winners_interval)
    if not intervals:
        return None
    truth = statistics.fmean(mean_scores)
    covering = [interval for interval in intervals if interval.low <= truth <= interval.high]
    return len(covering) / len(intervals)


def _row(design: Design, n_tables: int) -> list[str]:
    """The cells for the highest share of false differences, the power, and the lowest coverage."""
    false_shares = []
    coverages = []
    for metric in METRICS:
        for learner in NULLS:
            false_shares.append(share_called_different(design, learner, metric, n_tables))
        for learner in (own_feature, own_errors):
            coverages.append(coverage(design, learner, metric, n_tables))
    power = share_called_different(design, more_features, "mse", n_tables)
    measured = [share for share in coverages if share is not None]
    lowest_coverage = f"{min(measured):.0%}" if measured else "no interval"
    return [f"{max(false_shares):.1%}", f"{power:.0%}", lowest_coverage]


def main(n_tables: int = N_TABLES) -> None:
    rows = ([name, *_row(design, n_tables)] for name, design in DESIGNS.items())
    print_table(["Splits", "False differences", "Real ones found", "Interval holds"], rows)


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:]]
    main(*numbers)
