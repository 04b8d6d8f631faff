"""A small neural network that tells four vehicles apart by their outlines.

It is a plain Sacred script, which logs its curves and returns nothing.
"""

from pathlib import Path

import numpy as np
from sacred import Experiment

TABLE = Path(__file__).parent / "breiman2001" / "data" / "vehicle.csv"

ex = Experiment("network", save_git_info=False)


@ex.config
def config():
    hidden = 8  # units in the one hidden layer
    lr = 0.1  # the learning rate
    epochs = 150
    batch_size = 32


def load_parts():
    """The features and one-hot classes of train, val and test. Every seed gets the same split."""
    cells = np.loadtxt(TABLE, dtype=str, delimiter=",", skiprows=1)
    X = cells[:, :-1].astype(float)
    labels = cells[:, -1]
    Y = labels[:, None] == np.unique(labels)  # one-hot: a column for each class
    fold = np.arange(len(X)) % 5
    rows = {"train": fold < 3, "val": fold == 3, "test": fold == 4}
    X_train = X[rows["train"]]
    X = (X - X_train.mean(axis=0)) / X_train.std(axis=0)
    return {name: (X[is_in], Y[is_in]) for name, is_in in rows.items()}


class Network:
    def __init__(self, n_features, n_hidden, n_classes, random):
        self.W1 = random.normal(size=(n_features, n_hidden)) / np.sqrt(n_features)
        self.b1 = np.zeros(n_hidden)
        self.W2 = random.normal(size=(n_hidden, n_classes)) / np.sqrt(n_hidden)
        self.b2 = np.zeros(n_classes)

    def forward(self, X):
        """The hidden units' values, and each class's probability."""
        H = np.tanh(X @ self.W1 + self.b1)
        logits = H @ self.W2 + self.b2
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return H, exponentials / exponentials.sum(axis=1, keepdims=True)

    def descend(self, X, Y, lr):
        """Take one step down the gradient of the cross-entropy."""
        H, P = self.forward(X)
        logit_gradient = (P - Y) / len(X)
        tanh_slope = 1 - H**2
        hidden_gradient = (logit_gradient @ self.W2.T) * tanh_slope
        self.W2 -= lr * H.T @ logit_gradient
        self.b2 -= lr * logit_gradient.sum(axis=0)
        self.W1 -= lr * X.T @ hidden_gradient
        self.b1 -= lr * hidden_gradient.sum(axis=0)


@ex.automain
def main(hidden, lr, epochs, batch_size, seed, _run):
    random = np.random.RandomState(seed)  # draws the same numbers in every version of NumPy
    parts = load_parts()
    X_train, Y_train = parts["train"]
    n_rows, n_features = X_train.shape
    _, n_classes = Y_train.shape
    network = Network(n_features, hidden, n_classes, random)
    for epoch in range(1, epochs + 1):
        order = random.permutation(n_rows)
        for start in range(0, n_rows, batch_size):
            batch = order[start : start + batch_size]
            network.descend(X_train[batch], Y_train[batch], lr)
        for name, (X, Y) in parts.items():
            _, P = network.forward(X)
            true_class_probabilities = P[Y]
            loss = -np.log(true_class_probabilities).mean()
            _run.log_scalar(f"{name}_loss", float(loss), epoch)
