"""House prices in Boston by linear regression, as in \
"Introdução ao aprendizado de máquina, pt. 2" (2017).

The table's column B encodes an unsupported assumption about race; drop=['B'] leaves it out.
"""

from typing import Any

from experiments.articles.data import load_boston
from experiments.config.table_keys import COLUMNS
from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import record_data
from experiments.evaluation.regression_run import run_regression
from experiments.models.linear import LinearLearner, LinearOptions
from experiments.tracking import Experiment, Run
from mlcore import InputError
from mlcore.linear.descent import METHODS
from mlcore.rules import N_JOBS, NONE, one_of, whole
from mlcore.splits import hold_out_like_sklearn

# The learning rates for lr=None. Keep the comment on `lr` in `config` in step with them.
ONLINE_LR = 0.001
BATCH_LR = 0.1

PREDICTIONS_SHOWN = 5  # as in the article

ex = Experiment(
    rules={
        "split_random_state": whole(0, 2**32 - 1),  # what NumPy's RandomState takes
        "edition": one_of(2017, "2017", "corrected"),
        "drop": COLUMNS,
        "method": one_of("lstsq", *METHODS),
        "lr": LinearOptions.rules()["lr"] | NONE,
        "backend": one_of("mlcore", "sklearn"),
        "workers": N_JOBS,
    }
)
ex.add_keys(LinearOptions, Outputs, without=["shuffle", "scale", "patience", "start", "valid_size"])


@ex.config
def config() -> None:
    split_random_state = 42  # the split's own seed; 42 gives the article's split
    edition = 2017  # edition of the data: 2017 (gives the published numbers) or corrected
    drop = []  # columns to leave out, such as B
    method = "lstsq"  # lstsq, or gradient descent: online, minibatch or batch
    lr = None  # learning rate of gradient descent; None is 0.001 for online, else 0.1
    epochs = 1000
    backend = "mlcore"  # whose solver: mlcore, or sklearn as in the article
    workers = 1  # n_jobs of scikit-learn's solver


@ex.config_hook
def check_together(config: dict[str, Any], command_name: str, logger: Any) -> None:
    if config["backend"] == "sklearn" and config["method"] != "lstsq":
        raise InputError(
            f"backend=sklearn is least squares only; method={config['method']} needs backend=mlcore"
        )


@ex.automain
def main(
    _run: Run, method: str, lr: float | None, backend: str, workers: int, split_random_state: int
) -> float | None:
    data = load_boston(_run.config["edition"], _run.config["drop"])
    record_data(_run, data)
    if lr is None:
        lr = ONLINE_LR if method == "online" else BATCH_LR
    options = LinearOptions.among(_run.config, valid_size=0, lr=lr)
    split = hold_out_like_sklearn(len(data.y), options.test_size, split_random_state)
    sklearn_jobs = workers if backend == "sklearn" else None
    learner = LinearLearner(options, sklearn_jobs=sklearn_jobs)
    return run_regression(_run, data, learner, split, n_shown=PREDICTIONS_SHOWN)
