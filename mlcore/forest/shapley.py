"""The Shapley values of Lundberg's path-dependent TreeSHAP, for a block of rows at a time.

Where a split's feature is unknown, a row goes both ways, in the shares of the children's weights.
On the way to a leaf, let z be the product of one feature's shares, and o be 1 if the row follows
all of that feature's splits, else 0. If each feature is known with chance t, the chance that the
row reaches the leaf is the product, over the features, of

    g = z (1 - t) + o t.

A feature's Shapley value is the integral over t of what knowing the feature adds (Owen, 1972). With
the feature's own z, o and g, what it adds is the sum over the leaves of

    the leaf's value * the chance of reaching the leaf * (o - z) / g.

This is a polynomial in t, so a few Gauss-Legendre points give the integral exactly. All the leaves
below an edge share that edge's factors, so one walk of the tree serves them all.

A *player* is a feature, or several that are known together. At each of a player's edges, a row
either *follows* (o is 1), or *departs* (o becomes 0), or has departed at an earlier edge.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import hot_loop, kernel
from mlcore.forest.model import Forest
from mlcore.forest.walking import child_of, rank_categories

# Which of a node's children the walk visits next: LEFT, then LEFT + 1, which is the right one.
LEFT = 0
BOTH_DONE = 2


class TreePath(NamedTuple):
    """The way from the root to a node, by level.

    Level 0 is the root, where z and o are 1. For a player with no edge yet, `last_level` is 0.
    """

    points: np.ndarray  # (n_points,): the values of t
    masses: np.ndarray  # (n_points,): their shares of the integral
    last_level: np.ndarray  # (n_players,): the level of each player's last edge
    node: np.ndarray  # (n_levels,)
    player: np.ndarray  # (n_levels,): the player of the edge into the node
    earlier: np.ndarray  # (n_levels,): the level of that player's edge before this one
    z: np.ndarray  # (n_levels,)
    o: np.ndarray  # (n_levels, n_rows)
    is_reached: np.ndarray  # (n_levels, n_rows): 1 if the row follows every edge, else 0
    reach: np.ndarray  # (n_levels, n_points, n_rows): the product of g
    # Shaped like `reach`: the sum, over the node's leaves, of their value times their `reach`.
    below: np.ndarray


def make_path(
    points: np.ndarray, masses: np.ndarray, n_levels: int, n_players: int, n_rows: int
) -> TreePath:
    n_points = len(points)
    return TreePath(
        points=points,
        masses=masses,
        last_level=np.zeros(n_players, np.int64),
        node=np.zeros(n_levels, np.int64),
        player=np.zeros(n_levels, np.int64),
        earlier=np.zeros(n_levels, np.int64),
        z=np.ones(n_levels),
        o=np.ones((n_levels, n_rows)),
        is_reached=np.ones((n_levels, n_rows)),
        reach=np.ones((n_levels, n_points, n_rows)),
        below=np.ones((n_levels, n_points, n_rows)),
    )


@kernel
def survey_trees(
    forest: Forest, weights: np.ndarray, depths: np.ndarray, means: np.ndarray
) -> None:
    """Fill each node's weight and the depth below it. Add each tree's mean output to `means`."""
    n_trees = len(forest.node_start) - 1
    for tree in range(n_trees):
        root = forest.node_start[tree]
        stop = forest.node_start[tree + 1]

        # Backwards, since children come after their parent.
        for at in range(stop - 1, root - 1, -1):
            node = forest.nodes[at]
            is_leaf = node["feature"] < 0
            if is_leaf:
                weights[at] = node["threshold"]  # a leaf keeps its weight in this field
            else:
                left = root + node["link"] // 2  # `tree.layout` describes the links
                weights[at] = weights[left] + weights[left + 1]
                depths[at] = 1 + max(depths[left], depths[left + 1])

        for at in range(root, stop):
            node = forest.nodes[at]
            # A leaf's `feature` is minus its number of outputs. For a branch, the range is empty.
            n_outputs = -node["feature"]
            for i in range(n_outputs):
                output = forest.outputs[forest.output_start[tree] + node["link"] + i]
                means[output["column"]] += output["value"] * weights[at] / weights[root]


@kernel
def add_effects(
    forest: Forest,
    weights: np.ndarray,
    worth: np.ndarray,
    players: np.ndarray,
    X: np.ndarray,
    category_features: np.ndarray,
    columns: np.ndarray,
    path: TreePath,
    effects: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add every tree's Shapley values to `effects` (n_players, n_rows).

    Also add to `votes` (n_rows,) the outputs of the leaves that each row really reaches.

    A leaf's value is a weighted sum of its outputs, each multiplied by `worth[output["column"]]`.

    `columns` must be a copy of `X.T`. Each tree overwrites the categories in it with their ranks.
    """
    n_trees = len(forest.node_start) - 1
    for tree in range(n_trees):
        rank_categories(forest, tree, X, category_features, columns)
        root = forest.node_start[tree]
        outputs = forest.outputs[forest.output_start[tree] :]

        # A depth-first walk, which ends at the root with both of its children done.
        level = 0
        next_side = LEFT
        path.node[0] = root
        while level > 0 or next_side < BOTH_DONE:
            at = path.node[level]
            node = forest.nodes[at]
            feature = node["feature"]
            link = np.int64(node["link"])
            is_leaf = feature < 0
            if is_leaf:
                n_outputs = -np.int64(feature)
                _visit_leaf(outputs[link : link + n_outputs], worth, level, path, votes)
                next_side = BOTH_DONE

            if next_side < BOTH_DONE:
                child = root + link // 2 + next_side
                share = weights[child] / weights[at]
                level += 1
                path.node[level] = child
                path.player[level] = players[feature]
                _step_down(columns[feature], node["threshold"], link, next_side, share, level, path)
                next_side = LEFT
            elif level > 0:
                parent = forest.nodes[path.node[level - 1]]
                left_child = root + parent["link"] // 2
                side = at - left_child
                _step_up(side, level, path, effects[path.player[level]])
                next_side = side + 1
                level -= 1


