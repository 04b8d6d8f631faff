"""Some of the rows that a run's model was trained on.

A record holds no rows, only their hashes, so the table is read again and checked against those.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.articles.data import SHIPPED
from experiments.config.paths import absolute
from experiments.config.table_keys import ReadOptions
from experiments.models.saved import SavedModel
from experiments.store.digests import digest_of
from experiments.store.records import Record
from experiments.tables.files import locate, open_table
from experiments.tables.new_table import decode_like
from mlcore.arrays import row_hashes
from mlcore.errors import InputError
from mlcore.seeding import generator

N_ROWS = 200  # enough dots to show a trend, and few enough to explain in seconds


class TrainingSample(NamedTuple):
    X: np.ndarray  # (n_rows, n_features)
    has_file_changed: bool  # the file differs from the run's, though it has lost no training row


def table_of(record: Record) -> str | None:
    """The name by which the run knew its table; None if it read none."""
    if not record.data:
        return None
    table = record.config.get("data")
    if not table:
        table = SHIPPED.get(record.installed_experiment or "")
    return str(table) if table else None


def training_sample(table: str, record: Record, saved: SavedModel) -> TrainingSample:
    """At most N_ROWS random training rows. Raises InputError if the table has lost any of them."""
    n_trained_on = len(saved.trained_on)
    if n_trained_on == 0:
        raise InputError("its model is too old to have a record of its training rows")
    path = _path_now(table, record)
    wanted_hashes = generator(0, "effects").permutation(saved.trained_on)[:N_ROWS]
    distinct_hashes, n_copies = np.unique(saved.trained_on, return_counts=True)
    is_found = np.zeros(len(distinct_hashes), bool)
    rows_by_hash: dict[np.uint64, np.ndarray] = {}
    options = ReadOptions.among(record.config | saved.reading)
    last_place = len(distinct_hashes) - 1
    with open_table(path, options) as opened:
        for block in decode_like(opened, saved):
            hashes = row_hashes(block.X)
            # A hash above all the training hashes would get a place past the end, hence the clip.
            places = distinct_hashes.searchsorted(hashes).clip(max=last_place)
            is_training_row = distinct_hashes[places] == hashes
            is_found[places[is_training_row]] = True
            is_wanted = np.isin(hashes, wanted_hashes)
            rows_by_hash.update(zip(hashes[is_wanted], block.X[is_wanted], strict=True))

    n_lost = n_copies[~is_found].sum()
    if n_lost:
        raise InputError(
            f"{table} has changed since the run: it lacks {n_lost:,} of the {n_trained_on:,} "
            "rows that the model was trained on"
        )
    digest_then = record.digest_of_file(table)
    has_file_changed = digest_then is not None and digest_then != digest_of(locate(path))
    X = np.array([rows_by_hash[row_hash] for row_hash in wanted_hashes])
    return TrainingSample(X, has_file_changed)


def _path_now(table: str, record: Record) -> str:
    """The path at which the run found the table, if it is still there; or else `table` itself."""
    started_in = Path(str(record.meta.get("cwd", ".")))
    original = absolute(table, started_in)
    return str(original) if original.is_file() else table
