"""Looking inside a scikit-learn estimator that holds others, such as a pipeline or a search."""

from collections.abc import Iterator
from typing import Any

from mlcore.errors import InputError

# The modules whose estimators pass their rows on to their own `estimator`.
_SEARCHES = "sklearn.model_selection"
_CALIBRATORS = "sklearn.calibration"


def parameters_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name at any depth, by their full keys, such as `svc__class_weight`."""
    found = {}
    for key, value in estimator.get_params().items():
        if key == name or key.endswith(f"__{name}"):
            found[key] = value
    return found


def weights_keyword(estimator: Any) -> str:
    """The keyword by which `fit` takes row weights. In a pipeline, only the last step gets them."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        return f"{name}__{weights_keyword(last_step)}"
    kind = type(estimator)
    if kind.__module__.startswith(_SEARCHES):
        return weights_keyword(estimator.estimator)
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{kind.__name__} takes no sample_weight, so it cannot be fitted with weights="
        )
    return "sample_weight"


def steps_of(estimator: Any) -> Iterator[Any]:
    """The estimators that the rows pass through, in order."""
    from sklearn.pipeline import Pipeline

    is_wrapper = type(estimator).__module__.startswith((_SEARCHES, _CALIBRATORS))
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step not in (None, "passthrough"):
                yield from steps_of(step)
    elif is_wrapper and estimator.estimator is not None:
        yield from steps_of(estimator.estimator)
    else:
        yield estimator
