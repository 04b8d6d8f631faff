"""The forest's hyperparameters and their allowed values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mlcore.errors import InputError
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, N_JOBS, NONE, Rule, is_number, is_whole, number, one_of, whole
from mlcore.tree.pruning import Pruning

MIN_CLASS_WEIGHT = 1e-12  # a weight of exactly 0 is allowed too
MAX_CLASS_WEIGHT = 1e12
# Added before a share of the features is rounded down, since 0.29 * 100 is just below 29.
ROUNDING_SLACK = 1e-9


def _is_weight(weight: Any) -> bool:
    if not is_number(weight):
        return False
    return weight == 0 or MIN_CLASS_WEIGHT <= weight <= MAX_CLASS_WEIGHT


def _are_weights(weights: Any) -> bool:
    if isinstance(weights, Mapping):
        weights = list(weights.values())
    if not isinstance(weights, list | tuple | np.ndarray):
        return False
    return all(_is_weight(weight) for weight in weights)


_WEIGHTS = Rule("a list or mapping of weights, each 0 or from 1e-12 to 1e12", _are_weights)
_SHARE = number("above 0 and at most 1", lambda share: 0 < share <= 1)


class TreeRules(NamedTuple):
    """The tree settings that ForestParams lacks. They come from scikit-learn's parameters."""

    # `min_split` and `min_leaf` count a row once, however often it was drawn.
    min_split: int = 2
    min_leaf: int = 1
    draws: int | None = None  # how many rows each tree draws; if set, it overrides `sample_size`
    bootstrap: bool = True
    min_leaf_share: float = 0.0  # the least share of the root's weight that a leaf must hold
    is_entropy: bool = False  # in place of Gini impurity
    is_poisson: bool = False  # Poisson deviance, in place of variance
    pruning: Pruning = Pruning()

    @property
    def prunes(self) -> bool:
        return self.pruning != Pruning()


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
        "weighted counts each child's impurity by its size; unweighted counts both equally",
    )
    voting: str = param(
        "soft", one_of("soft", "hard"), "soft adds up class shares; hard counts one vote per tree"
    )
    balanced: bool = param(False, BOOLEAN, "draw equally many rows from every class")
    class_weight: str | Sequence[float] | Mapping[Any, float] | None = param(
        None,
        one_of(None, "balanced", "balanced_subsample") | _WEIGHTS,
        "a list, a mapping from class to weight, or balanced",
    )
    n_jobs: int = param(-1, N_JOBS, "threads; -1 is all cores. It never changes the result")

    def check_for_regression(self) -> None:
        """Require the parameters that apply only to classification to be at their defaults."""
        for name in ("gini", "voting", "balanced", "class_weight"):
            value = getattr(self, name)
            default = getattr(ForestParams, name)
            is_default = one_of(default).accepts(value)  # unlike ==, this is safe for an array
            if not is_default:
                raise InputError(
                    f"{name}={value!r} applies to classification only, and this is regression"
                )

    def check_for_vectors(self, n_targets: int) -> None:
        """Refuse the parameters that `tree.vectors` does not support.

        That module finds the splits if y has several outputs, if the criterion is entropy or
        Poisson, or if `TreeRules.min_leaf_share` is set.
        """
        if self.gini == "unweighted":
            raise InputError(
                "gini='unweighted' needs criterion='gini', one output, "
                "and no min_weight_fraction_leaf"
            )
        if n_targets > 1 and (self.balanced or self.voting == "hard"):
            raise InputError("balanced=True and voting='hard' take one output, but y has several")

    def features_per_split(self, n_features: int) -> int:
        """How many of the `n_features` each split tries."""
        if isinstance(self.split_type, str):
            counts = {
                "all": n_features,
                "sqrt": math.isqrt(n_features),
                "log2": n_features.bit_length() - 1,  # rounded down
            }
            return max(1, counts[self.split_type])

        if is_whole(self.split_type):
            count = int(self.split_type)
        else:
            count = max(1, int(self.split_type * n_features + ROUNDING_SLACK))
        if count > n_features:
            raise InputError(f"split_type={self.split_type} is more than the {n_features} features")
        return count

    def class_weights(self, labels: Sequence[Any], sizes: np.ndarray) -> np.ndarray:
        """(n_classes,): a weight for each of `labels`.

        `sizes` holds the number of each class's training rows, or their total weight.
        """
        given = self.class_weight
        if given is None:
            return np.ones(len(labels))
        if isinstance(given, str):  # "balanced" or "balanced_subsample"
            if self.balanced:  # the sample holds the classes in equal numbers already
                return np.ones(len(labels))
            return _balancing_weights(sizes)

        if isinstance(given, Mapping):
            weights = _weights_from_mapping(given, labels)
        else:
            weights = _weights_from_list(given, labels)
        weights_of_present_classes = weights[sizes > 0]
        if not weights_of_present_classes.any():
            raise InputError(
                "class_weight must give some class in the training rows a weight above 0"
            )
        return weights


def _balancing_weights(sizes: np.ndarray) -> np.ndarray:
    """The weights that make each class weigh as much as the largest."""
    is_present = sizes > 0
    # To avoid dividing by 0, an absent class gets the size of the smallest present class, capped
    # at 1. A size can be below 1 if the rows are weighted.
    size_if_absent = sizes[is_present].min().clip(max=1)
    return sizes.max() / np.where(is_present, sizes, size_if_absent)


def _weights_from_mapping(given: Mapping[Any, float], labels: Sequence[Any]) -> np.ndarray:
    """A weight for each of `labels`: the one given, or else 1."""
    positions = {}
    for position, label in enumerate(labels):
        positions[label] = position
        positions[str(label)] = position  # a config's keys are text, whatever the labels are

    weights = np.ones(len(labels))
    for label, weight in given.items():
        if label not in positions:
            raise InputError(f"class_weight names {label!r}, but the classes are {list(labels)}")
        weights[positions[label]] = weight
    return weights


def _weights_from_list(given: Sequence[float], labels: Sequence[Any]) -> np.ndarray:
    weights = np.array(given, float)
    if len(weights) != len(labels):
        raise InputError(f"class_weight needs one weight for each of the classes {list(labels)}")
    return weights
