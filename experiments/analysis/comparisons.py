"""Is the difference between runs real?

Runs that have folds are compared fold by fold, with a paired test. Runs without folds are compared
over their seeds. Runs with the same config, seed included, are called repeats.
"""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from experiments.analysis.grouping import by_seed, grouped, seed_of
from experiments.analysis.ranking import Seed
from experiments.analysis.scored_data import ScoredData, representatives_by_data
from experiments.analysis.units import count_groups
from experiments.store.fields import Folds
from experiments.store.predictions import Predictions
from experiments.store.records import DamagedRecord, Points, Record, RunId
from experiments.store.score import Score
from mlcore.significance import (
    LEVEL,
    NO_DIFFERENCE,
    ROUNDING,
    TTest,
    corrected_t_test,
    has_spread,
    holm,
    samples_needed,
    welch_test,
)

NADEAU_BENGIO = "nadeau-bengio"
WELCH = "welch"
# These are groups of rows (the config key `group`). A test needs two groups to measure a spread.
# The limit is just under 2, since the effective number of groups is a float with rounding errors.
FEWEST_GROUPS_TO_TEST = 1.999

# These scores move in steps, since each row is either right or wrong.
_SCORES_OF_COUNTS = (
    "accuracy",
    "balanced_accuracy",
    "kappa",
    "precision",
    "recall",
    "specificity",
    "f1",
    "g_mean",
)
_KEYS_THAT_SET_FOLDS = (
    "seed",
    "n_folds",
    "stratify",
    "group",
    "time",
    "holdout",
    "repeats",  # the number of cross-validations within one run
    "test_data",
)


@dataclass(frozen=True)
class RunGroup:
    """Runs that are pooled, such as one setting's seeds."""

    name: str
    runs: Sequence[Record]
    # If true, the runs count as one setting even where their configs differ, as in a log folder.
    is_one_setting: bool = False

    def divide_by_seed(self, runs: Sequence[Record]) -> list[list[Record]]:
        """The given runs, divided into lists of runs that share a setting and a seed."""
        if self.is_one_setting:
            return list(grouped(runs, seed_of).values())
        return by_seed(runs)

    def seeds(self, value_of: Callable[[Record], float | None]) -> list[Seed]:
        """A `Seed` for each set of repeats. Runs whose value is None are left out."""
        seeds = []
        for repeats in self.divide_by_seed(self.runs):
            values = {run.id: value_of(run) for run in repeats}
            known = {run_id: value for run_id, value in values.items() if value is not None}
            if known:
                seeds.append(Seed(runs=list(known), results=list(known.values())))
        return seeds


class Obstacle(Enum):
    """What keeps two groups of runs from being tested."""

    NOT_COMPLETED = auto()
    NO_FOLDS = auto()
    OTHER_WEIGHTS = auto()
    OTHER_ROWS = auto()
    OTHER_FOLDS = auto()
    TOO_FEW_FOLDS = auto()
    # With the next two, the folds are paired and the difference in score is known:
    NO_SPREAD = auto()
    TOO_FEW_GROUPS = auto()
    # The rest apply only to runs without folds:
    NO_SCORE = auto()
    DIVERGED = auto()
    ONE_SEED = auto()
    SEEDS_CHANGE_NOTHING = auto()


@dataclass(frozen=True)
class Untested:
    obstacle: Obstacle
    run_id: RunId | None = None  # the run at fault, if a single run is
    status: str | None = None  # of the run at fault
    keys: list[str] = field(default_factory=list)  # the config keys that may be the cause


