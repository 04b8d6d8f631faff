"""Cross-validated ridge or logistic regression on any table: with data=FILE target=COLUMN."""

from experiments.config.table_keys import TableOptions
from experiments.evaluation import TableExperiment, cross_validate
from experiments.evaluation.coefficients import record_final_model
from experiments.models.linear import PenalisedLearner
from experiments.tables.training_table import load_table
from experiments.tracking import Run
from mlcore.linear.model import Penalty

ex = TableExperiment(model=Penalty)


@ex.automain
def main(l2: float, _run: Run) -> float | None:
    data = load_table(TableOptions.among(_run.config))
    learner = PenalisedLearner(l2)
    result = cross_validate(_run, learner, data)
    record_final_model(_run, data, learner)
    return result
