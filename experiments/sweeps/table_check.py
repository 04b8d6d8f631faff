"""Reading a plan's tables before its trials, which would otherwise all fail alike."""

from typing import Any

from experiments.config.table_keys import TableOptions
from experiments.evaluation.scoring import Scoring
from experiments.tables.training_table import load_table


class TableCheck:
    """Loads each distinct table once, so that a wrong file, column or metric raises early.

    `checks_metric` is for our own models only: a user's model settles the task by itself.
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
