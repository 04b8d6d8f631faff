"""Fitting a forest on threads. A tree depends on the seed and its own index, not on its thread."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from mlcore.arrays import Weights, check_same_length
from mlcore.errors import InputError
from mlcore.forest.joining import GrowingForest, GrownForest
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams, TreeRules
from mlcore.forest.problem import Problem
from mlcore.seeding import Seed, stream
from mlcore.threads import BRIEF_VALUES, share_out, thread_count
from mlcore.tree.categories import order_categories
from mlcore.tree.cutting import cut_back
from mlcore.tree.flags import Flags, make_flags
from mlcore.tree.growing import grow_trees
from mlcore.tree.options import TreeOptions
from mlcore.tree.ranks import RankedTable
from mlcore.tree.sampling import count_draws
from mlcore.tree.vectors import Vectors, make_vectors
from mlcore.tree.workspace import Workspace, make_workspace

# Calling the kernel takes as long as growing a small tree, so small trees are grown in batches.
BATCH_ROWS = 20_000  # a batch has at most BATCH_ROWS // n_rows trees, but at least one
MIN_BATCHES_PER_THREAD = 2  # so that every thread has work

DEFAULT_RULES = TreeRules()
NO_SEEDS = np.empty(0, np.uint64)


class Training(Problem):
    """Growing a forest for a problem, from the columns of a table.

    In a warm start, `earlier_seeds` holds the seeds of the trees that are grown already.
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
        rules: TreeRules = DEFAULT_RULES,
        earlier_seeds: np.ndarray = NO_SEEDS,
    ) -> None:
        check_same_length(table.values, y)
        super().__init__(y, labels, params, rows, weights, rules)
        self.table = table
        self.tree_seeds = stream(seed, "trees").generate_state(params.n_trees, np.uint64)
        if len(earlier_seeds) > params.n_trees:
            raise InputError(
                f"n_estimators={params.n_trees} is below the {len(earlier_seeds)} trees "
                "that warm_start=True keeps"
            )
        self.tree_seeds[: len(earlier_seeds)] = earlier_seeds
        self.new_trees = range(len(earlier_seeds), params.n_trees)

    def fit(self, progress: Callable[[int], None] = lambda n_grown: None) -> Forest:
        """The grown forest. Now and then, `progress` is given the number of trees so far."""
        return self.grow(progress, with_summaries=False).forest

    def grow(self, progress: Callable[[int], None], with_summaries: bool = True) -> GrownForest:
        """The forest of the `new_trees`."""
        seeds = self.tree_seeds[self.new_trees.start :]
        options = self._tree_options()
        batch_size = self._batch_size()
        batch_starts = range(0, len(seeds), batch_size)
        batches = [slice(first, first + batch_size) for first in batch_starts]
        growing = GrowingForest(self.table, seeds, len(batches), with_summaries)
        has_categories = growing.category_orders.size > 0
        is_small_table = batch_size > 1
        # With a small table, threads that ordered categories at the same time would mostly wait
        # for Python's GIL, so they take turns.
        ordering_lock = threading.Lock() if is_small_table else nullcontext()

        def grow_batches(batch_numbers: Iterator[int]) -> None:
            work = self._workspace(batch_size)
            vectors = self._vectors()
            # `vectors` turns on the slower, general search for a split. `flags` turns on a shortcut
            # for two-valued columns. They are never combined: that would gain little, and the
            # kernel would have to be compiled once more.
            flags = None if vectors else make_flags(self.table, work)
            for batch in batch_numbers:
                trees = batches[batch]
                if has_categories:
                    with ordering_lock:
                        self._order_categories(trees, growing)
                self._grow(trees, options, flags, vectors, work, growing)
                growing.add_batch(batch, trees, work)

        values_read_per_tree_level = len(self.y) * options.features_per_split
        share_out(
            grow_batches,
            len(batches),
            self.params.n_jobs,
            is_brief=values_read_per_tree_level <= BRIEF_VALUES,
            tick=lambda: progress(growing.n_grown),
        )
        return growing.finished(self.n_columns)

    def draw_counts(self, tree: int) -> np.ndarray:
        """(n_rows,): how often a tree's sample draws each row of the table."""
        (counts,) = count_draws(self.strata, self.tree_seeds[tree : tree + 1], len(self.y))
        return counts

    def _workspace(self, n_trees: int) -> Workspace:
        """The buffers in which one thread can grow `n_trees` at a time."""
        if self.rules.bootstrap:
            n_strata = len(self.strata.bounds) - 1
            max_sample = self.strata.draws * n_strata
        else:
            max_sample = len(self.rows)
        n_features = self.table.values.shape[1]
        return make_workspace(self.targets, n_features, max_sample, n_trees, self.n_targets)

    def _vectors(self) -> Vectors | None:
        if not self.vector_targets:
            return None
        return make_vectors(
            self.vector_targets,
            self.rules.is_entropy,
            self.rules.is_poisson,
            self.rules.min_leaf_share,
        )

    def _order_categories(self, trees: slice, growing: GrowingForest) -> None:
        growing.category_orders[trees] = order_categories(
            self.table, self.targets, self.vector_targets, self.strata, growing.seeds[trees]
        )

    def _grow(
        self,
        trees: slice,
        options: TreeOptions,
        flags: Flags | None,
        vectors: Vectors | None,
        work: Workspace,
        growing: GrowingForest,
    ) -> None:
        """Grow a batch of trees. With `balances_each_bootstrap` or pruning, a batch is one tree."""
        targets = self.targets
        if self.balances_each_bootstrap:
            counts = self.draw_counts(self.new_trees[trees.start])
            targets = self.targets_of_sample(counts)
        grow_trees(
            self.table,
            targets,
            flags,
            vectors,
            self.strata,
            options,
            growing.seeds[trees],
            growing.category_orders[trees],
            work,
            growing.gains[trees],
            growing.node_counts[trees],
            growing.output_counts[trees],
        )
        if self.rules.prunes:
            tree = trees.start
            n_nodes = growing.node_counts[tree]
            pruned = cut_back(
                n_nodes, self.rules.pruning, targets, vectors, options.hard_voting, work
            )
            growing.node_counts[tree] = pruned.n_nodes
            growing.output_counts[tree] = pruned.n_outputs
            growing.gains[tree] = pruned.gains

    def _batch_size(self) -> int:
        """How many trees one call of the kernel grows."""
        if self.balances_each_bootstrap or self.rules.prunes:
            return 1
        min_batches = MIN_BATCHES_PER_THREAD * thread_count(self.params.n_jobs)
        most_for_table = BATCH_ROWS // len(self.y)
        most_for_threads = len(self.new_trees) // min_batches
        size = min(most_for_table, most_for_threads)
        return max(1, size)

    def _tree_options(self) -> TreeOptions:
        n_rows, n_features = self.table.values.shape
        max_depth = self.params.max_depth
        if max_depth is None:
            max_depth = n_rows  # in effect no limit, since no tree can be this deep
        if self.rules.pruning.max_leaf_nodes:
            # A tree of n leaves is at most n - 1 deep.
            max_depth = min(max_depth, self.rules.pruning.max_leaf_nodes - 1)
        return TreeOptions(
            max_depth=int(max_depth),
            min_size=int(self.params.min_size),
            min_split=max(self.rules.min_split, 2 * self.rules.min_leaf),
            min_leaf=self.rules.min_leaf,
            features_per_split=self.params.features_per_split(n_features),
            unweighted=self.params.gini == "unweighted",
            hard_voting=self.params.voting == "hard",
            weights_as_repeats=not self.rules.bootstrap,
            counts_only=self.counts_only,
            impurity_unit=self.impurity_unit,
        )
