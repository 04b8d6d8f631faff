"""The nodes that each row passes on its way down the trees."""

import numpy as np

from mlcore.forest.model import Forest
from mlcore.tree.shape import NO_PARENT, parents_of


def passed_nodes(forest: Forest, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays, `rows` and `nodes`, with an entry for each time that a row passes a node.

    `nodes` holds indexes into `forest.nodes`. The entries are in no particular order.

    `leaves` (n_rows, n_trees) holds each row's leaf in each tree, as `find_leaves` returns it.
    """
    all_rows = []
    all_nodes = []
    for tree in range(forest.n_trees):
        tree_nodes, _ = forest.tree(tree)
        parents = parents_of(tree_nodes)
        rows = np.arange(len(leaves))
        nodes = leaves[:, tree]
        while len(rows):  # all rows climb one step, and those at the root are done
            all_rows.append(rows)
            all_nodes.append(forest.node_start[tree] + nodes)
            has_parent = parents[nodes] != NO_PARENT
            rows = rows[has_parent]
            nodes = parents[nodes[has_parent]]
    return np.concatenate(all_rows), np.concatenate(all_nodes)
