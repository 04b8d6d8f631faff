"""Forests on every kind of column: `python tests/seeded_trees.py`, run on a release, prints what they came to."""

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
CASES = [
    f"{n_rows}/{n_classes}/{options}"
    for n_rows in (90, 3000)
    for n_classes in (0, 2, 6)
    for options in list(OPTIONS)[: None if n_classes else 2]
]


def kinds_of_column(n_rows, random):
    return {
        "constant": np.ones(n_rows),
        "few values": random.randint(5, size=n_rows) / 1,
        "rare flag": (random.rand(n_rows) < 0.03) / 1,
        "mostly zero": random.rand(n_rows) * (random.rand(n_rows) < 0.2),
        "mostly zero, either sign": (random.rand(n_rows) - 0.5) * (random.rand(n_rows) < 0.3),
        "long tail": np.floor(1 / random.rand(n_rows)),
        "many ties": random.randint(n_rows // 10, size=n_rows) / 1,
        "all distinct": random.rand(n_rows),
        "gaps": np.where(random.rand(n_rows) < 0.1, np.nan, random.rand(n_rows)),
    }


def grown(case):
    n_rows, n_classes, options = case.split("/")
    n_rows, n_classes, random = (
        int(n_rows),
        int(n_classes),
        np.random.RandomState(0),
    )  # a stream that never changes
    X = pd.DataFrame(
        kinds_of_column(n_rows, random) | {"text": random.randint(7, size=n_rows) ** 2 % 11}
    )
    y = np.round(
        (X.rank(pct=True).fillna(1).to_numpy() * random.rand(10)).sum(axis=1) + random.rand(n_rows),
        1,
    )
    X["text"], X["meaningless text"] = (
        X["text"].astype(str),
        random.randint(20, size=n_rows).astype(str),
    )
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(n_trees=12, random_state=1, **OPTIONS[options])
    model.fit(X, (2 * y).astype(int) % n_classes if n_classes else y)
    nodes, outputs = (
        model._forest.nodes,
        model.predict_proba(X)[:, 0] if n_classes else model.predict(X),
    )
    shape = (
        nodes["feature"].tobytes()
        + nodes["link"].tobytes()
        + nodes["threshold"][nodes["feature"] >= 0].tobytes()
    )
    return [
        hashlib.sha256(shape).hexdigest()[:16],
        outputs @ random.rand(n_rows),
        model.feature_importances_.max(),
    ]


if __name__ == "__main__":
    print(
        "{\n"
        + ",\n".join(f" {json.dumps(case)}: {json.dumps(grown(case))}" for case in CASES)
        + "\n}"
    )
