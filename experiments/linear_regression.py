"""Linear regression by each method of "Introdução ao aprendizado de máquina, pt. 2" (2017)."""

from typing import Any

import numpy as np

from experiments.articles.data import make_line
from experiments.config.table_keys import MAX_BYTES, MAX_COLUMNS, TableOptions
from experiments.evaluation.options import Outputs
from experiments.evaluation.recording import record_data, record_warnings
from experiments.evaluation.regression_run import run_regression
from experiments.evaluation.traps.duplicates import duplicates_in
from experiments.evaluation.traps.leaks import leaks_in
from experiments.models.linear import LinearLearner, LinearOptions
from experiments.models.one_hot import BYTES_PER_VALUE
from experiments.tables.dataset import Dataset
from experiments.tables.training_table import load_table
from experiments.tracking import Experiment, Run
from mlcore import InputError
from mlcore.rules import number, whole
from mlcore.splits import hold_out

MOST_SYNTHETIC_VALUES = MAX_BYTES // BYTES_PER_VALUE  # the same size limit as for a data file
FIRST_TARGETS_RECORDED = 3  # to check against those that the article prints

ex = Experiment(
    rules={
        "n_samples": whole(2),
        "n_features": whole(1, MAX_COLUMNS),
        "noise": number("from 0 up", lambda noise: noise >= 0),
        "data_random_state": whole(0, 2**32 - 1),  # what NumPy's RandomState takes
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
    n_samples = 1000  # rows of the synthetic data, which is used unless `data` is set
    n_features = 1  # its features
    noise = 1  # the standard deviation of its noise
    data_random_state = 42  # its generator's seed; 42 gives the article's data


@ex.named_config
def published() -> None:
    """The article's first setting: its initial weights, and all rows, unscaled and unshuffled."""
    start = [-0.15024637, 0.91928335]
    test_size = 0
    valid_size = 0
    shuffle = False
    scale = False


ex.add_named_config("ratio", method="ratio")
ex.add_named_config("online", method="online")
ex.add_named_config("minibatch", method="minibatch")
ex.add_named_config("features32", n_features=32)  # the article's last case


@ex.config_hook
def check_together(config: dict[str, Any], command_name: str, logger: Any) -> None:
    is_synthetic = config["data"] is None
    describes_table = config["target"] is not None or config["drop"] or not config["header"]
    if is_synthetic and describes_table:
        raise InputError("target, drop and header describe a table; name it with data=FILE")
    takes_weights = not is_synthetic and config["method"] != "ratio"
    if config["weights"] is not None and not takes_weights:
        raise InputError("weights needs a table (data=FILE) and a method other than ratio")
    if is_synthetic and config["n_samples"] * config["n_features"] > MOST_SYNTHETIC_VALUES:
        raise InputError(f"n_samples × n_features must be at most {MOST_SYNTHETIC_VALUES:,}")


def _synthetic_data(config: dict[str, Any]) -> Dataset:
    return make_line(
        n_samples=config["n_samples"],
        n_features=config["n_features"],
        noise=config["noise"],
        random_state=config["data_random_state"],
    )


@ex.automain
def main(_run: Run, test_size: float) -> float | None:
    config = _run.config
    table_options = TableOptions.among(config, task="regression")
    is_synthetic = not table_options.data
    data = _synthetic_data(config) if is_synthetic else load_table(table_options)
    record_data(_run, data)
    _run.info["first_y"] = data.y[:FIRST_TARGETS_RECORDED].tolist()
    if data.cautions:
        record_warnings(_run, data.cautions)
    if test_size and not is_synthetic:  # both warnings are about the score on test rows
        record_warnings(_run, leaks_in(data) + duplicates_in(data))

    learner = LinearLearner(LinearOptions.among(config), starts_at_random=is_synthetic)
    split = hold_out(np.arange(len(data.y)), test_size, seed=f"{config['seed']}/test")
    return run_regression(_run, data, learner, split)
