"""predictions.npz: what the models said of each row that they were not trained on."""

import io
import json
import zipfile
from typing import Any, NamedTuple, Self

import numpy as np

from experiments.store.records import DamagedRecord, Record

PREDICTIONS_FILE = "predictions.npz"


class Predictions(NamedTuple):
    """One entry for each time that a row was tested. Classes are positions in `labels`."""

    labels: list[Any] | None
    row: np.ndarray  # its number in the file
    fold: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray  # (n, n_classes); (n, 0) in regression
    group: np.ndarray  # empty without groups
    positive: int = 1
    are_probabilities: bool = True  # or only numbers that rank the rows
    weight: np.ndarray | None = None

    def to_bytes(self) -> bytes:
        header = {name: getattr(self, name) for name in ("labels", "positive", "are_probabilities")}
        arrays = {
            name: values
            for name, values in self._asdict().items()
            if name not in header and values is not None
        }
        arrays |= {
            name: v.astype(np.min_scalar_type(v.max(initial=0)))
            for name, v in arrays.items()
            if v.dtype.kind == "i"
        }
        arrays |= {"probabilities": self.probabilities.astype(np.float32)}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        # NumPy's own level of compression takes a tenth of a small run's time.
        with zipfile.ZipFile(
            output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive:
            for name, values in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, values)
        return output.getvalue()

    @classmethod
    def of(cls, record: Record) -> Self | None:
        if PREDICTIONS_FILE not in record.artifacts:
            return None
        content = record.artifact(PREDICTIONS_FILE)
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as file:
                if "header" not in file:  # a script's own file of this name
                    return None
                arrays = {name: file[name] for name in cls._fields if name in file}
                arrays = {
                    name: v.astype(float if v.dtype.kind == "f" else int)
                    for name, v in arrays.items()
                }
                found = cls(**arrays, **json.loads(file["header"].tobytes()))
            n_classes, n_entries = len(found.labels or ()), len(found.row)
            classes = (
                np.concatenate([found.actual, found.predicted, [found.positive]])
                if n_classes
                else np.zeros(1)
            )
            fits = found.probabilities.shape == (n_entries, n_classes) and len(found.group) in (
                0,
                n_entries,
            )
            fits &= {v.shape for v in (found.row, found.fold, found.actual, found.predicted)} == {
                (n_entries,)
            }
            fits &= found.weight is None or (
                found.weight.shape == (n_entries,) and bool((found.weight > 0).all())
            )
            if not fits or not 0 <= classes.min() <= classes.max() < max(1, n_classes):
                raise ValueError
        except Exception:  # zipfile, NumPy and json each have their own ways to fail
            raise DamagedRecord(
                f"run {record.id} is damaged: {PREDICTIONS_FILE} cannot be read"
            ) from None
        return found
