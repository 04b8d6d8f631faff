"""The forest's predictions against a naive walk of one row at a time."""

import naive_tree
import numpy as np
import pytest

from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.tree.ranks import rank_table

N_TRAINING_ROWS = 600
N_NEW_ROWS = 300


def put_on_thresholds(rows, forest):
    """Pair each row with a branch, and put the row exactly on that branch's threshold.

    Such a row checks that a value equal to the threshold goes left.
    """
    nodes = forest.nodes
    is_branch = nodes["feature"] >= 0  # a leaf's feature is negative
    is_finite_branch = is_branch & np.isfinite(nodes["threshold"])
    for row, branch in zip(rows, nodes[is_finite_branch], strict=False):
        row[branch["feature"]] = branch["threshold"]


@pytest.mark.parametrize("n_classes", [None, 3])
# A small leaf receives only a few of the rows, and a large leaf receives many at once.
@pytest.mark.parametrize("min_size", [3, 100])
def test_prediction_equals_walking_each_row_down(n_classes, min_size):
    random = np.random.default_rng(1)
    X = random.normal(size=(N_TRAINING_ROWS + N_NEW_ROWS, 4))
    X[random.random(X.shape) < 0.1] = np.nan
    is_regression = n_classes is None
    n_target_values = 50 if is_regression else n_classes
    y = random.integers(n_target_values, size=N_TRAINING_ROWS)
    labels = None if is_regression else list(range(n_classes))
    table = rank_table(X[:N_TRAINING_ROWS])
    params = ForestParams(n_trees=5, min_size=min_size)
    forest = Training(table, y, labels, params, seed=1).fit()
    put_on_thresholds(X[N_TRAINING_ROWS:], forest)

    expected = [naive_tree.predict_row(forest, row).tolist() for row in X]
    assert predict_forest(forest, X).tolist() == expected
