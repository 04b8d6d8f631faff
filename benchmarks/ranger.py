"""The R package ranger. An R process holds the tables, and fits or predicts on request."""

import subprocess
import tempfile
import weakref
from pathlib import Path
from shutil import which

import numpy as np

from benchmarks.workloads import Predict, Workload

# Loads the tables. Then it runs each line of its input as R code, and answers with one line.
_SERVER = r"""
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
target_kind <- arguments[2]

read <- function(name) as.matrix(read.table(file.path(folder, name)))
X <- read("X")
X_test <- read("X_test")
y <- read("y")[, 1]
if (target_kind == "classes") y <- factor(y)

requests <- file("stdin", "r")
repeat {
    request <- readLines(requests, n = 1)
    if (length(request) == 0) break
    eval(parse(text = request))
    cat("\n")
    flush(stdout())
}
"""
_PREDICT = "cat(as.vector(predict(model, X_test, num.threads = 2, verbose = FALSE)$predictions))"


def is_installed() -> bool:
    if not which("Rscript"):
        return False
    loading = subprocess.run(["Rscript", "-e", "library(ranger)"], capture_output=True)
    return loading.returncode == 0


class Ranger:
    def __init__(self, work: Workload) -> None:
        self.work = work
        target_kind = "numbers" if work.is_regression else "classes"
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "X"), work.X)
            np.savetxt(Path(folder, "X_test"), work.X_test)
            np.savetxt(Path(folder, "y"), work.y)
            script = Path(folder, "serve.R")
            script.write_text(_SERVER)
            self.process = subprocess.Popen(
                ["Rscript", script, folder, target_kind],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            weakref.finalize(self, self.process.communicate)  # R ends when its input is closed
            self._ask("library(ranger)")  # returns once R has read the tables in the folder

    def fit(self) -> Predict:
        """Fit a forest, and return its prediction function."""
        work = self.work
        max_depth = work.max_depth or 0  # ranger takes 0 for no limit
        self._ask(
            f"model <- ranger(x = X, y = y, num.trees = {work.n_trees}, max.depth = {max_depth}, "
            f"min.node.size = {work.min_size}, sample.fraction = {work.sample_size}, "
            "oob.error = FALSE, num.threads = 2, seed = 1, verbose = FALSE)"
        )
        return self._predict

    def _predict(self, _X: np.ndarray) -> np.ndarray:
        """Predict the test rows. The argument is ignored, since R has loaded them already."""
        answer = self._ask(_PREDICT)
        return np.array(answer.split(), self.work.y.dtype)

    def _ask(self, request: str) -> str:
        """What R prints when it runs this line of code."""
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError("R has stopped")
        return answer