@dataclass(frozen=True)
class Comparison:
    """A group's score minus the baseline's. It has a `test`, or else says why it is `untested`."""

    name: str
    first_run: RunId
    baseline_name: str
    baseline_first_run: RunId
    score: Score
    method: str | None = None  # the name of the test that applies, if any does
    difference: float | None = None  # None if the runs cannot be compared
    untested: Untested | None = None
    test: TTest | None = None
    n_folds: int = 0
    p_adjusted: float = 1.0  # by Holm's correction, over `n_tested` comparisons
    n_tested: int = 1
    is_over_seeds: bool = False  # true if the runs have no folds to pair
    by_seed: tuple[list[float], list[float]] | None = None  # the baseline's scores, and the group's

    @property
    def seeds_needed(self) -> float | None:
        """How many seeds each group would need to show the difference.

        None if there was no test over seeds, or if the difference is significant already.
        """
        if self.by_seed is None or self.test is None or self.is_significant:
            return None
        baseline_scores, other_scores = self.by_seed
        needed = samples_needed(baseline_scores, other_scores, LEVEL / self.n_tested)
        n_seeds_so_far = min(len(baseline_scores), len(other_scores))
        return max(needed, n_seeds_so_far + 1)

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class _Partition:
    """One way of dividing the rows into folds, with a group's score in each fold."""

    record: Record  # the first run that used it
    folds: Folds
    scores: Points

    @cached_property
    def predictions(self) -> Predictions | None:
        """The run's held-out predictions; None if missing, damaged or without groups of rows."""
        try:
            predictions = Predictions.of(self.record)
        except DamagedRecord:
            return None
        if predictions is None or len(predictions.group) == 0:
            return None
        return predictions


def compare_groups(
    baseline: RunGroup, others: Iterable[RunGroup], score: Score
) -> list[Comparison]:
    """Each of `others` against the baseline, with Holm's correction over those that are tested."""
    baseline_partitions = _partitions(baseline, score)
    comparisons = [_compare(baseline, baseline_partitions, other, score) for other in others]
    return _with_holms_correction(comparisons)


def _with_holms_correction(comparisons: list[Comparison]) -> list[Comparison]:
    p_values = [comparison.test.p_value for comparison in comparisons if comparison.test]
    adjusted = iter(holm(p_values))
    corrected = []
    for comparison in comparisons:
        if comparison.test:
            comparison = replace(comparison, p_adjusted=next(adjusted), n_tested=len(p_values))
        corrected.append(comparison)
    return corrected


def _compare(
    baseline: RunGroup, baseline_partitions: dict[str, _Partition], other: RunGroup, score: Score
) -> Comparison:
    comparison = Comparison(
        name=other.name,
        first_run=other.runs[0].id,
        baseline_name=baseline.name,
        baseline_first_run=baseline.runs[0].id,
        score=score,
    )
    all_runs = [*baseline.runs, *other.runs]
    if not any(run.folds for run in all_runs):
        return _over_seeds(replace(comparison, is_over_seeds=True), baseline, other)
    pairs = _matching(baseline_partitions, _partitions(other, score))
    baseline_scores = []
    differences = []
    for of_baseline, of_other in pairs:
        folds = [fold for fold in of_baseline.scores if fold in of_other.scores]
        baseline_scores += [of_baseline.scores[fold] for fold in folds]
        differences += [of_other.scores[fold] - of_baseline.scores[fold] for fold in folds]
    if len(differences) < 2:
        if not pairs:
            why_unpaired = _why_unpaired(baseline.runs[0], other.runs[0])
            if why_unpaired:
                return replace(comparison, untested=why_unpaired)
        return replace(comparison, untested=_too_few_folds(baseline.runs[0]))

    paired = replace(
        comparison,
        method=NADEAU_BENGIO,
        difference=statistics.fmean(differences),
        n_folds=len(differences),
    )
    rounding_error = ROUNDING * max(map(abs, baseline_scores))
    if max(map(abs, differences)) <= rounding_error:
        return replace(paired, difference=0.0, test=NO_DIFFERENCE)
    partitions = [of_baseline for of_baseline, _ in pairs]
    test_to_train = max(
        _test_to_train(of_baseline.folds, of_other.folds) for of_baseline, of_other in pairs
    )
    half_a_row = _half_a_row(score, partitions[0].record, test_to_train)
    if not has_spread(differences, resolution=max(rounding_error, half_a_row)):
        return replace(paired, untested=Untested(Obstacle.NO_SPREAD))
    test = _t_test(differences, test_to_train, partitions)
    if test is None:
        return replace(paired, untested=Untested(Obstacle.TOO_FEW_GROUPS))
    return replace(paired, test=test)


