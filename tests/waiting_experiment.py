"""An experiment that logs a point at a time until a file named `stop` appears."""

import time
from pathlib import Path

from experiments.tracking import Experiment

ex = Experiment()


@ex.automain
def main(_run):
    step = 0
    while not Path("stop").exists():
        _run.log_scalar("count", step)
        print("step", step, flush=True)
        step += 1
        time.sleep(0.02)
    return float(step)
