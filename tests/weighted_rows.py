"""200 made-up rows with targets and weights, for the tests of row weights."""

import numpy as np

N_ROWS = 200

_random = np.random.default_rng(0)
X = _random.normal(size=(N_ROWS, 4))
NUMBERS = X @ [1, -2, 0, 3] + _random.normal(size=N_ROWS)  # the target for regression
TWO_CLASSES = np.where(NUMBERS > 1, 1, 0)
THREE_CLASSES = np.digitize(NUMBERS, [-2, 2])
COUNTS = _random.integers(4, size=N_ROWS)  # integer weights, some of them 0
WEIGHTS = _random.exponential(3, size=N_ROWS)
