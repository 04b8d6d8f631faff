"""Sacred's Experiment with checked configs, seeds that may be text, and a record of every run."""

import functools
import gc
import inspect
import logging
import os
import sys
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TextIO

import sacred
from sacred import commands
from sacred.config import ConfigDict
from sacred.experiment import gather_command_line_options

from experiments.config.values import flattened
from experiments.store.records import FORMAT
from experiments.terminal.statuses import exit_statuses
from experiments.terminal.streams import colours_only_on_a_terminal, tell
from experiments.tracking import provenance, resolution
from experiments.tracking.command_line import run_command_line
from experiments.tracking.config_checks import ANYTHING, COMMON_RULES, RULE_OF_TYPE, checked_run
from experiments.tracking.options import apply_options
from experiments.tracking.run import Run
from mlcore import seeding
from mlcore.compiling import on_first_compile
from mlcore.params import Params
from mlcore.rules import Rule

Rules = Mapping[str, Rule]
_SEED_MEANING = "a whole number or any text; random if not given"


class Experiment(sacred.Experiment):
    """Used like Sacred's. `rules` limits the values of config keys, beyond their types."""

    def __init__(
        self,
        name: str | None = None,
        ingredients: Any = (),
        *args: Any,
        rules: Rules | None = None,
        **kwargs: Any,
    ) -> None:
        # Experiment(name, rules) is allowed too: the rules then arrive as `ingredients`.
        if ingredients is None or isinstance(ingredients, Mapping):
            if ingredients:
                rules = ingredients
            ingredients = ()
        signature = inspect.signature(sacred.Experiment)
        given = signature.bind(name, ingredients, *args, **kwargs).arguments
        script_globals = _globals_of_creating_script(self)
        script = Path(script_globals.get("__file__", "experiment"))

        # sacred.Experiment.__init__ would mistake this file for the user's script. It is therefore
        # not called, and its steps are repeated here.
        sacred.Ingredient.__init__(
            self,
            path=name or script.stem,
            ingredients=ingredients,
            interactive=given.get("interactive"),
            _caller_globals=script_globals,
            base_dir=given.get("base_dir"),
            save_git_info=False,  # `provenance` collects this, and copes if git is missing
        )
        self.additional_host_info = given.get("additional_host_info") or []
        additional_options = given.get("additional_cli_options") or ()
        self.all_cli_options = [*gather_command_line_options(), *additional_options]
        self.observers: list[Any] = []
        self.option_hooks: list[Any] = []
        self.default_command = None
        self.captured_out_filter = None
        self.current_run: Run | None = None
        sacreds_commands = (
            commands.print_config,
            commands.print_dependencies,
            commands.save_config,
            commands.print_named_configs(self),
        )
        for command in sacreds_commands:
            decorate = colours_only_on_a_terminal()
            self.command(decorate(command), unobserved=True)

        self.declared_rules = dict(rules or {}) | COMMON_RULES
        self._meanings: dict[str, str] = {}  # the comments that print_config shows, by key
        asks_git = given.get("save_git_info", True)
        self._cached_info = functools.cache(lambda: provenance.experiment_info(self, asks_git))

    def add_keys(self, *groups: type[Params], without: Collection[str] = ()) -> None:
        """Bring in shared keys with their defaults, comments and rules.

        A later `@ex.config` can change a default.
        """
        keys: list[Field[Any]] = []
        for group in groups:
            keys += [key for key in fields(group) if key.name not in without]
        defaults = {key.name: key.default for key in keys}
        self.configurations.append(ConfigDict(defaults))
        self._meanings |= {key.name: key.metadata["meaning"] for key in keys}
        shared_rules = {key.name: key.metadata["rule"] for key in keys}
        self.declared_rules = shared_rules | self.declared_rules

    @functools.cached_property
    def rules(self) -> dict[str, Rule]:
        """A rule for every key. A key with no declared rule must keep its default's type."""
        unhooked = resolution.without_hooks(self)
        defaults = resolution.resolve(unhooked, "print_config", updates={}, sources=[]).config
        rules = {}
        for key, default in flattened(defaults, keep_branches=True).items():
            rule_of_type = RULE_OF_TYPE.get(type(default), ANYTHING)
            rules[key] = self.declared_rules.get(key) or rule_of_type
        for key in COMMON_RULES:
            rules[key] = self.declared_rules.get(key, ANYTHING)
        return rules

    def configure(
        self, updates: Mapping[str, Any], named_configs: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The config that a run would get. Raises InputError where the run would be refused."""
        command = self.default_command or "print_config"
        return checked_run(self, command, updates, named_configs, force=False).config

    def named_values(self, named_configs: Sequence[str]) -> dict[str, Any]:
        """The values, unchecked, from config files and the experiment's own named configs."""
        values: dict[str, Any] = {}
        for name in named_configs:
            source = resolution.named_config(self, name)
            # An ingredient's named config comes back as its name; any other, as a callable.
            belongs_to_ingredient = isinstance(source, str)
            if not belongs_to_ingredient:
                values |= source(preset=values)
        return resolution.unprotected(values)

    def get_experiment_info(self) -> dict[str, Any]:
        return dict(self._cached_info())

    def run_commandline(self, argv: str | Sequence[str] | None = None) -> Run | None:
        # Imported objects live to the end. Without this, the garbage collector would spend tenths
        # of a second on scanning them over and over.
        gc.freeze()
        with exit_statuses():
            return run_command_line(self, argv)

    def _create_run(
        self,
        command_name: str | None = None,
        config_updates: Mapping[str, Any] | None = None,
        named_configs: Sequence[str] = (),
        info: Mapping[str, Any] | None = None,
        meta_info: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Run:
        command = command_name or self.default_command or ""
        options = self.get_default_options() | dict(options or {})
        for hook in self.option_hooks:
            hook(options=options)
        if not self.logger:
            _log_to_stderr(self.path)

        updates = config_updates or {}
        run = checked_run(self, command, updates, named_configs, force=options["--force"])
        changes = run.config_modifications
        changes.docs = {**self._meanings, **changes.docs, "seed": _SEED_MEANING}
        resolution.connect(run)
        run.info = {"format": FORMAT, **(info or {})}
        run.meta_info = _meta_info(run, self.path, command, named_configs)
        run.meta_info.update(meta_info or {})
        _seed_by_name(self.captured_functions, run.config["seed"])

        apply_options(run, options, self.all_cli_options)
        # Sacred's "Started" and "Failed after ..." are off unless --loglevel asks for them.
        log_level = logging.NOTSET if options["--loglevel"] else logging.CRITICAL
        run.run_logger.setLevel(log_level)
        on_first_compile(_announce_compiling)
        self.current_run = run
        return run


def _globals_of_creating_script(experiment: Experiment) -> dict[str, Any]:
    """The globals of the code that called `Experiment(...)`, or a subclass of it."""
    frame: Any = sys._getframe(2)  # past this function and Experiment.__init__, which calls it
    while frame.f_locals.get("self") is experiment:  # a subclass's __init__
        frame = frame.f_back
    return frame.f_globals


def _meta_info(
    run: Run, experiment: str, command: str, named_configs: Sequence[str]
) -> dict[str, Any]:
    """A new run's `meta`.

    Unlike Sacred's, it leaves out the command-line options, since `--mongo_db` can hold a password.
    """
    meta = {
        "uid": uuid.uuid4().hex,
        "experiment": experiment,
        "command": command,
        "cwd": os.getcwd(),
        "named_configs": list(named_configs),
        "process": {"pid": os.getpid(), "started": time.time()},
        "format": FORMAT,
    }
    inputs = provenance.inputs_of(run)
    if inputs:
        meta["inputs"] = inputs
    tables = provenance.tables_of(run)
    if tables:
        meta["tables"] = tables
    return meta


def _seed_by_name(captured_functions: Sequence[Any], seed: Any) -> None:
    """Seed each function's `_rnd` from its name, so that adding a function affects no other."""
    for function in captured_functions:
        function.rnd = seeding.generator(seed, f"function {function.__name__}")


def _announce_compiling() -> None:
    tell("Compiling the model's kernels. This takes a while, but only the first time.")


def _log_to_stderr(logger_name: str) -> None:
    logging.basicConfig(
        format="%(levelname)s - %(name)s - %(message)s", handlers=[_CurrentStderr()]
    )
    logging.getLogger(logger_name).setLevel(logging.INFO)


class _CurrentStderr(logging.StreamHandler[Any]):
    """Looks up standard error for each message, so that a run's capture sees it."""

    @property
    def stream(self) -> TextIO:
        return sys.stderr

    @stream.setter
    def stream(self, stream: TextIO) -> None:
        """Ignore the stream that StreamHandler sets."""
