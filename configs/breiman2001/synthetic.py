"""The synthetic data sets of Table 2 in Breiman's "Random Forests" (2001).

Each repeat draws new training and test rows. The result is the mean test error, in per cent.
"""

import statistics

from distributions import DISTRIBUTIONS
from forests import Forests
from scipy.stats import sem

from experiments.tracking import Experiment
from mlcore.rules import one_of, whole

TRAINING_ROWS = 300
TEST_ROWS = 3000

ex = Experiment(
    "breiman2001_synthetic",
    rules={"distribution": one_of(*DISTRIBUTIONS), "repeats": whole(low=2)},
)


@ex.config
def config():
    distribution = "twonorm"  # twonorm, threenorm or ringnorm
    selection = False  # try two numbers of features per split, and keep the better forest
    repeats = 50


@ex.automain
def main(distribution, selection, repeats, _run, _rnd):
    draw = DISTRIBUTIONS[distribution]
    errors = []
    for _ in range(repeats):
        X_train, y_train = draw(TRAINING_ROWS, _rnd)
        X_test, y_test = draw(TEST_ROWS, _rnd)
        forest_seed = int(_rnd.integers(2**32))
        model = Forests(selection, random_state=forest_seed).fit(X_train, y_train)
        error = 100 * (1 - model.score(X_test, y_test))
        _run.log_scalar("test.error", error)
        errors.append(error)

    mean_error = statistics.mean(errors)
    standard_error = float(sem(errors))
    print(f"Test error: {mean_error:.2f}%, with a standard error of {standard_error:.2f}")
    _run.info["result_name"] = "error"
    _run.info["scores"] = {"error": mean_error}
    _run.info["standard_error"] = standard_error
    return mean_error
