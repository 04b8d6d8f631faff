"""The runs that a claims file asks for."""

from pathlib import Path

from experiments.checking.claims import Claim, located, read_claims
from experiments.execution.trust import Trust
from experiments.sweeps.subjects import Subjects, runnable_in
from experiments.sweeps.trial import Trial
from mlcore.errors import InputError


def read_claim_trials(
    path: str | Path, trust: Trust, subjects: Subjects
) -> list[tuple[Claim, list[Trial]]]:
    """Each claim with its trials. Every config is checked before anything is run."""
    claims = read_claims(path)
    runnables = []
    for position, claim in enumerate(claims, start=1):
        with located(path, position):
            runnables.append(runnable_in(vars(claim)))
    trust.check(str(path), runnables)
    claims_with_trials = []
    for position, claim in enumerate(claims, start=1):
        with located(path, position):
            claims_with_trials.append((claim, _trials(claim, subjects)))
    return claims_with_trials


def _trials(claim: Claim, subjects: Subjects) -> list[Trial]:
    subject = subjects.get(runnable_in(vars(claim)))
    trials = []
    for seed in claim.seed_list:
        updates = {"seed": seed} | (claim.config or {})
        trials.append(subject.trial(updates, claim.named_configs, parameters={}))
    distinct_keys = {trial.key for trial in trials}
    if len(distinct_keys) < len(trials):  # a seed is repeated, or the config overrides the seeds
        raise InputError("give either different seeds, or a seed in config")
    return trials
