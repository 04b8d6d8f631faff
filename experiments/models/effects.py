"""How much each column of the user's table adds to a saved model's prediction for a row.

That amount is the column's "effect". The "base" is what the effects are added to.
"""

import numpy as np

from experiments.models.forests import ForestModel
from experiments.models.learner import Progress, unwatched
from experiments.models.linear import LinearFit
from experiments.models.one_hot import expanded_widths
from experiments.models.saved import FORMAT_WITHOUT_LEAF_WEIGHTS, SavedModel
from experiments.models.saved_estimator import SavedEstimator
from experiments.tables.dates import DATE_PARTS
from experiments.terminal.spelling import our_program
from mlcore.errors import InputError
from mlcore.forest.effects import forest_effects
from mlcore.linear.effects import linear_effects


class Explainer:
    """Gives each table column one effect, even if the model sees it as several columns."""

    def __init__(self, saved: SavedModel, run_id: object) -> None:
        if saved.format == FORMAT_WITHOUT_LEAF_WEIGHTS:
            raise InputError(
                f"run {run_id}'s model was saved in format 1, from before there were effects; "
                f"rerun it, and explain the new run: {our_program()} rerun {run_id}"
            )
        if isinstance(saved.model, SavedEstimator):
            raise InputError(
                f"--explain and --reasons need one of our own models, but run {run_id} saved a "
                f"{saved.model.name}"
            )
        self._saved = saved
        self._model = saved.model
        sources = source_names(saved)
        self.names = list(dict.fromkeys(sources))
        # For each of the model's columns, the index in `names` of the table column it comes from.
        self.owners = np.array([self.names.index(name) for name in sources])
        self.headings = ["base", *(f"effect_{name}" for name in self.names)]

    def classes(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's class to explain: the positive class if there are two, else the predicted."""
        n_rows, n_classes = outputs.shape
        if n_classes == 2:
            return np.full(n_rows, self._saved.positive)
        return outputs.argmax(axis=1)

    def explain(
        self, X: np.ndarray, classes: np.ndarray, progress: Progress = unwatched
    ) -> np.ndarray:
        """Each row's base and effects, (n_rows, len(headings))."""
        model = self._model
        if not isinstance(model, ForestModel):
            return self._explain_linear(model, X, classes)
        bases, effects = forest_effects(model.forest, X, classes, self.owners, progress=progress)
        return np.column_stack([bases, effects])

    def _explain_linear(self, model: LinearFit, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
        expansion = model.expansion
        bases, expanded_effects = linear_effects(
            model.line, expansion.fills, expansion.apply(X), classes
        )
        # Add up the effects of the one-hot columns that come from the same column of the table.
        expanded_owners = self.owners.repeat(expanded_widths(self._saved.columns))
        effects = []
        for owner in range(len(self.names)):
            own_effects = expanded_effects[:, expanded_owners == owner]
            effects.append(own_effects.sum(axis=1))
        return np.column_stack([bases, *effects])


def source_names(saved: SavedModel) -> list[str]:
    """For each of the model's columns, the name of the table's column that it comes from."""
    date_of_part = {}
    for date in saved.reading.get("dates", ()):
        for part in DATE_PARTS:
            date_of_part[f"{date}:{part}"] = date
    return [date_of_part.get(column.name, column.name) for column in saved.columns]