def _too_few_folds(record: Record) -> Untested:
    keys_that_limit_folds = ("time", "test_data")
    keys = [key for key in keys_that_limit_folds if record.config.get(key) is not None]
    return Untested(Obstacle.TOO_FEW_FOLDS, keys=keys)


def _over_seeds(comparison: Comparison, baseline: RunGroup, other: RunGroup) -> Comparison:
    score = comparison.score
    untested = _why_not_over_seeds([*baseline.runs, *other.runs], score)
    if untested:
        return replace(comparison, untested=untested)
    baseline_scores = [seed.result for seed in baseline.seeds(lambda run: run.score(score))]
    other_scores = [seed.result for seed in other.seeds(lambda run: run.score(score))]
    difference = statistics.fmean(other_scores) - statistics.fmean(baseline_scores)
    comparison = replace(comparison, difference=difference, by_seed=(baseline_scores, other_scores))
    if min(len(baseline_scores), len(other_scores)) < 2:
        return replace(comparison, untested=Untested(Obstacle.ONE_SEED))
    if not has_spread(baseline_scores) and not has_spread(other_scores):
        return replace(comparison, untested=Untested(Obstacle.SEEDS_CHANGE_NOTHING))
    return replace(comparison, method=WELCH, test=welch_test(baseline_scores, other_scores))


def _why_not_over_seeds(runs: list[Record], score: Score) -> Untested | None:
    """Why the runs cannot be tested over their seeds; None if they can.

    A run that went wrong prevents the test, since leaving it out would flatter its group.
    """
    for run in runs:
        if run.failure:
            return Untested(Obstacle.NOT_COMPLETED, run.id, run.status)
        if not run.has_score(score):
            return Untested(Obstacle.NO_SCORE, run.id)
        if run.score(score) is None:
            return Untested(Obstacle.DIVERGED, run.id)
    representatives = representatives_by_data(ScoredData.of(run) for run in runs if run.data)
    distinct_tables = set(representatives.values())
    if len(distinct_tables) > 1:
        return Untested(Obstacle.OTHER_ROWS)
    return None


def _half_a_row(score: Score, record: Record, test_to_train: float) -> float:
    """What half a test row is worth in a fold's score; 0 for a continuous score such as the MSE.

    An accuracy counts whole rows, so gains that lie within half a row of each other are the same
    gain. For example, 2 more correct rows out of 20 is the same gain as 2 more out of 21.
    """
    n_rows = record.data.rows if record.data else 0
    if score.name not in _SCORES_OF_COUNTS or not n_rows:
        return 0
    n_test_rows = n_rows * test_to_train / (1 + test_to_train)
    return 0.5 / n_test_rows


def _t_test(
    differences: list[float], test_to_train: float, partitions: list[_Partition]
) -> TTest | None:
    """The corrected t-test, which allows for grouped rows; None if the groups are too few."""
    first = partitions[0]
    if first.record.config.get("group") is None:
        return corrected_t_test(differences, test_to_train)

    held_out = [partition.predictions for partition in partitions if partition.predictions]
    if len(held_out) == len(partitions):
        groups = count_groups(held_out)
        n_groups = groups.total
        n_in_other_folds = n_groups - groups.per_fold
        do_folds_test_the_same_groups = n_in_other_folds <= ROUNDING * n_groups
        if do_folds_test_the_same_groups:
            return None
        # A hold-out may never test its largest groups, so its test sets may share a few small ones.
        # The test-to-train ratio shows that overlap only if it counts groups instead of rows.
        test_to_train_in_groups = groups.per_fold / n_in_other_folds
        test_to_train = max(test_to_train, test_to_train_in_groups)
    else:
        # Without predictions the groups cannot be counted. Assume the fewest: one group per fold.
        n_cross_validations = first.record.config.get("repeats", 1)
        n_groups = first.folds.count / n_cross_validations
    if n_groups < FEWEST_GROUPS_TO_TEST:
        return None
    return corrected_t_test(differences, test_to_train, n_groups)


