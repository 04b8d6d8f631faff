"""A saved model's effects, by the columns of the user's table."""

import numpy as np

from experiments.models.forests import ForestModel
from experiments.models.learner import Progress, unwatched
from experiments.models.saved import SavedModel
from experiments.tables.dates import PARTS
from mlcore.errors import InputError
from mlcore.forest.effects import forest_effects
from mlcore.linear.effects import linear_effects


class Explainer:
    """A column has one effect, however many categories or parts of a date the model has made of it."""

    def __init__(self, saved: SavedModel, run_id: object) -> None:
        if saved.format == 1:
            fix = f"rerun it, and explain the new run: python -m experiments rerun {run_id}"
            raise InputError(
                f"run {run_id}'s model was saved in format 1, from before there were effects; {fix}"
            )
        dates = {
            f"{name}:{part}": name for name in saved.reading.get("dates", ()) for part in PARTS
        }
        sources = [dates.get(column.name, column.name) for column in saved.columns]
        self._saved, self.names = saved, list(dict.fromkeys(sources))
        self.owners = np.array(
            [self.names.index(name) for name in sources]
        )  # of the model's columns
        self.headings = ["base", *(f"effect_{name}" for name in self.names)]

    def classes(self, outputs: np.ndarray) -> np.ndarray:
        """Whose probability to explain in each row: of two the positive class, else the predicted one."""
        return (
            np.full(len(outputs), self._saved.positive)
            if outputs.shape[1] == 2
            else outputs.argmax(axis=1)
        )

    def explain(
        self, X: np.ndarray, classes: np.ndarray, progress: Progress = unwatched
    ) -> np.ndarray:
        """A column for each of `headings`."""
        if isinstance(model := self._saved.model, ForestModel):
            return np.column_stack(
                forest_effects(model.forest, X, classes, self.owners, progress=progress)
            )
        bases, parts = linear_effects(
            model.line, model.expansion.fills, model.expansion.apply(X), classes
        )
        owners = self.owners.repeat(
            [len(column.categories or [None]) for column in self._saved.columns]
        )
        return np.column_stack(
            [bases, *(parts[:, owners == owner].sum(axis=1) for owner in range(len(self.names)))]
        )
