"""The Sacred ingredient that loads and standardises the table for train.py."""

import numpy as np
from sacred import Ingredient

dataset = Ingredient("dataset", save_git_info=False)


@dataset.config
def config():
    path = "experiments/tables/data/boston.csv"  # all numbers, with the target last


@dataset.capture
def load(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    X = table[:, :-1]
    y = table[:, -1]
    return X, y
