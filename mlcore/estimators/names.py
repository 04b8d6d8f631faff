"""scikit-learn's names for a forest's parameters, with its meanings, put in our terms."""

import math
from collections.abc import Mapping
from typing import Any

from mlcore.errors import InputError
from mlcore.forest.params import ForestParams, RowRules
from mlcore.rules import BOOLEAN, NONE, check, is_whole, number, one_of, whole

UNSET = "unset"  # for max_features, whose None means all
# Each of their names, its value when it is not given, and our name for the same thing.
TWINS = {
    "n_estimators": (None, "n_trees"),
    "max_features": (UNSET, "split_type"),
    "min_samples_split": (None, "min_size"),
    "max_samples": (None, "sample_size"),
}
_SHARE = number(
    "above 0 and at most 1.0", lambda share: isinstance(share, float) and 0 < share <= 1
)
_RULES = {
    "n_estimators": ForestParams.rules()["n_trees"] | NONE,
    "max_features": one_of("sqrt", "log2", None, UNSET) | whole(1) | _SHARE,
    "min_samples_split": whole(2) | _SHARE | NONE,
    "min_samples_leaf": whole(1) | _SHARE,
    "max_samples": whole(1)
    | number("above 0.0 and below 100.0", lambda share: 0 < share < 100)
    | NONE,
    "bootstrap": BOOLEAN,
}


def translate(
    given: Mapping[str, Any], n_rows: int, n_features: int
) -> tuple[ForestParams, RowRules]:
    """One of our names that is at its default gives way to its twin. Otherwise the two must agree."""
    check(given, _RULES)
    ours = ForestParams.among(given)

    def rows(value: float) -> int:
        return int(value) if is_whole(value) else math.ceil(value * n_rows)

    def agreed(name: str, theirs: int, *equals: float) -> int:
        twin = TWINS[name][1]
        if given[twin] != getattr(ForestParams, twin) and theirs not in equals:
            raise InputError(
                f"{name}={given[name]!r} and {twin}={given[twin]!r} disagree; give one of them"
            )
        return theirs

    changes, rules = (
        {},
        RowRules(min_leaf=rows(given["min_samples_leaf"]), bootstrap=given["bootstrap"]),
    )
    if (n_trees := given["n_estimators"]) is not None:
        changes["n_trees"] = agreed("n_estimators", n_trees, ours.n_trees)
    if (features := given["max_features"]) != UNSET:
        count = _feature_count(features, n_features)
        is_same = repr(features) == repr(ours.split_type)
        changes["split_type"] = agreed(
            "max_features", count, count if is_same else ours.features_a_split(n_features)
        )
    if (least := given["min_samples_split"]) is not None:
        rules = rules._replace(
            min_split=agreed("min_samples_split", max(2, rows(least)), ours.min_size + 1)
        )
    if (size := given["max_samples"]) is not None:
        draws, share = size if is_whole(size) else max(1, int(size * n_rows)), ours.sample_size
        rules = rules._replace(
            draws=agreed("max_samples", draws, round(share * n_rows), max(1, int(share * n_rows)))
        )
    for name, unset in (
        ("max_samples", None),
        ("sample_size", 1),
        ("balanced", False),
        ("oob_score", False),
    ):
        if not rules.bootstrap and given.get(name, unset) != unset:
            raise InputError(f"{name}={given[name]!r} needs bootstrap=True")
    if ours.balanced and rules.draws:
        raise InputError(
            "balanced=True draws a share of the smallest class; set sample_size in place of max_samples"
        )
    return ForestParams.among(given, **changes), rules


def replaced_twins(params: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults of the twins of `params`: a value that is set later replaces one given by the other name."""
    defaults = {name: unset for name, (unset, twin) in TWINS.items() if twin in params}
    return defaults | {
        twin: getattr(ForestParams, twin) for name, (_, twin) in TWINS.items() if name in params
    }


def _feature_count(wanted: str | float | None, n_features: int) -> int:
    if wanted is None or isinstance(wanted, str):
        return ForestParams(split_type=wanted or "all").features_a_split(n_features)
    return min(int(wanted), n_features) if is_whole(wanted) else max(1, int(wanted * n_features))
