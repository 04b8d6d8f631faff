"""Sacred's run, made to take any seed and to lose nothing, however it ends."""

from pathlib import Path
from queue import SimpleQueue
from typing import Any

import sacred.run

from experiments.store.folders import FolderStore
from experiments.terminal.starting import restore_keyboard_interrupt
from experiments.tracking.capture import capturing
from experiments.tracking.observer import FolderObserver
from mlcore import seeding
from mlcore.errors import Failure

MOST_RESULT_CHARACTERS = 200  # in an error message


class Run(sacred.run.Run):
    config: dict[str, Any]
    capture_mode: str | None
    scaffolds: tuple[Any, ...] = ()  # Sacred's resolved state of each ingredient
    store: FolderStore | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Ctrl-C during `log_scalar` can leave Sacred's Queue locked, and the last save then hangs.
        self._metrics._logged_metrics = SimpleQueue()

    @property
    def folder(self) -> Path | None:
        """Where the run is recorded; None before it starts, or if it has no store."""
        if not self.store or self._id is None:
            return None
        return self.store.path / str(self._id)

    def __call__(self, *args: Any) -> Any:
        restore_keyboard_interrupt()
        if self.queue_only and not self.unobserved:
            self._queue()
            return None

        # Sacred seeds the global generators from the config, and they take only an integer. So
        # swap in a config with such a seed. `_emit_started` later puts the true config back.
        self._true_config = self.config
        self.config = self._config_for_seeding()

        mode = self.capture_mode or sacred.SETTINGS.CAPTURE_MODE
        self.capture_mode = "no"  # our capture replaces Sacred's
        with capturing(mode) as read_output:
            self._read_output = read_output
            result = super().__call__(*args)
        self._fail_if_unsaved(result)
        return result

    def _queue(self) -> None:
        self.observers.sort(key=lambda observer: observer.priority, reverse=True)
        self._emit_queued()
        self._wait_for_observers()

    def _config_for_seeding(self) -> dict[str, Any]:
        """The config, with a seed that the global generators take."""
        return {**self.config, "seed": seeding.integer(self.config["seed"], "global")}

    def _fail_if_unsaved(self, result: Any) -> None:
        for observer in self.observers:
            if isinstance(observer, FolderObserver) and observer.error:
                self.status = "FAILED"
                shown = repr(result)[:MOST_RESULT_CHARACTERS]
                raise Failure(
                    f"run {self._id} could not be saved in full: {observer.error}. "
                    f"Its result: {shown}"
                )

    # The three methods below override private methods of Sacred's Run.

    def _emit_started(self) -> None:
        self.config = self._true_config
        super()._emit_started()

    def _get_captured_output(self) -> None:
        text = self._read_output()
        if self.captured_out_filter:
            text = self.captured_out_filter(text)
        self.captured_out = text

    def _stop_heartbeat(self) -> None:
        # Wait for the last heartbeat, however long it takes. Sacred's version gives up after two
        # seconds, and reports COMPLETED all the same.
        if self._heartbeat is not None:
            self._stop_heartbeat_event.set()
            self._heartbeat.join()
        elif self._id is not None:  # with heartbeats off, save once at the end
            self._emit_heartbeat()
