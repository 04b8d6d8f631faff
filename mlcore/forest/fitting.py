"""Fitting a forest: trees on threads, each a function of the seed and its own index alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mlcore.arrays import Weights, check_same_length, weights_of
from mlcore.errors import InputError
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams, RowRules
from mlcore.forest.predicting import average, sum_outputs
from mlcore.metrics import Scores, classification_scores, regression_scores
from mlcore.seeding import Seed, stream
from mlcore.threads import BRIEF_VALUES, share_out
from mlcore.tree.categories import order_categories
from mlcore.tree.growing import Growth, grow_tree
from mlcore.tree.layout import NODE, OUTPUT
from mlcore.tree.ranks import RankedTable
from mlcore.tree.sampling import draw_sample, plan_samples
from mlcore.tree.targets import Targets, class_targets, regression_targets, unit_of
from mlcore.tree.workspace import Workspace, make_workspace


class Training:
    """One forest's training problem, on `rows` of the table (all, by default).

    `y` holds positions in `labels`; with no `labels` it holds numbers, and the trees regress.
    A row's weight is its chance of being drawn; with no bootstrap, it is how much the row counts.
    """

    def __init__(
        self,
        table: RankedTable,
        y: np.ndarray,
        labels: Sequence[Any] | None,
        params: ForestParams,
        seed: Seed,
        rows: np.ndarray | None = None,
        weights: Weights = None,
        rules: RowRules = RowRules(),  # noqa: B008  # a tuple
    ) -> None:
        check_same_length(table.values, y)
        self.table, self.y, self.labels, self.params, self.rules = table, y, labels, params, rules
        self.weights = weights = None if weights is None else weights / unit_of(weights)
        self.rows = np.arange(len(y)) if rows is None else rows
        if labels is None:
            params.check_for_regression()
            self.targets = regression_targets(y)
        elif y.min() < 0 or y.max() >= len(labels):
            raise InputError(f"y must hold class codes from 0 to {len(labels) - 1}")
        else:
            sizes = np.bincount(y[self.rows], weights_of(weights, self.rows), len(labels))
            self.targets = class_targets(y, params.class_weights(labels, sizes))
        if weights is not None and not rules.bootstrap:
            self.targets = self.targets._replace(row_weight=weights)
        self.strata = plan_samples(self.rows, self.targets, weights, params.sample_size, params.balanced, rules.draws)
        self.tree_seeds = stream(seed, "trees").generate_state(params.n_trees, np.uint64)

    def fit(self, progress: Callable[[int], None] = lambda n_grown: None) -> Forest:
        table, params = self.table, self.params
        n_rows, n_features = table.ranks.shape
        growth = Growth(
            max_depth=int(params.max_depth or n_rows),
            min_size=int(params.min_size),
            min_split=max(self.rules.min_split, 2 * self.rules.min_leaf),
            min_leaf=self.rules.min_leaf,
            features_a_split=params.features_a_split(n_features),
            unweighted=params.gini == "unweighted",
            hard_voting=params.voting == "hard",
            weights_as_repeats=not self.rules.bootstrap,
        )
        nodes: dict[int, np.ndarray] = {}
        outputs: dict[int, np.ndarray] = {}
        orders = np.empty((params.n_trees, table.category_start[-1]), np.uint32)
        gains = np.zeros((params.n_trees, n_features))

        def grow_trees(trees: Iterator[int]) -> None:
            work = self.workspace()
            for tree in trees:
                rows = self.draw(tree, work)
                targets = self._targets_of_sample(rows, work.counts)
                orders[tree] = order_categories(table, targets, rows, self.tree_seeds[tree])
                n_nodes, n_outputs = grow_tree(table, targets, growth, orders[tree], work, len(rows), gains[tree])
                nodes[tree], outputs[tree] = _bytes_of(work.nodes[:n_nodes]), _bytes_of(work.outputs[:n_outputs])

        is_brief = n_rows * growth.features_a_split <= BRIEF_VALUES
        share_out(grow_trees, params.n_trees, params.n_jobs, is_brief, lambda: progress(len(nodes)))
        importances = _shares(_shares(gains.clip(min=0)).sum(axis=0))
        arrays = *_join(nodes, NODE), *_join(outputs, OUTPUT), table.category_start, orders, importances
        return Forest(len(self.targets.class_weight), *arrays)

    def out_of_bag(self, forest: Forest) -> np.ndarray:
        """Predict each training row by the trees that did not draw it; NaN if all did. It draws the samples again."""
        work = self.workspace()
        sums, votes = np.zeros((len(self.rows), forest.n_columns)), np.zeros(len(self.rows))
        for tree in range(forest.n_trees):
            self.draw(tree, work)
            unseen = np.flatnonzero(work.counts[self.rows] == 0)
            if len(unseen):
                X = self.table.values[self.rows[unseen]]
                sums[unseen] += sum_outputs(forest, X, range(tree, tree + 1), self.params.n_jobs)
                votes[unseen] += 1
        with np.errstate(invalid="ignore"):
            return average(sums, votes[:, None])

    def out_of_bag_scores(self, outputs: np.ndarray, positive: int = 1) -> tuple[Scores, int]:
        """Of `out_of_bag`'s outputs. Rows that every tree drew are left out; the second result counts them."""
        voted = ~np.isnan(outputs[:, 0])
        actual, weights = self.y[self.rows[voted]], weights_of(self.weights, self.rows[voted])
        scores: Scores = {}
        if (voted if weights is None else weights).any():
            if self.targets.is_regression:
                scores = regression_scores(actual, outputs[voted, 0], weights)
            else:
                scores = classification_scores(actual, outputs[voted], positive, weights=weights)
        return scores, int((~voted).sum())

    def draw(self, tree: int, work: Workspace) -> np.ndarray:
        """Start a tree's random stream and draw its sample into `work`. Returns the distinct rows."""
        work.random_state[0] = self.tree_seeds[tree]
        if self.rules.bootstrap:
            return work.rows[0, : draw_sample(self.strata, work.random_state, work.counts, work.rows[0])]
        rows = self.strata.rows
        work.counts[rows], work.rows[0, : len(rows)] = 1, rows
        return rows

    def _targets_of_sample(self, rows: np.ndarray, counts: np.ndarray) -> Targets:
        if not (self.labels and self.rules.bootstrap and str(self.params.class_weight) == "balanced_subsample"):
            return self.targets
        sizes = np.bincount(self.y[rows], counts[rows], len(self.labels))
        return class_targets(self.y, self.params.class_weights(self.labels, sizes))

    def workspace(self) -> Workspace:
        n_drawn = self.strata.draws * (len(self.strata.bounds) - 1)
        return make_workspace(self.table, len(self.targets.class_weight), n_drawn)


def _bytes_of(records: np.ndarray) -> np.ndarray:
    """A copy as plain bytes: NumPy copies and joins records field by field, many times slower."""
    return records.view(np.uint8).copy()


def _join(by_tree: dict[int, np.ndarray], dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """All trees' records in one array, and where each tree's start. Frees each part once copied."""
    starts = np.cumsum([0] + [len(by_tree[tree]) for tree in range(len(by_tree))])
    joined = np.empty(starts[-1], np.uint8)
    for tree in range(len(by_tree)):
        joined[starts[tree] : starts[tree + 1]] = by_tree.pop(tree)
    return joined.view(dtype), starts // dtype.itemsize


def _shares(values: np.ndarray) -> np.ndarray:
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)
