"""Reading a plan's tables in advance, so that a bad table does not fail every trial in turn."""

from typing import Any

from experiments.config.table_keys import TableOptions
from experiments.evaluation.scoring import Scoring
from experiments.tables.training_table import load_table


class TableCheck:
    """Loads each distinct table once, so that a wrong file, column or metric raises early.

    Set `checks_metric` only for the built-in models. Which metrics are valid depends on the task
    (classification or regression), and a user's model decides its own task.
    """

    def __init__(self, checks_metric: bool) -> None:
        self._checks_metric = checks_metric
        self._checked: set[str] = set()

    def check(self, config: dict[str, Any]) -> None:
        if not config.get("data") or "target" not in config:
            return
        options = TableOptions.among(config)
        metric = config.get("metric", "auto")
        positive = config.get("positive")
        check_key = repr([options, metric, positive])
        if check_key in self._checked:
            return
        self._checked.add(check_key)
        data = load_table(options)
        if self._checks_metric:
            Scoring.of(data, metric, positive)