def _partitions(group: RunGroup, score: Score) -> dict[str, _Partition]:
    """The partitions that the completed runs used, by their digests.

    Runs on the very same folds count once, with their mean, so that a rerun adds no evidence.
    """
    completed = [run for run in group.runs if not run.failure]
    by_folds = grouped(completed, lambda run: run.folds.sha256 if run.folds else None)
    partitions = {}
    for alike in by_folds.values():
        first = alike[0]
        if first.folds:
            poolable = [run for run in alike if _can_pair(first, run)]
            repeats_by_seed = group.divide_by_seed(poolable)
            scores_by_seed = [_scores_of_seed(repeats, score) for repeats in repeats_by_seed]
            scores = _mean_by_fold(scores_by_seed)
            partitions[first.folds.sha256] = _Partition(first, first.folds, scores)
    return partitions


def _scores_of_seed(repeats: list[Record], score: Score) -> Points:
    return _mean_by_fold([run.score_by_fold(score) for run in repeats])


def _mean_by_fold(score_sets: list[Points]) -> Points:
    """The mean score in each fold that all the sets have. Each set maps folds to scores."""
    if not score_sets:
        return {}
    shared_folds = [fold for fold in score_sets[0] if all(fold in scores for scores in score_sets)]
    return {fold: statistics.fmean(scores[fold] for scores in score_sets) for fold in shared_folds}


def _matching(
    ours: dict[str, _Partition], theirs: dict[str, _Partition]
) -> list[tuple[_Partition, _Partition]]:
    """The pairs of partitions, ours and theirs, that divide the same rows into the same folds."""
    pairs = [(ours[digest], theirs[digest]) for digest in ours if digest in theirs]
    return [(a, b) for a, b in pairs if _can_pair(a.record, b.record)]


def _test_to_train(a: Folds, b: Folds) -> float:
    """The ratio of test rows to training rows. If neither run recorded it, k-fold is assumed."""
    recorded = a.test_to_train or b.test_to_train
    if recorded:
        return recorded
    return 1 / (a.count - 1)


def _can_pair(a: Record, b: Record) -> bool:
    return _why_unpaired(a, b) is None


def _why_unpaired(a: Record, b: Record) -> Untested | None:
    """Why two runs cannot be paired; None if they have the same rows, target and folds."""
    for record in (a, b):
        if record.status != "COMPLETED":
            return Untested(Obstacle.NOT_COMPLETED, record.id, record.status)
    if not a.folds or not a.data:
        return Untested(Obstacle.NO_FOLDS, a.id)
    if not b.folds or not b.data:
        return Untested(Obstacle.NO_FOLDS, b.id)

    has_same_data = a.data.sha256 == b.data.sha256
    target_digest = a.folds.target_sha256  # older runs have none
    has_same_target = bool(target_digest) and target_digest == b.folds.target_sha256
    if not has_same_data and not has_same_target:
        if a.config.get("weights") != b.config.get("weights"):
            return Untested(Obstacle.OTHER_WEIGHTS)
        # `drop_duplicates` may be the cause, since the features decide which rows it drops.
        keys = ["drop_duplicates"] if a.config.get("drop_duplicates") else []
        return Untested(Obstacle.OTHER_ROWS, keys=keys)

    if a.folds.count != b.folds.count or a.folds.sha256 != b.folds.sha256:
        shared_keys = [key for key in _KEYS_THAT_SET_FOLDS if key in a.config and key in b.config]
        keys = [key for key in shared_keys if a.config[key] != b.config[key]]
        return Untested(Obstacle.OTHER_FOLDS, keys=keys)
    return None
