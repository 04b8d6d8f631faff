"""The forest's hyperparameters and their allowed values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlcore.errors import InputError
from mlcore.rules import BOOLEAN, N_JOBS, NONE, Rule, check, is_number, number, one_of, whole


def _are_weights(weights: Any) -> bool:
    if isinstance(weights, Mapping):
        weights = list(weights.values())
    return isinstance(weights, list | tuple | np.ndarray) and all(
        is_number(w) and (w == 0 or 1e-12 <= w <= 1e12) for w in weights
    )


RULES = {
    "n_trees": whole(1, 1_000_000),
    "max_depth": whole(1) | NONE,
    "min_size": whole(1),
    "sample_size": number("above 0 and at most 1", lambda share: 0 < share <= 1),
    "split_type": one_of("all", "sqrt", "log2"),
    "gini": one_of("weighted", "unweighted"),
    "voting": one_of("soft", "hard"),
    "balanced": BOOLEAN,
    "class_weight": one_of(None, "balanced")
    | Rule("a list or mapping of weights, each 0 or from 1e-12 to 1e12", _are_weights),
    "n_jobs": N_JOBS,
}


@dataclass(frozen=True)
class ForestParams:
    n_trees: int = 100
    max_depth: int | None = None
    min_size: int = 1
    sample_size: float = 1.0
    split_type: str = "sqrt"
    gini: str = "weighted"
    voting: str = "soft"
    balanced: bool = False
    class_weight: str | Sequence[float] | Mapping[Any, float] | None = None
    n_jobs: int = -1

    def __post_init__(self) -> None:
        check(vars(self), RULES)

    def check_for_regression(self) -> None:
        for name in ("gini", "voting", "balanced", "class_weight"):
            value, default = getattr(self, name), getattr(ForestParams, name)
            if not one_of(default).accepts(value):
                raise InputError(f"{name}={value!r} applies to classification only, and this is regression")

    def features_a_split(self, n_features: int) -> int:
        counts = {"all": n_features, "sqrt": math.isqrt(n_features), "log2": n_features.bit_length() - 1}
        return max(1, counts[self.split_type])

    def class_weights(self, labels: Sequence[Any], sizes: np.ndarray) -> np.ndarray:
        """A weight for each of `labels`, whose training rows number `sizes`."""
        given = self.class_weight
        if given is None:
            return np.ones(len(labels))
        if isinstance(given, str):
            # A balanced sample holds the classes in equal numbers already.
            return np.ones(len(labels)) if self.balanced else sizes.max() / np.maximum(sizes, 1)
        if isinstance(given, Mapping):
            # A config's keys are text, whatever the labels are.
            position = {key: i for i, label in enumerate(labels) for key in (label, str(label))}
            weights = np.ones(len(labels))
            for label, weight in given.items():
                if label not in position:
                    raise InputError(f"class_weight names {label!r}, but the classes are {list(labels)}")
                weights[position[label]] = weight
        else:
            weights = np.array(given, float)
            if len(weights) != len(labels):
                raise InputError(f"class_weight needs one weight for each of the classes {list(labels)}")
        if not weights[sizes > 0].any():
            raise InputError("class_weight must give some class in the training rows a weight above 0")
        return weights
