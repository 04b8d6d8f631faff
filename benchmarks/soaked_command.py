"""A plain Sacred program. `benchmarks.soak` runs sweeps of it, and stops them at random moments.

It records what `benchmarks.soaked` records.
It also starts two child processes, which a careless stop would leave behind.
"""

import subprocess
import time
from pathlib import Path
from typing import Any

from sacred import Experiment

N_STEPS = 200

ex = Experiment("soaked", save_git_info=False)


@ex.automain
def main(_run: Any, seed: int) -> float:
    in_same_process_group = subprocess.Popen(["sleep", "600"])
    in_another_session = subprocess.Popen(["sleep", "600"], start_new_session=True)
    lines = [f"step {step}\n" for step in range(N_STEPS)]
    for step, line in enumerate(lines):
        print(line, end="")
        _run.log_scalar("count", step)
        _run.info["last"] = step
        time.sleep(0.002)
    Path("output.txt").write_text("".join(lines))
    _run.add_artifact("output.txt")
    for child in (in_same_process_group, in_another_session):
        child.kill()
        child.wait()
    return float(seed)
