"""Passing row weights to every model in a user's estimator. Each model must accept them."""

from typing import Any

import numpy as np

from experiments.models.nested_estimators import (
    grids_of,
    is_estimator,
    is_predictor,
    is_search,
    members_of,
    settings_of,
    steps_of,
    tried_values,
    votes_or_stacks,
)
from mlcore.errors import InputError

_WEIGHTS = "sample_weight"


def fit_weighted(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
    """Fit the estimator with these row weights.

    They are passed as a keyword of `fit` if that reaches every inner model. Otherwise they go by
    scikit-learn's metadata routing, in which each inner model must request them.
    """
    from sklearn import config_context, get_config
    from sklearn.exceptions import UnsetMetadataPassedError

    _refuse_unweighted_models(estimator)
    keyword = _keyword(estimator)
    is_routing_on = get_config()["enable_metadata_routing"]
    if keyword and not is_routing_on:
        estimator.fit(X, y, **{keyword: weights})
        return
    try:
        with config_context(enable_metadata_routing=True):
            _request_weights(estimator)
            _settle_other_requests(estimator)
            estimator.fit(X, y, sample_weight=weights)
    except (UnsetMetadataPassedError, NotImplementedError) as error:
        raise _refusal(estimator, f"cannot pass on sample_weight ({error})") from error


def _refusal(estimator: Any, reason: str) -> InputError:
    return InputError(f"{type(estimator).__name__} {reason}, so weights= cannot be used with it")


def _takes_weights(estimator: Any) -> bool:
    from sklearn.utils.validation import has_fit_parameter

    return has_fit_parameter(estimator, _WEIGHTS)


def _weighted_members(estimator: Any) -> list[Any]:
    """The inner models that must get the weights; none if the estimator applies them itself."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        return steps_of(estimator)[-1:]  # the model at its end; transformers need no weights
    # A calibrator accepts weights even when it has to fit its classifier without them.
    forwards_weights = isinstance(estimator, CalibratedClassifierCV) or votes_or_stacks(estimator)
    if _takes_weights(estimator) and not forwards_weights:
        return []
    members = list(members_of(estimator).values())
    for grids in grids_of(estimator):
        members += [value for _, value in tried_values(grids) if is_predictor(value)]
    return [member for member in members if not isinstance(member, FrozenEstimator)]


def _refuse_unweighted_models(estimator: Any) -> None:
    members = _weighted_members(estimator)
    if not members and _keyword(estimator) is None:
        raise _refusal(estimator, "takes no sample_weight")
    for member in members:
        _refuse_unweighted_models(member)


def _keyword(estimator: Any) -> str | None:
    """The keyword of `fit`, if any, that carries weights to all models without metadata routing."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        keyword = _keyword(last_step)
        return f"{name}__{keyword}" if keyword else None
    if is_search(estimator):
        return _keyword(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor):
        return _WEIGHTS if estimator.regressor is None else _keyword(estimator.regressor)

    members = _weighted_members(estimator)
    if votes_or_stacks(estimator):
        reaches_all = all(_keyword(member) == _WEIGHTS for member in members)
    elif _takes_weights(estimator):
        reaches_all = all(
            _takes_weights(member) and _keyword(member) is not None for member in members
        )
    else:
        reaches_all = False
    return _WEIGHTS if reaches_all else None


def _request_weights(estimator: Any) -> None:
    """Have every model that must get the weights request them. Refuse any that will not."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    if _takes_weights(estimator):
        _request_if_unset(estimator, "fit", is_wanted=True)
    for member in _weighted_members(estimator):
        _request_weights(member)
        if not get_routing_for_object(member).consumes("fit", [_WEIGHTS]):
            raise _refusal(member, "does not request sample_weight in metadata routing")


def _settle_other_requests(estimator: Any) -> None:
    """Request the weights for scoring, and decline them for fitting transformers.

    Metadata routing raises an error for any request that is left unset. Requests that the user has
    set are kept.
    """
    nested = [value for _, value in settings_of(estimator) if is_estimator(value)]
    for part in [estimator, *nested]:
        _request_if_unset(part, "score", is_wanted=True)
        if not is_predictor(part):
            _request_if_unset(part, "fit", is_wanted=False)
        scoring = part.get_params(deep=False).get("scoring")
        if scoring is not None and _cross_validates(part):
            part.set_params(scoring=_weighted_scoring(scoring))


def _cross_validates(estimator: Any) -> bool:
    return hasattr(estimator, "cv")


def _weighted_scoring(scoring: Any) -> Any:
    """A search's `scoring`, with each name replaced by a scorer that requests the weights."""
    from sklearn.metrics import get_scorer, get_scorer_names

    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted_scoring(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        return scoring  # not a scorer's name but an option of the estimator, such as "loss"
    scorer = get_scorer(scoring)
    _request_if_unset(scorer, "score", is_wanted=True)
    return scorer


def _request_if_unset(consumer: Any, method: str, is_wanted: bool) -> None:
    """Set whether the consumer's method requests the weights, unless the user has set that."""
    from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

    set_request = getattr(consumer, f"set_{method}_request", None)
    if set_request is None:
        return
    routing = get_routing_for_object(consumer)
    if isinstance(routing, MetadataRequest):
        own_request = routing
    else:  # a router, which lists any request of its own among its routes
        own_route = dict(routing).get("$self_request")
        if own_route is None:
            return
        own_request = own_route.router  # despite its name, this field holds the MetadataRequest
    requests = getattr(own_request, method).requests
    is_unset = _WEIGHTS in requests and requests[_WEIGHTS] is None
    if is_unset:
        set_request(sample_weight=is_wanted)
