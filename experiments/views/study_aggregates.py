"""A study's mean, interquartile mean (IQM) and probability of improvement, with notes."""

from collections.abc import Callable
from typing import Any

from experiments.analysis.aggregates import ENOUGH_RUNS, Estimate
from experiments.analysis.scales import DIFFERENT, SAME, Basis, Scale
from experiments.analysis.study import StudyResults
from experiments.views.text import format_score

EVEN_CHANCE = 0.5
_HINT_TO_NORMALISE = "--scale FILE.csv normalises the scores"


def aggregate_rows(results: StudyResults) -> list[list[str]]:
    """The rows for the foot of a study's table: each a heading, and a text for each method."""
    if not results.aggregates or results.scale is None:
        return []
    prefix = "normalised " if results.scale.bounds else ""
    aggregates = results.aggregates.values()
    means = [_estimate_text(each.mean) for each in aggregates]
    iqms = [_estimate_text(each.iqm) for each in aggregates]
    return [[f"{prefix}mean", *means], [f"{prefix}IQM", *iqms]]


def aggregate_lines(results: StudyResults) -> list[str]:
    if results.scale is None:
        return []
    lines = _scale_lines(results, results.scale)
    if results.aggregates:
        lines += [_about_the_iqm(results), _about_intervals(results)]
        for pair, chance in results.improvements.items():
            lines.append(_about_improvement(pair, chance))
    return lines


def aggregates_as_json(results: StudyResults) -> dict[str, Any]:
    chances: dict[str, dict[str, Any]] = {method: {} for method in results.methods}
    for (first, second), chance in results.improvements.items():
        chances[first][second] = _chance_as_json(chance)
        chances[second][first] = _chance_as_json(chance.subtracted_from(1))
    aggregates = {}
    for method, each in results.aggregates.items():
        aggregates[method] = {
            "mean": each.mean.value,
            "iqm": each.iqm.value,
            "low": each.iqm.low,
            "high": each.iqm.high,
            "mean_low": each.mean.low,
            "mean_high": each.mean.high,
            "improvement": chances[method],
        }
    scale = results.scale.basis.value if results.scale else None
    return {"scale": scale, "aggregates": aggregates}


def _chance_as_json(chance: Estimate) -> dict[str, float | None]:
    return {"probability": chance.value, "low": chance.low, "high": chance.high}


def _estimate_text(estimate: Estimate, write: Callable[[float], str] = format_score) -> str:
    def text_of(value: float | None) -> str:
        return "diverged" if value is None else write(value)

    if not estimate.is_resampled:
        return text_of(estimate.value)
    return f"{text_of(estimate.value)} [{text_of(estimate.low)}, {text_of(estimate.high)}]"


def _scale_lines(results: StudyResults, scale: Scale) -> list[str]:
    noun = results.noun
    first_table = results.ranked[0]
    (measure,) = first_table.measures
    hints = f"{_HINT_TO_NORMALISE}, and --scale {SAME} takes them as they are"
    match scale.basis:
        case Basis.ASSUMED:
            return [
                f"Assumed: {measure} is on one scale for all {noun}s; --scale {SAME} or "
                f"--scale {DIFFERENT} settles that, and {_HINT_TO_NORMALISE}."
            ]
        case Basis.NORMALISED:
            better = "lower" if scale.lower_is_better else "higher"
            return [
                "The cells are raw scores. The mean, IQM and probability of improvement use "
                f"(score - low) / (high - low) with each {noun}'s given bounds, "
                f"where {better} is better."
            ]
        case Basis.MEASURES_DIFFER:
            return [f"No mean or IQM: the {noun}s' measures differ; {_HINT_TO_NORMALISE}."]
        case Basis.DIRECTIONS_DIFFER:
            return [
                f"No mean or IQM: higher is better on some {noun}s and lower on others; "
                f"{_HINT_TO_NORMALISE}, if the file gives each {noun}'s worse bound first."
            ]
        case Basis.HAS_UNIT:
            return [f"No mean or IQM: {measure} is in the units of each target; {hints}."]
        case Basis.SIZES_DIFFER:
            return [f"No mean or IQM: {_about_sizes(measure, scale)}; {hints}."]
    return []


def _about_sizes(measure: str, scale: Scale) -> str:
    tasks_by_size = sorted(scale.sizes, key=lambda task: scale.sizes[task])
    smallest = tasks_by_size[0]
    largest = tasks_by_size[-1]
    examples = [f"{scale.sizes[task]:,.6g} on {task}" for task in (smallest, largest)]
    return (
        f"the scales seem to differ, as the typical size of {measure} is {' and '.join(examples)}"
    )


def _about_the_iqm(results: StudyResults) -> str:
    noun = results.noun
    n_ranked = len(results.ranked)
    tables = f"{n_ranked:,} {noun}s"
    if n_ranked < len(results.tables):
        tables = f"{n_ranked:,} ranked {noun}s"
    line = f"The IQM is the mean of the middle half of all runs on the {tables}."
    seed_counts_differ = len(set(_seed_counts(results))) > 1
    if seed_counts_differ:
        line += f" Each {noun} weighs the same, however many seeds it has."
    return line


def _about_intervals(results: StudyResults) -> str:
    noun = results.noun
    resampled = [method for method in results.methods if _always_has_several_seeds(method, results)]
    if not resampled:
        return f"No intervals: they need at least two seeds on every {noun}."
    line = (
        f"In brackets are 95% intervals, from resampling the seeds within each {noun}. "
        f"They say nothing of other {noun}s or other data."
    )
    fewest = min(table.cells[method].n_seeds for table in results.ranked for method in resampled)
    if fewest < ENOUGH_RUNS:
        line += f" With {fewest} seeds they are too narrow: each {noun} needs about {ENOUGH_RUNS}."
    if len(resampled) < len(results.methods):
        line += f" A method with one seed on some {noun} has no interval."
    return line


def _always_has_several_seeds(method: str, results: StudyResults) -> bool:
    return all(table.cells[method].n_seeds > 1 for table in results.ranked)


def _seed_counts(results: StudyResults) -> list[int]:
    return [cell.n_seeds for table in results.ranked for cell in table.cells.values()]


def _about_improvement(pair: tuple[str, str], chance: Estimate) -> str:
    """A sentence that names the likelier winner first.

    `chance` is the probability that the first method of `pair` beats the second.
    """
    ahead, behind = pair
    if chance.value is not None and chance.value < EVEN_CHANCE:
        ahead, behind = behind, ahead
        chance = chance.subtracted_from(1)
    text = _estimate_text(chance, lambda value: f"{value:.2f}")
    return f"Probability of improvement, that a run of {ahead} beats a run of {behind}: {text}."
