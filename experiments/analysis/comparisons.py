"""Is the difference between cross-validated runs real? Their folds are paired, and tested."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from experiments.analysis.grouping import grouped
from experiments.store.fields import Folds
from experiments.store.records import Points, Record, RunId
from experiments.store.score import Score
from mlcore.significance import LEVEL, PairedTest, corrected_t_test, holm

_KEYS_THAT_SET_FOLDS = (
    "seed",
    "n_folds",
    "stratify",
    "group",
    "time",
    "holdout",
    "repeats",
    "test_data",
)


@dataclass(frozen=True)
class Group:
    """Runs that are pooled, such as one setting's seeds."""

    name: str
    runs: Sequence[Record]


class Obstacle(Enum):
    """What keeps two runs from being paired."""

    NOT_COMPLETED = auto()
    NO_FOLDS = auto()
    OTHER_WEIGHTS = auto()
    OTHER_ROWS = auto()
    OTHER_FOLDS = auto()
    TOO_FEW_FOLDS = auto()


@dataclass(frozen=True)
class Unpaired:
    obstacle: Obstacle
    run_id: RunId | None = None  # the run at fault, if it is one of the two
    status: str | None = None  # that run's
    keys: list[str] = field(default_factory=list)  # of the config, which may be the cause


@dataclass(frozen=True)
class Comparison:
    """A group's score minus the baseline's. It has a `test`, or else says why it is `unpaired`."""

    name: str
    first_run: RunId
    baseline_name: str
    baseline_first_run: RunId
    score: Score
    unpaired: Unpaired | None = None
    test: PairedTest | None = None
    n_folds: int = 0
    p_adjusted: float = 1.0  # by Holm's correction, over `n_tested` comparisons
    n_tested: int = 1

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted < LEVEL


@dataclass(frozen=True)
class _Partition:
    """One way of dividing the rows into folds, with a group's score in each fold."""

    record: Record  # the first run that used it
    folds: Folds
    scores: Points


def compare_groups(baseline: Group, others: Iterable[Group], score: Score) -> list[Comparison]:
    """Each of `others` against the baseline, with Holm's correction over those that are tested."""
    baseline_partitions = _partitions(baseline.runs, score)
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
    baseline: Group, baseline_partitions: dict[str, _Partition], other: Group, score: Score
) -> Comparison:
    comparison = Comparison(
        name=other.name,
        first_run=other.runs[0].id,
        baseline_name=baseline.name,
        baseline_first_run=baseline.runs[0].id,
        score=score,
    )
    pairs = _matching(baseline_partitions, _partitions(other.runs, score))
    differences = []
    for before, after in pairs:
        folds = [fold for fold in before.scores if fold in after.scores]
        differences += [after.scores[fold] - before.scores[fold] for fold in folds]
    if len(differences) < 2:
        unpaired = None if pairs else _why_unpaired(baseline.runs[0], other.runs[0])
        if unpaired is None:
            unpaired = Unpaired(Obstacle.TOO_FEW_FOLDS)
        return replace(comparison, unpaired=unpaired)
    test_to_train = max(_test_to_train(before.folds, after.folds) for before, after in pairs)
    test = corrected_t_test(differences, test_to_train)
    return replace(comparison, test=test, n_folds=len(differences))


def _partitions(runs: Sequence[Record], score: Score) -> dict[str, _Partition]:
    """The partitions that the completed runs used, by their digests.

    Runs on the very same folds count once, with their mean, so that a rerun adds no evidence.
    """
    completed = [run for run in runs if not run.failure]
    by_folds = grouped(completed, lambda run: run.folds.sha256 if run.folds else None)
    partitions = {}
    for alike in by_folds.values():
        first = alike[0]
        if first.folds:
            poolable = [run for run in alike if not _why_unpaired(first, run)]
            scores = _mean_by_fold([run.score_by_fold(score) for run in poolable])
            partitions[first.folds.sha256] = _Partition(first, first.folds, scores)
    return partitions


def _mean_by_fold(runs: list[Points]) -> Points:
    """The mean over the runs, in each fold that all of them have scored."""
    if not runs:
        return {}
    shared_folds = [fold for fold in runs[0] if all(fold in run for run in runs)]
    return {fold: statistics.fmean(run[fold] for run in runs) for fold in shared_folds}


def _matching(
    ours: dict[str, _Partition], theirs: dict[str, _Partition]
) -> list[tuple[_Partition, _Partition]]:
    pairs = [(ours[digest], theirs[digest]) for digest in ours if digest in theirs]
    return [(a, b) for a, b in pairs if not _why_unpaired(a.record, b.record)]


def _test_to_train(a: Folds, b: Folds) -> float:
    """The ratio of test rows to training rows. Where it is not on record, the folds are k-fold."""
    recorded = a.test_to_train or b.test_to_train
    if recorded:
        return recorded
    return 1 / (a.count - 1)


def _why_unpaired(a: Record, b: Record) -> Unpaired | None:
    """None if the runs have the same rows, target and folds, whatever their features."""
    for record in (a, b):
        if record.status != "COMPLETED":
            return Unpaired(Obstacle.NOT_COMPLETED, record.id, record.status)
    if not a.folds or not a.data:
        return Unpaired(Obstacle.NO_FOLDS, a.id)
    if not b.folds or not b.data:
        return Unpaired(Obstacle.NO_FOLDS, b.id)

    has_same_data = a.data.sha256 == b.data.sha256
    target_digest = a.folds.target_sha256  # older runs have none
    has_same_target = bool(target_digest) and target_digest == b.folds.target_sha256
    if not has_same_data and not has_same_target:
        if a.config.get("weights") != b.config.get("weights"):
            return Unpaired(Obstacle.OTHER_WEIGHTS)
        # Which rows are duplicates depends on the features.
        keys = ["drop_duplicates"] if a.config.get("drop_duplicates") else []
        return Unpaired(Obstacle.OTHER_ROWS, keys=keys)

    if a.folds.count != b.folds.count or a.folds.sha256 != b.folds.sha256:
        shared_keys = [key for key in _KEYS_THAT_SET_FOLDS if key in a.config and key in b.config]
        keys = [key for key in shared_keys if a.config[key] != b.config[key]]
        return Unpaired(Obstacle.OTHER_FOLDS, keys=keys)
    return None
