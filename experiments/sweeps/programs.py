"""Trials of a user's program.

Its configs come from an "interview": the program is started and asked for them, but its experiment
is not run. The files that a trial depends on are known only after the trial has run, from the
"footprint" in its record.
"""

import json
import os
import shlex
import time
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from experiments.config.advice import settings_of
from experiments.config.files import SUFFIXES, read_mapping
from experiments.config.names import package_name, unknown
from experiments.config.paths import absolute, files_named_in
from experiments.config.secrets import masked_command
from experiments.config.unpickling import may_run_code
from experiments.config.values import flattened
from experiments.execution.interview import Answer, Interview
from experiments.execution.layout import Layout
from experiments.execution.packages import installed_versions
from experiments.execution.program import CommandJob, Program
from experiments.store.digests import digest_of, digest_of_listing
from experiments.store.footprint import Footprint
from experiments.store.records import Record
from experiments.sweeps.trial import (
    DEFAULT_SEED,
    MOST_CACHED_CONFIGS,
    Subject,
    Trial,
    digest,
    updates_disabling_extras,
)
from experiments.terminal.spelling import our_program
from experiments.terminal.streams import warn
from mlcore.errors import Failure, InputError
from mlcore.rules import TEXT, Rule, is_whole

_OUR_CLASS = "experiments.tracking.experiment.Experiment"
_OUR_TABLE_CLASS = "experiments.evaluation.cross_validation.TableExperiment"
_ANYTHING = Rule("anything", lambda _: True)
_SEED = Rule("a whole number or text", lambda seed: seed is None or is_whole(seed)) | TEXT
_YAML_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}


