"""Choosing the settings to try.

Every search depends on nothing but the plan and the results so far, so it can be resumed.
"""

import json
import math
import statistics
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import Any

import numpy as np

from experiments.analysis.ranking import Outcome
from experiments.sweeps.axes import Axis, Range, ends_or_values
from experiments.sweeps.plan import Plan
from experiments.sweeps.pruning import Pruner
from experiments.sweeps.trial import Trial
from experiments.terminal.streams import warn
from mlcore import seeding
from mlcore.errors import InputError

Values = dict[str, Any]  # one setting: a value for each swept key
RunTrials = Callable[[list[Trial]], list[Outcome]]

# Settings proposed at a time. It is fixed, so that the number of workers cannot change the search.
TPE_BATCH = 4
TPE_STARTUP = 10  # the results that TPE needs before it stops drawing at random; Optuna's default
TPE_RANDOM_SETTINGS = TPE_BATCH * math.ceil(TPE_STARTUP / TPE_BATCH)
# A TPE search first validates combinations of its ranges' ends. Each range doubles their number.
MOST_CHECKED_SETTINGS = 2000
DRAWS_PER_SETTING = 20  # a random search gives up after this many draws for each wanted setting
NARROW_RANGE = 0.1  # a value is not rounded if its range is narrower than this share of the value


def validate(plan: Plan) -> None:
    """Refuse the plan if any of its configs would be refused."""
    for seed in plan.seeds:
        plan.trial(plan.first_setting, seed)  # making a trial checks its config
    for setting in _settings_to_check(plan):
        trial = plan.trial(setting, plan.seeds[0])
        plan.subject.check_table(trial)


def search(plan: Plan, run: RunTrials, pruner: Pruner | None = None) -> None:
    """Run all the settings that the plan's search chooses."""
    if plan.search == "tpe":
        _search_by_tpe(plan, run, pruner)
    else:
        _run_settings(plan, _settings(plan), run, pruner)


def _run_settings(
    plan: Plan, settings: Iterable[Values], run: RunTrials, pruner: Pruner | None
) -> list[list[Outcome]]:
    """Run each setting with every seed. Returns a list of outcomes for each setting."""
    by_setting = []
    for setting in settings:
        by_setting.append([plan.trial(setting, seed) for seed in plan.seeds])
    if pruner:
        return pruner.run(by_setting)
    all_trials = [trial for trials in by_setting for trial in trials]
    outcomes = run(all_trials)
    n_seeds = len(plan.seeds)
    return [outcomes[start : start + n_seeds] for start in range(0, len(outcomes), n_seeds)]


def _settings_to_check(plan: Plan) -> Iterator[Values]:
    # Vary one key at a time first. That finds most faults without going through a whole grid.
    for key, axis in plan.axes.items():
        for value in ends_or_values(axis):
            yield plan.first_setting | {key: value}
    if plan.search == "tpe":  # its settings are not known yet
        yield from islice(_combinations(plan), MOST_CHECKED_SETTINGS)
    else:
        yield from _settings(plan)


def _combinations(plan: Plan) -> Iterator[Values]:
    """Every combination of the listed values and the ranges' ends."""
    ends = [ends_or_values(axis) for axis in plan.axes.values()]
    for values in product(*ends):
        yield dict(zip(plan.axes, values, strict=True))


def _settings(plan: Plan) -> list[Values]:
    """All the settings that a grid search or a random search will try."""
    if plan.search == "grid":
        return list(_combinations(plan))
    random = seeding.generator(plan.seeds[0], "search")
    distinct = {}
    for _ in range(DRAWS_PER_SETTING * plan.n_settings):
        setting = {key: _draw(axis, random) for key, axis in plan.axes.items()}
        distinct[json.dumps(setting)] = setting
        if len(distinct) == plan.n_settings:
            break
    return list(distinct.values())


def _draw(axis: Axis, random: np.random.Generator) -> Any:
    if not isinstance(axis, Range):
        return axis[random.integers(len(axis))]
    # Whole numbers are rounded down later. Without the + 1, `axis.high` would never be drawn.
    high = axis.high + 1 if axis.has_whole_ends else axis.high
    if axis.log:
        log_value = random.uniform(math.log(axis.low), math.log(high))
        value = math.exp(log_value)
    else:
        value = random.uniform(axis.low, high)
    return _tidy(axis, value)


def _tidy(axis: Range, value: float) -> float:
    """The value rounded within its range, so that a user can retype it from the ranking."""
    if axis.has_whole_ends:
        tidied: float = math.floor(value)
    elif axis.high - axis.low < NARROW_RANGE * abs(value):
        tidied = value
    else:
        tidied = float(f"{value:.4g}")
    return min(max(tidied, axis.low), axis.high)


def _search_by_tpe(plan: Plan, run: RunTrials, pruner: Pruner | None) -> None:
    try:
        import optuna
    except ImportError:
        raise InputError("--search tpe needs the optuna extra: pip install optuna") from None

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if plan.n_settings <= TPE_RANDOM_SETTINGS:
        warn(
            f"tpe draws its first {TPE_RANDOM_SETTINGS} settings at random, so with "
            f"--trials {plan.n_settings} it learns nothing. "
            "Run it again with a larger --trials to continue this search"
        )
    seed = seeding.integer(plan.seeds[0], "search")
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=TPE_STARTUP)
    study = optuna.create_study(sampler=sampler)
    for n_done in range(0, plan.n_settings, TPE_BATCH):
        batch_size = min(TPE_BATCH, plan.n_settings - n_done)
        proposals = [study.ask() for _ in range(batch_size)]
        settings = [_setting_of(proposal, plan) for proposal in proposals]
        by_setting = _run_settings(plan, settings, run, pruner)
        for proposal, outcomes in zip(proposals, by_setting, strict=True):
            # Only a pruned setting has a judge, which holds its best loss and its number of points.
            judge = pruner.judge_of(outcomes[0]) if pruner else None
            if judge is not None:
                # TPE ranks pruned settings behind completed ones, by step and then by loss.
                proposal.report(judge.best_loss, step=judge.n_points)
                study.tell(proposal, state=optuna.trial.TrialState.PRUNED)
            else:
                study.tell(proposal, _mean_loss(outcomes))


def _setting_of(proposal: Any, plan: Plan) -> Values:
    return {key: _suggest(proposal, key, axis) for key, axis in plan.axes.items()}


def _suggest(proposal: Any, key: str, axis: Axis) -> Any:
    """A value from one of Optuna's trials."""
    if not isinstance(axis, Range):
        # By position, since Optuna takes no lists or mappings as choices.
        positions = list(range(len(axis)))
        position = proposal.suggest_categorical(key, positions)
        return axis[position]
    if axis.has_whole_ends:
        return proposal.suggest_int(key, int(axis.low), int(axis.high), log=axis.log)
    return _tidy(axis, proposal.suggest_float(key, axis.low, axis.high, log=axis.log))


def _mean_loss(outcomes: list[Outcome]) -> float:
    """The mean loss of a setting's trials; infinite if any of them has no result.

    Infinity steers TPE away from the setting, whereas TPE ignores a proposal marked as failed.
    """
    losses = [outcome.loss for outcome in outcomes if outcome.loss is not None]
    if len(losses) < len(outcomes):
        return math.inf
    return statistics.fmean(losses)
