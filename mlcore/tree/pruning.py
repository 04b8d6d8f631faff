"""Choosing which of a grown tree's splits to keep.

A node's split does not depend on which other nodes are split. So growing a tree in full and cutting
it back is as good as stopping early, and the growing kernel need not know the limits in `Pruning`.

A node's *cost* is its impurity times its share of the root's weight. A split's *gain* is its
node's cost minus the costs of the two children.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mlcore.compiling import kernel
from mlcore.tree.layout import ROOT
from mlcore.tree.shape import branches_of, weights_of_nodes
from mlcore.tree.splitting import ROUNDING


class Pruning(NamedTuple):
    """Limits with the same names and meanings as in scikit-learn. The defaults keep every split."""

    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None
    ccp_alpha: float = 0.0


def costs_and_gains(nodes: np.ndarray, impurities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's cost and each node's gain, both (n_nodes,). A leaf's gain is 0."""
    weights = weights_of_nodes(nodes)
    costs = impurities * weights / weights[ROOT]
    branches, left = branches_of(nodes)
    gains = np.zeros(len(nodes))
    gains[branches] = costs[branches] - costs[left] - costs[left + 1]
    return costs, gains


def splits_to_keep(nodes: np.ndarray, impurities: np.ndarray, pruning: Pruning) -> np.ndarray:
    """(n_nodes,): whether each node keeps its split.

    The descendants of a dropped split may still be marked True, and must be ignored.
    """
    costs, gains = costs_and_gains(nodes, impurities)
    is_split = nodes["feature"] >= 0  # a leaf's "feature" is negative
    if pruning.min_impurity_decrease > 0:
        gains_with_slack = gains + ROUNDING * costs
        is_split &= gains_with_slack >= pruning.min_impurity_decrease
    if pruning.max_leaf_nodes:
        is_split = _best_first(nodes, gains, is_split, n_splits=pruning.max_leaf_nodes - 1)
    if pruning.ccp_alpha > 0:
        _drop_weak_splits(nodes, costs, pruning.ccp_alpha, is_split)
    return is_split


def _best_first(
    nodes: np.ndarray, gains: np.ndarray, may_split: np.ndarray, n_splits: int
) -> np.ndarray:
    """(n_nodes,): the splits that are made if the leaf that gains most is always split next."""
    left_children = nodes["link"] // 2  # a link is twice the left child's index, plus 0 or 1
    is_split = np.zeros(len(nodes), bool)
    waiting: list[tuple[float, int]] = []  # a heap, whose least entry has the greatest gain
    new_leaves = [ROOT]
    for _ in range(n_splits):
        for leaf in new_leaves:
            if may_split[leaf]:
                heapq.heappush(waiting, (-gains[leaf], leaf))
        if not waiting:
            break
        _, best = heapq.heappop(waiting)
        is_split[best] = True
        left = int(left_children[best])
        new_leaves = [left, left + 1]
    return is_split


@kernel
def _drop_weak_splits(
    nodes: np.ndarray, costs: np.ndarray, alpha: float, is_split: np.ndarray
) -> None:
    """Keep the smallest subtree that minimises its leaves' cost plus `alpha` for each leaf.

    This is Breiman's cost-complexity pruning. It clears `is_split` for the splits that are dropped,
    and overwrites each node's cost with the cost of its best subtree.
    """
    # Backwards, since children come after their parent.
    for node in range(len(nodes) - 1, ROOT - 1, -1):
        costs[node] += alpha
        if is_split[node]:
            left = nodes[node]["link"] // 2  # the left child's index
            cost_if_split = costs[left] + costs[left + 1]
            # A split that saves no more than a rounding error is dropped.
            is_split[node] = cost_if_split < costs[node] * (1 - ROUNDING)
            costs[node] = min(costs[node], cost_if_split)
