"""The artifacts in which a run keeps its model. Quick to import, unlike what reads them."""

from experiments.store.records import Record

MODEL_FILE = "model.npz"  # one of our own models
ESTIMATOR_FILE = "estimator.npz"  # a user's estimator
ESTIMATOR_ARRAY = "skops"  # in that file: the estimator itself


def model_file_of(record: Record) -> str | None:
    for name in (ESTIMATOR_FILE, MODEL_FILE):
        if name in record.artifacts:
            return name
    return None


def has_model(record: Record) -> bool:
    return model_file_of(record) is not None
