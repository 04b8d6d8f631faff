"""Predicting and scoring each training row by the trees that did not draw it."""

import numpy as np

from mlcore.arrays import weights_of
from mlcore.forest.fitting import Training
from mlcore.forest.model import Forest
from mlcore.forest.predicting import average, sum_outputs
from mlcore.metrics import Scores, classification_scores, regression_scores


def predict_out_of_bag(training: Training, forest: Forest) -> np.ndarray:
    """(n_rows, n_columns): each training row's prediction by the trees that did not draw it.

    A row that every tree drew has NaN. The samples are not kept, so they are drawn again.
    """
    rows = training.rows
    sums = np.zeros((len(rows), forest.n_columns))
    n_votes = np.zeros(len(rows))
    for tree in range(forest.n_trees):
        counts = training.draw_counts(tree)
        unseen = np.flatnonzero(counts[rows] == 0)
        if len(unseen):
            X = training.table.values[rows[unseen]]
            only_this_tree = range(tree, tree + 1)
            sums[unseen] += sum_outputs(forest, X, only_this_tree, training.params.n_jobs)
            n_votes[unseen] += 1
    with np.errstate(invalid="ignore"):  # a row without votes gets 0 / 0, which is NaN
        return average(sums, n_votes[:, None], training.n_targets)


def score_out_of_bag(
    training: Training, outputs: np.ndarray, positive: int = 1
) -> tuple[Scores, int]:
    """The scores of a single target's out-of-bag outputs, and the number of unscored rows.

    A row is unscored if every tree drew it, since it then has no out-of-bag prediction.
    If there are two classes, `positive` is the index of the class that counts as positive.
    """
    has_votes = ~np.isnan(outputs[:, 0])
    n_unscored = int(np.count_nonzero(~has_votes))
    rows = training.rows[has_votes]
    weights = weights_of(training.weights, rows)
    has_no_weight = weights is not None and not weights.any()
    if len(rows) == 0 or has_no_weight:
        return {}, n_unscored

    actual = training.y[rows]
    if training.labels is None:
        scores = regression_scores(actual, outputs[has_votes, 0], weights)
    else:
        scores = classification_scores(actual, outputs[has_votes], positive, weights=weights)
    return scores, n_unscored
