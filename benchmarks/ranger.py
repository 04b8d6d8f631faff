"""ranger, in an R process that holds the tables and does one thing at a time when asked."""

import subprocess
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from shutil import which

import numpy as np

from benchmarks.workloads import Workload

_SCRIPT = """
read <- function(name) as.matrix(read.table(file.path(commandArgs(TRUE)[1], name)))
X <- read("X"); X_test <- read("X_test"); y <- read("y")[, 1]
if (commandArgs(TRUE)[2] == "classes") y <- factor(y)
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) { eval(parse(text = request)); cat("\\n"); flush(stdout()) }
"""


def is_installed() -> bool:
    asking = ["Rscript", "-e", "library(ranger)"]
    return bool(which("Rscript")) and subprocess.run(asking, capture_output=True).returncode == 0


class Ranger:
    def __init__(self, work: Workload) -> None:
        self.work = work
        with tempfile.TemporaryDirectory() as folder:
            for name in ("X", "X_test", "y"):
                np.savetxt(Path(folder, name), getattr(work, name))
            Path(folder, "serve.R").write_text(_SCRIPT)
            command = [
                "Rscript",
                f"{folder}/serve.R",
                folder,
                "numbers" if work.is_regression else "classes",
            ]
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            weakref.finalize(self, self.process.communicate)
            self._ask("library(ranger)")

    def fit(self) -> Callable[[np.ndarray], np.ndarray]:
        """What it returns predicts the workload's test rows, which R already holds."""
        work = self.work
        self._ask(
            f"model <- ranger(x = X, y = y, num.trees = {work.n_trees}, max.depth = {work.max_depth or 0}, "
            f"min.node.size = {work.min_size}, sample.fraction = {work.sample_size}, "
            "oob.error = FALSE, num.threads = 2, seed = 1, verbose = FALSE)"
        )
        predicting = (
            "cat(as.vector(predict(model, X_test, num.threads = 2, verbose = FALSE)$predictions))"
        )
        return lambda _: np.array(self._ask(predicting).split(), work.y.dtype)

    def _ask(self, request: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(request, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError("R has stopped")
        return answer
