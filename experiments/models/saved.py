"""A fitted model with its column encoding, as a file.

Our own models are stored as arrays and JSON, and are checked when they are loaded. A user's
estimator is stored with skops.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from experiments.models.files import MODEL_FILE, model_file_of
from experiments.models.forests import ForestModel
from experiments.models.linear import LinearFit
from experiments.models.one_hot import Expansion, expanded_widths
from experiments.models.saved_estimator import SavedEstimator
from experiments.models.skops_bytes import OwnCode
from experiments.store.records import Record
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore.arrays import row_hashes
from mlcore.errors import InputError
from mlcore.forest.model import Forest, check_forest
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel
from mlcore.rules import BOOLEAN, NONE, NUMBER, TEXT, Rule, check, list_of, one_of, whole

# Version numbers of the file format.
ESTIMATOR_FORMAT = 3
MODEL_FORMAT = 2  # our own models are still saved as format 2, so that earlier releases read them
FORMAT_WITHOUT_LEAF_WEIGHTS = 1


def _is_dict_of_flags(value: Any) -> bool:
    """Whether this is a dict whose values are all True, False or None."""
    return isinstance(value, dict) and set(value.values()).issubset({True, False, None})


_TEXTS = list_of(TEXT, "a list of texts")
_HEADER_RULES = {
    "target": TEXT,
    "labels": list_of(TEXT | NUMBER, "a list") | NONE,
    # In each of the header's `columns`:
    "name": TEXT,
    "categories": _TEXTS | NONE,
    "aliases": _TEXTS,
    # In the header's `reading`:
    "header": BOOLEAN,  # whether the training table's first row held the column names
    "n_columns": whole(1),
    "missing": _TEXTS,
    "not_missing": _TEXTS,
    "separator": TEXT,
    "usual_decimal": one_of(None, ".", ","),
    "dates": Rule("a mapping", _is_dict_of_flags),  # for each date column: is the day first?
}
_MISFIT = "its arrays do not fit its columns"

AnyModel = ForestModel | LinearFit | SavedEstimator


@dataclass(frozen=True)
class SavedModel:
    columns: list[Column]
    target: str
    labels: list[Any] | None
    reading: dict[str, Any]  # how the training table was read: its separator, dates and so on
    model: AnyModel
    trained_on: np.ndarray  # the training rows' hashes, sorted; empty in older models
    format: int = MODEL_FORMAT
    positive: int = 1  # with two classes, the code of the class that the run took as positive
    # Whether an estimator's predictions have changed since it was saved.
    predictions_changed: bool = False

    @classmethod
    def of(cls, data: Dataset, model: AnyModel, rows: np.ndarray) -> Self:
        """A model that was fitted on `rows` of `data`, ready to save."""
        trained_on = np.sort(row_hashes(data.X)[rows])
        return cls(data.columns, data.target, data.labels, data.reading, model, trained_on)

    @classmethod
    def of_run(cls, record: Record, trust: bool = False) -> Self:
        """The model that a run saved, with the positive class that the run chose.

        Without `trust`, an estimator is refused if it holds a type that skops does not trust.
        """
        name = model_file_of(record)
        if name is None:
            raise InputError(f"run {record.id} has no saved model")
        trusted_code = OwnCode.of(record) if trust else None
        saved = cls.from_bytes(record.artifact(name), f"run {record.id}'s {name}", trusted_code)
        first_label = saved.labels[0] if saved.labels else None
        is_first_positive = record.info.get("positive_class") == first_label
        return replace(saved, positive=0 if is_first_positive else 1)

    def to_bytes(self) -> bytes:
        header = {
            "format": MODEL_FORMAT,
            "kind": self._kind(),
            "columns": [asdict(column) for column in self.columns],
            "target": self.target,
            "labels": self.labels,
            "reading": self.reading,
        }
        if isinstance(self.model, SavedEstimator):
            header |= {"format": ESTIMATOR_FORMAT, **self.model.header()}
        header_json = json.dumps(header)
        header_bytes = np.frombuffer(header_json.encode(), np.uint8)
        output = io.BytesIO()
        np.savez(output, header=header_bytes, **_arrays_of(self.model), trained_on=self.trained_on)
        return output.getvalue()

    def _kind(self) -> str:
        if isinstance(self.model, SavedEstimator):
            return "estimator"
        if isinstance(self.model, ForestModel):
            return "forest"
        return "logistic" if self.labels else "linear"

    @classmethod
    def from_bytes(
        cls, content: bytes, name: str = MODEL_FILE, trusted_code: OwnCode | None = None
    ) -> Self:
        """The model in a file's content. `name` is what an error calls the file."""
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                return cls._from_arrays(arrays, trusted_code)
        except InputError as error:
            raise InputError(f"cannot load {name}: {error}") from None
        except Exception:  # zipfile, NumPy and json each have their own ways to fail
            raise InputError(f"cannot load {name}: it is damaged, or not a model") from None

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Any], trusted_code: OwnCode | None) -> Self:
        header = _read_header(arrays)
        columns = [Column(**column) for column in header["columns"]]
        model: AnyModel
        if header["format"] == ESTIMATOR_FORMAT:
            model = SavedEstimator.read(header, arrays, columns, trusted_code)
        else:
            model = _read_model(header["kind"], arrays, columns, header["labels"])
        stored_hashes = arrays.get("trained_on", [])
        trained_on = np.ravel(stored_hashes).astype(np.uint64)
        predictions_changed = isinstance(model, SavedEstimator) and not model.predicts_as_it_did()
        return cls(
            columns=columns,
            target=header["target"],
            labels=header["labels"],
            reading=header["reading"],
            model=model,
            trained_on=trained_on,
            format=header["format"],
            predictions_changed=predictions_changed,
        )


