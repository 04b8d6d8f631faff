"""A stock Sacred script, with an ingredient, a nested config and a dict result.

It knows nothing of this package.
"""

import numpy as np
from dataset import dataset, load
from sacred import Experiment

ex = Experiment("train", ingredients=[dataset], save_git_info=False)


@ex.config
def config():
    optimiser = {"lr": 0.1, "steps": 30}
    clip = float("inf")  # the most that a weight may change in one step


@ex.automain
def main(optimiser, clip, _rnd, _run):
    X, y = load()
    weights = _rnd.normal(size=X.shape[1])
    for step in range(optimiser["steps"]):
        errors = X @ weights - y
        update = optimiser["lr"] * X.T @ errors / len(y)
        weights -= np.clip(update, -clip, clip)
        mse = float(np.mean(errors**2))
        _run.log_scalar("loss", mse, step)
    _run.info["rows"] = len(y)
    return {"mse": mse, "slope": float(weights[0])}
