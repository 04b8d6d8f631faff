"""The names of the artifacts in which a run keeps its model.

They have a module of their own, since the modules that read models are slow to import.
"""

from collections.abc import Mapping
from typing import Any

from experiments.store.records import Record

MODEL_FILE = "model.npz"  # one of our own models
ESTIMATOR_FILE = "estimator.npz"  # a user's estimator
ESTIMATOR_ARRAY = "skops"  # the name of the array in ESTIMATOR_FILE that holds the estimator


def model_file_of(record: Record) -> str | None:
    for name in (ESTIMATOR_FILE, MODEL_FILE):
        if name in record.artifacts:
            return name
    return None


def has_model(record: Record) -> bool:
    return model_file_of(record) is not None


def asks_for_sklearn_forest(config: Mapping[str, Any]) -> bool:
    """Whether a built-in experiment's config asks for scikit-learn's forest, which is not saved."""
    is_forest = "n_trees" in config
    return is_forest and config.get("backend") == "sklearn"
