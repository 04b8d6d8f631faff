"""Opening a run's saved model."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.models.saved import SavedModel
from experiments.store.opening import open_folder_or_url
from experiments.store.selection import select_one_run
from experiments.views.saved_models import changed_model_warning, refuse_without_model

if TYPE_CHECKING:
    from experiments.api.loaded_model import LoadedModel


def load_model(
    run_id: int | str, store: str | Path | None = None, trust: bool = False
) -> "LoadedModel":
    """The model that a run saved, as a fitted scikit-learn estimator.

    `run_id` may be "last". `store` is a folder or a mongodb:// URL. With `trust`, a user's
    estimator is loaded even if it holds types that skops does not trust, which can run code.
    """
    # Imported here, so that `load_runs` works without importing scikit-learn.
    from experiments.api.loaded_model import LoadedModel

    record = select_one_run(open_folder_or_url(store), str(run_id))
    refuse_without_model(record)
    saved = SavedModel.of_run(record, trust)
    if saved.predictions_changed:
        warnings.warn(changed_model_warning(record), stacklevel=2)
    return LoadedModel(saved, record.id)
