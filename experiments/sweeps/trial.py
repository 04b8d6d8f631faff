"""One trial of a sweep, a study or a claim, and what it is a trial of."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from experiments.execution.workers import AnyJob
from experiments.probe.pruning import Rule as PruningRule
from experiments.store.records import Record
from experiments.sweeps.median_rule import curve_and_direction_of
from mlcore.rules import Rule

# Resolved configs are cached, since each is needed to check the plan and again to run its trial.
MOST_CACHED_CONFIGS = 5000
# The seed is fixed, so that trials share their folds and a repeated command reuses stored trials.
DEFAULT_SEED = 0


@dataclass(frozen=True)
class Trial:
    subject: "Subject"
    values: dict[str, Any]  # the config updates that its job is given
    config: dict[str, Any]  # the whole config that those values resolve to
    named_configs: Sequence[str]
    parameters: dict[str, Any]  # the values that set it apart from other trials, without the seed
    # A digest of each input to its result that is known before it runs, such as "config".
    basis: dict[str, str]
    pruning: PruningRule | None = None  # what may end it early

    @cached_property
    def key(self) -> str:
        return digest(self.basis)

    def job(self, meta: dict[str, Any]) -> AnyJob:
        if self.pruning is None:
            return self.subject.job(self, meta)
        curve_and_direction = curve_and_direction_of(self.pruning)
        job = self.subject.job(self, meta | {"pruning": curve_and_direction})
        return replace(job, pruning=self.pruning)


class Subject(ABC):
    """An installed experiment or a user's program, as it is now."""

    rules: Mapping[str, Rule]  # for each key of its config
    can_save_models: bool  # whether its config has our key `save_model`
    is_installed = False
    # Digests of a program's modules and inputs. They go into a sweep's id, not into `Trial.basis`.
    versions_seen: list[str] = []

    @abstractmethod
    def trial(
        self,
        updates: Mapping[str, Any],
        named_configs: Sequence[str],
        parameters: dict[str, Any],
        keeps_extras: bool = False,
    ) -> Trial:
        """The trial with these values. Raises InputError if its run would be refused.

        With `keeps_extras`, the trial makes the pictures and so on that an ordinary run makes.
        """

    @abstractmethod
    def training_command(
        self, updates: Mapping[str, Any], named_configs: Sequence[str], options: Sequence[str]
    ) -> list[str]:
        """The command that trains and saves one setting, as words quoted for a shell."""

    @abstractmethod
    def job(self, trial: Trial, meta: dict[str, Any]) -> AnyJob: ...

    @abstractmethod
    def default_seed(self, named_configs: Sequence[str]) -> Any: ...

    @abstractmethod
    def check_table(self, trial: Trial) -> None:
        """Refuse a wrong target, column or metric, which would fail every trial."""

    @abstractmethod
    def changed_since(self, record: Record) -> list[str]:
        """Which of "data", "sources" and "versions" have changed since this stored trial ran."""

    def note_result(self, record: Record) -> None:  # noqa: B027
        """Called with the record of each trial that was just run. By default it does nothing."""


def digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def short_digest(content: Any) -> str:
    """A digest that is short enough to type, for a sweep's id."""
    return digest(content)[:8]


def updates_disabling_extras(keys_with_rules: Collection[str]) -> dict[str, Any]:
    """The updates that turn off what a trial does not need, such as pictures.

    `keys_with_rules` are the config keys with declared rules. No other key is updated.
    """
    updates = {"pictures": False, "save_model": False, "baselines": ["constant"], "diagnose": False}
    return {key: value for key, value in updates.items() if key in keys_with_rules}
