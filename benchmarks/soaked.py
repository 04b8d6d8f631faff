"""The experiment that soak.py stops at random moments.

Everything it records is known beforehand, so that a stopped run's files can be checked.
"""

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
