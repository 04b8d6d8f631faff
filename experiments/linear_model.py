"""Cross-validated ridge or logistic regression on any table: with data=FILE target=COLUMN."""

from experiments.config.table_keys import TableOptions
from experiments.evaluation import TableExperiment, cross_validate
from experiments.evaluation.coefficients import record_final_model
from experiments.models.linear import PenalisedLearner, PenalisedOptions
from experiments.tables.training_table import load_table
from experiments.tracking import Run

ex = TableExperiment(model=PenalisedOptions)


@ex.automain
def main(l2: float, _run: Run, sparse: bool = True) -> float | None:
    data = load_table(TableOptions.among(_run.config))
    learner = PenalisedLearner(l2, sparse)
    result = cross_validate(_run, learner, data)
    record_final_model(_run, data, learner)
    return result
