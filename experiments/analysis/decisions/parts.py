"""The held-out rows in parts, so that a choice made on some parts can be scored on another.

An entry is one held-out prediction. With `repeats`, a row has several entries.
"""

from collections.abc import Iterator

import numpy as np

from experiments.store.predictions import Predictions
from mlcore.errors import InputError
from mlcore.seeding import generator

N_PARTS = 10


def units_of(held_out: Predictions) -> np.ndarray:
    """Each entry's independent unit, numbered from 0: its group if it has one, else its row."""
    has_groups = len(held_out.group) > 0
    unit_ids = held_out.group if has_groups else held_out.row
    _, units = np.unique(unit_ids, return_inverse=True)
    return units


def parts_of(held_out: Predictions) -> Iterator[np.ndarray]:
    """A mask of the entries in each part. A group, and a row's repeats, stay in one part."""
    units = units_of(held_out)
    n_units = units.max() + 1
    if n_units < 2:
        raise InputError("the run held out a single row or group, which is too little to go by")
    part_of_unit = generator(0, "parts").permutation(n_units) % N_PARTS
    part_of_entry = part_of_unit[units]
    for part in range(min(N_PARTS, n_units)):
        yield part_of_entry == part


def n_distinct_rows(held_out: Predictions) -> int:
    """How many different rows were held out."""
    return len(np.unique(held_out.row))
