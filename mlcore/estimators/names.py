"""Translating a forest's parameters from scikit-learn's names and meanings into ours.

Some parameters have a name in each library, such as `n_estimators` and `n_trees`. Such names are
called twins here. If our parameter is at its default, the value of scikit-learn's parameter is
used. If both are set, the two must agree.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlcore.errors import InputError
from mlcore.forest.fitting import Training
from mlcore.forest.params import ForestParams, TreeRules
from mlcore.rules import BOOLEAN, NONE, Rule, check, is_whole, number, one_of, whole
from mlcore.tree.pruning import Pruning

UNSET = "unset"  # the default of max_features, for which None already means all features


class Twin(NamedTuple):
    our_name: str
    unset: str | None  # the value of scikit-learn's parameter when it is not given


TWINS = {
    "n_estimators": Twin("n_trees", unset=None),
    "max_features": Twin("split_type", unset=UNSET),
    "min_samples_split": Twin("min_size", unset=None),
    "max_samples": Twin("sample_size", unset=None),
}
# The only value that each of these may have with bootstrap=False.
_WITHOUT_BOOTSTRAP = {"max_samples": None, "sample_size": 1, "balanced": False, "oob_score": False}

_SHARE = number(
    "above 0 and at most 1.0", lambda share: isinstance(share, float) and 0 < share <= 1
)
_MULTIPLE_OF_ROWS = number("above 0.0 and below 100.0", lambda multiple: 0 < multiple < 100)
_FROM_ZERO = number("from 0 up", lambda value: value >= 0)
_RULES = {
    "n_estimators": ForestParams.rules()["n_trees"] | NONE,
    "max_features": one_of("sqrt", "log2", None, UNSET) | whole(1) | _SHARE,
    "min_samples_split": whole(2) | _SHARE | NONE,
    "min_samples_leaf": whole(1) | _SHARE,
    "max_samples": whole(1) | _MULTIPLE_OF_ROWS | NONE,
    "bootstrap": BOOLEAN,
    "max_leaf_nodes": whole(2) | NONE,
    "min_impurity_decrease": _FROM_ZERO,
    "min_weight_fraction_leaf": number("from 0 to 0.5", lambda share: 0 <= share <= 0.5),
    "ccp_alpha": _FROM_ZERO,
    "monotonic_cst": Rule("None, since this forest has no monotonic constraints", NONE.accepts),
}


def translate(
    given: Mapping[str, Any], n_rows: int, n_features: int
) -> tuple[ForestParams, TreeRules]:
    """Our settings for a table of this shape. `given` may use either library's names."""
    check(given, _RULES)
    ours = ForestParams.among(given)
    n_trees = _n_trees(given, ours)
    split_type = _split_type(given, ours, n_features)
    rules = TreeRules(
        min_split=_min_split(given, ours, n_rows),
        min_leaf=_row_count(given["min_samples_leaf"], n_rows),
        draws=_n_draws(given, ours, n_rows),
        bootstrap=given["bootstrap"],
        min_leaf_share=float(given["min_weight_fraction_leaf"]),
        is_entropy=given["criterion"] in ("entropy", "log_loss"),
        is_poisson=given["criterion"] == "poisson",
        pruning=Pruning(
            min_impurity_decrease=float(given["min_impurity_decrease"]),
            max_leaf_nodes=given["max_leaf_nodes"],
            ccp_alpha=float(given["ccp_alpha"]),
        ),
    )
    if not rules.bootstrap:
        _refuse_what_needs_a_bootstrap(given)
    if ours.balanced and rules.draws is not None:
        raise InputError(
            "balanced=True draws a share of the smallest class; "
            "set sample_size in place of max_samples"
        )
    return ForestParams.among(given, n_trees=n_trees, split_type=split_type), rules


def tree_parameters(training: Training) -> dict[str, Any]:
    """The training's tree settings, as the parameters that scikit-learn's trees take."""
    rules = training.rules
    if training.labels is None:
        criterion = "poisson" if rules.is_poisson else "squared_error"
    else:
        criterion = "entropy" if rules.is_entropy else "gini"
    n_features = training.table.values.shape[1]
    # This is only the nearest equivalent: `min_size` counts a row as often as it was drawn.
    smallest_size_to_split = training.params.min_size + 1
    return {
        "criterion": criterion,
        "max_depth": training.params.max_depth,
        "max_features": training.params.features_per_split(n_features),
        "min_samples_split": max(rules.min_split, smallest_size_to_split),
        "min_samples_leaf": rules.min_leaf,
        "min_weight_fraction_leaf": rules.min_leaf_share,
        **rules.pruning._asdict(),
    }


