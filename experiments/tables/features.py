"""Which of a table's columns are worth learning from."""

import re

import numpy as np

from experiments.tables.columns import Column

# Such as id, row_number, PassengerId or customerid; not amount_paid.
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no|number)|id[\W_].*|index|unnamed: 0|(customer|emp|employee|passenger|row|user)(id|number))"
    r"|.*[a-z](Id|ID|Number)"
)


def is_constant(values: np.ndarray) -> bool:
    """One value beside missing ones is not constant: a ticked box is often written so."""
    first = values[:100]  # which nearly always settle it
    return bool(
        np.isnan(first).all()
        and np.isnan(values).all()
        or (first == first[0]).all()
        and (values == first[0]).all()
    )


def is_identifier(column: Column, values: np.ndarray, is_first_of_many: bool) -> bool:
    if column.categories:
        n_distinct = len(column.categories)
        return n_distinct == len(values) or (
            n_distinct > 20 and n_distinct > (~np.isnan(values)).sum() / 2
        )
    is_named_so = ID_NAME.fullmatch(column.name)
    present = (
        values[~np.isnan(values)]
        if is_named_so or (is_first_of_many and values[0] in (0, 1))
        else values[:0]
    )
    if (present != present.round()).any() or len(np.unique(present)) < 0.95 * len(values):
        return False
    return bool(is_named_so or (np.diff(present) == 1).all())
