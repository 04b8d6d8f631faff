"""Why a forest predicts what it does: each row's Shapley values, from the kernel in `shapley`."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.errors import InputError
from mlcore.forest.model import Forest
from mlcore.forest.shapley import add_effects, make_path, survey_trees
from mlcore.threads import share_out, thread_count

# Rows go through a tree together, in blocks so small that the kernel's arrays stay in the CPU's
# cache. The largest of those arrays hold rows × tree levels × quadrature points values each.
TARGET_ARRAY_SIZE = 2**17
MIN_BLOCK_ROWS = 8
MAX_BLOCK_ROWS = 128


class _Survey(NamedTuple):
    node_weights: np.ndarray  # (n_nodes,)
    n_levels: int  # of the deepest tree
    bases: np.ndarray  # (n_columns,): the prediction when no feature is known


def forest_effects(
    forest: Forest,
    X: ArrayLike,
    columns: np.ndarray,
    players: np.ndarray | None = None,
    n_jobs: int = -1,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[np.ndarray, np.ndarray]:
    """The bases (n_rows,) and effects (n_rows, n_players) that add up to each row's prediction.

    A base is the prediction when no feature is known. `columns` (n_rows,) says which column of each
    row's prediction to explain.

    A player is a group of features that share one effect. `players` (n_features,) gives each
    feature's player, by number. By default, each feature is a player of its own.
    """
    X = as_floats(X, "X", ndim=2, allow_missing=True)
    check_width(X, forest.n_features)
    if not forest.has_weights:
        raise InputError("this forest lacks its leaves' weights, which effects need; fit it again")
    if players is None:
        players = np.arange(forest.n_features)
    n_players = int(players.max()) + 1
    category_features = forest.category_features
    has_classes = forest.n_columns > 1

    survey = _survey(forest)
    points, masses = _quadrature(survey.n_levels, n_players)
    values_per_row = survey.n_levels * len(points)
    block_size = _block_size(len(X), values_per_row, n_jobs)
    blocks = _blocks_by_column(columns, block_size)
    effects = np.empty((len(X), n_players))
    finished_sizes: list[int] = []

    def explain_blocks(pieces: Iterator[int]) -> None:
        path = make_path(points, masses, survey.n_levels, n_players, block_size)
        for piece in pieces:
            rows = blocks[piece]
            block = X[rows]
            worth = _worth_of_outputs(survey.bases, explained=columns[rows[0]])
            effect_sums = np.zeros((n_players, len(rows)))
            votes = np.zeros(len(rows))
            add_effects(
                forest,
                survey.node_weights,
                worth,
                players,
                block,
                category_features,
                block.T.copy(),
                path,
                effect_sums,
                votes,
            )
            divisor = votes if has_classes else forest.n_trees
            effects[rows] = (effect_sums / divisor).T
            finished_sizes.append(len(rows))

    def report_progress() -> None:
        progress(sum(finished_sizes) / len(X))

    share_out(explain_blocks, len(blocks), n_jobs, is_brief=False, tick=report_progress)
    return survey.bases[columns], effects


def _survey(forest: Forest) -> _Survey:
    node_weights = np.empty(len(forest.nodes))
    depths = np.zeros(len(forest.nodes), np.int32)
    summed_tree_means = np.zeros(forest.n_columns)
    survey_trees(forest, node_weights, depths, summed_tree_means)
    has_classes = forest.n_columns > 1
    divisor = summed_tree_means.sum() if has_classes else forest.n_trees
    n_levels = int(depths.max()) + 1
    return _Survey(node_weights, n_levels, bases=summed_tree_means / divisor)


def _quadrature(n_levels: int, n_players: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Legendre points from 0 to 1, and their masses, for the integral in `shapley`."""
    # The integrand is a polynomial. Its degree is below the number of players on a path from the
    # root to a leaf, and n points integrate any degree below 2 * n exactly.
    most_players = min(n_levels - 1, n_players)
    n_points = max(1, math.ceil(most_players / 2))
    points, masses = np.polynomial.legendre.leggauss(n_points)  # on -1 to 1
    return (points + 1) / 2, masses / 2


def _block_size(n_rows: int, values_per_row: int, n_jobs: int) -> int:
    rows_in_cache = max(TARGET_ARRAY_SIZE // values_per_row, MIN_BLOCK_ROWS)
    rows_per_thread = math.ceil(n_rows / thread_count(n_jobs))
    return min(rows_in_cache, rows_per_thread, MAX_BLOCK_ROWS)


def _blocks_by_column(columns: np.ndarray, block_size: int) -> list[np.ndarray]:
    """The row numbers, in blocks whose rows all explain the same column."""
    blocks = []
    for column in np.unique(columns):
        rows = np.flatnonzero(columns == column)
        for start in range(0, len(rows), block_size):
            blocks.append(rows[start : start + block_size])
    return blocks


def _worth_of_outputs(bases: np.ndarray, explained: int) -> np.ndarray:
    """(n_columns,): a factor for each output of a leaf.

    The value being explained is the sum of the outputs, each multiplied by its factor.
    """
    worth = np.zeros(len(bases))
    worth[explained] = 1.0
    has_classes = len(bases) > 1
    if has_classes:
        # A probability is a class's share of all votes, and with class weights the total of the
        # votes varies by row. So the value being explained is
        #     the class's votes - its base probability * all votes.
        worth -= bases[explained]
    return worth
