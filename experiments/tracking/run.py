"""Sacred's run, made to take any seed and to lose nothing, however it ends."""

from pathlib import Path
from typing import Any

import sacred.run

from experiments.store.folders import FolderStore
from experiments.terminal.starting import stop_quitting_at_once
from experiments.tracking.capture import capturing
from experiments.tracking.observer import FolderObserver
from mlcore import seeding
from mlcore.errors import Failure
from mlcore.rules import whole


class Run(sacred.run.Run):
    config: dict[str, Any]
    capture_mode: str | None
    scaffolds: tuple[Any, ...] = ()  # Sacred's resolved state of each ingredient
    is_stock = False  # then its seed is used as Sacred would
    store: FolderStore | None = None

    @property
    def folder(self) -> Path | None:
        return self.store.path / str(self._id) if self.store and self._id is not None else None

    def __call__(self, *args: Any) -> Any:
        stop_quitting_at_once()
        if self.queue_only and not self.unobserved:
            self.observers.sort(key=lambda observer: -observer.priority)
            self._emit_queued()
            return self._wait_for_observers()
        # Sacred seeds the global generators from the config, and takes only 32-bit integers there.
        self._true_config = self.config
        if not (self.is_stock and whole(0, 2**32 - 1).accepts(self.config["seed"])):
            self.config = {**self.config, "seed": seeding.integer(self.config["seed"], "global")}
        mode, self.capture_mode = self.capture_mode or sacred.SETTINGS.CAPTURE_MODE, "no"
        with capturing(mode) as self._output:
            result = super().__call__(*args)
        for observer in self.observers:
            if isinstance(observer, FolderObserver) and observer.error:
                self.status = "FAILED"
                raise Failure(
                    f"run {self._id} could not be saved in full: {observer.error}. Its result: {result!r:.200}"
                )
        return result

    def _emit_started(self) -> None:
        self.config = self._true_config
        super()._emit_started()

    def _get_captured_output(self) -> None:
        text = self._output()
        self.captured_out = self.captured_out_filter(text) if self.captured_out_filter else text

    def _stop_heartbeat(self) -> None:
        # Sacred waits two seconds for the last heartbeat, then goes on to say COMPLETED without it.
        if self._heartbeat is not None:
            self._stop_heartbeat_event.set()
            self._heartbeat.join()
        elif self._id is not None:
            self._emit_heartbeat()
