"""Joining trees, which threads finish in any order, into one forest."""

import threading
from typing import NamedTuple

import numpy as np

from mlcore.forest.model import Forest
from mlcore.tree.layout import NODE, OUTPUT, SUMMARY
from mlcore.tree.ranks import RankedTable
from mlcore.tree.workspace import Workspace

# When an array is full, its final size is estimated from the parts so far, and it grows to this
# multiple of the estimate. Room to spare takes no memory until it is written.
HEADROOM = 1.25


class Joined:
    """One array of records, made of numbered parts.

    A part is appended as soon as all earlier parts are in. Joining them all at the end would hold
    the forest in memory twice.
    """

    def __init__(self, dtype: np.dtype, n_parts: int) -> None:
        self._dtype = dtype
        self._n_parts = n_parts
        self._lock = threading.Lock()
        self._waiting: dict[int, np.ndarray] = {}
        # Plain bytes, since NumPy copies records field by field, many times slower.
        self._bytes = np.empty(0, np.uint8)
        self._n_bytes_used = 0
        self._n_joined = 0

    def add(self, index: int, records: np.ndarray) -> None:
        """Add `records` as the part with this index. The caller may then reuse `records`."""
        with self._lock:
            part = records.view(np.uint8)
            is_next = index == self._n_joined
            # A part that has to wait is copied, since the caller will overwrite it.
            self._waiting[index] = part if is_next else part.copy()
            while self._n_joined in self._waiting:
                self._append(self._waiting.pop(self._n_joined))

    def records(self) -> np.ndarray:
        return self._bytes[: self._n_bytes_used].view(self._dtype)

    def _append(self, part: np.ndarray) -> None:
        start = self._n_bytes_used
        stop = start + len(part)
        self._n_bytes_used = stop
        self._n_joined += 1
        if stop > len(self._bytes):
            expected_size = self._n_bytes_used * self._n_parts // self._n_joined
            larger = np.empty(int(expected_size * HEADROOM), np.uint8)
            larger[:start] = self._bytes[:start]
            self._bytes = larger
        self._bytes[start:stop] = part


class GrownForest(NamedTuple):
    """A forest, and the facts about its training that only the scikit-learn estimators need."""

    forest: Forest
    summaries: np.ndarray  # SUMMARY, one for each node; empty unless asked for
    importance_sums: np.ndarray  # (n_features,) the sum of the trees' own importances

    def followed_by(self, later: "GrownForest") -> "GrownForest":
        """One forest of these trees and the later ones, which must have the same features."""
        first = self.forest
        second = later.forest
        importance_sums = self.importance_sums + later.importance_sums
        # `node_start` and `output_start` end with a total. The first forest's totals are dropped.
        later_node_start = len(first.nodes) + second.node_start
        later_output_start = len(first.outputs) + second.output_start
        forest = first._replace(
            nodes=_concatenate(first.nodes, second.nodes),
            node_start=np.append(first.node_start[:-1], later_node_start),
            outputs=_concatenate(first.outputs, second.outputs),
            output_start=np.append(first.output_start[:-1], later_output_start),
            category_order=np.concatenate([first.category_order, second.category_order]),
            importances=_shares(importance_sums),
        )
        return GrownForest(forest, _concatenate(self.summaries, later.summaries), importance_sums)


class GrowingForest:
    """The arrays that the threads fill, a batch of trees at a time."""

    def __init__(
        self, table: RankedTable, seeds: np.ndarray, n_batches: int, with_summaries: bool
    ) -> None:
        n_features = table.values.shape[1]
        n_trees = len(seeds)
        self.seeds = seeds
        self.category_start = table.category_start
        self.category_orders = np.empty((n_trees, table.category_start[-1]), np.uint32)
        self.gains = np.zeros((n_trees, n_features))  # each feature's fall in impurity
        self.node_counts = np.zeros(n_trees, np.int64)
        self.output_counts = np.zeros(n_trees, np.int64)
        self._nodes = Joined(NODE, n_batches)
        self._with_summaries = with_summaries
        self._summaries = Joined(SUMMARY, n_batches)
        self._outputs = Joined(OUTPUT, n_batches)
        # This list only counts the grown trees. Unlike an integer, it needs no lock among threads.
        self._grown_seeds: list[int] = []

    @property
    def n_grown(self) -> int:
        return len(self._grown_seeds)

    def add_batch(self, batch: int, trees: slice, work: Workspace) -> None:
        """Copy a batch's trees from the front of the workspace.

        `node_counts` and `output_counts` must already be filled in for these trees.
        """
        n_nodes = self.node_counts[trees].sum()
        n_outputs = self.output_counts[trees].sum()
        self._nodes.add(batch, work.nodes[:n_nodes])
        self._outputs.add(batch, work.outputs[:n_outputs])
        if self._with_summaries:
            self._summaries.add(batch, work.summaries[:n_nodes])
        self._grown_seeds.extend(self.seeds[trees].tolist())

    def finished(self, n_columns: int) -> GrownForest:
        importances_by_tree = _shares(self.gains.clip(min=0))
        importance_sums = importances_by_tree.sum(axis=0)
        forest = Forest(
            n_columns=n_columns,
            nodes=self._nodes.records(),
            node_start=np.append(0, self.node_counts.cumsum()),
            outputs=self._outputs.records(),
            output_start=np.append(0, self.output_counts.cumsum()),
            category_start=self.category_start,
            category_order=self.category_orders,
            importances=_shares(importance_sums),
        )
        return GrownForest(forest, self._summaries.records(), importance_sums)


def _concatenate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two arrays of records as one. Like `Joined`, this copies them as bytes."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)


def _shares(values: np.ndarray) -> np.ndarray:
    """Each value over the sum along the last axis, or 0 where that sum is 0."""
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)
