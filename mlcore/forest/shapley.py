"""The Shapley values of Lundberg's path-dependent TreeSHAP, for a block of rows at a time.

Where a split's feature is unknown, a row goes both ways, in the shares of the children's weights. On the way to a
leaf, let z be the product of one feature's shares, and o be 1 if the row follows all of that feature's splits, else 0.
If each feature is known with chance t, the row reaches the leaf with the product, over the features, of

    g = z (1 - t) + o t.

A feature's Shapley value is the integral over t of what knowing it adds (Owen, 1972): the leaf's value times that
product times (o - z) / g, summed over the leaves. This is a polynomial in t, so a few Gauss-Legendre points give the
integral exactly. Leaves below an edge share its factors, so one walk of the tree serves them all.
"""

from typing import NamedTuple

import numpy as np

from mlcore.compiling import hot_loop, kernel
from mlcore.forest.model import Forest
from mlcore.forest.walking import child_of, rank_categories


class Path(NamedTuple):
    """The way from the root to a node, by level. Level 0 stands for a feature with no split yet: z = o = 1."""

    points: np.ndarray  # the values of t
    masses: np.ndarray  # their shares of the integral
    last_level: np.ndarray  # by player: of its last edge
    node: np.ndarray
    player: np.ndarray  # of the edge into the node
    earlier: np.ndarray  # the level of that player's edge before this one
    z: np.ndarray
    o: np.ndarray  # (n_levels, n_rows)
    is_reached: np.ndarray  # (n_levels, n_rows): whether the row follows every edge
    reach: np.ndarray  # (n_levels, n_points, n_rows): the product of g
    below: (
        np.ndarray
    )  # the same shape: the sum over the node's leaves of their value times their `reach`

    @staticmethod
    def of(
        points: np.ndarray, masses: np.ndarray, n_levels: int, n_players: int, n_rows: int
    ) -> "Path":
        node, player, earlier = np.zeros((3, n_levels), np.int64)
        z, (o, is_reached) = np.ones(n_levels), np.ones((2, n_levels, n_rows))
        reach, below = np.ones((2, n_levels, len(points), n_rows))
        last_level = np.zeros(n_players, np.int64)
        return Path(
            points, masses, last_level, node, player, earlier, z, o, is_reached, reach, below
        )


@kernel
def survey_trees(
    forest: Forest, weights: np.ndarray, depths: np.ndarray, means: np.ndarray
) -> None:
    """Fill each node's weight and the depth below it, and add each tree's mean output to `means`."""
    for tree in range(len(forest.node_start) - 1):
        root, stop = forest.node_start[tree], forest.node_start[tree + 1]
        for at in range(stop - 1, root - 1, -1):
            node, left = forest.nodes[at], root + forest.nodes[at]["link"] // 2
            if node["feature"] < 0:
                weights[at] = node["threshold"]
            else:
                weights[at], depths[at] = (
                    weights[left] + weights[left + 1],
                    1 + max(depths[left], depths[left + 1]),
                )
        for at in range(root, stop):
            for i in range(-forest.nodes[at]["feature"]):
                output = forest.outputs[forest.output_start[tree] + forest.nodes[at]["link"] + i]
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
    path: Path,
    effects: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add to `effects` (n_players, n_rows), and each row's own leaves' outputs to `votes`.

    A leaf's value is its outputs times their columns' `worth`. `columns` starts as `X` transposed.
    """
    for tree in range(len(forest.node_start) - 1):
        rank_categories(forest, tree, X, category_features, columns)
        root, outputs = forest.node_start[tree], forest.outputs[forest.output_start[tree] :]
        level, side = 0, 0  # the child to visit next; 2 when both are done
        path.node[0] = root
        while level or side < 2:
            node = forest.nodes[path.node[level]]
            link = np.int64(node["link"])
            if node["feature"] < 0:
                _value_leaf(outputs[link : link - node["feature"]], worth, level, path, votes)
                side = 2
            if side < 2:
                level += 1
                path.node[level] = child = root + link // 2 + side
                path.player[level] = players[node["feature"]]
                share = weights[child] / weights[path.node[level - 1]]
                _step_down(
                    columns[node["feature"]], node["threshold"], link, side, share, level, path
                )
                side = 0
            elif level:
                side = path.node[level] - root - forest.nodes[path.node[level - 1]]["link"] // 2 + 1
                _step_up(side == 1, level, path, effects[path.player[level]])
                level -= 1


@hot_loop
def _step_down(
    values: np.ndarray, threshold: float, link: int, side: int, share: float, level: int, path: Path
) -> None:
    path.earlier[level] = earlier = path.last_level[path.player[level]]
    path.last_level[path.player[level]] = level
    path.z[level] = z = path.z[earlier] * share
    o, o_earlier = path.o[level], path.o[earlier]
    for row in range(len(values)):
        o[row] = o_earlier[row] * (child_of(values[row], threshold, link) == link // 2 + side)
        path.is_reached[level, row] = path.is_reached[level - 1, row] * o[row]
    for point in range(len(path.points)):
        # The player's new g over its earlier one: for rows that follow, that leave here, and that had left.
        t, reach, reach_above = (
            path.points[point],
            path.reach[level, point],
            path.reach[level - 1, point],
        )
        inverse = 1 / (path.z[earlier] * (1 - t) + t)
        follows, leaves = (z * (1 - t) + t) * inverse, z * (1 - t) * inverse
        for row in range(len(values)):
            reach[row] = reach_above[row] * (
                follows if o[row] else leaves if o_earlier[row] else share
            )


@hot_loop
def _value_leaf(
    outputs: np.ndarray, worth: np.ndarray, level: int, path: Path, votes: np.ndarray
) -> None:
    value = vote = 0.0
    for output in outputs:
        value += output["value"] * worth[output["column"]]
        vote += output["value"]
    for row in range(len(votes)):
        votes[row] += vote * path.is_reached[level, row]
    for point in range(len(path.points)):
        for row in range(len(votes)):
            path.below[level, point, row] = value * path.reach[level, point, row]


@hot_loop
def _step_up(is_first: bool, level: int, path: Path, effects: np.ndarray) -> None:
    """Credit the edge's player with its (o - z) / g, less what its earlier edge will credit for the same leaves."""
    path.last_level[path.player[level]] = earlier = path.earlier[level]
    o, o_earlier, z, z_earlier = path.o[level], path.o[earlier], path.z[level], path.z[earlier]
    for point in range(len(path.points)):
        t, mass, below, above = (
            path.points[point],
            path.masses[point],
            path.below[level, point],
            path.below[level - 1, point],
        )
        credited = (1 - z_earlier) / (z_earlier * (1 - t) + t)
        follows, leaves = (
            mass * ((1 - z) / (z * (1 - t) + t) - credited),
            mass * (-1 / (1 - t) - credited),
        )
        for row in range(len(effects)):
            effects[row] += below[row] * (follows if o[row] else leaves if o_earlier[row] else 0.0)
        for row in range(len(effects)):
            above[row] = below[row] + (0.0 if is_first else above[row])
