"""Looking inside a scikit-learn estimator that holds others, such as a pipeline or a search."""

from collections.abc import Iterator, Mapping
from typing import Any

_GRIDS = ("param_grid", "param_distributions")


def parameters_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name at any depth, by their full keys, such as `svc__class_weight`."""
    found = {}
    for key, value in estimator.get_params().items():
        if key == name or key.endswith(f"__{name}"):
            found[key] = value
    return found


def settings_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Each parameter's short name and value, at any depth, including values that searches try."""
    for key, value in estimator.get_params().items():
        name = _short_name(key)
        yield name, value
        if name not in _GRIDS:
            continue
        for tried_key, tried in tried_values(value):
            yield _short_name(tried_key), tried
            if is_estimator(tried):
                yield from settings_of(tried)


def tried_values(grids: Any) -> Iterator[tuple[str, Any]]:
    """Each key and value that a search's grid, or its list of grids, spells out."""
    if isinstance(grids, Mapping):
        grids = [grids]
    for grid in grids:
        for key, values in grid.items():
            if isinstance(values, list | tuple):  # distributions and arrays are skipped
                for value in values:
                    yield key, value


def _short_name(key: str) -> str:
    """The last part of a parameter's key: "C" for "svc__C"."""
    return key.rpartition("__")[-1]


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def is_predictor(value: Any) -> bool:
    """Whether the value's tags call it a classifier or a regressor."""
    from sklearn.base import is_classifier, is_regressor

    if not is_estimator(value) or not hasattr(value, "__sklearn_tags__"):
        return False
    return is_classifier(value) or is_regressor(value)


def is_search(estimator: Any) -> bool:
    """Whether the estimator searches over parameters, as GridSearchCV does."""
    parameters = estimator.get_params(deep=False)
    return "estimator" in parameters and "error_score" in parameters


def votes_or_stacks(estimator: Any) -> bool:
    from sklearn import ensemble

    voting = ensemble.VotingClassifier | ensemble.VotingRegressor
    stacking = ensemble.StackingClassifier | ensemble.StackingRegressor
    return isinstance(estimator, voting | stacking)


def grids_of(search: Any) -> list[Any]:
    parameters = search.get_params(deep=False)
    return [parameters[name] for name in _GRIDS if name in parameters]


def steps_of(pipeline: Any) -> list[Any]:
    """The steps that a pipeline does not skip."""
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def members_of(estimator: Any) -> dict[str, Any]:
    """The classifiers and regressors directly inside the estimator, by name in `set_params`."""
    members = {}
    for key, value in estimator.get_params().items():
        is_direct = "__" not in key
        if is_direct and is_predictor(value):
            members[key] = value
    return members
