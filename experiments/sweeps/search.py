"""Choosing the settings to try. Every search is a function of the plan and the results alone, so it resumes."""

import json
import math
import statistics
from collections.abc import Callable, Iterator
from itertools import chain, islice, product
from typing import Any

import numpy as np

from experiments.analysis.ranking import Outcome
from experiments.sweeps.plan import Axis, Plan, Range
from experiments.sweeps.trial import Trial
from mlcore import seeding
from mlcore.errors import InputError

Setting = dict[str, Any]
Evaluate = Callable[
    [list[Setting]], list[float | None]
]  # to each setting's mean loss; None if it failed

# TPE proposes this many at a time, however many workers there are, so they cannot change its path.
TPE_BATCH = 4
MOST_CORNERS = 2000


def validate(plan: Plan) -> None:
    """Refuse the plan if any of its configs would be refused. For TPE, those at the ends of its ranges."""
    first = next(_corners(plan))
    for seed in plan.seeds:
        plan.trial(first, seed)
    singly = (first | {key: value} for key, axis in plan.axes.items() for value in _ends(axis))
    for setting in chain(
        singly, islice(_corners(plan), MOST_CORNERS) if plan.search == "tpe" else _settings(plan)
    ):
        plan.subject.check_table(plan.trial(setting, plan.seeds[0]))


def search(plan: Plan, run: Callable[[list[Trial]], list[Outcome]]) -> None:
    def evaluate(settings: list[Setting]) -> list[float | None]:
        losses = [
            outcome.loss
            for outcome in run([plan.trial(each, seed) for each in settings for seed in plan.seeds])
        ]
        by_setting = np.array(losses, float).reshape(len(settings), -1)
        return [None if np.isnan(each).any() else statistics.fmean(each) for each in by_setting]

    if plan.search == "tpe":
        _tpe(plan, evaluate)
    else:
        evaluate(_settings(plan))


def why_fewer(plan: Plan) -> str:
    """For a search that ends with fewer trials than it was asked for."""
    reasons = {
        "tpe": "it proposed some settings again",
        "random": "its ranges hold no more different settings",
    }
    return reasons.get(plan.search, "some of its settings give the same config")


def _ends(axis: Axis) -> list[Any]:
    return [axis.low, axis.high] if isinstance(axis, Range) else axis


def _corners(plan: Plan) -> Iterator[Setting]:
    return (
        dict(zip(plan.axes, values, strict=True))
        for values in product(*map(_ends, plan.axes.values()))
    )


def _settings(plan: Plan) -> list[Setting]:
    if plan.search == "grid":
        return list(_corners(plan))
    random, distinct = seeding.generator(plan.seeds[0], "search"), {}
    for _ in range(20 * plan.n_settings):  # a small space may hold fewer
        setting = {key: _draw(axis, random) for key, axis in plan.axes.items()}
        distinct[json.dumps(setting)] = setting
        if len(distinct) == plan.n_settings:
            break
    return list(distinct.values())


def _draw(axis: Axis, random: np.random.Generator) -> Any:
    if not isinstance(axis, Range):
        return axis[random.integers(len(axis))]
    low, high = axis.low, axis.high + axis.is_whole
    value = (
        math.exp(random.uniform(math.log(low), math.log(high)))
        if axis.log
        else random.uniform(low, high)
    )
    return _tidy(axis, value)


def _tidy(axis: Range, value: float) -> float:
    """Four digits, which a user can read off the ranking and type again, unless the range is narrower than that."""
    rounded = math.floor(value) if axis.is_whole else float(f"{value:.4g}")
    if not axis.is_whole and axis.high - axis.low < 0.1 * abs(value):
        rounded = value
    return min(max(rounded, axis.low), axis.high)


def _tpe(plan: Plan, evaluate: Evaluate) -> None:
    try:
        import optuna
    except ImportError:
        raise InputError("--search tpe needs the optuna extra: pip install optuna") from None

    def suggest(trial: optuna.Trial, key: str, axis: Axis) -> Any:
        if not isinstance(axis, Range):
            return axis[trial.suggest_categorical(key, list(range(len(axis))))]
        if axis.is_whole:
            return trial.suggest_int(key, int(axis.low), int(axis.high), log=axis.log)
        return _tidy(axis, trial.suggest_float(key, axis.low, axis.high, log=axis.log))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seeding.integer(plan.seeds[0], "search"))
    )
    for done in range(0, plan.n_settings, TPE_BATCH):
        trials = [study.ask() for _ in range(min(TPE_BATCH, plan.n_settings - done))]
        settings = [
            {key: suggest(trial, key, axis) for key, axis in plan.axes.items()} for trial in trials
        ]
        for trial, loss in zip(trials, evaluate(settings), strict=True):
            study.tell(
                trial, math.inf if loss is None else loss
            )  # it learns nothing from a trial marked failed
