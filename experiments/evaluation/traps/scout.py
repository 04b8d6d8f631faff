"""A small forest on a sample of the rows, which shows quickly how much a suspicion matters."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from experiments.evaluation.options import CrossValidation
from experiments.evaluation.splits import make_splits
from experiments.models.forests import ForestLearner
from experiments.tables.dataset import Dataset
from mlcore import metrics
from mlcore.forest.params import ForestParams
from mlcore.seeding import generator

SEED = "scout"  # not the run's seed, so that every run on a table gets the same warnings
MOST_ROWS = 3000
FEWEST_SAMPLED_GROUPS = 30
N_FOLDS = 3
FOREST = ForestParams(n_trees=15, min_size=3, n_jobs=1)


class Scouted(NamedTuple):
    """What the small forest said of the rows that were held out."""

    rows: np.ndarray  # ascending
    actual: np.ndarray
    outputs: np.ndarray  # (n_rows, n_classes), or (n_rows, 1) in regression
    importances: np.ndarray  # (n_features,)

    @property
    def has_classes(self) -> bool:
        return self.outputs.shape[1] > 1

    def on(self, rows: np.ndarray) -> Self:
        """The same results, for only those of the held-out rows that are in `rows`."""
        is_kept = np.isin(self.rows, rows)
        return self._replace(
            rows=self.rows[is_kept], actual=self.actual[is_kept], outputs=self.outputs[is_kept]
        )

    def scores(self) -> metrics.Scores:
        if self.has_classes:
            return metrics.classification_scores(self.actual, self.outputs)
        return metrics.regression_scores(self.actual, self.outputs[:, 0])


def scout(data: Dataset) -> Scouted:
    """The small forest's held-out outputs, on splits that respect the data's groups and times.

    Each fit learns from two thirds of the rows, whether the split is into folds or by time. So the
    scores from different kinds of split can be compared.
    """
    if data.times is None:
        options = CrossValidation(n_folds=N_FOLDS)
    else:
        options = CrossValidation(holdout=1 / N_FOLDS)
    learner = ForestLearner(FOREST)
    tested = []
    outputs = []
    importances = []
    for split in make_splits(data, options, SEED):
        model = learner.fit(data, split.train, SEED)
        tested.append(split.test)
        outputs.append(model.predict(data.X[split.test]))
        importances.append(model.forest.importances)
    rows = np.concatenate(tested)
    order = np.argsort(rows)
    return Scouted(
        rows=rows[order],
        actual=data.y[rows[order]],
        outputs=np.concatenate(outputs)[order],
        importances=np.mean(importances, axis=0),
    )


def sample_rows(data: Dataset) -> np.ndarray:
    """At most MOST_ROWS rows for the small forest, in ascending order.

    If the table has groups, whole groups are drawn, and then thinned if they have too many rows.
    """
    rows = data.training_table_rows
    if len(rows) <= MOST_ROWS:
        return rows
    random = generator(SEED, "sample")
    if data.groups is not None:
        groups = random.permutation(np.unique(data.groups))
        n_groups_for_enough_rows = len(groups) * MOST_ROWS // len(rows)
        n_groups = max(FEWEST_SAMPLED_GROUPS, n_groups_for_enough_rows)
        rows = rows[np.isin(data.groups, groups[:n_groups])]
    sampled = random.permutation(rows)[:MOST_ROWS]
    return np.sort(sampled)


def unweighted_part(data: Dataset, rows: np.ndarray) -> Dataset:
    return replace(data.take(rows), weights=None)
