"""Linear regression by each method of "Introdução ao aprendizado de máquina, pt. 2" (2017)."""

from typing import Any

import numpy as np

from experiments.articles.data import make_line
from experiments.config.table_keys import MAX_BYTES, MAX_COLUMNS, TableOptions
from experiments.evaluation.leaks import leaks_in
from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import duplicates_in, record_data, record_warnings
from experiments.evaluation.regression_run import run_regression
from experiments.models.linear import LinearLearner, LinearOptions
from experiments.tables.training_table import load_table
from experiments.tracking import Experiment, Run
from mlcore import InputError
from mlcore.rules import number, whole
from mlcore.splits import hold_out

ex = Experiment(
    rules={
        "n_samples": whole(2),
        "n_features": whole(1, MAX_COLUMNS),
        "noise": number("from 0 up", lambda noise: noise >= 0),
        "data_random_state": whole(0, 2**32 - 1),
    }
)
ex.add_keys(
    LinearOptions,
    Outputs,
    TableOptions,
    without=["task", "drop_duplicates", "group", "time", "test_data"],
)


@ex.config
def config() -> None:
    n_samples = 1000  # rows of the synthetic data, which `data` replaces
    n_features = 1  # its features
    noise = 1  # the standard deviation of its noise
    data_random_state = 42  # its generator's seed; 42 gives the article's data


@ex.named_config
def published() -> None:
    """The article's first setting: its own start, and all rows, unscaled and in file order."""
    start = [-0.15024637, 0.91928335]
    test_size = 0
    valid_size = 0
    shuffle = False
    scale = False


for each in ("ratio", "online", "minibatch"):
    ex.add_named_config(each, method=each)
ex.add_named_config("features32", n_features=32)  # the article's last case


@ex.config_hook
def check_together(config: dict[str, Any], command_name: str, logger: Any) -> None:
    if config["data"] is None and (
        config["target"] is not None or config["drop"] or not config["header"]
    ):
        raise InputError("target, drop and header describe a table; name it with data=FILE")
    if config["weights"] is not None and (config["data"] is None or config["method"] == "ratio"):
        raise InputError("weights names a column of data=FILE, for any method but ratio")
    if config["data"] is None and 8 * config["n_samples"] * config["n_features"] > MAX_BYTES:
        raise InputError(f"n_samples × n_features must be at most {MAX_BYTES // 8:,}")


@ex.automain
def main(_run: Run, test_size: float) -> float | None:
    config, table = _run.config, TableOptions.among(_run.config, task="regression")
    line = (config[key] for key in ("n_samples", "n_features", "noise", "data_random_state"))
    data = load_table(table) if table.data else make_line(*line)
    record_data(_run, data)
    _run.info["first_y"] = data.y[:3].tolist()
    if table.data and test_size:
        record_warnings(
            _run, leaks_in(data) + duplicates_in(data, "from the training rows into the test rows")
        )
    learner = LinearLearner(LinearOptions.among(config), starts_at_random=not table.data)
    return run_regression(
        _run, data, learner, hold_out(np.arange(len(data.y)), test_size, f"{config['seed']}/test")
    )