def _arrays_of(model: AnyModel) -> dict[str, Any]:
    if isinstance(model, SavedEstimator):
        return model.arrays()
    if isinstance(model, ForestModel):
        return model.forest._asdict()
    return {
        "fills": model.expansion.fills,
        "coefficients": model.line.coefficients,
        "intercept": model.intercept,
    }


def _read_header(arrays: Mapping[str, Any]) -> dict[str, Any]:
    header = json.loads(arrays["header"].tobytes())
    if header["format"] not in (FORMAT_WITHOUT_LEAF_WEIGHTS, MODEL_FORMAT, ESTIMATOR_FORMAT):
        raise InputError(
            f"its format is {header['format']!r}, and this version reads up to {ESTIMATOR_FORMAT}"
        )
    for part in (header, header["reading"], *header["columns"]):
        check(part, _HEADER_RULES)
    return header


def _read_model(
    kind: str, arrays: Mapping[str, Any], columns: list[Column], labels: list[Any] | None
) -> ForestModel | LinearFit:
    if kind == "forest":
        return _read_forest(arrays, columns, labels)
    if kind in ("linear", "logistic"):
        return _read_linear(arrays, columns, labels)
    raise ValueError(f"unknown kind of model: {kind!r}")


def _read_forest(
    arrays: Mapping[str, Any], columns: list[Column], labels: list[Any] | None
) -> ForestModel:
    fields = {name: arrays[name] for name in Forest._fields}
    fields["n_columns"] = int(fields["n_columns"])
    forest = Forest(**fields)
    check_forest(forest)
    n_entries = [_n_category_entries(column) for column in columns]
    n_outputs = len(labels) if labels else 1
    n_stored_entries = np.diff(forest.category_start).tolist()
    n_stored_outputs = forest.n_columns  # this counts a prediction's columns, not the table's
    if n_stored_entries != n_entries or n_stored_outputs != n_outputs:
        raise InputError(_MISFIT)
    return ForestModel(forest)


def _n_category_entries(column: Column) -> int:
    """The column's entries in a tree's `category_order`: one per category, and one for missing."""
    if not column.categories:
        return 0
    return len(column.categories) + 1


def _read_linear(
    arrays: Mapping[str, Any], columns: list[Column], labels: list[Any] | None
) -> LinearFit:
    fills = arrays["fills"]
    coefficients = arrays["coefficients"]
    intercept = arrays["intercept"]
    width = sum(expanded_widths(columns))
    class_axis = (len(labels),) if labels else ()  # in regression, the arrays have no such axis
    _check_floats(fills, shape=(width,))
    _check_floats(coefficients, shape=(*class_axis, width))
    _check_floats(intercept, shape=class_axis)
    expansion = Expansion(columns, fills)
    if labels:
        return LinearFit(expansion, LogisticModel(coefficients, intercept))
    return LinearFit(expansion, LinearModel(coefficients, float(intercept)))


def _check_floats(array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.dtype != float or array.shape != shape or not np.isfinite(array).all():
        raise InputError(_MISFIT)
