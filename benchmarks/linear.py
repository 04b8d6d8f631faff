"""The linear models beside scikit-learn's."""

from functools import partial

from sklearn import linear_model
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from benchmarks.measuring import median_seconds, milliseconds, print_table, times
from mlcore import GradientDescentRegressor, LinearRegression, LogisticRegression, Ridge


def main() -> None:
    X, y = make_regression(200_000, 32, n_informative=32, noise=1, random_state=0)
    pairs = {"Least squares": (LinearRegression(), linear_model.LinearRegression())}
    pairs["Ridge"] = (Ridge(), linear_model.Ridge())
    for order, shuffle in (("shuffled", True), ("in order", False)):
        pairs[f"Online descent, 10 epochs, {order}"] = (
            GradientDescentRegressor(
                "online", lr=0.001, epochs=10, shuffle=shuffle, random_state=0
            ),
            linear_model.SGDRegressor(
                penalty=None,
                learning_rate="constant",
                eta0=0.001,
                max_iter=10,
                tol=None,
                shuffle=shuffle,
                random_state=0,
            ),
        )
    rows = []
    for name, models in pairs.items():
        ours, theirs = median_seconds(
            {repr(i): partial(m.fit, X, y) for i, m in enumerate(models)}, 11
        ).values()
        errors = " / ".join(f"{((model.predict(X) - y) ** 2).mean():.3f}" for model in models)
        rows.append([name, milliseconds(ours), milliseconds(theirs), times(theirs / ours), errors])
    print_table(
        ["Fit, 200,000 × 32", "mlcore, ms", "scikit-learn, ms", "Ours is", "MSE, ours / theirs"],
        rows,
    )
    _logistic()


def _logistic() -> None:
    """The peer gets standardised features for free, so that both solve the same problem."""
    rows = []
    for n_rows, n_features, n_classes in (
        (200_000, 32, 2),
        (50_000, 32, 10),
        (1_000, 20, 2),
        (20_000, 200, 2),
    ):
        X, y = make_classification(
            n_rows, n_features, n_informative=16, n_classes=n_classes, random_state=0
        )
        X, models = scale(X), (LogisticRegression(), linear_model.LogisticRegression())
        ours, theirs = median_seconds(
            {repr(i): partial(m.fit, X, y) for i, m in enumerate(models)}, 11
        ).values()
        losses = " / ".join(f"{log_loss(y, model.predict_proba(X)):.6f}" for model in models)
        name = f"{n_rows:,} × {n_features}, {n_classes} classes"
        rows.append([name, milliseconds(ours), milliseconds(theirs), times(theirs / ours), losses])
    print_table(
        [
            "Logistic regression",
            "mlcore, ms",
            "scikit-learn, ms",
            "Ours is",
            "Log loss, ours / theirs",
        ],
        rows,
    )
