"""A plain Sacred script with an ingredient, a data file, a resource and an artifact."""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from points import load_points, points
from sacred import Experiment

ex = Experiment("train", ingredients=[points], save_git_info=False)
ex.add_config(optimiser={"lr": 0.1, "steps": 4}, clip=float("inf"))


@ex.automain
def main(optimiser, clip, _rnd, _run):
    with ex.open_resource("start.txt") as file:
        slope = float(file.read())
    slope += _rnd.random() + random.random() - np.random.random()  # Sacred seeds all three

    # Plain floats, added one by one, give the same bits on every CPU.
    for step in range(optimiser["steps"]):
        loss = 0.0
        for x, y in load_points():
            error = slope * x - y
            slope -= min(optimiser["lr"] * error * x, clip)
            loss += error * error
        _run.log_scalar("loss", loss, step)

    with TemporaryDirectory() as folder:
        artifact = Path(folder, "slope.txt")
        artifact.write_text(f"{slope}\n")
        ex.add_artifact(artifact)
    _run.info["points"] = len(load_points())
    return {"loss": loss, "slope": slope}
