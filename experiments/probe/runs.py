"""Stepping in where the program makes its Sacred run.

The "runner" is the process that started the program. Its "orders" say whether to make a trial's
run, or only to answer the runner's questions about configs. A trial's "view" is its private mirror
of the project's folder, made of copies and of links to the original files.
"""

from __future__ import annotations

import copy
import functools
import json
import os
import time
from dataclasses import dataclass, field, replace
from typing import Any, Callable, NoReturn

import sacred
import sacred.dependencies
import sacred.initialize
import sacred.run

from .channel import QUESTIONS, Channel, LineReader
from .configs import updates_for
from .imports import what_is_imported
from .observer import record_run
from .view import View

POLL_SECONDS = 0.001  # between looks for the runner's next question

# Only the runner records a trial, so Sacred's own options for recording are turned off.
_OBSERVING_OPTIONS = ("--mongo_db", "--sql", "--s3", "--tiny_db", "--id", "--queue")


@dataclass(frozen=True)
class Request:
    """The arguments of Sacred's `Experiment._create_run`."""

    command_name: str | None = None
    config_updates: dict[str, Any] | None = None
    named_configs: Any = ()
    info: Any = None
    meta_info: Any = None
    options: dict[str, Any] | None = field(default_factory=dict)

    def with_values(self, updates: dict[str, Any], named_configs: list[str]) -> Request:
        """A copy with these updates and named configs added last, so that they take precedence."""
        merged = _merged(self.config_updates or {}, updates)
        more_names = [name for name in named_configs if name not in self.named_configs]
        names = [*self.named_configs, *more_names]
        return replace(self, config_updates=merged, named_configs=names)

    def with_options(self, options: dict[str, Any]) -> Request:
        return replace(self, options={**(self.options or {}), **options})


CreateRun = Callable[[Request], Any]


