"""The rows that `predict --flagged` outputs, collected block by block and sorted at the end."""

from itertools import compress
from typing import Any

import numpy as np

from experiments.commands.predicting.scorer import Scorer
from experiments.models.answers import Answers
from experiments.tables.table import Block
from experiments.views.scored_rows import rows_extended


class FlaggedRows:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._rows: list[list[Any]] = []
        self._risks: list[float] = []

    def add(self, block: Block, answers: Answers) -> None:
        positive = self._scorer.saved.positive
        is_flagged = answers.predicted == positive
        if not is_flagged.any():
            return
        flagged = answers.take(is_flagged)  # only these are explained, which is the slow step
        input_rows = compress(block.rows(), is_flagged)  # the rows where `is_flagged` is True
        self._rows += rows_extended(input_rows, self._scorer.columns(flagged))
        self._risks += flagged.outputs[:, positive].tolist()

    def riskiest_first(self) -> list[list[Any]]:
        risks = np.array(self._risks)
        order = np.argsort(-risks, kind="stable")  # ties keep the order of the file
        return [self._rows[position] for position in order]
