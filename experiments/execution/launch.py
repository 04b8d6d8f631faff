"""A user's command as a child process, in a working folder of its own, with the probe inside.

The probe is our code in the command's process. It reads its orders from a folder, the "channel",
and writes events there. The command works in a "view": a private tree of the project's files.
"""

import json
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from experiments import probe
from experiments.config.paths import absolute
from experiments.execution.git_stand_in import write_git_stand_in
from experiments.execution.layout import OUR_FOLDERS, Layout
from experiments.execution.process_tree import process_tree
from experiments.execution.program import Program, with_python_path
from experiments.probe.channel import (
    EVENTS_SUFFIX,
    FOLDER_VARIABLE,
    ORDERS,
    LineReader,
)
from experiments.probe.plain import to_json
from experiments.probe.view import View, is_within_any
from experiments.store.digests import stamp_of

BOOT_FOLDER = Path(probe.__file__).resolve().parent / "boot"
OUTPUT_TAIL_BYTES = 4000

Event = dict[str, Any]


class Launch:
    """A command's process and working folder. `launched` makes one, starts it and tidies up."""

    def __init__(self, program: Program, layout: Layout, folder: Path, output: Path) -> None:
        self.program = program
        self.layout = layout
        self.output = output
        self.channel = folder / "probe"
        self.channel.mkdir()
        self.view = View(str(folder / "root"), layout.project, layout.is_staged)
        self.copy_stamps = layout.build(self.view)
        self.environment = {**os.environ, **program.environment}
        self.start_ns = 0  # when the command was started, by the file system's clock
        self._readers: dict[str, LineReader] = {}
        has_git_repository = any(os.path.basename(path) == ".git" for path in layout.links)
        if has_git_repository:
            search_path = self.environment.get("PATH", os.defpath)
            write_git_stand_in(self.channel, self.view.root, search_path)
            self.environment["PATH"] = os.pathsep.join([str(self.channel), search_path])

    @contextmanager
    def started(self, orders: dict[str, Any], inherits_stdin: bool) -> Iterator[None]:
        orders = orders | {"view": vars(self.view), "our_folders": OUR_FOLDERS}
        (self.channel / ORDERS).write_text(to_json(orders), encoding="utf-8")
        stamp = stamp_of(self.channel / ORDERS)  # just written, so its time is the start time
        self.start_ns = stamp.modified_ns if stamp else 0
        with (
            open(self.output, "ab") as output,
            process_tree(
                self._command_line(),
                self._environment_with_probe(),
                cwd=self.view.inside(self.layout.project),
                stdin=None if inherits_stdin else subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            ) as self.tree,
        ):
            yield

    @property
    def exit_status(self) -> int:
        return self.tree.process.returncode

    def new_events(self) -> list[Event]:
        """The next batch of the probe's unread events; empty only if none is waiting."""
        for name in sorted(os.listdir(self.channel)):
            if name.endswith(EVENTS_SUFFIX) and name not in self._readers:
                self._readers[name] = LineReader(str(self.channel / name))
        lines = []
        for reader in self._readers.values():
            lines += reader.read()
        return [json.loads(self.with_original_paths(line)) for line in lines]

    def with_original_paths(self, json_text: str) -> str:
        """The text with the view's root removed, which turns paths in the view into real ones."""
        root_in_json = json.dumps(self.view.root)[1:-1]  # without the quotes
        return json_text.replace(root_in_json, "")

    def last_output_line(self) -> str:
        """The command's last line of output, plus the last file and line of any traceback."""
        with open(self.output, "rb") as file:
            size = self.output.stat().st_size
            file.seek(max(0, size - OUTPUT_TAIL_BYTES))
            text = file.read().decode(errors="replace").replace(self.view.root, "")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if not lines:
            return ""
        last_line = lines[-1]
        frames = [line for line in lines if line.startswith('File "')]
        return f"{last_line} ({frames[-1]})" if frames else last_line

    def _command_line(self) -> list[str]:
        program = self.program
        if program.is_run_by_import and program.script:
            arguments = [str(BOOT_FOLDER / "run_by_import.py"), program.script]
        else:
            arguments = program.words[1:]
        return [self._executable(), *map(self._redirected_word, arguments)]

    def _executable(self) -> str:
        interpreter = self.program.interpreter
        if interpreter:
            return interpreter if os.path.isfile(interpreter) else sys.executable
        name = self.program.words[0]
        if os.sep not in name:
            return shutil.which(name, path=self.environment.get("PATH")) or name
        # Start the view's copy if there is one, or else the original, but never a link in the view.
        # Through a link, a program in a virtual environment would think that it had been moved.
        original = str(absolute(name, self.layout.project))
        if original not in self.layout.copies:
            return original
        copy = self.view.inside(original)
        os.chmod(copy, os.stat(copy).st_mode | stat.S_IXUSR)  # zip files and Dask lose this bit
        return copy

    def _redirected_word(self, word: str) -> str:
        """The word, such as `FILE` or `--data=FILE`, with its path leading into the view."""
        if is_within_any(word, OUR_FOLDERS):
            return word
        option, equals, value = word.rpartition("=")  # a word without "=" is all value
        return option + equals + self.view.redirected(value)

    def _environment_with_probe(self) -> dict[str, str]:
        environment = dict(self.environment)
        if self.layout.is_staged:
            # A staged view holds copies of the data, so variables that name data must point there.
            for name in self.program.environment.keys() - {"PATH", "PYTHONPATH"}:
                environment[name] = self.view.redirected(environment[name])
        environment["PYTHONPATH"] = with_python_path([str(BOOT_FOLDER)], environment)
        environment[FOLDER_VARIABLE] = str(self.channel)
        environment["PWD"] = self.view.inside(self.layout.project)
        environment["PYTHONUNBUFFERED"] = "1"  # or a kill would lose its last output
        if os.path.isdir(os.path.join(self.layout.project, ".venv")):
            environment["UV_NO_SYNC"] = "1"  # or `uv run` would point .venv at the view's files
        return environment


@contextmanager
def launched(
    program: Program,
    layout: Layout,
    folder: Path,
    output: Path,
    orders: dict[str, Any],
    inherits_stdin: bool = False,
) -> Iterator[Launch]:
    """Start the command in a new `folder`. On leaving, end the command and remove the folder."""
    with ExitStack() as tidying:
        folder.mkdir()
        tidying.callback(shutil.rmtree, folder, ignore_errors=True)
        launch = Launch(program, layout, folder.resolve(), output)
        tidying.enter_context(launch.started(orders, inherits_stdin))
        yield launch
