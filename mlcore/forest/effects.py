"""Why a forest predicts what it does: each row's exact Shapley values, from the kernel in `shapley`."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import as_floats, check_width
from mlcore.errors import InputError
from mlcore.forest.model import Forest
from mlcore.forest.shapley import Path, add_effects, survey_trees
from mlcore.threads import share_out, thread_count

MOST_ROWS, FEWEST_ROWS = 128, 8  # that go through a tree together
PATH_VALUES = 2**17  # so that a path's products stay in the CPU's cache


def forest_effects(
    forest: Forest,
    X: ArrayLike,
    columns: np.ndarray,
    players: np.ndarray | None = None,
    n_jobs: int = -1,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[np.ndarray, np.ndarray]:
    """(bases (n_rows,), effects (n_rows, n_players)), which add up to each row's prediction in its `columns`.

    Features that have the same number in `players` are known or unknown together, and have one effect.
    """
    X = as_floats(X, "X", ndim=2, allow_missing=True)
    check_width(X, forest.n_features)
    if not forest.has_weights:
        raise InputError("this forest lacks its leaves' weights, which effects need; fit it again")
    players = np.arange(forest.n_features) if players is None else players
    n_players, category_features = (
        int(players.max()) + 1,
        np.flatnonzero(np.diff(forest.category_start)),
    )
    weights, means = np.empty(len(forest.nodes)), np.zeros(forest.n_columns)
    depths = np.zeros(len(forest.nodes), np.int32)
    survey_trees(forest, weights, depths, means)
    n_levels = int(depths.max()) + 1
    points, masses = np.polynomial.legendre.leggauss(min(n_levels, n_players + 1) // 2 or 1)
    size = min(
        max(PATH_VALUES // (n_levels * len(points)), FEWEST_ROWS),
        MOST_ROWS,
        -(-len(X) // thread_count(n_jobs)),
    )
    by_column = [np.flatnonzero(columns == column) for column in np.unique(columns)]
    blocks = [
        rows[start : start + size] for rows in by_column for start in range(0, len(rows), size)
    ]
    has_classes = forest.n_columns > 1
    bases = means / (means.sum() if has_classes else forest.n_trees)
    effects, done = np.empty((len(X), n_players)), list[int]()

    def explain_blocks(pieces: Iterator[int]) -> None:
        path = Path.of((points + 1) / 2, masses / 2, n_levels, n_players, size)
        for rows in map(blocks.__getitem__, pieces):
            # A probability is a class's share of all votes, and class weights make their total vary by row.
            # So what is shared out is the class's votes beyond its base share of the total.
            worth = (np.arange(forest.n_columns) == columns[rows[0]]) - bases[
                columns[rows[0]]
            ] * has_classes
            sums, votes = np.zeros((n_players, len(rows))), np.zeros(len(rows))
            add_effects(
                forest,
                weights,
                worth,
                players,
                X[rows],
                category_features,
                X[rows].T.copy(),
                path,
                sums,
                votes,
            )
            effects[rows] = (sums / (votes if has_classes else forest.n_trees)).T
            done.append(len(rows))

    share_out(
        explain_blocks,
        len(blocks),
        n_jobs,
        is_brief=False,
        tick=lambda: progress(sum(done) / len(X)),
    )
    return bases[columns], effects
