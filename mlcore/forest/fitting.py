"""Fitting a forest: trees on threads, each a function of the seed and its own index alone."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from mlcore.arrays import Weights, check_same_length, weights_of
from mlcore.errors import InputError
from mlcore.forest.joining import GrowingForest
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams, RowRules
from mlcore.forest.predicting import average, sum_outputs
from mlcore.metrics import Scores, classification_scores, regression_scores
from mlcore.seeding import Seed, stream
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.categories import order_categories
from mlcore.tree.growing import grow_trees
from mlcore.tree.options import TreeOptions
from mlcore.tree.ranks import RankedTable
from mlcore.tree.sampling import count_draws, plan_samples
from mlcore.tree.targets import Targets, class_targets, regression_targets, unit_of
from mlcore.tree.workspace import Workspace, make_workspace

# Calling the kernel takes as long as growing a small tree, so small trees are grown in batches.
BATCH_ROWS = 20_000  # the table's rows times the batch's trees, at most
MIN_BATCHES_A_THREAD = 2  # so that every thread has work

DEFAULT_RULES = RowRules()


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
        rules: RowRules = DEFAULT_RULES,
    ) -> None:
        check_same_length(table.values, y)
        self.table = table
        self.y = y
        self.labels = labels
        self.params = params
        self.rules = rules
        self.weights = None if weights is None else weights / unit_of(weights)
        self.rows = np.arange(len(y)) if rows is None else rows

        self.targets = self._targets_of_all_rows()
        if self.weights is not None and not rules.bootstrap:
            self.targets = self.targets._replace(row_weight=self.weights)
        self.strata = plan_samples(
            self.rows,
            self.targets,
            self.weights,
            params.sample_size,
            params.balanced,
            rules.draws,
            rules.bootstrap,
        )
        self.tree_seeds = stream(seed, "trees").generate_state(params.n_trees, np.uint64)

    def fit(self, progress: Callable[[int], None] = lambda n_grown: None) -> Forest:
        """The grown forest. Now and then, `progress` is given the number of trees so far."""
        options = self._tree_options()
        batch_size = self._batch_size()
        all_trees = range(self.params.n_trees)
        batch_starts = range(0, len(all_trees), batch_size)
        batches = [all_trees[first : first + batch_size] for first in batch_starts]
        growing = GrowingForest(self.table, len(all_trees), len(batches))
        has_categories = growing.category_orders.size > 0
        # On a small table, threads that order categories at once mostly wait for Python's GIL.
        ordering_lock = threading.Lock() if batch_size > 1 else nullcontext()

        def grow_batches(pieces: Iterator[int]) -> None:
            work = self._workspace(batch_size)
            for batch in pieces:
                trees = batches[batch]
                if has_categories:
                    with ordering_lock:
                        self._order_categories(trees, growing)
                self._grow(trees, options, work, growing)
                growing.add_batch(batch, trees, work.nodes, work.outputs)

        values_a_level = len(self.y) * options.features_a_split  # read at each depth of a tree
        share_out(
            grow_batches,
            len(batches),
            self.params.n_jobs,
            is_brief=values_a_level <= BRIEF_VALUES,
            tick=lambda: progress(growing.n_grown),
        )
        return growing.finished(n_columns=len(self.targets.class_weight))

    def out_of_bag(self, forest: Forest) -> np.ndarray:
        """(n_rows, n_columns): each training row's prediction by the trees that did not draw it.

        A row that every tree drew has NaN. The samples are not kept, so they are drawn again.
        """
        sums = np.zeros((len(self.rows), forest.n_columns))
        n_votes = np.zeros(len(self.rows))
        for tree in range(forest.n_trees):
            counts = self.draw_counts(tree)
            unseen = np.flatnonzero(counts[self.rows] == 0)
            if len(unseen):
                X = self.table.values[self.rows[unseen]]
                only_this_tree = range(tree, tree + 1)
                sums[unseen] += sum_outputs(forest, X, only_this_tree, self.params.n_jobs)
                n_votes[unseen] += 1
        with np.errstate(invalid="ignore"):
            return average(sums, n_votes[:, None])

    def out_of_bag_scores(self, outputs: np.ndarray, positive: int = 1) -> tuple[Scores, int]:
        """The scores of `out_of_bag`'s outputs, and the number of rows that they leave out.

        Those are the rows that every tree drew.
        """
        has_votes = ~np.isnan(outputs[:, 0])
        n_left_out = int(np.count_nonzero(~has_votes))
        rows = self.rows[has_votes]
        weights = weights_of(self.weights, rows)
        has_rows_to_score = len(rows) > 0 if weights is None else weights.any()
        if not has_rows_to_score:
            return {}, n_left_out

        actual = self.y[rows]
        if self.targets.is_regression:
            scores = regression_scores(actual, outputs[has_votes, 0], weights)
        else:
            scores = classification_scores(actual, outputs[has_votes], positive, weights=weights)
        return scores, n_left_out

    def draw_counts(self, tree: int) -> np.ndarray:
        """(n_rows,): how often a tree's sample draws each row of the table."""
        (counts,) = count_draws(self.strata, self.tree_seeds[tree : tree + 1], len(self.y))
        return counts

    def _workspace(self, n_trees: int) -> Workspace:
        """The buffers in which one thread can grow `n_trees` at a time."""
        if self.rules.bootstrap:
            n_groups = len(self.strata.bounds) - 1
            max_sample = self.strata.draws * n_groups
        else:
            max_sample = len(self.rows)
        return make_workspace(self.table, self.targets, max_sample, n_trees)

    def _order_categories(self, trees: range, growing: GrowingForest) -> None:
        batch = slice(trees.start, trees.stop)
        seeds = self.tree_seeds[batch]
        growing.category_orders[batch] = order_categories(
            self.table, self.targets, self.strata, seeds
        )

    def _grow(
        self, trees: range, options: TreeOptions, work: Workspace, growing: GrowingForest
    ) -> None:
        targets = self.targets
        if self._weighs_each_sample:  # then a batch is one tree
            targets = self._targets_of_sample(trees.start)
        batch = slice(trees.start, trees.stop)
        grow_trees(
            self.table,
            targets,
            self.strata,
            options,
            self.tree_seeds[batch],
            growing.category_orders[batch],
            work,
            growing.gains[batch],
            growing.node_counts[batch],
            growing.output_counts[batch],
        )

    def _batch_size(self) -> int:
        """How many trees one call of the kernel grows."""
        if self._weighs_each_sample:
            return 1
        min_batches = MIN_BATCHES_A_THREAD * thread_count(self.params.n_jobs)
        size = min(BATCH_ROWS // len(self.y), self.params.n_trees // min_batches)
        return max(1, size)

    def _tree_options(self) -> TreeOptions:
        n_rows, n_features = self.table.values.shape
        max_depth = self.params.max_depth or n_rows  # no tree can be as deep as it has rows
        return TreeOptions(
            max_depth=int(max_depth),
            min_size=int(self.params.min_size),
            min_split=max(self.rules.min_split, 2 * self.rules.min_leaf),
            min_leaf=self.rules.min_leaf,
            features_a_split=self.params.features_a_split(n_features),
            unweighted=self.params.gini == "unweighted",
            hard_voting=self.params.voting == "hard",
            weights_as_repeats=not self.rules.bootstrap,
            counts_only=self.targets.are_only_counted and not self._weighs_each_sample,
        )

    @property
    def _weighs_each_sample(self) -> bool:
        """Whether each tree takes its class weights from its own sample."""
        if not self.labels or not self.rules.bootstrap:
            return False
        # As text, because an array of weights would be compared entry by entry.
        return str(self.params.class_weight) == "balanced_subsample"

    def _targets_of_all_rows(self) -> Targets:
        if self.labels is None:
            self.params.check_for_regression()
            return regression_targets(self.y)
        n_classes = len(self.labels)
        if self.y.min() < 0 or self.y.max() >= n_classes:
            raise InputError(f"y must hold class codes from 0 to {n_classes - 1}")
        weights = weights_of(self.weights, self.rows)
        class_sizes = np.bincount(self.y[self.rows], weights, minlength=n_classes)
        return class_targets(self.y, self.params.class_weights(self.labels, class_sizes))

    def _targets_of_sample(self, tree: int) -> Targets:
        labels = self.labels or []
        class_sizes = np.bincount(self.y, self.draw_counts(tree), minlength=len(labels))
        return class_targets(self.y, self.params.class_weights(labels, class_sizes))
