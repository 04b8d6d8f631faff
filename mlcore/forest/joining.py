"""Joining the records of trees, which threads finish in any order, into one array."""

import threading

import numpy as np


class Joined:
    """A part moves in as soon as those before it have, so the forest is never held twice."""

    def __init__(self, dtype: np.dtype, n_parts: int) -> None:
        self._dtype, self._n_parts, self._lock = dtype, n_parts, threading.Lock()
        self._waiting: dict[int, np.ndarray] = {}
        # Plain bytes, since NumPy copies records field by field, many times slower.
        self._bytes, self._n_used, self._n_joined = np.empty(0, np.uint8), 0, 0

    def add(self, index: int, records: np.ndarray) -> None:
        with self._lock:
            part = records.view(np.uint8)
            self._waiting[index] = part if index == self._n_joined else part.copy()
            while self._n_joined in self._waiting:
                self._append(self._waiting.pop(self._n_joined))

    def records(self) -> np.ndarray:
        return self._bytes[: self._n_used].view(self._dtype)

    def _append(self, part: np.ndarray) -> None:
        start, self._n_used, self._n_joined = (
            self._n_used,
            self._n_used + len(part),
            self._n_joined + 1,
        )
        if self._n_used > len(self._bytes):
            # Room to spare takes no memory until it is written to.
            larger = np.empty(self._n_used * self._n_parts // self._n_joined * 5 // 4, np.uint8)
            larger[:start], self._bytes = self._bytes[:start], larger
        self._bytes[start : self._n_used] = part
