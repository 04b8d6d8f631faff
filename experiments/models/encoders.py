"""The two forms in which a user's estimator gets a table's rows: one-hot, or as a DataFrame.

Both encoders hold only plain data, so that they can be saved as JSON.
"""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from experiments.models.one_hot import one_hot
from experiments.tables.columns import Column


@dataclass(frozen=True)
class OneHotEncoder:
    """Gives an array with a column for each numeric feature, and for each kept category."""

    columns: list[Column]
    fills: list[float] | None  # for each one-hot column, what replaces NaN; None to keep NaN
    kept: list[int]  # the positions of the one-hot columns that the estimator gets

    def __call__(self, X: np.ndarray) -> np.ndarray:
        fills = None if self.fills is None else np.array(self.fills)
        return one_hot(self.columns, X, fills)[:, self.kept]


@dataclass(frozen=True)
class FrameEncoder:
    """Gives a DataFrame with categorical columns. A category that is not kept becomes missing."""

    columns: list[Column]
    names: list[str]
    kept_codes: list[list[int] | None]  # each column's kept category codes; None if it is numeric

    def __call__(self, X: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(X, columns=self.names)
        for feature, codes in enumerate(self.kept_codes):
            if codes is None:
                continue
            categories = np.array(self.columns[feature].categories, object)
            kept_categories = categories[codes]
            # Each row's position among the kept codes, or -1, which pandas takes as missing.
            new_codes = pd.Index(codes, dtype=float).get_indexer(X[:, feature])
            frame.isetitem(feature, pd.Categorical.from_codes(new_codes, kept_categories))
        return frame


Encoder = OneHotEncoder | FrameEncoder


def encoder_as_data(encoder: Encoder) -> dict[str, Any]:
    """The encoder as a dict that can be saved as JSON. Its `columns` are left out."""
    if isinstance(encoder, OneHotEncoder):
        return {"kind": "one_hot", "fills": encoder.fills, "kept": encoder.kept}
    return {"kind": "frame", "names": encoder.names, "kept_codes": encoder.kept_codes}


def encoder_from_data(stored: dict[str, Any], columns: list[Column]) -> Encoder:
    if stored["kind"] == "one_hot":
        return OneHotEncoder(columns, stored["fills"], stored["kept"])
    if stored["kind"] == "frame":
        return FrameEncoder(columns, stored["names"], stored["kept_codes"])
    raise ValueError(f"unknown kind of encoding: {stored['kind']!r}")


def expanding_step(encoder: Encoder) -> Any:
    """A pipeline step that takes a FrameEncoder's DataFrame and re-encodes it with `encoder`."""
    from sklearn.preprocessing import FunctionTransformer

    columns = [asdict(column) for column in encoder.columns]
    encoding = json.dumps({"columns": columns, "encoder": encoder_as_data(encoder)})
    return FunctionTransformer(expand_frame, kw_args={"encoding": encoding})


def expand_frame(frame: pd.DataFrame, encoding: str) -> np.ndarray:
    """Re-encode a FrameEncoder's DataFrame with the encoder that `encoding` holds as JSON.

    Saved estimators refer to this function, so it must keep its module, name and arguments.
    """
    stored = json.loads(encoding)
    columns = [Column(**column) for column in stored["columns"]]
    X = np.empty(frame.shape)
    for feature, column in enumerate(columns):
        values = frame.iloc[:, feature]
        if column.categories:
            codes = pd.Index(column.categories).get_indexer(values)
            is_unknown = codes < 0
            values = np.where(is_unknown, np.nan, codes)
        X[:, feature] = values
    encode = encoder_from_data(stored["encoder"], columns)
    return encode(X)
