"""Trials of one of our own experiments, whose code and tables are known before they run."""

import json
import os
import platform
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from experiments.config.advice import settings_of
from experiments.config.paths import files_named_in
from experiments.config.plain import plain
from experiments.config.table_keys import FILE_KEYS
from experiments.evaluation import TableExperiment
from experiments.execution.job import Job
from experiments.store.digests import digest_of
from experiments.store.records import Record, digest_in
from experiments.sweeps.table_check import TableCheck
from experiments.sweeps.trial import (
    DEFAULT_SEED,
    MOST_CACHED_CONFIGS,
    Subject,
    Trial,
    digest,
    updates_disabling_extras,
)
from experiments.tables.files import locate
from experiments.terminal.spelling import experiment_program
from experiments.tracking.catalog import load_experiment


class InstalledSubject(Subject):
    is_installed = True

    def __init__(self, name: str) -> None:
        self._experiment = load_experiment(name)
        self.rules = self._experiment.rules
        self.can_save_models = "save_model" in self._experiment.declared_rules
        info = self._experiment.get_experiment_info()
        self._sources_digest = digest(info["sources"])
        self._versions_digest = digest([info["dependencies"], platform.python_version()])
        self._config_for = lru_cache(MOST_CACHED_CONFIGS)(self._configure)
        self._digests: dict[Path, str | None] = {}  # cached, so all trials get the same digests
        self._table_check = TableCheck(checks_metric=True)

    def trial(
        self,
        updates: Mapping[str, Any],
        named_configs: Sequence[str],
        parameters: dict[str, Any],
        keeps_extras: bool = False,
    ) -> Trial:
        if not keeps_extras:
            updates = updates_disabling_extras(self._experiment.declared_rules) | dict(updates)
        request = json.dumps([updates, named_configs])  # a cache key must be hashable
        config = self._config_for(request)
        basis = {
            # Keep the [] below: without it the digest would change, and stored trials would
            # no longer be reused.
            "config": digest([self._experiment.path, config, []]),
            "data": digest([self._digest_of(path) for path in _files_read(config)]),
            "sources": self._sources_digest,
            "versions": self._versions_digest,
        }
        return Trial(
            subject=self,
            values=config,
            config=config,
            named_configs=named_configs,
            parameters=parameters,
            basis=basis,
        )

    def training_command(
        self, updates: Mapping[str, Any], named_configs: Sequence[str], options: Sequence[str]
    ) -> list[str]:
        program = experiment_program(self._experiment.path)
        with_clause = shlex.join(["with", *named_configs])
        quoted_options = [shlex.quote(option) for option in options]
        return [program, with_clause, *settings_of(updates), *quoted_options]

    def job(self, trial: Trial, meta: dict[str, Any]) -> Job:
        return Job(self._experiment.path, trial.config, meta, needs=_files_read(trial.config))

    def default_seed(self, named_configs: Sequence[str]) -> Any:
        return self._experiment.named_values(named_configs).get("seed", DEFAULT_SEED)

    def check_table(self, trial: Trial) -> None:
        if isinstance(self._experiment, TableExperiment):
            self._table_check.check(trial.config)

    def changed_since(self, record: Record) -> list[str]:
        """["data"] if a file that the run opened as a resource has changed; otherwise empty.

        Such files are not known before the run, so the trial's basis cannot cover them.
        """
        for path, stored_as in record.resources:
            is_here = os.path.isfile(path)  # if not, the file was on a worker's machine
            if is_here and digest_of(path) != digest_in(stored_as):
                return ["data"]
        return []

    def _digest_of(self, path: Path) -> str | None:
        if path not in self._digests:
            self._digests[path] = digest_of(path)
        return self._digests[path]

    def _configure(self, request: str) -> dict[str, Any]:
        """The config for `request`, a JSON text of [updates, named configs]."""
        updates, named_configs = json.loads(request)
        return plain(self._experiment.configure(updates, named_configs), keeps_infinity=True)


def _files_read(config: dict[str, Any]) -> list[Path]:
    """The files that the config names. Raises InputError if a table is missing."""
    for key in FILE_KEYS:
        if config.get(key):
            locate(config[key])  # called only for its checks
    return files_named_in(config, Path.cwd())
