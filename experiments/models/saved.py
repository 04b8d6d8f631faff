"""model.npz: a fitted model with its column encoding. Arrays and JSON only, checked on load."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from experiments.models.forests import ForestModel
from experiments.models.linear import LinearFit
from experiments.models.one_hot import Expansion
from experiments.store.records import Record
from experiments.tables.columns import Column
from experiments.tables.dataset import Dataset
from mlcore.arrays import row_hashes
from mlcore.errors import InputError
from mlcore.forest.model import Forest, check_forest
from mlcore.linear.logistic import LogisticModel
from mlcore.linear.model import LinearModel
from mlcore.rules import BOOLEAN, NONE, NUMBER, TEXT, Rule, check, list_of, one_of, whole

MODEL_FILE = "model.npz"
MODEL_FORMAT = 2  # format 1 lacks the weights of a forest's leaves

_TEXTS = list_of(TEXT, "a list of texts")
_HEADER_RULES = {
    "name": TEXT,
    "target": TEXT,
    "categories": _TEXTS | NONE,
    "aliases": _TEXTS,
    "missing": _TEXTS,
}
_HEADER_RULES |= {
    "labels": list_of(TEXT | NUMBER, "a list") | NONE,
    "header": BOOLEAN,
    "n_columns": whole(1),
}
_HEADER_RULES |= {"not_missing": _TEXTS, "separator": TEXT, "usual_decimal": one_of(None, ".", ",")}
_HEADER_RULES["dates"] = Rule(
    "a mapping", lambda v: isinstance(v, dict) and {*v.values()} <= {True, False, None}
)
_MISFIT = "its arrays do not fit its columns"


@dataclass(frozen=True)
class SavedModel:
    columns: list[Column]
    target: str
    labels: list[Any] | None
    reading: dict[str, Any]
    model: ForestModel | LinearFit
    trained_on: np.ndarray  # the hashes of those rows, sorted; older models have none
    format: int = MODEL_FORMAT
    positive: int = 1  # of two classes, as its run chose

    @classmethod
    def of(cls, data: Dataset, model: ForestModel | LinearFit, rows: np.ndarray) -> Self:
        return cls(
            data.columns,
            data.target,
            data.labels,
            data.reading,
            model,
            np.sort(row_hashes(data.X)[rows]),
        )

    @classmethod
    def of_run(cls, record: Record) -> Self:
        if MODEL_FILE not in record.artifacts:
            raise InputError(
                f"run {record.id} ({record.name}, {record.status}) has no saved model. "
                "A run saves one when it completes with save_model=True, and its model is one of mlcore's"
            )
        saved = cls.from_bytes(record.artifact(MODEL_FILE), f"run {record.id}'s {MODEL_FILE}")
        return replace(
            saved, positive=int(record.info.get("positive_class") != (saved.labels or [None])[0])
        )

    def to_bytes(self) -> bytes:
        if isinstance(model := self.model, ForestModel):
            kind, arrays = "forest", model.forest._asdict()
        else:
            kind = "logistic" if self.labels else "linear"
            arrays = {
                "fills": model.expansion.fills,
                "coefficients": model.line[0],
                "intercept": model.line[1],
            }
        arrays["trained_on"] = self.trained_on
        header = {
            "format": MODEL_FORMAT,
            "kind": kind,
            "columns": [asdict(column) for column in self.columns],
        }
        header |= {"target": self.target, "labels": self.labels, "reading": self.reading}
        np.savez(
            output := io.BytesIO(),
            header=np.frombuffer(json.dumps(header).encode(), np.uint8),
            **arrays,
        )
        return output.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str = MODEL_FILE) -> Self:
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] not in (1, MODEL_FORMAT):
                    raise InputError(
                        f"its format is {header['format']!r}, and this version reads up to {MODEL_FORMAT}"
                    )
                for part in (header, header["reading"], *header["columns"]):
                    check(part, _HEADER_RULES)
                columns = [Column(**column) for column in header["columns"]]
                read: Any = {"forest": _forest, "linear": _linear, "logistic": _linear}[
                    header["kind"]
                ]
                model = read(arrays, columns, header["labels"])
                trained_on = np.ravel(arrays.get("trained_on", [])).astype(np.uint64)
            return cls(
                columns,
                header["target"],
                header["labels"],
                header["reading"],
                model,
                trained_on,
                header["format"],
            )
        except Exception as error:  # zipfile, NumPy and json each have their own ways to fail
            cause = error if isinstance(error, InputError) else "it is damaged, or not a model"
            raise InputError(f"cannot load {name}: {cause}") from None


def _forest(
    arrays: Mapping[str, Any], columns: list[Column], labels: list[Any] | None
) -> ForestModel:
    forest = Forest(int(arrays["n_columns"]), *(arrays[field] for field in Forest._fields[1:]))
    check_forest(forest)
    places = [len(column.categories) + 1 if column.categories else 0 for column in columns]
    if np.diff(forest.category_start).tolist() != places or forest.n_columns != len(
        labels or [None]
    ):
        raise InputError(_MISFIT)
    return ForestModel(forest)


def _linear(
    arrays: Mapping[str, Any], columns: list[Column], labels: list[Any] | None
) -> LinearFit:
    fills, coefficients, intercept = parts = [
        arrays[name] for name in ("fills", "coefficients", "intercept")
    ]
    width = sum(len(column.categories or [None]) for column in columns)
    are_finite = all(part.dtype == float and np.isfinite(part).all() for part in parts)
    by_class = (len(labels),) if labels else ()
    if not are_finite or [part.shape for part in parts] != [(width,), (*by_class, width), by_class]:
        raise InputError(_MISFIT)
    line = (
        LogisticModel(coefficients, intercept)
        if labels
        else LinearModel(coefficients, float(intercept))
    )
    return LinearFit(Expansion(columns, fills), line)