class ProgramSubject(Subject):
    """A user's program. All its trials start from `snapshot`, the project as the sweep found it."""

    def __init__(self, interview: Interview, snapshot: Layout) -> None:
        self._interview = interview
        self._snapshot = snapshot
        self._introduction = interview.introduce()
        default_config = interview.ask({}, []).config or {}  # with no updates or named configs
        self._defaults = flattened(default_config, keep_branches=True)
        self.rules = self._rules()
        self.can_save_models = "save_model" in self._introduction.keys_with_rules
        self.versions_seen = [digest(self._introduction.modules), digest(self._introduction.inputs)]
        self._config_for = lru_cache(MOST_CACHED_CONFIGS)(self._configure)
        self._digest_now = cache(self._digest_in_snapshot)
        self._changing_keys: set[str] | None = None  # config keys that differ from run to run
        # By path, the first digest seen of each file that the trials read. Later ones should match.
        self._modules = dict(self._introduction.modules)
        self._inputs: dict[str, str | None] = {}
        # The files that the program has read, in the interview or in any trial.
        self._ever_read = {*self._modules, *self._introduction.inputs}

    @property
    def program(self) -> Program:
        return self._interview.program

    def trial(
        self,
        updates: Mapping[str, Any],
        named_configs: Sequence[str],
        parameters: dict[str, Any],
        keeps_extras: bool = False,
    ) -> Trial:
        values: dict[str, Any] = {}
        if not keeps_extras:
            # Start from the updates that turn off extras, such as pictures.
            values = updates_disabling_extras(self._introduction.keys_with_rules)
        values |= {key: self._as_meant(key, value) for key, value in updates.items()}
        request = json.dumps([values, named_configs])
        config = self._config_for(request)
        if self._changing_keys is None:
            self._changing_keys = self._keys_that_change(values, named_configs, config)
        flat_config = flattened(config)
        stable_config = {
            key: value for key, value in flat_config.items() if key not in self._changing_keys
        }
        program = self.program
        introduction = self._introduction
        invocation = [program.words, program.cwd, dict(program.environment), list(program.inputs)]
        basis = {
            # The named configs count too, since one of them may set a key to a function, and
            # `stable_config` holds only the function's name.
            "config": digest([invocation, stable_config, named_configs]),
            "versions": digest([introduction.interpreter, introduction.python_version]),
        }
        return Trial(self, values, config, named_configs, parameters, basis)

    def training_command(
        self, updates: Mapping[str, Any], named_configs: Sequence[str], options: Sequence[str]
    ) -> list[str]:
        """The command for a sweep of this one setting.

        It is a sweep, because only a sweep can hand config values to an arbitrary command.
        """
        program = self.program
        start = ["sweep"]
        end = ["--refit", *options]
        for path in program.inputs:
            end += ["--input", path]
        if program.script:
            start.append(os.path.relpath(program.script))
        else:
            end += ["--", *masked_command(program.words)]
        # --refit saves the model. With `save_model`, the sweep's trial would save a second one.
        values = {key: value for key, value in updates.items() if key != "save_model"}
        start += named_configs
        return [our_program(), shlex.join(start), *settings_of(values), shlex.join(end)]

    def job(self, trial: Trial, meta: dict[str, Any]) -> CommandJob:
        self._interview.end()  # frees what the interviewed program holds, such as a GPU
        named_files = files_named_in([trial.config, trial.named_configs], self.program.cwd)
        known_paths = [*sorted(self._ever_read), *self.program.inputs]
        known_files = [Path(path) for path in known_paths]
        return CommandJob(
            self.program,
            meta,
            updates=trial.values,
            named_configs=trial.named_configs,
            layout=self._snapshot,
            needs=known_files + named_files,
            sites=self._introduction.sites,
        )

    def default_seed(self, named_configs: Sequence[str]) -> Any:
        _check_config_files(named_configs)
        answer = self._interview.ask({}, named_configs)
        if answer.config and answer.is_seeded:
            return answer.config["seed"]
        return DEFAULT_SEED

    def check_table(self, trial: Trial) -> None:
        if _OUR_TABLE_CLASS in self._introduction.classes:
            self._table_check.check(trial.config)

    def changed_since(self, record: Record) -> list[str]:
        footprint = record.footprint
        if footprint is None:  # the run failed before it could read anything
            return []
        self._ever_read |= {*footprint.modules, *footprint.inputs}
        base_dir = record.base_dir or footprint.cwd
        sources = {
            str(absolute(name, base_dir)): md5 for name, md5 in record.source_digests().items()
        }
        changed = []
        finds_other_files = _would_find_other_files(record.config, footprint)
        if finds_other_files or self._have_changed(footprint.inputs):
            changed.append("data")
        if self._have_changed(sources | footprint.modules):
            changed.append("sources")
        if self._has_other_packages(record):
            changed.append("versions")
        return changed

    def note_result(self, record: Record) -> None:
        """Fail if the trial's code differs from that of earlier trials. Warn if its inputs do.

        Files outside the snapshot can still change while the sweep is going.
        """
        footprint = record.footprint
        if footprint is None:
            return
        for path, md5 in footprint.modules.items():
            first_seen = self._modules.setdefault(path, md5)
            if md5 != first_seen:
                raise Failure(
                    f"{path} was changed during the sweep, so its trials are not of one version.\n"
                    "Repeat the command to redo the outdated trials"
                )
        for path, md5 in footprint.inputs.items():
            first_seen = self._inputs.setdefault(path, md5)
            if md5 != first_seen:
                warn(f"run {record.id} read another version of {path} than earlier trials did")
        self._ever_read |= {*footprint.modules, *footprint.inputs}

    @cached_property
    def _table_check(self) -> Any:
        from experiments.sweeps.table_check import TableCheck  # pandas is slow to import

        return TableCheck(checks_metric=False)

    @cached_property
    def _versions(self) -> dict[str, str]:
        return installed_versions(self._introduction.sites)

    def _has_other_packages(self, record: Record) -> bool:
        recorded = {package_name(name): version for name, version in record.versions.items()}
        recorded.pop("mlcore-experiments", None)  # our own package is compared by its sources
        return any(self._versions.get(name) != version for name, version in recorded.items())

    def _have_changed(self, digests: Mapping[str, str | None]) -> bool:
        return any(md5 is None or self._digest_now(path) != md5 for path, md5 in digests.items())

    def _digest_in_snapshot(self, path: str) -> str | None:
        return digest_of(self._snapshot.copies.get(path, path))

    def _rules(self) -> dict[str, Rule]:
        """Rules for parsing command-line values. Checking the values is left to the program."""
        rules = dict.fromkeys(self._defaults, _ANYTHING)
        if _OUR_CLASS in self._introduction.classes:
            from experiments.evaluation import TableExperiment

            # The experiment is made only to get the rules of our own config keys.
            our_rules = TableExperiment("any table").declared_rules
            for key, default in self._defaults.items():
                if key in self._introduction.keys_with_rules:
                    rules[key] = our_rules.get(key, _ANYTHING)
                elif isinstance(default, str):
                    rules[key] = TEXT
        return rules | {"seed": _SEED}

    def _as_meant(self, key: str, value: Any) -> Any:
        """The value, with text such as `no` made a boolean if the key's default is a boolean.

        Left as text, `no` would count as true in the program.
        """
        if isinstance(self._defaults.get(key), bool) and isinstance(value, str):
            return _YAML_BOOLEANS.get(value.lower(), value)
        return value

    def _configure(self, request: str) -> dict[str, Any]:
        """The config for `request`, a JSON text of [values, named configs]."""
        values, named_configs = json.loads(request)  # JSON, since a cache key must be hashable
        _check_config_files(named_configs)
        answer = self._interview.ask(values, named_configs)
        if answer.config is None:
            raise self._refusal(answer, named_configs)
        return answer.config

    def _refusal(self, answer: Answer, named_configs: Sequence[str]) -> InputError:
        known_names = self._introduction.named_configs
        unknown_names = [name for name in named_configs if name not in known_names]
        if answer.error == "ConfigAddedError" and answer.keys:
            return unknown("config key", answer.keys[0], self.rules)
        if answer.error == "NamedConfigNotFoundError" and unknown_names:
            return unknown("named config", unknown_names[-1], known_names)
        if answer.error == "InputError":
            return InputError(answer.message)
        cause = f"{answer.error}: {answer.message}"
        return InputError(f"{self.program.label} fails to make a trial's config: {cause}")

    def _keys_that_change(
        self, values: dict[str, Any], named_configs: Sequence[str], config: dict[str, Any]
    ) -> set[str]:
        """The keys whose values differ from run to run, such as a timestamped log folder."""
        first = flattened(config)
        year = time.strftime("%Y")
        may_hold_a_timestamp = any(year in str(value) for value in first.values())
        if may_hold_a_timestamp:
            time.sleep(1)  # so that a timestamp in whole seconds differs in the next answer
        answer = self._interview.ask(values, named_configs)
        second = flattened(answer.config or config)
        return {key for key in first if first[key] != second.get(key)}


def _would_find_other_files(config: dict[str, Any], footprint: Footprint) -> bool:
    """Whether a folder's listing, an environment variable or the config now gives other files."""
    listings = footprint.listings
    variables = footprint.input_variables
    listing_changed = any(digest_of_listing(pattern) != listings[pattern] for pattern in listings)
    variable_changed = any(os.environ.get(name) != variables[name] for name in variables)
    return listing_changed or variable_changed or _names_a_new_file(config, footprint)


def _names_a_new_file(config: dict[str, Any], footprint: Footprint) -> bool:
    """Whether the config names a file that was absent at the run, such as a new checkpoint."""
    known = [*footprint.inputs, *footprint.modules, *footprint.written, *footprint.written_in_place]
    for path in files_named_in(config, footprint.cwd):
        is_known = any(path.is_relative_to(each) for each in known)
        if not is_known:
            return True
    return False


def _check_config_files(named_configs: Sequence[str]) -> None:
    """Refuse a config file with a pickled object in it, since Sacred would run its code."""
    for name in named_configs:
        is_a_file = name.lower().endswith(SUFFIXES) or os.path.isfile(name)
        if is_a_file and may_run_code(read_mapping(name)):
            raise InputError(f"{name} holds a pickled object; only plain values are read")
