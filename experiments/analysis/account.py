"""What a sweep or a study did: which trials it ran or reused, and which gave no result."""

from collections import Counter
from dataclasses import dataclass

from experiments.analysis.ranking import Outcome


@dataclass(frozen=True)
class WhyRun:
    """Why a trial was run and not reused. If no field is set, the trial is new."""

    had_failed: bool = False
    # What has changed since the trial's config was last run: data, sources or versions.
    changed: tuple[str, ...] = ()
    was_pruned: bool = False  # by a pruning rule that no longer applies
    was_submitted: bool = False  # to SLURM, by an earlier command


NEW = WhyRun()
SUBMITTED = WhyRun(was_submitted=True)


@dataclass(frozen=True)
class Account:
    outcomes: list[Outcome]
    why_run: Counter[WhyRun]  # how many trials were run for each reason
    # Trials that have no outcome, since their setting was pruned on another seed before they ran.
    n_skipped: int = 0

    @property
    def n_trials(self) -> int:
        return len(self.outcomes)

    @property
    def n_run(self) -> int:
        return self.why_run.total()

    @property
    def n_reused(self) -> int:
        return self.n_trials - self.n_run

    @property
    def failed(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.has_failed and not each.is_interrupted]

    @property
    def interrupted(self) -> list[Outcome]:
        """The trials that were cut short while the sweep went on, as when SLURM cancels a job."""
        return [outcome for outcome in self.outcomes if outcome.is_interrupted]

    @property
    def pruned(self) -> list[Outcome]:
        """The trials that were pruned. Each pruned setting has one such trial."""
        return [outcome for outcome in self.outcomes if outcome.is_pruned]

    @property
    def without_result(self) -> list[Outcome]:
        """The trials that completed, but gave nothing to rank."""
        unranked = [outcome for outcome in self.outcomes if not outcome.is_ranked]
        return [
            each for each in unranked if not (each.has_failed or each.is_deleted or each.is_pruned)
        ]

    @property
    def diverged(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.has_diverged]