@hot_loop
def _step_down(
    values: np.ndarray,
    threshold: float,
    link: int,
    side: int,
    share: float,
    level: int,
    path: TreePath,
) -> None:
    """Fill the path's `level`, for the edge to the child on `side` of a branch."""
    player = path.player[level]
    earlier = path.last_level[player]
    path.earlier[level] = earlier
    path.last_level[player] = level
    z_earlier = path.z[earlier]
    z = z_earlier * share
    path.z[level] = z

    o = path.o[level]
    o_earlier = path.o[earlier]
    child = link // 2 + side
    for row in range(len(values)):
        takes_edge = child_of(values[row], threshold, link) == child
        o[row] = o_earlier[row] * np.float64(takes_edge)
        path.is_reached[level, row] = path.is_reached[level - 1, row] * o[row]

    # A row's reach is multiplied by the player's new g over its earlier g.
    for point in range(len(path.points)):
        t = path.points[point]
        reach = path.reach[level, point]
        reach_above = path.reach[level - 1, point]
        earlier_g = z_earlier * (1 - t) + t  # of a row that has followed so far
        inverse_earlier_g = 1 / earlier_g
        if_follows = (z * (1 - t) + t) * inverse_earlier_g
        if_departs = z * (1 - t) * inverse_earlier_g
        for row in range(len(values)):
            if o[row]:
                factor = if_follows
            elif o_earlier[row]:
                factor = if_departs
            else:  # the row departed earlier, so g is z (1 - t), and changes only as z does
                factor = share
            reach[row] = reach_above[row] * factor


@hot_loop
def _visit_leaf(
    outputs: np.ndarray, worth: np.ndarray, level: int, path: TreePath, votes: np.ndarray
) -> None:
    """Fill `path.below` for the leaf at `level`, and add its vote to the rows that reach it."""
    value = 0.0
    vote = 0.0
    for output in outputs:
        value += output["value"] * worth[output["column"]]
        vote += output["value"]
    for row in range(len(votes)):
        votes[row] += vote * path.is_reached[level, row]
    for point in range(len(path.points)):
        for row in range(len(votes)):
            path.below[level, point, row] = value * path.reach[level, point, row]


@hot_loop
def _step_up(side: int, level: int, path: TreePath, effects: np.ndarray) -> None:
    """Leave the node at `level`, adding its `path.below` to its parent's.

    `effects` (n_rows,) belongs to the player of the edge into the node. It gains `path.below` times
    the edge's credit, which is (o - z) / g. The player's earlier edge will count the same leaves
    again, so that edge's credit is subtracted here.
    """
    earlier = path.earlier[level]
    path.last_level[path.player[level]] = earlier
    o = path.o[level]
    o_earlier = path.o[earlier]
    z = path.z[level]
    z_earlier = path.z[earlier]
    is_first_child = side == LEFT

    for point in range(len(path.points)):
        t = path.points[point]
        mass = path.masses[point]
        below = path.below[level, point]
        below_parent = path.below[level - 1, point]
        # Each credit is (o - z) / g, with o = 1 for the first two and o = 0 for the third.
        earlier_credit = (1 - z_earlier) / (z_earlier * (1 - t) + t)
        following_credit = (1 - z) / (z * (1 - t) + t)
        departing_credit = -1 / (1 - t)
        if_follows = mass * (following_credit - earlier_credit)
        if_departs = mass * (departing_credit - earlier_credit)
        for row in range(len(effects)):
            if o[row]:
                credit = if_follows
            elif o_earlier[row]:
                credit = if_departs
            else:  # the row departed earlier, so the two edges' credits cancel
                credit = 0.0
            effects[row] += below[row] * credit
        for row in range(len(effects)):
            below_sibling = 0.0 if is_first_child else below_parent[row]
            below_parent[row] = below[row] + below_sibling
