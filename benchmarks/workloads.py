"""The tables and forests that are timed."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import accuracy_score, r2_score

from experiments.articles.data import load_hr
from experiments.config.table_keys import TableOptions
from mlcore.splits import Split

NAMES = ("hr-article", "hr-full", "wide", "regression", "ten classes")
BREIMAN_DATA_FOLDER = Path(__file__).parents[1] / "configs/breiman2001/data"
MOST_CLASSES = 30  # a numeric target with more distinct values than this is a regression target
SYNTHETIC_ROWS = 110_000
SEQUENCE_ROWS = 3_750  # 3,000 are left when a fifth is held out
SCALING_ROWS = 1_111_111  # a million are left when a tenth is held out

Predict = Callable[[np.ndarray], np.ndarray]


class Workload(NamedTuple):
    """Training rows, test rows, and the settings of the forest to fit."""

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

    def score(self, predict: Predict) -> float:
        """R² or accuracy, on the test rows."""
        metric = r2_score if self.is_regression else accuracy_score
        return metric(self.y_test, predict(self.X_test))


def load(name: str, n_fitted: int | None = None) -> Workload:
    """The workload of this name, with a tenth of its rows held out.

    With `n_fitted`, the training rows are the first `n_fitted` of a million synthetic rows. The
    million are the same for every `n_fitted`, so the workloads differ only in size.
    """
    n_synthetic_rows = SCALING_ROWS if n_fitted else SYNTHETIC_ROWS
    X, y = _table(name, n_synthetic_rows)
    train, test = _random_split(len(y), n_test=len(y) // 10)
    train = train[:n_fitted]
    work = Workload(X[train], y[train], X[test], y[test], n_trees=20)
    if name == "hr-article":
        return work._replace(max_depth=10, min_size=50, sample_size=0.1)
    if name == "hr-full":
        return work._replace(n_trees=200)
    return work


def _table(name: str, n_synthetic_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if name.startswith("hr"):
        features = "article" if name == "hr-article" else "all"
        data = load_hr(TableOptions(features=features, drop_duplicates=True))
        return data.X, data.y  # every contender gets the two text columns as plain codes
    if name == "regression":
        return make_regression(
            n_synthetic_rows, n_features=20, n_informative=10, noise=10, random_state=0
        )
    return make_classification(
        n_synthetic_rows,
        n_features=20,
        n_informative=10,
        n_classes=10 if name == "ten classes" else 2,
        flip_y=0.05,
        random_state=0,
    )


def from_file(path: Path, target: str, is_one_hot: bool = False) -> Workload:
    """The workload of a CSV file. Its text columns become integer codes, or are one-hot encoded."""
    frame, y = read(path, target)
    if is_one_hot:
        frame = pd.get_dummies(frame)
    return _full_tree_workload(with_codes(frame).to_numpy(float), y)


def sequences() -> Workload:
    """A made-up table like those of DNA: each row is 60 letters, coded as 180 columns of 0 and 1.

    There are four different letters. A row's class, one of three, depends on its middle letters.
    """
    random = np.random.default_rng(0)
    letters = random.integers(4, size=(SEQUENCE_ROWS, 60))
    is_letter = letters[:, :, None] == np.arange(3)  # the fourth letter needs no column
    X = is_letter.reshape(SEQUENCE_ROWS, -1).astype(float)
    middle_columns = X[:, 80:100]
    n_classes = 3
    coefficients = random.normal(size=(middle_columns.shape[1], n_classes))
    class_scores = middle_columns @ coefficients
    noise = random.normal(scale=0.3, size=class_scores.shape)
    y = (class_scores + noise).argmax(axis=1)
    return _full_tree_workload(X, y)


def _full_tree_workload(X: np.ndarray, y: np.ndarray) -> Workload:
    """A workload of 100 trees with no depth limit, trained on four fifths of the rows."""
    train, test = _random_split(len(y), n_test=len(y) // 5)
    return Workload(X[train], y[train], X[test], y[test], n_trees=100)


def _random_split(n_rows: int, n_test: int) -> Split:
    order = np.random.default_rng(0).permutation(n_rows)
    return Split(train=order[n_test:], test=order[:n_test])


def read(path: Path, target: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The file's features, and its target: floats for regression, or else class codes."""
    X = pd.read_csv(path)
    y = X.pop(target)
    holds_numbers = y.dtype.kind in ("i", "f")
    if holds_numbers and y.nunique() > MOST_CLASSES:
        return X, y.to_numpy(float)
    codes, _ = pd.factorize(y)
    return X, codes


def with_codes(X: pd.DataFrame) -> pd.DataFrame:
    """A copy that every library accepts: text as integer codes, and medians for missing values."""
    coded = X.copy()
    for name in X.select_dtypes(exclude=["number", "bool"]):
        coded[name] = pd.Categorical(X[name]).codes
        coded[name] = coded[name].replace(-1, np.nan)  # pandas codes a missing value as -1
    return coded.fillna(coded.median())
