"""From-scratch models: arrays in, arrays out.

The estimators load on first use, because importing scikit-learn takes longer than most fits.
"""

from typing import TYPE_CHECKING, Any

from mlcore.errors import DivergenceError, InputError

if TYPE_CHECKING:
    from mlcore.estimators.forests import RandomForestClassifier, RandomForestRegressor
    from mlcore.estimators.linear import (
        GradientDescentRegressor,
        LinearRegression,
        LogisticRegression,
        Ridge,
    )

__all__ = [
    "DivergenceError",
    "InputError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "GradientDescentRegressor",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mlcore' has no attribute {name!r}")
    from mlcore import estimators

    return getattr(estimators, name)
