"""The results of calls to the Python interface, as JSON data.

The working folder must be a copy of a fixture's project.
"""

import json
import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import mlcore
from experiments import load_model, load_runs

# The ids of runs with a saved model: four forests (1, 3, 4, 5), then four linear models.
MODEL_RUNS = (1, 3, 4, 5, 2, 6, 7, 8)
# Run 1 is of a built-in experiment, run 11 is of a plain Sacred script, and 14 is a sweep's trial.
LOADED_RUNS = (1, 11, 14)
FOREST = {"n_estimators": 3, "oob_score": True, "random_state": 1}
ESTIMATORS = {
    "RandomForestClassifier": FOREST,
    "RandomForestRegressor": FOREST,
    "LinearRegression": {},
    "Ridge": {"l2": 2.0},
    "LogisticRegression": {"l2": 2.0},
    # A seed may be any text, such as "Seed".
    "GradientDescentRegressor": {"epochs": 3, "valid_size": 0.25, "random_state": "Seed"},
}
OUTPUT_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "explain")
N_ROWS_KEPT = 3


def loaded_runs(store):
    """Return some rows of `load_runs`, by id."""
    runs = load_runs(store, folds=True).loc[list(LOADED_RUNS)]
    runs = runs.dropna(axis="columns", how="all")
    # MongoDB rounds times, so keep these two columns but blank their values.
    runs = runs.assign(started=None, seconds=None)
    return json.loads(runs.to_json(orient="index", double_precision=15))


def loaded_model(run_id, store):
    """Return what each method of a run's saved model gives for the rows of new.csv."""
    model = load_model(run_id, store)
    rows = pd.read_csv("new.csv")
    with warnings.catch_warnings(action="ignore"):  # a new row has an unseen category
        found = {"predict": model.predict(frame=rows), "explain": model.explain(frame=rows)}
        if model.classes_ is not None:
            found["classes_"] = model.classes_
            found["predict_proba"] = model.predict_proba(frame=rows)
    return {name: as_data(value) for name, value in found.items()}


def fitted_estimator(name):
    """Return an estimator's fitted attributes, and its outputs for the first rows."""
    people = pd.read_csv("people.csv").dropna()
    X = people[["age", "household"]]
    estimator = getattr(mlcore, name)
    model = estimator(**ESTIMATORS[name])
    y = people["churn"] if is_classifier(model) else people["spend"]
    # A forest this small warns that some rows have no out-of-bag prediction.
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y, sample_weight=people["weight"])

    found = {"score": model.score(X, y)}
    for attribute in dir(model):
        is_fitted_attribute = attribute.endswith("_") and not attribute.startswith("_")
        if is_fitted_attribute and hasattr(model, attribute):
            found[attribute] = getattr(model, attribute)
    for method in OUTPUT_METHODS:
        if hasattr(model, method):
            found[method] = getattr(model, method)(X.head(N_ROWS_KEPT))
    return {key: as_data(value) for key, value in found.items()}


def as_data(value):
    """Return an array or a DataFrame as JSON data, with None for a number that is not finite."""
    if isinstance(value, pd.DataFrame):
        return value.to_dict(orient="list")
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array, None)
    return array.tolist()


def library_results():
    return {
        "load_runs": loaded_runs("runs"),
        "load_model": {run_id: loaded_model(run_id, "runs") for run_id in MODEL_RUNS},
        "estimators": {name: fitted_estimator(name) for name in ESTIMATORS},
    }
