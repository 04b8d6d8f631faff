"""Groups of runs side by side, and what the test of their difference says."""

import math
from collections.abc import Sequence
from typing import Any

from experiments.analysis.comparisons import (
    NADEAU_BENGIO,
    WELCH,
    Comparison,
    Obstacle,
    RunGroup,
    Untested,
)
from experiments.analysis.grouping import distinct, score_names_of
from experiments.analysis.ranking import Outcome, Seed
from experiments.store.records import RESULT, Record
from experiments.store.score import Score
from experiments.views.text import format_value, mean_and_sd, table
from mlcore.significance import TTest

# If the list of a config key's values in a group is longer than this, only their count is shown.
MOST_CHARACTERS = 40
LARGEST_SEED_COUNT_SHOWN = 1000  # if more seeds are needed, the exact count is of no use


def side_by_side(groups: Sequence[RunGroup], keys: list[str], tested: Score) -> str:
    """A column for each group, with its values of these config keys, and its mean scores.

    `tested` is the score on which the groups are tested for a difference.
    """
    first_runs = [group.runs[0] for group in groups]
    rows = [
        ["", *(group.name for group in groups)],
        ["experiment", *(record.name for record in first_runs)],
    ]
    for key in keys:
        values = [_values_of(group, key) for group in groups]
        rows.append([key, *values])
    blank_row = [""] * len(rows[0])
    rows.append(blank_row)
    results = [_mean_result(group) for group in groups]
    rows.append(["result", *results])
    names = score_names_of(first_runs)
    result_names = [RESULT, *(record.result_name for record in first_runs)]
    tested_has_a_row = tested.name in result_names or tested.name in names
    if not tested_has_a_row:
        names.append(tested.name)
    for name in names:
        if name == tested.name:
            means = [_mean_of_tested(group, tested) for group in groups]
        else:
            means = [_mean_score(group, name) for group in groups]
        rows.append([name, *means])
    return table(rows)


def comparison_sentence(comparison: Comparison) -> str:
    subject = f"{_as_sentence_start(comparison.name)} against {comparison.baseline_name}"
    test = comparison.test
    if comparison.difference is None:
        status = "not tested" if comparison.is_over_seeds else "not paired"
        return f"{subject}: {status}, because {why_untested(comparison)}."
    if test is None:
        difference = f"{comparison.score.name} {comparison.difference:+.4g}"
        return f"{subject}: {difference}: not tested, because {why_untested(comparison)}."
    estimate = f"{test.difference:+.4g} (95% interval {test.low:+.4g} to {test.high:+.4g})"
    p_value = f"p = {comparison.p_adjusted:.2g}"
    if comparison.method == WELCH:
        p_value += f" over {seeds_label(comparison)}"
    if comparison.n_tested > 1:
        p_value += f" after correcting for {comparison.n_tested:,} comparisons"
    sentence = (
        f"{subject}: {comparison.score.name} {estimate}, {p_value}: {_finding(comparison, test)}."
    )
    return sentence + about_more_seeds(comparison)


def seeds_label(comparison: Comparison) -> str:
    """Text such as "3 seeds each", or "3 and 5 seeds". The baseline's count comes first."""
    n_baseline, n_group = [len(scores) for scores in comparison.by_seed or ()]
    if n_baseline == n_group:
        return f"{n_baseline:,} seeds each"
    return f"{n_baseline:,} and {n_group:,} seeds"


def about_more_seeds(comparison: Comparison) -> str:
    """A sentence on how many seeds are needed, with a space before it; or else an empty text."""
    needed = comparison.seeds_needed
    if needed is None or math.isinf(needed):
        return ""
    if needed > LARGEST_SEED_COUNT_SHOWN:
        count = f"over {LARGEST_SEED_COUNT_SHOWN:,}"
    else:
        count = f"about {needed}"
    return f" If the gap is as large as it looks, {count} seeds each would likely show it."


def scope_lines(comparisons: Sequence[Comparison]) -> list[str]:
    """A line on what a test over seeds does not cover, if such a test was made."""
    if not any(comparison.method == WELCH for comparison in comparisons):
        return []
    return ["Welch's test over seeds covers training's randomness only, on this one test set."]