class RunTaker:
    """Patches Sacred, so that the program's run gets the trial's values and is recorded by us."""

    def __init__(self, channel: Channel, view: View) -> None:
        self._channel = channel
        self._orders = channel.orders
        self._view = view
        # A subclass's `_create_run` may call Sacred's. We step in only at the outer call.
        self._is_creating = False
        # A seed that Sacred would refuse, and the numbers to use instead. See `_accept_any_seed`.
        self._seed_stand_ins: dict[str, Any] | None = None

    def install(self) -> None:
        def wrap_subclass(subclass: type) -> None:
            if "_create_run" in vars(subclass):
                self._wrap(subclass)

        self._wrap(sacred.Experiment)
        # Subclasses that the program defines later may override `_create_run`.
        sacred.Experiment.__init_subclass__ = classmethod(wrap_subclass)
        self._look_up_git_in_the_original()
        self._accept_any_seed()
        if self._orders["answers_questions"]:
            # Gathering the host's details starts processes, and no answer needs them.
            sacred.initialize.get_host_info = lambda *_: {}

    def _wrap(self, experiment_class: Any) -> None:
        original = experiment_class._create_run

        @functools.wraps(original)
        def _create_run(experiment: Any, *arguments: Any, **keywords: Any) -> Any:
            request = Request(*arguments, **keywords)

            def create(request: Request) -> Any:
                # Sacred changes the updates in place.
                updates = _copied(request.config_updates)
                with_copied_updates = replace(request, config_updates=updates)
                return original(experiment, **vars(with_copied_updates))

            if self._is_creating or _only_prints(experiment, request):
                return create(request)
            self._is_creating = True
            try:
                return self._create_trial_run(experiment, request, create)
            finally:
                self._is_creating = False

        experiment_class._create_run = _create_run

    def _create_trial_run(self, experiment: Any, request: Request, create: CreateRun) -> Any:
        """The trial's run, with its values and our observer.

        If any of the trial's processes has made a run already, this process exits instead.
        """
        is_first_run = self._channel.claim()
        if not is_first_run:
            self._channel.send("another run")
            raise SystemExit(0)
        orders = self._orders
        options = request.options or {}
        has_file_option = bool(options.get("--file_storage"))
        turned_off = dict.fromkeys([*_OBSERVING_OPTIONS, "--file_storage"], None)
        request = request.with_options({**turned_off, "--unobserved": True})
        if orders["answers_questions"]:
            self._answer_questions(experiment, request, create)  # never returns

        self._seed_stand_ins = orders["seed_stand_ins"]
        run_to_repeat = orders["run_to_repeat"]
        if run_to_repeat:
            request = self._as_recorded(experiment, request, create, run_to_repeat)
        else:
            updates = self._redirected(orders["updates"])
            request = request.with_values(updates, orders["named_configs"])
        run = create(request)
        record_run(experiment, run, self._channel, has_file_option)
        return run

    def _as_recorded(
        self, experiment: Any, request: Request, create: CreateRun, recorded: dict[str, Any]
    ) -> Request:
        """The request that repeats a recorded run."""
        known_names = dict(experiment.gather_named_configs())
        names = [name for name in self._orders["named_configs"] if name in known_names]
        request = replace(request, command_name=recorded["command"] or request.command_name)
        request = request.with_options({**recorded["options"], "--force": True})

        def build_config(updates: dict[str, Any]) -> Any:
            return _config_if_any(experiment, request.with_values(updates, names), create)

        wanted = self._redirected(recorded["config"])
        seed_update = {"seed": wanted["seed"]} if "seed" in wanted else {}
        needed_updates = updates_for(wanted, seed_update, build_config)
        return request.with_values(needed_updates, names)

    def _answer_questions(self, experiment: Any, request: Request, create: CreateRun) -> NoReturn:
        """Answer each of the runner's questions with a config, until this process is ended."""
        classes = [f"{each.__module__}.{each.__name__}" for each in type(experiment).__mro__]
        self._channel.send(
            "ready",
            classes=classes,
            keys_with_rules=list(getattr(experiment, "declared_rules", ())),
            named_configs=[name for name, _ in experiment.gather_named_configs()],
            imported=what_is_imported(),
        )
        questions = LineReader(self._channel.path(QUESTIONS))
        while True:
            for line in questions.read():
                answer = self._answer(json.loads(line), request, create)
                self._channel.send("answer", **answer)
            time.sleep(POLL_SECONDS)

    def _answer(self, question: Any, request: Request, create: CreateRun) -> dict[str, Any]:
        self._seed_stand_ins = question["seed_stand_ins"]
        updates = self._redirected(question["updates"])
        try:
            run = create(request.with_values(updates, question["named_configs"]))
        except Exception as error:
            return {
                "error": type(error).__name__,
                "message": str(error.args[0]) if error.args else "",
                "keys": getattr(error, "__conflicting_configs__", ()),
            }
        changes = run.config_modifications
        changed_keys = changes.modified | changes.added
        return {"config": run.config, "is_seeded": "seed" in changed_keys}

    def _redirected(self, value: Any) -> Any:
        """The value, with absolute paths into the project changed to the trial's view of it."""
        if isinstance(value, dict):
            return {key: self._redirected(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redirected(item) for item in value]
        return self._view.redirected(value) if isinstance(value, str) else value

    def _look_up_git_in_the_original(self) -> None:
        """Have Sacred ask git about the original files: git would report a view's links as changes.

        If git is missing or the repository has no commit, record no commit rather than crash.
        """
        look_up = sacred.dependencies.get_commit_if_possible
        by_folder: dict[str, Any] = {}
        unknown = (None, None, None)  # the repository, the commit, and whether there are changes

        def get_commit_if_possible(filename: str, save_git_info: bool = True) -> Any:
            original = self._view.original(filename)
            folder = os.path.dirname(original)
            if not save_git_info or self._view.is_staged:
                return unknown
            if folder not in by_folder:
                try:
                    by_folder[folder] = look_up(original, save_git_info)
                except Exception:
                    return unknown
            return by_folder[folder]

        sacred.dependencies.get_commit_if_possible = get_commit_if_possible

    def _accept_any_seed(self) -> None:
        """Swap a seed that Sacred would refuse, such as text, for a stand-in number.

        `_seed_stand_ins` has three keys: "seed" is the refused seed, "own" is the number for
        Sacred's own generator, and "global" is the number for global generators, such as NumPy's.
        """

        def with_stand_in(use_seed: Callable[[Any], Any], purpose: str) -> Callable[[Any], Any]:
            def use(seed: Any) -> Any:
                if self._seed_stand_ins and seed == self._seed_stand_ins["seed"]:
                    seed = self._seed_stand_ins[purpose]
                return use_seed(seed)

            return use

        sacred.initialize.create_rnd = with_stand_in(sacred.initialize.create_rnd, "own")
        sacred.run.set_global_seed = with_stand_in(sacred.run.set_global_seed, "global")


def _merged(own: dict[str, Any], updates: dict[str, Any]) -> dict[str, Any]:
    """`own` with the updates applied and the updated keys last. Nested mappings are merged too."""
    merged = {key: value for key, value in own.items() if key not in updates}
    for key, value in updates.items():
        are_mappings = isinstance(value, dict) and isinstance(own.get(key), dict)
        merged[key] = _merged(own[key], value) if are_mappings else value
    return merged


def _only_prints(experiment: Any, request: Request) -> bool:
    """Whether the request is for a command such as `print_config`, which is not a real run."""
    command = dict(experiment.gather_commands()).get(request.command_name)
    return getattr(command, "unobserved", False)


def _config_if_any(experiment: Any, request: Request, create: CreateRun) -> Any:
    """The config that the request gives; empty if the program refuses it.

    A config hook may fail for lack of some update, so the request is also tried with no hooks.
    """
    hooks: list[Any] = experiment.config_hooks
    without_printing = request.with_options({"--print-config": False})
    for hooks_to_try in (hooks, []):  # first with its hooks, then with none
        experiment.config_hooks = hooks_to_try
        try:
            return create(without_printing).config
        except Exception:
            continue
        finally:
            experiment.config_hooks = hooks
    return {}


def _copied(value: Any) -> Any:
    """A copy of the dicts at every level. Other values are shared, since some cannot be copied."""
    if not isinstance(value, dict):
        return value
    copied = copy.copy(value)
    copied.update({key: _copied(item) for key, item in value.items()})
    return copied
