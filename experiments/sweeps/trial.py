"""One trial of a sweep or study, and all that its result depends on."""

import functools
import hashlib
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.names import is_script
from experiments.config.plain import plain
from experiments.config.table_keys import FILE_KEYS, TableOptions
from experiments.evaluation import TableExperiment
from experiments.evaluation.scoring import Scoring
from experiments.store.script_files import absolute, digest_of, input_files, local_sources
from experiments.tables.files import locate
from experiments.tables.training_table import load_table
from experiments.tracking.catalog import load_experiment, without_extras


class Trial(NamedTuple):
    experiment: str
    config: dict[str, Any]
    named_configs: Sequence[str]
    parameters: dict[str, Any]  # what tells it from the others, but for the seed
    needs: list[Path]
    basis: dict[str, str]  # two trials with the same give the same result

    @property
    def key(self) -> str:
        return digest(self.basis)


@dataclass
class Subject:
    """An experiment or script, as it is now."""

    name: str
    _digests: dict[Path, str] = field(default_factory=dict)
    _tables: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.experiment = load_experiment(self.name)
        self.name = (
            str(absolute(self.name, Path.cwd())) if is_script(self.name) else self.experiment.path
        )
        self._sources = local_sources(Path(self.name)) if is_script(self.name) else []
        self._named_in_code = input_files({}, self._sources, Path.cwd())
        info = self.experiment.get_experiment_info()
        self.code = {
            "sources": digest(info["sources"]),
            "versions": digest([info["dependencies"], platform.python_version()]),
        }
        self._resolve = functools.lru_cache(5000)(self._configure)

    def trial(
        self, updates: Mapping[str, Any], named_configs: Sequence[str], parameters: dict[str, Any]
    ) -> Trial:
        """Raises InputError where the run would be refused."""
        config = self._resolve(json.dumps([updates, named_configs]))
        tables = [
            locate(config[key]).absolute()
            for key in FILE_KEYS
            if self._reads_tables and config.get(key)
        ]
        files = list(
            dict.fromkeys([*input_files(config, [], Path.cwd()), *tables, *self._named_in_code])
        )
        self._digests |= {path: digest_of(path) for path in files if path not in self._digests}
        named = (
            named_configs if is_script(self.name) else []
        )  # they may give functions, which a config only names
        basis = {
            "config": digest([self.name, config, named]),
            "data": digest([self._digests[path] for path in files]),
        }
        return Trial(
            self.name, config, named_configs, parameters, self._sources + files, basis | self.code
        )

    def check_table(self, trial: Trial) -> None:
        """A wrong target, column or metric would fail every trial."""
        config = trial.config
        if (
            isinstance(self.experiment, TableExperiment)
            and config.get("data")
            and "target" in config
        ):
            options, scoring = (
                TableOptions.among(config),
                (config.get("metric", "auto"), config.get("positive")),
            )
            if (key := repr([options, scoring])) not in self._tables:
                self._tables.add(key)
                data = load_table(options)
                if not is_script(self.name):  # a script's own model settles the task
                    Scoring.of(data, *scoring)

    @property
    def _reads_tables(self) -> bool:
        return isinstance(self.experiment, TableExperiment) or not is_script(self.name)

    def _configure(self, asked: str) -> dict[str, Any]:
        updates, named_configs = json.loads(asked)
        config = self.experiment.configure(without_extras(self.experiment) | updates, named_configs)
        return plain(config, keeps_infinity=True)


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