def comparison_as_json(comparison: Comparison) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "baseline": comparison.baseline_first_run,
        "run": comparison.first_run,
        "metric": comparison.score.name,
        "name": comparison.name,
        "paired": comparison.method == NADEAU_BENGIO,
        "test": comparison.method,
        "p_value": None,
        "verdict": comparison_sentence(comparison),
    }
    if comparison.test is None:
        fields["reason"] = why_untested(comparison)
    if comparison.difference is None:
        return fields
    if comparison.test is None:
        fields |= dict.fromkeys(["low", "high", "t", "p_adjusted"], None)
    else:
        fields |= vars(comparison.test)
        fields["p_adjusted"] = comparison.p_adjusted
    if comparison.by_seed:
        fields["n_seeds"] = [len(scores) for scores in comparison.by_seed]
        fields["seeds_needed"] = comparison.seeds_needed
    return fields | {
        "difference": comparison.difference,
        "n_folds": comparison.n_folds,
        "significant": comparison.is_significant,
    }


def why_untested(comparison: Comparison) -> str:
    """What follows "because", for a comparison that has no test."""
    match comparison.untested:
        case Untested(Obstacle.NOT_COMPLETED, run_id=run_id, status=status):
            return f"run {run_id} is {status}"
        case Untested(Obstacle.NO_FOLDS, run_id=run_id):
            return f"run {run_id} has no cross-validation folds on record"
        case Untested(Obstacle.OTHER_WEIGHTS):
            return "their rows are weighted differently"
        case Untested(Obstacle.OTHER_ROWS, keys=["drop_duplicates"]):
            return "their data differ in rows or target; drop_duplicates=False keeps the same rows"
        case Untested(Obstacle.OTHER_ROWS):
            return "their data differ in rows or target"
        case Untested(Obstacle.OTHER_FOLDS, keys=keys):
            names = " and ".join(keys) if keys else "seed"
            return f"their folds differ; give them the same {names}"
        case Untested(Obstacle.NO_SPREAD):
            return (
                f"the difference is alike in all {comparison.n_folds:,} folds, "
                "which leaves no spread to judge it by; try more folds"
            )
        case Untested(Obstacle.TOO_FEW_GROUPS):
            return "their folds test too few different groups; try n_folds=5 and no holdout"
        case Untested(Obstacle.NO_SCORE, run_id=run_id):
            return f"run {run_id} has no {comparison.score.name}"
        case Untested(Obstacle.DIVERGED, run_id=run_id):
            return f"run {run_id} has diverged"
        case Untested(Obstacle.ONE_SEED):
            return "there is no test with one seed; run several, as with seed=1,2,3,4,5"
        case Untested(Obstacle.SEEDS_CHANGE_NOTHING):
            return "every seed gives the same score, which leaves no spread to judge by"
    # The only obstacle left is TOO_FEW_FOLDS. It lists the config keys that limit the folds.
    limiting_keys = comparison.untested.keys if comparison.untested else []
    if "test_data" in limiting_keys:
        return "a test file is a single split; try folds of one table"
    advice = "n_folds=5 and no holdout" if "time" in limiting_keys else "repeats=5"
    return f"fewer than two folds have {comparison.score.name} in both; try {advice}"


def _finding(comparison: Comparison, test: TTest) -> str:
    if comparison.is_significant:
        return "significant"
    if test.low == test.high == 0:
        return "no difference"
    return "not significant"


def _as_sentence_start(name: str) -> str:
    """A group's name, with "run" or "runs" capitalised. Any other name stays as it was typed."""
    if name.startswith(("run ", "runs ")):
        return name.replace("run", "Run", 1)
    return name


def _values_of(group: RunGroup, key: str) -> str:
    values = distinct(format_value(record.settings.get(key, "-")) for record in group.runs)
    text = ",".join(values)
    if len(values) > 1 and len(text) > MOST_CHARACTERS:
        return f"({len(values):,} values)"
    return text


def _mean_result(group: RunGroup) -> str:
    return _mean(group.seeds(lambda record: record.result))


def _mean_score(group: RunGroup, name: str) -> str:
    return _mean(group.seeds(lambda record: record.scores.get(name)))


def _mean_of_tested(group: RunGroup, score: Score) -> str:
    def value_in(record: Record) -> float | None:
        # If a score and the result share a name, `record.score` gives the result. The result
        # has its own row in the table, so this row prefers the entry in `record.scores`.
        return record.scores.get(score.name, record.score(score))

    seeds = group.seeds(value_in)
    n_diverged = sum(Outcome.of(record, score).has_diverged for record in group.runs)
    return mean_with_diverged([seed.result for seed in seeds], n_diverged)


def mean_with_diverged(results: list[float], n_diverged: int) -> str:
    """The mean and s.d. of the results, with a count of any runs that diverged."""
    if n_diverged == 0:
        return mean_and_sd(results)
    if not results:
        return "diverged"
    return f"{mean_and_sd(results)} ({n_diverged:,} diverged)"


def _mean(seeds: list[Seed]) -> str:
    return mean_and_sd([seed.result for seed in seeds])
