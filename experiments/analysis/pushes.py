"""Which way each column pushes a run's predictions: its model's effects on some rows of its table."""

from pathlib import Path

import numpy as np

from experiments.articles.data import SHIPPED
from experiments.config.table_keys import ReadOptions
from experiments.models.effects import Explainer
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.store.records import Record
from experiments.store.script_files import absolute
from experiments.tables.files import open_table
from experiments.tables.new_table import decode_like
from experiments.terminal.progress import ProgressBar
from experiments.views.effects_picture import Push, effects_picture
from mlcore.seeding import generator

N_ROWS = 200


def pushes_picture(record: Record) -> bytes | None:
    """A record holds no rows, so the table is read again, from where the run found it or from here."""
    name = record.config.get("data") or SHIPPED.get(record.installed_experiment or "")
    if not name or MODEL_FILE not in record.artifacts or not record.data:
        return None
    explainer = Explainer(saved := SavedModel.of_run(record), record.id)
    X = _some_rows(str(name), record, saved)
    classes = explainer.classes(saved.model.predict(X))
    shown = np.bincount(
        classes
    ).argmax()  # one class for all rows, or there would be no one way to push
    with ProgressBar("Effects") as bar:
        effects = explainer.explain(X, np.full(len(X), shown), bar)[:, 1:]
    pushes = []
    for owner, name in enumerate(explainer.names):
        position = np.flatnonzero(explainer.owners == owner)[-1]  # of a date, the time elapsed
        pushes.append(
            Push(name, X[:, position], saved.columns[position].categories, effects[:, owner])
        )
    labels = record.info.get("class_names") or saved.labels
    return effects_picture(
        pushes, f"the probability of {labels[shown]}" if labels else saved.target
    )


def _some_rows(name: str, record: Record, saved: SavedModel) -> np.ndarray:
    then = absolute(name, Path(str(record.meta.get("cwd", "."))))
    options, random = ReadOptions.among(record.config | saved.reading), generator(0, "effects")
    keys, rows = np.empty(0), np.empty((0, len(saved.columns)))
    with open_table(str(then if then.is_file() else name), options) as table:
        for _, X, _ in decode_like(table, saved):
            keys, rows = np.append(keys, random.random(len(X))), np.vstack([rows, X])
            kept = keys.argsort()[:N_ROWS]
            keys, rows = keys[kept], rows[kept]
    return rows
