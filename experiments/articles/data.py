"""The articles' data: the two shipped tables, and the synthetic line."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.config.table_keys import Columns, TableOptions, as_list
from experiments.tables.columns import Column, Decoder
from experiments.tables.dataset import Dataset
from experiments.tables.table import Table
from experiments.tables.training_table import load_table, to_dataset
from mlcore.errors import InputError
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.metrics import correlation

FOLDER = Path(__file__).parent.parent / "tables" / "data"
SHIPPED = {"hr_forest": str(FOLDER / "hr.csv"), "boston_regression": str(FOLDER / "boston.csv")}

HR_TARGET = "left"
# Each column's name on Kaggle, with the aliases that other copies of the table use.
HR_COLUMNS = {
    "satisfaction_level": [],
    "last_evaluation": [],
    "number_project": ["number_projects"],
    "average_montly_hours": ["average_monthly_hours"],
    "time_spend_company": ["time_spent_company"],
    "Work_accident": [],
    "promotion_last_5years": [],
    "sales": ["department", "departments"],
    "salary": [],
}
HR_FEATURE_SETS = {
    "all": list(HR_COLUMNS),
    "article": ["last_evaluation", "number_project", "average_montly_hours", "time_spend_company"],
}

# Later copies of the Boston table correct one cell, in the column CRIM.
CORRECTED_ROW = 445
CORRECTED_CRIM = 10.6718


def load_hr(options: TableOptions) -> Dataset:
    """The HR table: the shipped one, or the copy that `options.data` names."""
    path = options.data or SHIPPED["hr_forest"]
    return load_table(replace(options, data=path), _hr_dataset)


def _hr_dataset(table: Table, options: TableOptions) -> Dataset:
    """The chosen features, with the correlations that the article shows."""
    kaggle_names = _find_hr_columns(table)
    for position, name in kaggle_names.items():
        table.names[position] = name

    hr_options = replace(
        options,
        target=HR_TARGET,
        task="classification",
        features=_hr_features(options.features),
        drop_duplicates=False,  # duplicates are dropped below, after the correlations are computed
    )
    data, frame = to_dataset(table, hr_options, keeps_constants=True)

    is_shipped = options.data == SHIPPED["hr_forest"]
    source = "the HR table" if is_shipped else data.source
    class_names = ["stayed", "left"] if data.labels == [0, 1] else None
    data = replace(
        data,
        source=source,
        columns=[_with_aliases(column) for column in data.columns],
        class_names=class_names,
        correlations=_correlations_with_target(table, frame, kaggle_names, data.y),
    )
    if not options.drop_duplicates:
        return data
    must_match_in_every_column = options.drop_duplicates == "whole"
    return data.without_duplicates(only_exact=must_match_in_every_column)


def _find_hr_columns(table: Table) -> dict[int, str]:
    """Kaggle's name for each HR column that the table has, by the column's position."""
    names = {}
    for name in [*HR_COLUMNS, HR_TARGET]:
        aliases = HR_COLUMNS.get(name, [])
        position = table.find([name, *aliases])
        if position is not None:
            names[position] = name
    return names


def _hr_features(features: Columns) -> list[Any]:
    """The columns that `features=` stands for, by Kaggle's names."""
    if isinstance(features, str) and features in HR_FEATURE_SETS:
        return list(HR_FEATURE_SETS[features])
    return [_kaggle_name(column) for column in as_list(features)]


def _kaggle_name(column: str | int) -> str | int:
    for name, aliases in HR_COLUMNS.items():
        if column in aliases:
            return name
    return column


def _with_aliases(column: Column) -> Column:
    return replace(column, aliases=HR_COLUMNS.get(column.name, []))


def _correlations_with_target(
    table: Table, frame: pd.DataFrame, names: dict[int, str], y: np.ndarray
) -> dict[str, float | None]:
    """Each numeric column's correlation with `y`, whether or not the column is a feature."""
    decoder = Decoder(table)
    correlations = {}
    for position, name in names.items():
        if name == HR_TARGET:
            continue
        try:
            values = decoder.decode_as(frame[position], Column(name))
            correlations[name] = correlation(values, y.astype(float))
        except InputError:
            continue  # the column is text, or is an unused column with a word among its numbers
    return correlations


def load_boston(edition: int | str, drop: Any) -> Dataset:
    """The Boston table, as it was in 2017 or as corrected since."""
    path = SHIPPED["boston_regression"]
    data = load_table(TableOptions(data=path, target="MEDV", task="regression", drop=drop))
    X = data.X.copy()  # the original is cached by `load_table`, and must not be changed
    if edition == "corrected" and "CRIM" in data.names:
        X[CORRECTED_ROW, data.names.index("CRIM")] = CORRECTED_CRIM
    return replace(data, source=f"the Boston table ({edition})", X=X)


def make_line(n_samples: int, n_features: int, noise: float, random_state: int) -> Dataset:
    """Noisy points around a random line or plane."""
    from sklearn.datasets import make_regression  # the article's own generator

    with one_blas_thread():
        X, y = make_regression(
            n_samples, n_features, n_informative=n_features, noise=noise, random_state=random_state
        )
    if n_features == 1:
        columns = [Column("x")]
    else:
        columns = [Column(f"x{number}") for number in range(1, n_features + 1)]
    return Dataset(source="make_regression", columns=columns, X=X, target="y", y=y)
