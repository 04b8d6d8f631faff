"""The last step of a run with a user's estimator: one more fit, on all rows, which is saved."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from experiments.evaluation.recording import add_artifact
from experiments.models.estimators import EstimatorLearner
from experiments.models.files import ESTIMATOR_FILE
from experiments.models.saved import SavedModel
from experiments.models.saved_estimator import SavedEstimator
from experiments.models.skops_bytes import NEEDS_SKOPS, OwnCode, first_line_of, is_skops_installed
from experiments.tables.dataset import Dataset
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say
from experiments.tracking import Run
from experiments.views.saved_models import NOT_SAVED
from mlcore.errors import InputError


def save_estimator(run: Run, data: Dataset, learner: EstimatorLearner) -> None:
    """Add the final model to the run, or say why not. A failure to save does not fail the run."""
    if not is_skops_installed():
        say(NOT_SAVED + NEEDS_SKOPS)
        return
    try:
        with _keeping_global_generators():
            content = _final_model_as_bytes(data, learner, run.config["seed"])
    except Exception as error:  # a user's estimator may raise anything
        say(NOT_SAVED + first_line_of(error))
        return
    add_artifact(run, ESTIMATOR_FILE, content)


def _final_model_as_bytes(data: Dataset, learner: EstimatorLearner, seed: int | str) -> bytes:
    with ProgressBar("Final model") as bar:
        fitted = learner.fit(data, data.training_table_rows, f"{seed}/final", bar)
    model = SavedEstimator.of(fitted, data.X[data.training_table_rows])
    content = SavedModel.of(data, model, data.training_table_rows).to_bytes()
    # skops writes some objects that it cannot read back, or reads back without their state.
    name_in_errors = f"the serialised {model.name}"
    loaded = SavedModel.from_bytes(content, name_in_errors, trusted_code=OwnCode())
    if loaded.predictions_changed:
        raise InputError(f"once loaded again, the {model.name} gives other predictions")
    return content


@contextmanager
def _keeping_global_generators() -> Iterator[None]:
    """Restore Python's and NumPy's global random states afterwards.

    The user's script then draws the same numbers, whether or not a model is saved.
    """
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
