"""The models as scikit-learn estimators. No other part of mlcore imports scikit-learn."""

from mlcore.estimators.forests import RandomForestClassifier, RandomForestRegressor
from mlcore.estimators.linear import (
    GradientDescentRegressor,
    LinearRegression,
    LogisticRegression,
    Ridge,
)

__all__ = [
    "GradientDescentRegressor",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
