"""The ingredient of train.py."""

import numpy as np
from sacred import Ingredient

points = Ingredient("points", save_git_info=False)
points.add_config(path="points.csv")


@points.capture
def load_points(path):
    return np.loadtxt(path, delimiter=",").tolist()
