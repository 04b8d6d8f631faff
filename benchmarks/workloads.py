"""The tables and forests that are timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import accuracy_score, r2_score

from experiments.articles.data import load_hr
from experiments.config.table_keys import TableOptions

NAMES = ("hr-article", "hr-full", "wide", "regression", "ten classes")
SHIPPED = Path(__file__).parents[1] / "configs/breiman2001/data"
MOST_CLASSES = 30  # a target of more numbers than this is regressed


class Workload(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    n_trees: int
    max_depth: int | None = None
    min_size: int = 1
    sample_size: float = 1.0

    @property
    def is_regression(self) -> bool:
        return self.y.dtype == float

    def score(self, predict: Callable[[np.ndarray], np.ndarray]) -> float:
        return (r2_score if self.is_regression else accuracy_score)(
            self.y_test, predict(self.X_test)
        )


def load(name: str, n_fitted: int | None = None) -> Workload:
    """`n_fitted` takes that many rows of a synthetic table of a million, so all sizes pose the same problem."""
    n_rows = 1_111_111 if n_fitted else 110_000
    forest: dict[str, Any] = {"n_trees": 20}
    if name.startswith("hr"):
        data = load_hr(
            TableOptions(
                features="article" if name == "hr-article" else "all", drop_duplicates=True
            )
        )
        X, y = data.X, data.y  # every contender gets the two text columns as plain codes
        forest |= (
            {"max_depth": 10, "min_size": 50, "sample_size": 0.1}
            if name == "hr-article"
            else {"n_trees": 200}
        )
    elif name == "regression":
        X, y = make_regression(n_rows, 20, n_informative=10, noise=10, random_state=0)
    else:
        n_classes = 10 if name == "ten classes" else 2
        X, y = make_classification(
            n_rows, 20, n_informative=10, n_classes=n_classes, flip_y=0.05, random_state=0
        )
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 10])
    return Workload(X[train[:n_fitted]], y[train[:n_fitted]], X[test], y[test], **forest)


def from_file(path: Path, target: str) -> Workload:
    """100 full trees on four fifths of the rows."""
    frame, y = read(path, target)
    X = with_codes(frame).to_numpy(float)
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    return Workload(X[train], y[train], X[test], y[test], n_trees=100)


def read(path: Path, target: str) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.read_csv(path)
    y = X.pop(target)
    return X, y.to_numpy(
        float
    ) if y.dtype.kind in "if" and y.nunique() > MOST_CLASSES else pd.factorize(y)[0]


def with_codes(X: pd.DataFrame) -> pd.DataFrame:
    """What every library can take: text as integer codes, and medians for missing values."""
    codes = {
        name: pd.Categorical(column).codes
        for name, column in X.select_dtypes(exclude="number").items()
    }
    X = X.assign(**codes).replace(dict.fromkeys(codes, -1), np.nan)
    return X.fillna(X.median())
