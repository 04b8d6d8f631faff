"""Which of the files that the probe reports are a run's code and inputs, and their digests.

The probe is our code in the command's process. The command works in a "view": a private tree of
copies of, and links to, the project's files. A file's "stamp" is its size and time of change.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from experiments.config.paths import absolute, files_named_in, paths_named_in
from experiments.execution.launch import Event, Launch
from experiments.execution.layout import OUR_FOLDERS
from experiments.probe.view import belongs_to_a_tool, is_within, is_within_any
from experiments.store.digests import Stamp, digest_of, digest_of_listing, files_in, stamp_of

_SYSTEM_FOLDERS = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr")
_MACOS_FOLDERS = ("/Library", "/System", "~/Library")
_SETTINGS_AND_CACHES = (
    "~/.cache",
    "~/.config",
    "~/.gitconfig",
    "~/.ipython",
    "~/.keras/keras.json",
    "~/.local",
    "~/.matplotlib",
    "~/.triton",
)
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR")
# These name general-purpose folders, so they are not listed among the variables that locate inputs.
_GENERAL_FOLDER_VARIABLES = ("HOME", "OLDPWD", "PWD", "PYTHONPATH", "TEMP", "TMP", "TMPDIR")
_CLOCK_SLACK_NS = 60 * 10**9  # between this machine and a file server

# Each file's digest, by its path outside the view. None if the file changed before it was hashed.
Digests = dict[str, str | None]


class Reading:
    """Hashes each file as soon as it is reported, so that the digest matches what the run read."""

    def __init__(
        self,
        launch: Launch,
        run_folder: str,
        keep_module: Callable[[str, str, str], None] = lambda path, file, md5: None,
    ) -> None:
        self._launch = launch
        self._view = launch.view
        self._keep_module = keep_module  # stores a copy of the module `path`, read from `file`
        self._modules: Digests = {}
        self._files: Digests = {}
        self._recent: set[str] = set()  # files that changed after the start, before they were read
        self._listed: set[str] = set()  # folders whose entries the run listed
        self._written: set[str] = set()
        self._written_in_place: set[str] = set()  # files written outside the view
        self._named: list[str] = []  # paths that the config or the command line names
        self._config_files: set[str] = set()  # files that the config names
        self._run_folder = run_folder
        self._interpreter_folders: list[str] = []
        self._temporary_folder = tempfile.gettempdir()
        environment = launch.environment
        caches = [environment[name] for name in _CACHE_VARIABLES if environment.get(name)]
        others = [*_MACOS_FOLDERS, *_SETTINGS_AND_CACHES, *caches]
        self._tools_folders = [os.path.expanduser(folder) for folder in others]

    def note(self, event: Event) -> None:
        if "imported" in event:
            self._interpreter_folders = event["imported"]["prefixes"]
        path = event.get("path")
        if path is None or not self._is_users_path(path):
            return
        match event["kind"]:
            case "module":
                self._note_file(event, is_module=True)
            case "read":
                self._note_file(event, is_module=False)
            case "listed":
                self._listed.add(path)
            case "wrote":
                self._written.add(path)
                if not event["in_view"]:
                    self._written_in_place.add(path)

    def note_config(self, config: Any, cwd: str) -> None:
        """Note the paths that the config or the command names.

        They may be inputs even if no read is reported, since the probe cannot see reads by C code.
        """
        values = []
        for word in self._launch.program.words:
            _option, _equals, value = word.rpartition("=")  # a word without "=" is all value
            values.append(value)
        self._config_files = {str(path) for path in files_named_in(config, cwd)}
        named = paths_named_in(config, cwd) + paths_named_in(values, self._view.project)
        for path in map(str, named):
            if os.path.exists(self.place_of(path)):
                self._named.append(path)

    def note_source(self, path: str) -> None:
        """Note a file that Sacred lists as a source, though the probe may not have seen it run."""
        file = self.place_of(path)
        md5 = digest_of(file)
        if md5 and path not in self._modules:
            self._keep_module(path, file, md5)
            if self._is_users_path(path) and "site-packages" not in path:
                self._modules[path] = md5

    def place_of(self, path: str) -> str:
        """The path at which the command finds a file: in the view if it is there, else as given."""
        inside = self._view.inside(path)
        must_be_in_view = self._view.is_staged or is_within(path, self._view.project)
        if must_be_in_view or os.path.exists(inside):
            return inside
        return path

    @property
    def modules(self) -> Digests:
        in_path_order = sorted(self._modules.items())
        return {path: md5 for path, md5 in in_path_order if self._is_users_path(path)}

    @property
    def written_in_place(self) -> list[str]:
        """The files that the run wrote outside its view, and that are still there."""
        paths = filter(self._is_users_path, self._written_in_place)
        return sorted(path for path in paths if os.path.isfile(path))

    def inputs(self, outputs: Iterable[str] = ()) -> Digests:
        """The files and folders that the run read. `outputs` are the files changed in its view."""
        written = self._written | set(outputs)
        inputs = {}
        for path, md5 in self._files.items():
            is_own_output = path in self._recent and path in written
            if self._is_users_path(path) and path not in self._modules and not is_own_output:
                inputs[path] = md5
        for path in self._named:
            is_accounted_for = path in inputs or path in self._modules or path in written
            if not is_accounted_for and self._may_be_an_input(path, written):
                inputs[path] = self._digest_if_unchanged(path)
        for path in self._launch.program.inputs:
            inputs[path] = self._digest_if_unchanged(path)
        folders = [path for path in inputs if os.path.isdir(self.place_of(path))]
        outermost = [path for path in sorted(inputs) if not _is_under(path, folders)]
        return {path: inputs[path] for path in outermost}

    def variables_leading_to(self, inputs: Digests) -> dict[str, str]:
        """The environment variables that name an input, or a folder that holds one."""
        project = self._view.project
        variables = {}
        for name, value in self._launch.environment.items():
            named_path = str(absolute(value, project))
            holds_the_project = is_within(project, named_path)
            if name in _GENERAL_FOLDER_VARIABLES or holds_the_project:
                continue
            if any(is_within(path, named_path) for path in inputs):
                variables[name] = value
        return variables

    def listings(self, inputs: Digests, outputs: Iterable[str]) -> dict[str, str]:
        """Glob patterns for the inputs in listed folders, each with a digest of the matching names.

        A pattern is left out if it also matches a file that the run wrote.
        """
        of_inputs = self._patterns_of(inputs)
        of_outputs = self._patterns_of([*self._written, *outputs])
        patterns = of_inputs - of_outputs
        return {pattern: digest_of_listing(self.place_of(pattern)) for pattern in sorted(patterns)}

    def _patterns_of(self, paths: Iterable[str]) -> set[str]:
        """Patterns that fit these files: one for each enclosing folder that the run listed.

        If the run listed images and images/cats, images/cats/1.png gives images/cats/*.png and
        images/*/*.png.
        """
        patterns = set()
        for path in map(Path, paths):
            stars = "*" + path.suffix
            for folder in path.parents:
                if str(folder) not in self._listed:
                    break
                patterns.add(os.path.join(folder, stars))
                stars = os.path.join("*", stars)
        return patterns

    def _note_file(self, event: Event, is_module: bool) -> None:
        digests = self._modules if is_module else self._files
        path: str = event["path"]
        stamp = Stamp(*event["stamp"])
        if path in digests or self._is_made_by_the_run(path, stamp, event["is_private"]):
            return
        digests[path] = None  # unless an unchanged file is found and hashed below
        if self._is_recent(stamp):
            self._recent.add(path)
            return
        # The run may have changed its own copy since, so look for a file that is still as it was.
        own_copy = self._view.inside(path)
        source_of_copy = self._launch.layout.copies.get(path, path)
        for file in (own_copy, source_of_copy, path):
            if stamp_of(file) != stamp:
                continue
            md5 = digest_of(file)
            if md5 and stamp_of(file) == stamp:  # it did not change while it was hashed
                digests[path] = md5
                if is_module:
                    self._keep_module(path, file, md5)
                return

    def _is_made_by_the_run(self, path: str, stamp: Stamp, is_private: bool) -> bool:
        """Whether the run itself wrote the file that it has now read.

        `is_private` means that the file is stored in the view, rather than linked from there.
        """
        if not is_private:
            is_temporary = is_within(path, self._temporary_folder)
            is_in_project = is_within(path, self._view.project)
            return is_temporary and not is_in_project and self._is_recent(stamp)
        if path in self._launch.copy_stamps:
            return stamp != self._launch.copy_stamps[path]
        # The probe may have replaced a link by a copy, which keeps the original's stamp.
        is_copy_of_original = not self._view.is_staged and stamp == stamp_of(path)
        return not is_copy_of_original

    def _is_recent(self, stamp: Stamp | None) -> bool:
        """Whether the file was changed, or removed, since the command was started."""
        if stamp is None:
            return True
        # A time far ahead of our clock is a wrong date on the file, not a sign of a change.
        is_in_the_future = stamp.modified_ns > time.time_ns() + _CLOCK_SLACK_NS
        return stamp.modified_ns > self._launch.start_ns and not is_in_the_future

    def _may_be_an_input(self, path: str, written: set[str]) -> bool:
        """Whether a path that the config or the command names may be a file or folder of inputs.

        A folder that the run writes to counts as an output folder, whatever else it holds.
        """
        place = self.place_of(path)
        if not self._is_users_path(path):
            return False
        if not os.path.isdir(place):
            return os.path.isfile(place)
        is_too_broad = is_within(self._view.project, path) or path == self._temporary_folder
        holds_the_run_folder = is_within(self._run_folder, path)
        if is_too_broad or holds_the_run_folder or belongs_to_a_tool(place):
            return False
        outputs_and_code = [*written, *self._modules]
        if any(is_within(file, path) for file in outputs_and_code):
            return False
        stamps = (stamp_of(file) for file in files_in(Path(place)))
        return not any(self._is_recent(stamp) for stamp in stamps)

    def _digest_if_unchanged(self, path: str) -> str | None:
        place = self.place_of(path)
        if os.path.isfile(place) and self._is_recent(stamp_of(place)):
            return None
        return digest_of(place)

    def _is_users_path(self, path: str) -> bool:
        """Whether a path is the user's, and not the system's, a tool's, or the run's own folder."""
        project = self._view.project
        is_data = path.endswith(".csv")  # our packages also hold tables, which count as inputs
        is_our_code = is_within_any(path, OUR_FOLDERS) and not is_data
        if is_our_code or is_within(path, self._run_folder):
            return False
        ignored = [*_SYSTEM_FOLDERS, *self._interpreter_folders]
        if path not in self._config_files:  # a file that the config names counts even in a cache
            ignored += self._tools_folders
        if is_within(path, project):
            # A project's files count even if the project lies in an ignored folder, such as /usr.
            ignored = [folder for folder in ignored if not is_within(project, folder)]
        return not is_within_any(path, ignored)


def _is_under(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) and path != folder for folder in folders)
