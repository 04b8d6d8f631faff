"""Training a sweep's winners as ordinary runs, which save their models."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from experiments.analysis.ranking import Setting
from experiments.execution.workers import AnyJob
from experiments.models.files import asks_for_sklearn_forest, model_file_of
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord, Record
from experiments.sweeps.plan import Plan
from experiments.sweeps.reuse import changed_since
from experiments.sweeps.trial import Trial
from mlcore.errors import InputError


@dataclass(frozen=True)
class Refit:
    """A winning setting, to be trained with the first of its seeds.

    Choosing the best-scoring seed instead would inflate the run's score by luck.
    """

    trial: Trial
    sweep_id: str
    command: str  # a shell command that makes the same run

    def job(self) -> AnyJob:
        return self.trial.job(meta={"refit": {"sweep": self.sweep_id, "key": self.trial.key}})

    def is_made_by(self, record: Record) -> bool:
        """Whether the run is this refit, and nothing that it read has changed since."""
        mark = record.meta.get("refit")
        if not isinstance(mark, dict) or mark.get("key") != self.trial.key:
            return False
        model_file = model_file_of(record)
        if record.failure or model_file is None:
            return False
        record.artifact_size(model_file)  # raises DamagedRecord if the file has been removed
        return not changed_since(record, self.trial)


def check_can_refit(plan: Plan) -> None:
    if not plan.subject.can_save_models:
        raise InputError(
            "--refit needs an experiment with our key save_model, such as a TableExperiment; "
            "this experiment's trials already keep whatever it saves"
        )
    first_trial = plan.trial(plan.first_setting, plan.seeds[0])
    all_trials_share_backend = "backend" in plan.fixed
    if all_trials_share_backend and _never_saves(first_trial):
        raise InputError("backend=sklearn saves no model, so there is nothing to --refit")


def refit_of(plan: Plan, best: Setting, store: FolderStore, options: Sequence[str]) -> Refit | None:
    """How to train the setting; None if it would save no model.

    `options` are the command-line options that select the store.
    """
    if not plan.subject.can_save_models:
        return None
    seed = _first_seed(plan, best, store)
    updates, named_configs = plan.request_for(best.parameters | {"save_model": True}, seed)
    trial = plan.subject.trial(updates, named_configs, best.parameters, keeps_extras=True)
    if _never_saves(trial):
        return None
    words = plan.subject.training_command(updates, named_configs, options)
    return Refit(trial, plan.id, command=" ".join(words))


def earlier_run(refit: Refit, store: FolderStore, n_refits: int) -> Record | None:
    """An earlier run of this refit, if there is one among the store's newest `n_refits` runs.

    An older run is not reused, because after a sweep with --refit the newest run must be a winner:
    that is the run which `predict last` uses.
    """
    for run_id in store.ids()[-n_refits:]:
        with suppress(DamagedRecord):
            record = store.read(run_id)
            if refit.is_made_by(record):
                return record
    return None


def _first_seed(plan: Plan, best: Setting, store: FolderStore) -> Any:
    """The first seed with which the setting got a score."""
    if best.is_complete:
        return plan.seeds[0]
    first_scored_run = store.read(best.runs[0])
    return first_scored_run.config["seed"]


def _never_saves(trial: Trial) -> bool:
    is_built_in_experiment = trial.subject.is_installed
    return is_built_in_experiment and asks_for_sklearn_forest(trial.config)
