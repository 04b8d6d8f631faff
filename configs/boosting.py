"""scikit-learn's gradient boosting on any table.

It is scored on the same folds and against the same baselines as our own experiments, and its runs
are recorded in the same way.
"""

from sklearn.ensemble import HistGradientBoostingClassifier

from experiments.evaluation import TableExperiment, cross_validate

ex = TableExperiment()  # brings data, target, n_folds, group and the other shared keys


@ex.config
def config():
    lr = 0.1  # the learning rate


@ex.automain
def main(lr, _run):
    return cross_validate(_run, HistGradientBoostingClassifier(learning_rate=lr))
