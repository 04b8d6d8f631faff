"""The linear models beside scikit-learn's, on 200,000 × 32."""

from functools import partial

from sklearn import linear_model
from sklearn.datasets import make_regression

from benchmarks.measuring import median_seconds, milliseconds, print_table, times
from mlcore import GradientDescentRegressor, LinearRegression


def main() -> None:
    X, y = make_regression(200_000, 32, n_informative=32, noise=1, random_state=0)
    pairs = {"Least squares": (LinearRegression(), linear_model.LinearRegression())}
    for order, shuffle in (("shuffled", True), ("in order", False)):
        pairs[f"Online descent, 10 epochs, {order}"] = (
            GradientDescentRegressor("online", lr=0.001, epochs=10, shuffle=shuffle, random_state=0),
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
        ours, theirs = median_seconds({repr(i): partial(m.fit, X, y) for i, m in enumerate(models)}, 11).values()
        errors = " / ".join(f"{((model.predict(X) - y) ** 2).mean():.3f}" for model in models)
        rows.append([name, milliseconds(ours), milliseconds(theirs), times(theirs / ours), errors])
    print_table(["Fit, 200,000 × 32", "mlcore, ms", "scikit-learn, ms", "Ours is", "MSE, ours / theirs"], rows)
