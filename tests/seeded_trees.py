"""Seeded forests on a table with every kind of column, for comparing results between releases.

To record a release's results, run `python tests/seeded_trees.py` with that release's `mlcore`.
It prints each case's results as JSON.
"""

import hashlib
import json

import numpy as np
import pandas as pd

from mlcore import RandomForestClassifier, RandomForestRegressor

OPTIONS = {
    "plain": {},
    "all features": {"split_type": "all", "min_size": 4},
    "class weights": {"class_weight": "balanced"},
    "the article's rule": {"gini": "unweighted", "voting": "hard", "balanced": True},
}
REGRESSION_OPTIONS = ["plain", "all features"]


def list_cases():
    """Names such as "90/2/plain": the rows, the classes (0 is regression), and the options."""
    cases = []
    for n_rows in (90, 3000):
        for n_classes in (0, 2, 6):
            options_names = REGRESSION_OPTIONS if n_classes == 0 else OPTIONS
            for options_name in options_names:
                cases.append(f"{n_rows}/{n_classes}/{options_name}")
    return cases


CASES = list_cases()


def kinds_of_column(n_rows, random):
    def uniform():
        return random.rand(n_rows)

    def flags(share_of_ones):
        return (uniform() < share_of_ones).astype(float)

    return {
        "constant": np.ones(n_rows),
        "few values": random.randint(5, size=n_rows).astype(float),
        "rare flag": flags(share_of_ones=0.03),
        "mostly zero": uniform() * flags(share_of_ones=0.2),
        "mostly zero, either sign": (uniform() - 0.5) * flags(share_of_ones=0.3),
        "long tail": np.floor(1 / uniform()),
        "many ties": random.randint(n_rows // 10, size=n_rows).astype(float),
        "all distinct": uniform(),
        "gaps": np.where(uniform() < 0.1, np.nan, uniform()),
    }


def make_table(n_rows, random):
    """A table, and a noisy target that depends on all its columns but the last."""
    X = pd.DataFrame(kinds_of_column(n_rows, random))
    # The numbers 0 to 6 give six categories: 5 and 6 give the same one, so it is twice as common.
    X["text"] = random.randint(7, size=n_rows) ** 2 % 11

    percentiles = X.rank(pct=True).fillna(1).to_numpy()
    coefficients = random.rand(X.shape[1])
    signal = (percentiles * coefficients).sum(axis=1)
    y = np.round(signal + random.rand(n_rows), 1)

    X["text"] = X["text"].astype(str)
    X["meaningless text"] = random.randint(20, size=n_rows).astype(str)
    return X, y


def digest_of_splits(nodes):
    is_branch = nodes["feature"] >= 0
    digest = hashlib.sha256()
    digest.update(nodes["feature"].tobytes())
    digest.update(nodes["link"].tobytes())
    digest.update(nodes["threshold"][is_branch].tobytes())
    return digest.hexdigest()[:16]


def grown(case):
    """A digest of the case's trees, a weighted sum of its predictions, and the top importance."""
    rows_text, classes_text, options_name = case.split("/")
    n_rows = int(rows_text)
    n_classes = int(classes_text)
    keys = {"n_trees": 12, "random_state": 1, **OPTIONS[options_name]}
    random = np.random.RandomState(0)  # its numbers are the same in every version of NumPy
    X, y = make_table(n_rows, random)

    if n_classes > 0:
        classes = (2 * y).astype(int) % n_classes  # the class changes at every 0.5 of y
        model = RandomForestClassifier(**keys).fit(X, classes)
        outputs = model.predict_proba(X)[:, 0]
    else:
        model = RandomForestRegressor(**keys).fit(X, y)
        outputs = model.predict(X)
    weighted_sum = outputs @ random.rand(n_rows)  # one number that depends on every output
    return [digest_of_splits(model._forest.nodes), weighted_sum, model.feature_importances_.max()]


if __name__ == "__main__":
    lines = [f" {json.dumps(case)}: {json.dumps(grown(case))}" for case in CASES]
    print("{")
    print(",\n".join(lines))
    print("}")
