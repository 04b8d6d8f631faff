"""Sacred's run, made to take any seed and to lose nothing, however it ends."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import sacred.run

from experiments.tracking.exits import Failure
from experiments.tracking.folder_observer import FolderObserver
from experiments.tracking.folders import FolderStore
from mlcore import seeding


class Run(sacred.run.Run):
    config: dict[str, Any]
    store: FolderStore | None = None
    _save_error: Exception | None = None

    @property
    def folder(self) -> Path | None:
        return self.store.path / str(self._id) if self.store and self._id is not None else None

    def __call__(self, *args: Any) -> Any:
        # Sacred seeds the global generators from the config, and takes only 32-bit integers there.
        self._true_config = self.config
        self.config = {**self.config, "seed": seeding.integer(self.config["seed"], "global")}
        result = super().__call__(*args)
        self._fail_if_not_saved()
        return result

    def _emit_started(self) -> None:
        self.config = self._true_config
        super()._emit_started()

    def _emit_queued(self) -> None:
        self.config = self._true_config
        super()._emit_queued()
        self._wait_for_observers()

    def _emit_completed(self, result: Any) -> None:
        self._fail_if_not_saved()
        super()._emit_completed(result)

    def _get_captured_output(self) -> None:
        # Sacred's version skips what came after the last heartbeat of a failed run, and moves the
        # buffer's position while the experiment is writing to it.
        output = self._output_file
        with suppress(ValueError, OSError):  # closed just now; the last heartbeat gets the text
            if output.closed:
                text = output.final
            elif isinstance(output.buffer, io.StringIO):
                text = output.buffer.getvalue()
            else:
                text = Path(output.buffer.name).read_text(errors="replace")
            self.captured_out = self.captured_out_filter(text) if self.captured_out_filter else text

    def _stop_heartbeat(self) -> None:
        # Sacred waits two seconds for the last heartbeat, then goes on to say COMPLETED without it.
        if self._heartbeat is not None:
            self._stop_heartbeat_event.set()
            self._heartbeat.join()
        elif self._id is not None:
            self._emit_heartbeat()

    def _safe_call(self, obs: Any, method: str, **event: Any) -> None:
        if isinstance(obs, FolderObserver):
            self._call_folder(obs, method, event)
        else:
            super()._safe_call(obs, method, **event)

    def _final_call(self, observer: Any, method: str, **event: Any) -> None:
        if isinstance(observer, FolderObserver):
            self._call_folder(observer, method, event)
        else:
            super()._final_call(observer, method, **event)

    def _call_folder(self, observer: FolderObserver, method: str, event: dict[str, Any]) -> None:
        """Sacred would drop the observer at its first error and report success."""
        try:
            if observer.run_entry is not None:
                getattr(observer, method)(**event)
        except Exception as error:
            self._save_error = error

    def _fail_if_not_saved(self) -> None:
        if self._save_error:
            raise Failure(f"run {self._id} could not be saved in full: {self._save_error}")
