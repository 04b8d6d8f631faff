"""The forest's hyperparameters and their allowed values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, N_JOBS, NONE, Rule, is_number, is_whole, number, one_of, whole


def _are_weights(weights: Any) -> bool:
    if isinstance(weights, Mapping):
        weights = list(weights.values())
    is_list = isinstance(weights, list | tuple | np.ndarray)
    return is_list and all(is_number(w) and (w == 0 or 1e-12 <= w <= 1e12) for w in weights)


_WEIGHTS = Rule("a list or mapping of weights, each 0 or from 1e-12 to 1e12", _are_weights)
_SHARE = number("above 0 and at most 1", lambda share: 0 < share <= 1)


class RowRules(NamedTuple):
    """What only scikit-learn's parameters can ask for. The limits count a row once, however often it was drawn."""

    min_split: int = 2
    min_leaf: int = 1
    draws: int | None = None  # in place of `sample_size`
    bootstrap: bool = True


@dataclass(frozen=True)
class ForestParams(Params):
    n_trees: int = param(100, whole(1, 1_000_000), "trees in the forest")
    max_depth: int | None = param(
        None, whole(1) | NONE, "longest way from root to leaf; None is no limit"
    )
    min_size: int = param(1, whole(1), "a node with this many sampled rows or fewer is a leaf")
    sample_size: float = param(
        1.0, _SHARE, "share of the training rows drawn, with replacement, for each tree"
    )
    split_type: str | float = param(
        "sqrt",
        one_of("all", "sqrt", "log2") | whole(1) | _SHARE,
        "features tried at a split: all, sqrt, log2, a count or a share",
    )
    gini: str = param(
        "weighted",
        one_of("weighted", "unweighted"),
        "weighted by size, or unweighted as in the article",
    )
    voting: str = param(
        "soft", one_of("soft", "hard"), "soft adds up class shares; hard counts one vote a tree"
    )
    balanced: bool = param(False, BOOLEAN, "draw equally many rows from every class")
    class_weight: str | Sequence[float] | Mapping[Any, float] | None = param(
        None,
        one_of(None, "balanced", "balanced_subsample") | _WEIGHTS,
        "a list, a mapping from class to weight, or balanced",
    )
    n_jobs: int = param(-1, N_JOBS, "threads; -1 is all cores. It never changes the result")

    def check_for_regression(self) -> None:
        for name in ("gini", "voting", "balanced", "class_weight"):
            value, default = getattr(self, name), getattr(ForestParams, name)
            if not one_of(default).accepts(value):
                raise InputError(
                    f"{name}={value!r} applies to classification only, and this is regression"
                )

    def features_a_split(self, n_features: int) -> int:
        if not isinstance(self.split_type, str):
            count = (
                self.split_type
                if is_whole(self.split_type)
                else max(1, self.split_type * n_features + 1e-9)
            )
            if int(count) > n_features:
                raise InputError(
                    f"split_type={self.split_type} is more than the {n_features} features"
                )
            return int(count)
        counts = {
            "all": n_features,
            "sqrt": math.isqrt(n_features),
            "log2": n_features.bit_length() - 1,
        }
        return max(1, counts[self.split_type])

    def class_weights(self, labels: Sequence[Any], sizes: np.ndarray) -> np.ndarray:
        """A weight for each of `labels`, whose training rows number, or weigh, `sizes`."""
        given = self.class_weight
        if given is None:
            return np.ones(len(labels))
        if isinstance(given, str):
            # A balanced sample holds the classes in equal numbers already.
            return (
                np.ones(len(labels))
                if self.balanced
                else sizes.max() / np.where(sizes > 0, sizes, sizes[sizes > 0].min().clip(max=1))
            )
        if isinstance(given, Mapping):
            # A config's keys are text, whatever the labels are.
            position = {key: i for i, label in enumerate(labels) for key in (label, str(label))}
            weights = np.ones(len(labels))
            for label, weight in given.items():
                if label not in position:
                    raise InputError(
                        f"class_weight names {label!r}, but the classes are {list(labels)}"
                    )
                weights[position[label]] = weight
        else:
            weights = np.array(given, float)
            if len(weights) != len(labels):
                raise InputError(
                    f"class_weight needs one weight for each of the classes {list(labels)}"
                )
        if not weights[sizes > 0].any():
            raise InputError(
                "class_weight must give some class in the training rows a weight above 0"
            )
        return weights
