"""predictions.npz: the models' predictions for the rows that they were not trained on."""

import io
import json
import zipfile
from typing import Any, NamedTuple, Self

import numpy as np

from experiments.store.records import DamagedRecord, Record

PREDICTIONS_FILE = "predictions.npz"
_IN_HEADER = ("labels", "positive", "are_probabilities")  # the other fields are arrays


class Predictions(NamedTuple):
    """Held-out predictions. Each array has an entry for each time that a row was tested.

    In classification, `actual`, `predicted` and `positive` hold indices into `labels`.
    """

    labels: list[Any] | None
    row: np.ndarray  # the tested row's number in the data file
    fold: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray  # (n, n_classes); (n, 0) in regression
    group: np.ndarray  # empty without groups
    positive: int = 1  # the positive class
    are_probabilities: bool = True  # False if `probabilities` holds scores that only rank the rows
    weight: np.ndarray | None = None
    spread: np.ndarray | None = None  # for a forest, the standard deviation over its trees

    @property
    def n_classes(self) -> int:
        """The number of classes, which is 0 in regression."""
        return len(self.labels) if self.labels else 0

    @property
    def row_weights(self) -> np.ndarray:
        """Each entry's weight; ones if the rows have none."""
        return np.ones(len(self.row)) if self.weight is None else self.weight

    def take(self, entries: np.ndarray) -> Self:
        """A copy that has only these entries."""
        taken = {}
        for name, values in self._asdict().items():
            if isinstance(values, np.ndarray) and len(values):
                taken[name] = values[entries]
        return self._replace(**taken)

    def to_bytes(self) -> bytes:
        arrays = {}
        for name, values in self._asdict().items():
            if name not in _IN_HEADER and values is not None:
                arrays[name] = _narrowed(values)
        arrays["probabilities"] = self.probabilities.astype(np.float32)
        header = {name: getattr(self, name) for name in _IN_HEADER}
        header_json = json.dumps(header).encode()
        arrays["header"] = np.frombuffer(header_json, np.uint8)
        return _as_npz(arrays)

    @classmethod
    def of(cls, record: Record) -> Self | None:
        """The run's held-out predictions, if it keeps any."""
        if PREDICTIONS_FILE not in record.artifacts:
            return None
        content = record.artifact(PREDICTIONS_FILE)
        try:
            return cls._from_bytes(content)
        except Exception:  # zipfile, NumPy and json each have their own ways to fail
            message = f"run {record.id} is damaged: {PREDICTIONS_FILE} cannot be read"
            raise DamagedRecord(message) from None

    @classmethod
    def _from_bytes(cls, content: bytes) -> Self | None:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            if "header" not in file:  # a user's script wrote its own file with this name
                return None
            fields = {name: _widened(file[name]) for name in cls._fields if name in file}
            header = json.loads(file["header"].tobytes())
        predictions = cls(**fields, **header)  # type: ignore[arg-type]
        predictions._check_shapes()
        predictions._check_values()
        return predictions

    def _check_shapes(self) -> None:
        n_entries = len(self.row)
        per_entry = [self.row, self.fold, self.actual, self.predicted]
        per_entry += [values for values in (self.weight, self.spread) if values is not None]
        if len(self.group):
            per_entry.append(self.group)
        if any(values.shape != (n_entries,) for values in per_entry):
            raise ValueError("the arrays differ in length")
        if self.probabilities.shape != (n_entries, self.n_classes):
            raise ValueError("the probabilities do not fit the rows and classes")

    def _check_values(self) -> None:
        are_weights_valid = self.weight is None or (self.weight > 0).all()
        if not are_weights_valid:
            raise ValueError("a weight is not positive")
        if self.n_classes:
            classes = np.concatenate([self.actual, self.predicted, [self.positive]])
            if not 0 <= classes.min() <= classes.max() < self.n_classes:
                raise ValueError("a class has no label")


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Whole numbers in the smallest type that holds them."""
    if values.dtype.kind != "i":
        return values
    largest = values.max(initial=0)
    return values.astype(np.min_scalar_type(largest))


def _widened(values: np.ndarray) -> np.ndarray:
    wide_type = float if values.dtype.kind == "f" else int
    return values.astype(wide_type)


def _as_npz(arrays: dict[str, np.ndarray]) -> bytes:
    output = io.BytesIO()
    # Compress lightly: NumPy's `savez_compressed` would take a tenth of a small run's time.
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, values)
    return output.getvalue()
