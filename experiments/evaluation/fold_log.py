"""Following a cross-validation: each fold's scores, logged and printed as it ends."""

from experiments.evaluation.folds import Fold
from experiments.evaluation.scoring import Scoring
from experiments.store.score import Score
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.text import format_score

# Limits that keep the printed table small. The record gets every score of every fold.
MOST_FOLDS_SHOWN = 10
FIRST_SCORES_SHOWN = 2

LEAST_COLUMN_WIDTH = 12
COLUMN_GAP = 2


class FoldLog:
    def __init__(self, run: Run, scoring: Scoring, n_folds: int, bar: ProgressBar) -> None:
        self._run = run
        self._n_folds = n_folds
        self._bar = bar
        self._fold_number = 1  # of the fold under way
        self._shown_names = list(scoring.names[:FIRST_SCORES_SHOWN])
        if scoring.metric not in self._shown_names:
            self._shown_names.append(scoring.metric)

    def add(self, fold: Fold) -> None:
        for name, value in fold.scores.items():
            if value is not None:
                metric_name = Score(name).fold_metric
                self._run.log_scalar(metric_name, value, self._fold_number)
        self._bar.hide()
        self._print(fold)
        self._fold_number += 1
        self._bar.description = f"Fold {self._fold_number} of {self._n_folds}"

    def _print(self, fold: Fold) -> None:
        if self._fold_number == 1:
            say("\n" + self._line("fold", self._shown_names))
        if self._fold_number <= MOST_FOLDS_SHOWN:
            cells = [format_score(fold.scores[name]) for name in self._shown_names]
            say(self._line(str(self._fold_number), cells))
        elif self._fold_number == self._n_folds:
            say(f"  and {self._n_folds - MOST_FOLDS_SHOWN:,} more")

    def _line(self, heading: str, cells: list[str]) -> str:
        """A line of the table, with a cell under the name of each score that is shown."""
        line = heading.rjust(len("fold"))
        for name, cell in zip(self._shown_names, cells, strict=True):
            width = max(LEAST_COLUMN_WIDTH, len(name) + COLUMN_GAP)
            line += cell.rjust(width)
        return line
