"""A cross-validated random forest on any table: with data=FILE target=COLUMN."""

from experiments.config.table_keys import TableOptions
from experiments.evaluation import TableExperiment
from experiments.evaluation.forest_run import run_forest
from experiments.models.forests import ForestOptions
from experiments.tables.training_table import load_table
from experiments.tracking import Run

ex = TableExperiment(model=ForestOptions)


@ex.automain
def main(_run: Run) -> float | None:
    data = load_table(TableOptions.among(_run.config))
    return run_forest(_run, data)
