"""The articles' data: the two shipped tables, and the synthetic line."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.config.table_keys import TableOptions, as_list
from experiments.tables.columns import Column, Decoder
from experiments.tables.dataset import Dataset
from experiments.tables.table import Table
from experiments.tables.training_table import load_table, to_dataset
from mlcore.errors import InputError
from mlcore.linear.closed_forms import one_blas_thread
from mlcore.metrics import correlation

FOLDER = Path(__file__).parent.parent / "tables" / "data"
SHIPPED = {"hr_forest": str(FOLDER / "hr.csv"), "boston_regression": str(FOLDER / "boston.csv")}

# Kaggle's names, and the others that copies of the table use.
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
HR_FEATURE_SETS = {"all": list(HR_COLUMNS), "article": list(HR_COLUMNS)[1:5]}


def load_hr(options: TableOptions) -> Dataset:
    return load_table(replace(options, data=options.data or SHIPPED["hr_forest"]), _choose_hr)


def _choose_hr(table: Table, options: TableOptions) -> Dataset:
    """The chosen features; and, as in the article, each number column's correlation with `left` over all rows."""
    found = {
        name: table.find([name, *aliases]) for name, aliases in {**HR_COLUMNS, "left": []}.items()
    }
    usual = {position: name for name, position in found.items() if position is not None}
    table.names = [usual.get(position, name) for position, name in enumerate(table.names)]
    name_of = {alias: name for name, aliases in HR_COLUMNS.items() for alias in aliases}
    features = [
        name_of.get(n, n)
        for n in HR_FEATURE_SETS.get(str(options.features), as_list(options.features))
    ]
    options = replace(options, target="left", task="classification", features=features)
    data, frame = to_dataset(table, replace(options, drop_duplicates=False), keeps_constants=True)
    decoder, correlations = Decoder(table), {}
    for position, name in usual.items():
        with suppress(InputError):  # text, or a stray word in a column that this run does not use
            if name != "left":
                correlations[name] = correlation(
                    decoder.decode_as(frame[position], Column(name)), data.y.astype(float)
                )
    columns = [replace(column, aliases=HR_COLUMNS.get(column.name, [])) for column in data.columns]
    class_names = ["stayed", "left"] if data.labels == [0, 1] else None
    source = "the HR table" if options.data == SHIPPED["hr_forest"] else data.source
    data = replace(
        data, source=source, columns=columns, class_names=class_names, correlations=correlations
    )
    return data.without_duplicates() if options.drop_duplicates else data


def load_boston(edition: int | str, drop: Any) -> Dataset:
    data = load_table(
        TableOptions(data=SHIPPED["boston_regression"], target="MEDV", task="regression", drop=drop)
    )
    X = data.X.copy()
    if edition == "corrected" and "CRIM" in data.names:
        X[445, data.names.index("CRIM")] = 10.6718
    return replace(data, source=f"the Boston table ({edition})", X=X)


def make_line(n_samples: int, n_features: int, noise: float, random_state: int) -> Dataset:
    from sklearn.datasets import make_regression  # the article's own generator

    with one_blas_thread():
        X, y = make_regression(
            n_samples, n_features, n_informative=n_features, noise=noise, random_state=random_state
        )
    columns = [Column("x" if n_features == 1 else f"x{i + 1}") for i in range(n_features)]
    return Dataset("make_regression", columns, X, "y", y)
