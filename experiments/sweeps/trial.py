"""One trial of a sweep or study, and all that its result depends on."""

import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from experiments.config.names import is_script
from experiments.config.plain import plain
from experiments.config.table_keys import FILE_KEYS, TableOptions
from experiments.evaluation import TableExperiment
from experiments.evaluation.scoring import Scoring
from experiments.store.script_files import absolute, digest_of, input_files, local_sources
from experiments.tables.files import locate
from experiments.tables.training_table import load_table
from experiments.tracking.catalog import load_experiment, without_extras

MOST_CACHED_CONFIGS = 5000  # each is resolved to check the plan, and wanted again to run it


@dataclass(frozen=True)
class Trial:
    experiment: str
    config: dict[str, Any]
    named_configs: Sequence[str]
    parameters: dict[str, Any]  # what tells it from the others, but for the seed
    needs: list[Path]
    basis: dict[str, str]  # two trials with the same give the same result

    @cached_property
    def key(self) -> str:
        return digest(self.basis)


class Subject:
    """An experiment or script, as it is now."""

    def __init__(self, name: str) -> None:
        self.experiment = load_experiment(name)
        self._is_script = is_script(name)
        if self._is_script:
            self.name = str(absolute(name, Path.cwd()))
            self._sources = local_sources(Path(self.name))
        else:
            self.name = self.experiment.path
            self._sources = []
        self._files_named_in_code = input_files({}, self._sources, Path.cwd())
        info = self.experiment.get_experiment_info()
        self._sources_digest = digest(info["sources"])
        self._versions_digest = digest([info["dependencies"], platform.python_version()])
        self._config_for = lru_cache(MOST_CACHED_CONFIGS)(self._configure)
        self._digest_of_file = cache(digest_of)
        self._checked_tables: set[str] = set()

    def trial(
        self, updates: Mapping[str, Any], named_configs: Sequence[str], parameters: dict[str, Any]
    ) -> Trial:
        """Raises InputError where the run would be refused."""
        config = self._config_for(json.dumps([updates, named_configs]))
        files = self._files_read(config)
        # A script's named configs may give functions, which its config only names.
        deciding_names = named_configs if self._is_script else []
        basis = {
            "config": digest([self.name, config, deciding_names]),
            "data": digest([self._digest_of_file(path) for path in files]),
            "sources": self._sources_digest,
            "versions": self._versions_digest,
        }
        return Trial(self.name, config, named_configs, parameters, self._sources + files, basis)

    def check_table(self, trial: Trial) -> None:
        """Refuse a wrong target, column or metric, which would fail every trial."""
        config = trial.config
        has_a_table = bool(config.get("data")) and "target" in config
        if not isinstance(self.experiment, TableExperiment) or not has_a_table:
            return
        options = TableOptions.among(config)
        metric = config.get("metric", "auto")
        positive = config.get("positive")
        question = repr([options, metric, positive])
        if question in self._checked_tables:
            return
        self._checked_tables.add(question)
        data = load_table(options)
        if not self._is_script:  # a script's own model settles the task
            Scoring.of(data, metric, positive)

    def _files_read(self, config: dict[str, Any]) -> list[Path]:
        files = input_files(config, [], Path.cwd())
        if not self._is_script or isinstance(self.experiment, TableExperiment):
            files += [locate(config[key]).absolute() for key in FILE_KEYS if config.get(key)]
        files += self._files_named_in_code
        return list(dict.fromkeys(files))

    def _configure(self, request: str) -> dict[str, Any]:
        """`request` is JSON, since a cache cannot take a mapping."""
        updates, named_configs = json.loads(request)
        updates = without_extras(self.experiment) | updates
        return plain(self.experiment.configure(updates, named_configs), keeps_infinity=True)


def digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def short_digest(content: Any) -> str:
    """A digest that is short enough to type, for a sweep's id."""
    return digest(content)[:8]
