"""The top of one tree, in words."""

from collections.abc import Iterator

import numpy as np

from experiments.config.names import listing
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import printable
from mlcore.forest.model import Forest
from mlcore.tree.ranks import MISSING

LEVELS = 3


def describe_top(forest: Forest, data: Dataset) -> str:
    nodes, _ = forest.tree(0)

    def summary(rows: np.ndarray) -> str:
        if not data.labels:
            return f"n = {len(rows):,}, mean {data.y[rows].mean():.6g}"
        counts = np.bincount(data.y[rows])
        return f"n = {len(rows):,}, mostly {data.shown_labels[int(counts.argmax())]} ({counts.max() / len(rows):.0%})"

    def branches(node: np.void, rows: np.ndarray, level: int) -> Iterator[str]:
        if node["feature"] < 0 or level == LEVELS:
            return
        feature, threshold = int(node["feature"]), node["threshold"]
        left, missing_right = divmod(int(node["link"]), 2)
        column, values = data.columns[feature], data.X[rows, feature]
        has_missing = np.isnan(values).any()
        if column.categories:
            order = forest.category_order[
                0, forest.category_start[feature] : forest.category_start[feature + 1]
            ]
            codes, values = (
                values,
                np.where(order == MISSING, np.nan, order)[np.nan_to_num(values + 1).astype(int)],
            )
        goes_right = np.where(np.isnan(values), missing_right, values > threshold)
        for side, sign in enumerate(("<=", ">")):
            here = goes_right == side
            if column.categories:
                present = np.unique(codes[here & ~np.isnan(codes)]).astype(int)
                test = f"in {{{listing([column.categories[code] for code in present], 8)}}}"
            else:
                test = f"{sign} {threshold:.12g}"
            or_missing = " or missing" if has_missing and missing_right == side else ""
            yield f"{'    ' * level}{column.name} {test}{or_missing}: {summary(rows[here])}"
            yield from branches(nodes[left + side], rows[here], level + 1)

    rows = data.own_rows
    title = f"The first {LEVELS} levels of tree 1 of {forest.n_trees}, with all rows sent down it: {summary(rows)}"
    return printable("\n".join([title, "", *branches(nodes[0], rows, 0), ""]))
