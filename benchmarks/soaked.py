"""The experiment that `soak` stops. All that it records is known beforehand."""

import time

from experiments.evaluation.recording import add_artifact
from experiments.tracking import Experiment, Run

N_STEPS = 200
OUTPUT = "".join(f"step {step}\n" for step in range(N_STEPS))

ex = Experiment(save_git_info=False)


@ex.main
def main(_run: Run, seed: int) -> float:
    for step in range(N_STEPS):
        print("step", step)
        _run.log_scalar("count", step)
        _run.info["last"] = step
        time.sleep(0.0001)
    add_artifact(_run, "output.txt", OUTPUT.encode())
    return float(seed)
