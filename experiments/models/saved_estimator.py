"""The parts of estimator.npz that model.npz lacks: a user's estimator and its encoding."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from experiments.models.encoders import Encoder, encoder_as_data, encoder_from_data
from experiments.models.estimators import EstimatorModel
from experiments.models.files import ESTIMATOR_ARRAY
from experiments.models.skops_bytes import OwnCode, dump_estimator, first_line_of, load_estimator
from experiments.tables.columns import Column
from mlcore import seeding
from mlcore.errors import InputError

N_CHECK_ROWS = 50
# An output counts as unchanged if it moves by at most this share of the largest saved output.
# That allows for rounding, even in libraries that work in float32.
_CHECK_TOLERANCE = 1e-5


class SavedEstimator(EstimatorModel):
    """A fitted estimator, with what it gave for some made-up rows when it was saved.

    The estimator's code is not in the file. Those rows are predicted again on loading, to detect a
    change to that code.
    """

    encode: Encoder

    def __init__(
        self,
        fitted: Any,
        encoder: Encoder,
        class_targets: np.ndarray | None,
        check_rows: np.ndarray,
        check_outputs: np.ndarray,
    ) -> None:
        super().__init__(fitted, encoder, class_targets)
        self.check_rows = check_rows
        self.check_outputs = check_outputs

    @classmethod
    def of(cls, model: EstimatorModel, training_X: np.ndarray) -> Self:
        if not isinstance(model.encode, Encoder):
            raise TypeError("only an Encoder can be saved")
        # Each column's values are drawn separately, so that the file holds no real row of data.
        random = seeding.generator(seed=0, purpose="check rows")
        rows = np.column_stack([random.choice(values, N_CHECK_ROWS) for values in training_X.T])
        outputs = model.predict(rows.copy())  # an estimator may overwrite its input
        return cls(model.estimator, model.encode, model.class_targets, rows, outputs)

    @classmethod
    def read(
        cls,
        header: Mapping[str, Any],
        arrays: Mapping[str, Any],
        columns: list[Column],
        trusted_code: OwnCode | None,
    ) -> Self:
        targets = header["class_targets"]
        fitted = load_estimator(arrays[ESTIMATOR_ARRAY].tobytes(), trusted_code)
        encoder = encoder_from_data(header["encoding"], columns)
        class_targets = None if targets is None else np.array(targets)
        return cls(fitted, encoder, class_targets, arrays["check_rows"], arrays["check_outputs"])

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def header(self) -> dict[str, Any]:
        targets = None if self.class_targets is None else self.class_targets.tolist()
        return {"encoding": encoder_as_data(self.encode), "class_targets": targets}

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            ESTIMATOR_ARRAY: np.frombuffer(dump_estimator(self.estimator), np.uint8),
            "check_rows": self.check_rows,
            "check_outputs": self.check_outputs,
        }

    def predicts_as_it_did(self) -> bool:
        outputs = self.predict(self.check_rows)
        tolerance = _CHECK_TOLERANCE * np.abs(self.check_outputs).max()
        return np.allclose(outputs, self.check_outputs, rtol=0, atol=tolerance)

    def predict(self, X: np.ndarray) -> np.ndarray:
        with self._failing_clearly():
            return super().predict(X.copy())  # an estimator may overwrite its input

    def classify(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        with self._failing_clearly():
            return super().classify(X.copy(), outputs)

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # such as a missing value, where training had none
            raise InputError(f"the saved {self.name} fails: {first_line_of(error)}") from error
