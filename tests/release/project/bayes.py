"""A user's own estimator, on our folds."""

from sklearn.naive_bayes import GaussianNB

from experiments.evaluation import TableExperiment, cross_validate

ex = TableExperiment()
ex.add_config(smoothing=0.01)


@ex.automain
def main(smoothing, _run):
    return cross_validate(_run, GaussianNB(var_smoothing=smoothing))
