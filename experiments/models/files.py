"""The artifacts in which a run keeps its model. Quick to import, unlike what reads them."""

from experiments.store.records import Record

MODEL_FILE = "model.npz"


def model_file_of(record: Record) -> str | None:
    return MODEL_FILE if MODEL_FILE in record.artifacts else None


def has_model(record: Record) -> bool:
    return model_file_of(record) is not None
