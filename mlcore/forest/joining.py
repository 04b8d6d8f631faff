"""Joining trees, which threads finish in any order, into one forest."""

import threading

import numpy as np

from mlcore.forest.model import Forest
from mlcore.tree.layout import NODE, OUTPUT
from mlcore.tree.ranks import RankedTable

# An array that is full grows to this multiple of the final size that its parts so far suggest.
# Room to spare takes no memory until it is written.
HEADROOM = 1.25


class Joined:
    """One array of records, made of numbered parts.

    A part is appended as soon as all earlier parts are in, so the forest is never held twice.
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
        """Take part number `index`. The caller may then reuse `records`."""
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
            expected_size = stop * self._n_parts // self._n_joined
            larger = np.empty(int(expected_size * HEADROOM), np.uint8)
            larger[:start] = self._bytes[:start]
            self._bytes = larger
        self._bytes[start:stop] = part


class GrowingForest:
    """The arrays that the threads fill, a batch of trees at a time."""

    def __init__(self, table: RankedTable, n_trees: int, n_batches: int) -> None:
        n_features = table.values.shape[1]
        self.category_start = table.category_start
        self.category_orders = np.empty((n_trees, table.category_start[-1]), np.uint32)
        self.gains = np.zeros((n_trees, n_features))  # each feature's fall in impurity
        self.node_counts = np.zeros(n_trees, np.int64)
        self.output_counts = np.zeros(n_trees, np.int64)
        self._nodes = Joined(NODE, n_batches)
        self._outputs = Joined(OUTPUT, n_batches)
        self._grown_trees: list[int] = []  # threads can extend a list without a lock

    @property
    def n_grown(self) -> int:
        return len(self._grown_trees)

    def add_batch(self, batch: int, trees: range, nodes: np.ndarray, outputs: np.ndarray) -> None:
        """Take a batch's trees from the front of these buffers. Their counts must be filled in."""
        n_nodes = self.node_counts[trees.start : trees.stop].sum()
        n_outputs = self.output_counts[trees.start : trees.stop].sum()
        self._nodes.add(batch, nodes[:n_nodes])
        self._outputs.add(batch, outputs[:n_outputs])
        self._grown_trees.extend(trees)

    def finished(self, n_columns: int) -> Forest:
        importances_by_tree = _shares(self.gains.clip(min=0))
        return Forest(
            n_columns=n_columns,
            nodes=self._nodes.records(),
            node_start=np.append(0, self.node_counts.cumsum()),
            outputs=self._outputs.records(),
            output_start=np.append(0, self.output_counts.cumsum()),
            category_start=self.category_start,
            category_order=self.category_orders,
            importances=_shares(importances_by_tree.sum(axis=0)),
        )


def _shares(values: np.ndarray) -> np.ndarray:
    """Each value over the sum along the last axis, or 0 where that sum is 0."""
    totals = values.sum(axis=-1, keepdims=True)
    return values / np.where(totals > 0, totals, 1)
