"""The top of one tree, in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.config.names import listing
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import printable
from mlcore.forest.model import Forest
from mlcore.tree.ranks import MISSING

# To stay short, the text shows only the top of the first tree.
TREE_INDEX = 0
LEVELS = 3
MOST_CATEGORIES_LISTED = 8


class _Branch(NamedTuple):
    """One side of a split."""

    child: int  # the index of the node that it leads to
    sign: str  # how its values compare with the threshold
    rows: np.ndarray
    takes_missing: bool  # whether the node has missing values, and sends them this way


def describe_top(forest: Forest, data: Dataset) -> str:
    """The first tree's top splits, one branch a line, with the rows that go down each."""
    rows = data.training_table_rows
    title = (
        f"The first {LEVELS} levels of tree {TREE_INDEX + 1} of {forest.n_trees}, "
        f"with all rows sent down it: {_summary(data, rows)}"
    )
    lines = _lines_below(forest, data, index=0, rows=rows, level=0)
    return printable("\n".join([title, "", *lines, ""]))


def _lines_below(
    forest: Forest, data: Dataset, index: int, rows: np.ndarray, level: int
) -> Iterator[str]:
    """A line for each branch below the node at `index`, which these `rows` have reached."""
    nodes, _ = forest.tree(TREE_INDEX)
    node = nodes[index]
    is_leaf = node["feature"] < 0
    if is_leaf or level == LEVELS:
        return
    indent = "    " * level
    for branch in _branches(forest, data, node, rows):
        yield f"{indent}{_condition(data, node, branch)}: {_summary(data, branch.rows)}"
        yield from _lines_below(forest, data, branch.child, branch.rows, level + 1)


def _branches(forest: Forest, data: Dataset, node: np.void, rows: np.ndarray) -> list[_Branch]:
    """A node's left and right branch. mlcore/tree/layout.py says what its fields hold."""
    feature = int(node["feature"])
    # `link` is twice the left child's index, plus 1 if missing values go right.
    left_child, missing_bit = divmod(int(node["link"]), 2)
    missing_go_right = missing_bit == 1
    values = data.X[rows, feature]
    has_missing = bool(np.isnan(values).any())
    if data.columns[feature].categories:
        values = _category_ranks(forest, feature, values)
    goes_right = np.where(np.isnan(values), missing_go_right, values > node["threshold"])
    left_takes_missing = has_missing and not missing_go_right
    right_takes_missing = has_missing and missing_go_right
    return [
        _Branch(left_child, "<=", rows[~goes_right], left_takes_missing),
        _Branch(left_child + 1, ">", rows[goes_right], right_takes_missing),
    ]


def _category_ranks(forest: Forest, feature: int, codes: np.ndarray) -> np.ndarray:
    """Each category's rank in the tree's order, or NaN where the tree takes it as missing."""
    start = forest.category_start[feature]
    end = forest.category_start[feature + 1]
    order = forest.category_order[TREE_INDEX, start:end]
    ranks = np.where(order == MISSING, np.nan, order)
    # In `ranks`, place 0 is for a missing value (NaN), and the categories follow from place 1.
    places = np.nan_to_num(codes + 1).astype(int)
    return ranks[places]


def _condition(data: Dataset, node: np.void, branch: _Branch) -> str:
    """What a branch asks of a row, such as `age <= 30 or missing` or `town in {Ayr, Bath}`."""
    feature = int(node["feature"])
    column = data.columns[feature]
    values = data.X[branch.rows, feature]
    if column.categories:
        present = values[~np.isnan(values)]
        codes = np.unique(present).astype(int)
        categories = [column.categories[code] for code in codes]
        test = "in {" + listing(categories, MOST_CATEGORIES_LISTED) + "}"
    else:
        test = f"{branch.sign} {node['threshold']:.12g}"
    if branch.takes_missing:
        test += " or missing"
    return f"{column.name} {test}"


def _summary(data: Dataset, rows: np.ndarray) -> str:
    """The number of rows, with their mean or their commonest class."""
    size = f"n = {len(rows):,}"
    if not data.labels:
        return f"{size}, mean {data.y[rows].mean():.6g}"
    counts = np.bincount(data.y[rows])
    commonest = data.shown_labels[int(counts.argmax())]
    share = counts.max() / len(rows)
    return f"{size}, mostly {commonest} ({share:.0%})"
