"""Sacred's Experiment with checked configs, text seeds and a record of every run."""

import copy
import functools
import gc
import importlib
import inspect
import logging
import os
import shlex
import sys
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import sacred
from docopt import DocoptExit, docopt
from sacred import commands
from sacred.config import ConfigDict
from sacred.experiment import gather_command_line_options

from experiments.config.names import refuse_unknown
from experiments.config.values import flattened, parse_assignments, split_assignments
from experiments.store.records import FORMAT
from experiments.terminal.statuses import exit_statuses
from experiments.terminal.streams import say, tell
from experiments.tracking import provenance, resolution
from experiments.tracking.config_checks import ANYTHING, COMMON_RULES, RULE_OF_TYPE, checked_run
from experiments.tracking.options import apply_options
from experiments.tracking.run import Run
from mlcore import seeding
from mlcore.compiling import on_first_compile
from mlcore.errors import InputError
from mlcore.params import Params
from mlcore.rules import Rule

Rules = Mapping[str, Rule]
_announce = functools.partial(
    tell, "Compiling the model's kernels. This takes some seconds, and only the first time."
)
_SEED_MEANING = "a whole number or any text; random if not given"


class Experiment(sacred.Experiment):
    """Used like Sacred's. `rules` says what config keys may be, beyond their types."""

    def __init__(
        self,
        name: str | None = None,
        ingredients: Any = (),
        *args: Any,
        rules: Rules | None = None,
        **kwargs: Any,
    ) -> None:
        if ingredients is None or isinstance(ingredients, Mapping):  # Experiment(name, rules)
            rules, ingredients = ingredients or rules, ()
        # Sacred's own __init__ would take this file for the experiment's, so its steps are repeated here.
        given = (
            inspect.signature(sacred.Experiment)
            .bind(name, ingredients, *args, **kwargs)
            .arguments.get
        )
        frame: Any = sys._getframe(1)
        while frame.f_locals.get("self") is self:  # a subclass's __init__
            frame = frame.f_back
        name = name or Path(frame.f_globals.get("__file__", "experiment")).stem
        interactive, base_dir = given("interactive"), given("base_dir")
        sacred.Ingredient.__init__(
            self, name, ingredients, interactive, frame.f_globals, base_dir, False
        )
        self.additional_host_info = given("additional_host_info") or []
        self.all_cli_options = [
            *gather_command_line_options(),
            *(given("additional_cli_options") or ()),
        ]
        self.observers: list[Any] = []
        self.option_hooks: list[Any] = []
        self.default_command = self.captured_out_filter = None
        self.current_run: Run | None = None
        for command in (commands.print_config, commands.print_dependencies, commands.save_config):
            self.command(command, unobserved=True)
        self.command(commands.print_named_configs(self), unobserved=True)
        self._set_up(
            {**(rules or {}), **COMMON_RULES}, given("save_git_info", True), is_stock=False
        )

    def _set_up(self, rules: dict[str, Rule], asks_git: bool, is_stock: bool) -> None:
        self.declared_rules, self.is_stock = rules, is_stock
        self._meanings: dict[str, str] = {}
        self._describe = functools.cache(
            lambda: provenance.experiment_info(self, asks_git, not is_stock)
        )

    @classmethod
    def adopt(cls, stock: Any) -> "Experiment":
        """Make a stock Sacred experiment one of ours, in place, since its script refers to it. It keeps its numbers."""
        if not isinstance(stock, cls):
            stock.__class__ = type(type(stock).__name__, (cls, type(stock)), {})
            stock._set_up({"seed": COMMON_RULES["seed"]}, stock.save_git_info, is_stock=True)
        return stock

    def add_keys(self, *groups: type[Params], without: Collection[str] = ()) -> None:
        """Bring in shared keys with their defaults, comments and rules. A later `@ex.config` can change a default."""
        keys = [key for group in groups for key in fields(group) if key.name not in without]
        self.configurations.append(ConfigDict({key.name: key.default for key in keys}))
        self._meanings |= {key.name: key.metadata["meaning"] for key in keys}
        self.declared_rules = {key.name: key.metadata["rule"] for key in keys} | self.declared_rules

    @functools.cached_property
    def rules(self) -> dict[str, Rule]:
        """A rule for every key. One that has no declared rule keeps its default's type."""
        unhooked = copy.copy(self)
        unhooked.config_hooks = []
        defaults = flattened(
            resolution.resolve(unhooked, "print_config", {}, []).config, keep_branches=True
        )
        typed = {} if self.is_stock else RULE_OF_TYPE
        rules = {
            key: self.declared_rules.get(key) or typed.get(type(v), ANYTHING)
            for key, v in defaults.items()
        }
        return rules | {key: self.declared_rules.get(key, ANYTHING) for key in COMMON_RULES}

    def configure(
        self, updates: Mapping[str, Any], named_configs: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The config that a run would get. Raises InputError where the run would be refused."""
        return checked_run(
            self, self.default_command or "print_config", updates, named_configs, False
        ).config

    def named_values(self, named_configs: Sequence[str]) -> dict[str, Any]:
        """What the experiment's own named configs, and files, set; unchecked."""
        values: dict[str, Any] = {}
        for source in (resolution.named_config(self, name) for name in named_configs):
            values |= {} if isinstance(source, str) else source(preset=values)
        return resolution.unprotected(values)

    def get_experiment_info(self) -> dict[str, Any]:
        return dict(self._describe())

    def run_commandline(self, argv: str | Sequence[str] | None = None) -> Run | None:
        gc.freeze()  # what imports made lives to the end; collecting it again and again costs tenths of a second
        with exit_statuses():
            _, usage, internal_usage = self.get_usage()
            words = [
                str(word)
                for word in (shlex.split(argv) if isinstance(argv, str) else argv or sys.argv)[1:]
            ]
            try:
                options = docopt(internal_usage, words, default_help=False)
            except DocoptExit:
                form = "Write [COMMAND] [with KEY=VALUE ...] [options]; see --help"
                raise InputError(f"cannot make sense of: {' '.join(words)}\n{form}") from None
            command = options["COMMAND"] or self.default_command or ""
            if "=" in command:
                raise InputError(f"put `with` before config keys: with {command}")
            refuse_unknown("command", [command], dict(self.gather_commands()))
            if self._handle_help(options, usage):
                return None
            texts, named_configs = split_assignments(options["UPDATE"])
            run = self._create_run(
                command, parse_assignments(texts, self.rules), named_configs, options=options
            )
            try:
                run()
            except Exception:
                if run.pdb:
                    importlib.import_module("pdb").post_mortem()
                raise
            finally:
                gc.freeze()
            if run.folder:
                say(f"\nRun {run._id} is saved in {run.folder} (seed {run.config['seed']})")
            return run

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
        options = {**self.get_default_options(), **(options or {})}
        for hook in self.option_hooks:
            hook(options=options)
        if not self.logger:
            logging.basicConfig(
                format="%(levelname)s - %(name)s - %(message)s", handlers=[_CurrentStderr()]
            )
            logging.getLogger(self.path).setLevel(logging.INFO)
        run = checked_run(self, command, config_updates or {}, named_configs, options["--force"])
        run.config_modifications.docs = (
            self._meanings | run.config_modifications.docs | {"seed": _SEED_MEANING}
        )
        resolution.connect(run)
        run.info, run.is_stock = (
            {**({} if self.is_stock else {"format": FORMAT}), **(info or {})},
            self.is_stock,
        )
        # Unlike Sacred's, this leaves out the options: an address among them can hold a password.
        run.meta_info = {
            "uid": uuid.uuid4().hex,
            "experiment": self.path,
            "command": command,
            "cwd": os.getcwd(),
        }
        run.meta_info |= {
            "named_configs": list(named_configs),
            "process": {"pid": os.getpid(), "started": time.time()},
        }
        run.meta_info |= {"format": FORMAT, **(meta_info or {})}
        if inputs := provenance.inputs_of(run):
            run.meta_info["inputs"] = inputs
        # By name, so that a new function changes no other's numbers.
        for function in () if self.is_stock else self.captured_functions:
            function.rnd = seeding.generator(run.config["seed"], f"function {function.__name__}")
        apply_options(run, options, self.all_cli_options)
        # "Started", "Failed after ...": off unless --loglevel asks.
        run.run_logger.setLevel(logging.NOTSET if options["--loglevel"] else logging.CRITICAL)
        on_first_compile(_announce)
        self.current_run = run
        return run


class _CurrentStderr(logging.StreamHandler[Any]):
    """Looks up standard error for each message, so that a run's capture sees it."""

    stream = property(lambda self: sys.stderr, lambda self, stream: None)