def twin_defaults(params: Mapping[str, Any]) -> dict[str, Any]:
    """For each name in `params` that has a twin, the twin's name and default.

    For example, {"n_estimators": 5} gives {"n_trees": 100}. Setting these defaults along with
    `params` clears any value that the twins were given earlier.
    """
    defaults = {}
    for their_name, twin in TWINS.items():
        if twin.our_name in params:
            defaults[their_name] = twin.unset
        if their_name in params:
            defaults[twin.our_name] = getattr(ForestParams, twin.our_name)
    return defaults


def _n_trees(given: Mapping[str, Any], ours: ForestParams) -> int:
    n_estimators = given["n_estimators"]
    if n_estimators is None:
        return ours.n_trees
    if n_estimators != ours.n_trees:
        _require_twin_at_default(given, "n_estimators")
    return n_estimators


def _split_type(given: Mapping[str, Any], ours: ForestParams, n_features: int) -> str | float:
    max_features = given["max_features"]
    if max_features == UNSET:
        return ours.split_type
    count = _feature_count(max_features, n_features)
    # Twins that hold the same share agree, even if the two libraries round it to different counts.
    # They are compared by `repr`, because 1 means one feature, but 1.0 means all of them.
    is_written_alike = repr(max_features) == repr(ours.split_type)
    twins_agree = is_written_alike or count == ours.features_per_split(n_features)
    if not twins_agree:
        _require_twin_at_default(given, "max_features")
    return count


def _min_split(given: Mapping[str, Any], ours: ForestParams, n_rows: int) -> int:
    """The fewest rows that a node needs to be split. `min_size` is a separate limit."""
    min_samples_split = given["min_samples_split"]
    if min_samples_split is None:
        return TreeRules().min_split
    count = max(2, _row_count(min_samples_split, n_rows))
    our_min_split = ours.min_size + 1  # a node of min_size rows is still a leaf
    if count != our_min_split:
        _require_twin_at_default(given, "min_samples_split")
    return count


def _n_draws(given: Mapping[str, Any], ours: ForestParams, n_rows: int) -> int | None:
    """How many rows each tree draws, or None to leave that to `sample_size`."""
    max_samples = given["max_samples"]
    if max_samples is None:
        return None
    count = max_samples if is_whole(max_samples) else _rounded_down(max_samples, n_rows)
    rounded_our_way = round(ours.sample_size * n_rows)
    rounded_their_way = _rounded_down(ours.sample_size, n_rows)
    if count not in (rounded_our_way, rounded_their_way):
        _require_twin_at_default(given, "max_samples")
    return count


def _require_twin_at_default(given: Mapping[str, Any], their_name: str) -> None:
    """Raise an error unless our parameter is at its default. Call this when twins disagree."""
    our_name = TWINS[their_name].our_name
    if given[our_name] != getattr(ForestParams, our_name):
        raise InputError(
            f"{their_name}={given[their_name]!r} and {our_name}={given[our_name]!r} disagree; "
            "give one of them"
        )


def _refuse_what_needs_a_bootstrap(given: Mapping[str, Any]) -> None:
    for name, allowed in _WITHOUT_BOOTSTRAP.items():
        if name in given and given[name] != allowed:
            raise InputError(f"{name}={given[name]!r} needs bootstrap=True")


def _feature_count(max_features: str | float | None, n_features: int) -> int:
    if max_features is None:
        max_features = "all"
    if isinstance(max_features, str):
        return ForestParams(split_type=max_features).features_per_split(n_features)
    if is_whole(max_features):
        return min(int(max_features), n_features)
    return _rounded_down(max_features, n_features)


def _row_count(count_or_share: float, n_rows: int) -> int:
    """A count as it is, or a share of the rows rounded up."""
    if is_whole(count_or_share):
        return int(count_or_share)
    return math.ceil(count_or_share * n_rows)


def _rounded_down(share: float, total: int) -> int:
    """A share of `total`, rounded down as scikit-learn does, but at least 1."""
    return max(1, int(share * total))
