"""Text and JSON on a sweep's or a study's trials: which ran, were reused, or failed."""

from typing import Any

from experiments.analysis.account import NEW, Account, WhyRun
from experiments.analysis.ranking import Outcome
from experiments.config.names import counted, listing
from experiments.store.score import Score
from experiments.views.cautions import runs_label
from experiments.views.rankings import MOST_SHOWN, parameters_label

# Why a search may give fewer trials than were asked for, by the kind of search.
_WHY_FEWER = {
    "grid": "some of its settings give the same config",
    "random": "its ranges hold too few distinct settings",
    "tpe": "it proposed some settings again",
}


def account_line(account: Account) -> str:
    """A line such as "6 trials, 2 run now (2 new), 4 reused, 0 failed"."""
    run_now = f"{account.n_run:,} run now"
    is_partly_reused = account.n_run > 0 and account.n_reused > 0
    has_reruns = any(why != NEW for why in account.why_run)
    if is_partly_reused or has_reruns:
        reasons = [f"{count:,} {_reason(why)}" for why, count in account.why_run.items()]
        run_now += f" ({', '.join(reasons)})"
    rest = f"{account.n_reused:,} reused, {len(account.failed):,} failed"
    if account.interrupted:
        rest += f", {len(account.interrupted):,} interrupted"
    if account.pruned:
        rest += f", {len(account.pruned):,} pruned"
    return f"{counted(account.n_trials, 'trial')}, {run_now}, {rest}"


def shortfall_lines(account: Account, n_planned: int, search: str) -> list[str]:
    if account.n_trials + account.n_skipped >= n_planned:
        return []
    return [f"That is fewer than the {n_planned:,} asked for: {_WHY_FEWER[search]}."]


def pruning_lines(account: Account, watched: Score | None) -> list[str]:
    """A line on what was pruned. `watched` is the curve that trials were judged by, if any."""
    if watched is None:
        return ["Nothing could be pruned: too few settings had completed a curve to judge by."]
    better = "lower" if watched.lower_is_better else "higher"
    line = f"Settings pruned by the curve {watched.name} ({better} is better): "
    line += f"{len(account.pruned):,}."
    if account.n_skipped:
        line += f" Trials of their other seeds, not run: {account.n_skipped:,}."
    return [line]


def pruning_as_json(account: Account, watched: Score | None) -> dict[str, Any]:
    return {
        "curve": watched.name if watched else None,
        "lower_is_better": watched.lower_is_better if watched else None,
        "pruned": [
            {"run": outcome.run_id, "parameters": outcome.parameters, "cause": outcome.failure}
            for outcome in account.pruned
        ],
        "skipped": account.n_skipped,
    }


def failure_lines(account: Account) -> list[str]:
    lines = []
    outcomes_by_heading = {"Failed": account.failed, "Interrupted": account.interrupted}
    for heading, outcomes in outcomes_by_heading.items():
        for outcome in outcomes[:MOST_SHOWN]:
            setting = parameters_label(outcome.parameters)
            lines.append(f"{heading}: run {outcome.run_id}, {setting}: {_why_failed(outcome)}")
    if account.diverged:
        runs = runs_label([outcome.run_id for outcome in account.diverged])
        name = account.diverged[0].score.name
        lines.append(f"Diverged: {name} is NaN or infinite in {runs}. Such settings rank last.")
    if account.without_result:
        trials = counted(len(account.without_result), "trial")
        lines.append(f"{trials} gave no number, and cannot be ranked.")
    if account.failed:
        lines.append("To run the failed trials again, add --retry-failed.")
    return lines


def account_as_json(account: Account) -> dict[str, Any]:
    return {
        "trials": account.n_trials,
        "new": account.n_run,
        "reused": account.n_reused,
        "why_run": {_reason(why): count for why, count in account.why_run.items()},
        "failed": [_failure_as_json(outcome) for outcome in account.failed],
        "interrupted": [_failure_as_json(outcome) for outcome in account.interrupted],
        "diverged": [outcome.run_id for outcome in account.diverged],
    }


def _failure_as_json(outcome: Outcome) -> dict[str, Any]:
    return {"run": outcome.run_id, "parameters": outcome.parameters, "error": _why_failed(outcome)}


def _why_failed(outcome: Outcome) -> str:
    if outcome.failure:
        return outcome.failure
    others = listing(outcome.other_scores or [])
    if others:
        return f"it has no score {outcome.score.name}, only {others}"
    return "it has no scores"


def _reason(why: WhyRun) -> str:
    """Why trials were run, in words that follow their count, as in "3 that had failed"."""
    if why.had_failed:
        return "that had failed"
    if why.was_pruned:
        return "that had been pruned"
    if why.was_submitted:
        return "submitted earlier"
    if why.changed:
        return f"whose {' and '.join(why.changed)} changed"
    return "new"
