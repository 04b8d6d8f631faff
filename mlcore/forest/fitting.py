"""Fitting a forest: trees on threads, each a function of the seed and its own index alone."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from mlcore.arrays import Weights, check_same_length, weights_of
from mlcore.errors import InputError
from mlcore.forest.joining import Joined
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams, RowRules
from mlcore.forest.predicting import average, sum_outputs
from mlcore.metrics import Scores, classification_scores, regression_scores
from mlcore.seeding import Seed, stream
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.categories import order_categories
from mlcore.tree.growing import grow_trees
from mlcore.tree.growth import Growth
from mlcore.tree.layout import NODE, OUTPUT
from mlcore.tree.ranks import RankedTable
from mlcore.tree.sampling import draw_sample, plan_samples
from mlcore.tree.targets import Targets, class_targets, regression_targets, unit_of
from mlcore.tree.workspace import Workspace, make_workspace

BATCH_ROWS = (
    20_000  # small trees are grown several to a call, which itself takes as long as one of them
)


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
        self.strata = plan_samples(
            self.rows,
            self.targets,
            weights,
            params.sample_size,
            params.balanced,
            rules.draws,
            rules.bootstrap,
        )
        self.tree_seeds = stream(seed, "trees").generate_state(params.n_trees, np.uint64)

    def fit(self, progress: Callable[[int], None] = lambda n_grown: None) -> Forest:
        table, params, growth = self.table, self.params, self._growth()
        n_rows, n_features = table.values.shape
        batch_size = min(BATCH_ROWS // n_rows, params.n_trees // (2 * thread_count(params.n_jobs)))
        batch_size = 1 if self._weighs_each_sample else max(1, batch_size)
        batches = [
            slice(first, first + batch_size) for first in range(0, params.n_trees, batch_size)
        ]
        nodes, outputs = Joined(NODE, len(batches)), Joined(OUTPUT, len(batches))
        orders = np.empty((params.n_trees, table.category_start[-1]), np.uint32)
        gains, sizes = (
            np.zeros((params.n_trees, n_features)),
            np.zeros((params.n_trees, 2), np.int64),
        )
        grown: list[int] = []
        one_at_a_time = (
            threading.Lock()
        )  # on a small table, threads would mostly hand each other the interpreter

        def grow_batches(pieces: Iterator[int]) -> None:
            work = self.workspace(batch_size)
            for batch in pieces:
                trees, seeds = batches[batch], self.tree_seeds[batches[batch]]
                if orders.size:
                    samples = (self.draw(tree, work) for tree in range(params.n_trees)[trees])
                    with one_at_a_time if batch_size > 1 else nullcontext():
                        orders[trees] = order_categories(table, self.targets, samples, seeds)
                targets = (
                    self._targets_of_sample(trees.start, work)
                    if self._weighs_each_sample
                    else self.targets
                )
                grow_trees(
                    table,
                    targets,
                    self.strata,
                    growth,
                    seeds,
                    orders[trees],
                    work,
                    gains[trees],
                    sizes[trees],
                )
                n_nodes, n_outputs = sizes[trees].sum(axis=0)
                nodes.add(batch, work.nodes[:n_nodes])
                outputs.add(batch, work.outputs[:n_outputs])
                grown.extend(range(params.n_trees)[trees])

        is_brief = n_rows * growth.features_a_split <= BRIEF_VALUES
        share_out(grow_batches, len(batches), params.n_jobs, is_brief, lambda: progress(len(grown)))
        importances = _shares(_shares(gains.clip(min=0)).sum(axis=0))
        node_start, output_start = (np.append(0, counts.cumsum()) for counts in sizes.T)
        arrays = (
            nodes.records(),
            node_start,
            outputs.records(),
            output_start,
            table.category_start,
            orders,
            importances,
        )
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
        """Draw a tree's sample into `work.counts`. Returns the distinct rows."""
        draw_sample(self.strata, self.tree_seeds[tree], work.random_state, work.counts)
        return work.counts.nonzero()[0]

    def workspace(self, n_trees: int = 1) -> Workspace:
        n_drawn = (
            self.strata.draws * (len(self.strata.bounds) - 1)
            if self.rules.bootstrap
            else len(self.rows)
        )
        return make_workspace(self.targets, self.table.values.shape[1], n_drawn, n_trees)

    def _growth(self) -> Growth:
        params, (n_rows, n_features) = self.params, self.table.values.shape
        return Growth(
            max_depth=int(params.max_depth or n_rows),
            min_size=int(params.min_size),
            min_split=max(self.rules.min_split, 2 * self.rules.min_leaf),
            min_leaf=self.rules.min_leaf,
            features_a_split=params.features_a_split(n_features),
            unweighted=params.gini == "unweighted",
            hard_voting=params.voting == "hard",
            weights_as_repeats=not self.rules.bootstrap,
            counts_only=self.targets.are_only_counted and not self._weighs_each_sample,
        )

    @property
    def _weighs_each_sample(self) -> bool:
        return (
            bool(self.labels)
            and self.rules.bootstrap
            and str(self.params.class_weight) == "balanced_subsample"
        )

    def _targets_of_sample(self, tree: int, work: Workspace) -> Targets:
        rows, labels = self.draw(tree, work), self.labels or []
        sizes = np.bincount(self.y[rows], work.counts[rows], len(labels))
        return class_targets(self.y, self.params.class_weights(labels, sizes))


def _shares(values: np.ndarray) -> np.ndarray:
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)
