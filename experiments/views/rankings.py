"""A ranking of settings, and what can be said of its winner."""

from collections.abc import Iterator, Mapping
from typing import Any

from experiments.analysis.comparisons import WELCH, Comparison, Obstacle
from experiments.analysis.conclusion import Conclusion
from experiments.analysis.grouping import grouped
from experiments.analysis.optimism import FEWEST_GROUPS, FEWEST_PERIODS, Uncorrected
from experiments.analysis.ranking import Ranking, Setting
from experiments.analysis.scored_data import ScoredData
from experiments.config.names import counted
from experiments.store.records import RunId
from experiments.views.assumptions import assumption_as_json, assumption_lines, flattery_lines
from experiments.views.cautions import caution_lines, cautions_as_json, repeat_lines, runs_label
from experiments.views.comparisons import (
    about_more_seeds,
    comparison_as_json,
    mean_with_diverged,
    scope_lines,
    seeds_label,
    why_untested,
)
from experiments.views.text import format_score, format_value, mean_and_sd, table

MOST_SHOWN = 20  # settings in the table; more would push the conclusion off the screen
MOST_NAMED = 5  # settings in one sentence
USELESS_WIDTH = 1000  # an interval is not printed if it is wider than this many times its score

_WHY_UNCORRECTED = {
    Uncorrected.NO_PREDICTIONS: "its runs keep no held-out predictions",
    Uncorrected.NOT_FROM_PREDICTIONS: "{score} does not follow from the held-out predictions",
    Uncorrected.RANKED_BACKWARDS: "it is ranked by the worst {score}",
    Uncorrected.TOO_FEW_ROWS: "there are too few rows",
    Uncorrected.TOO_FEW_GROUPS: f"that takes {FEWEST_GROUPS} tested groups of comparable size",
    Uncorrected.TOO_FEW_PERIODS: f"that takes {FEWEST_PERIODS} folds by time, of comparable size",
    Uncorrected.NO_SPREAD: "its {score} is the same in every group or period",
    Uncorrected.TOO_FEW_SEEDS: "that takes two seeds or more",
    Uncorrected.SEEDS_CHANGE_NOTHING: "every seed gives the same score",
}


def parameters_label(parameters: Mapping[str, Any]) -> str:
    assignments = [f"{key}={format_value(value)}" for key, value in parameters.items()]
    return " ".join(assignments) if assignments else "the one setting"


def setting_label(setting: Setting) -> str:
    return parameters_label(setting.parameters)


def data_label(data: ScoredData) -> str:
    """The data's tables, target and weights, or for a script the files that the script reads."""
    label = " and ".join(data.tables) if data.tables else ", ".join(data.inputs)
    if data.version:
        files = label or "the files that it read"
        label = f"{files} (content {data.version})"
    if data.target:
        label += f", target {data.target}"
    if data.weights is not None:
        label += f", weighted by {data.weights}"
    return label


def ranking_heading(ranking: Ranking) -> str:
    best = ranking[0]
    data = data_label(best.data) or "no table"
    return f"{best.score.name} on {data}"


def ranking_table(ranking: Ranking) -> str:
    best = ranking[0]
    rows: list[list[Any]] = [["rank", *best.parameters, best.score.name, "runs"]]
    for place, setting in enumerate(ranking[:MOST_SHOWN], start=1):
        rank = place if setting.is_complete else "-"
        runs = setting.runs + setting.diverged
        rows.append([rank, *setting.parameters.values(), setting_score(setting), runs])
    text = table(rows)
    if len(ranking) > MOST_SHOWN:
        text += f"\n... and {counted(len(ranking) - MOST_SHOWN, 'more setting')}"
    return text


def setting_score(setting: Setting) -> str:
    return mean_with_diverged(setting.results, len(setting.diverged))


def setting_as_json(setting: Setting) -> dict[str, Any]:
    return {
        "parameters": setting.parameters,
        "table": data_label(setting.data),
        "result_name": setting.score.name,
        "mean": setting.mean if setting.results else None,
        "sd": setting.sd,
        "results": setting.results,
        "runs": setting.runs,
        "unscored": setting.n_unscored,
        "diverged": setting.diverged,
        "loss": setting.loss if setting.results else None,
    }


def conclusion_as_json(conclusion: Conclusion) -> dict[str, Any]:
    best = conclusion.best
    return {
        "table": data_label(best.data),
        "result_name": best.score.name,
        **assumption_as_json(best.score, best.assumption),
        "best": best.parameters,
        "level_with_best": [setting.parameters for setting in conclusion.same_mean_as_best],
        "corrected": vars(conclusion.corrected) if conclusion.corrected else None,
        "comparisons": [comparison_as_json(each) for each in conclusion.comparisons],
        "tied": [setting.parameters for setting in conclusion.tied],
        "warnings": cautions_as_json(conclusion.warnings),
        "lines": conclusion_lines(conclusion),
    }


def conclusion_lines(conclusion: Conclusion) -> list[str]:
    settings = [conclusion.best, *conclusion.rivals]
    seeds = [seed for setting in settings for seed in setting.seeds]
    best = conclusion.best
    lines = _verdict_lines(conclusion)
    lines += _pruning_lines(conclusion)
    lines += scope_lines(conclusion.comparisons)
    lines += flattery_lines(best.score)
    return lines + warning_lines(conclusion) + repeat_lines(seeds)


def _pruning_lines(conclusion: Conclusion) -> list[str]:
    if not conclusion.n_pruned:
        return []
    line = f"Pruned, so not tested ({conclusion.n_pruned:,}): a slow starter may be among them."
    if conclusion.corrected:
        line += " The corrected score leaves them out too, so it may still be a little optimistic."
    return [line]


def warning_lines(conclusion: Conclusion, spells_out_all: bool = False) -> list[str]:
    def label_of(run_ids: list[RunId]) -> str:
        label = runs_label(run_ids)
        if not conclusion.rivals:
            return label
        warned_runs_of_best = set(run_ids) & set(conclusion.best.runs)
        if warned_runs_of_best:
            return f"{label}, including the best"
        return f"{label}, not the best"

    return caution_lines(conclusion.warnings, label_of, spells_out_all)


def _verdict_lines(conclusion: Conclusion) -> list[str]:
    best = conclusion.best
    its_score = f"{best.score.name} {mean_and_sd(best.results)}"
    if not conclusion.rivals and not best.parameters:
        return [f"One setting, with {its_score}."]
    tied_exactly = conclusion.same_mean_as_best
    if tied_exactly:
        winners = [best, *tied_exactly]
        names = _short_list([setting_label(setting) for setting in winners])
        lines = [f"A tie, with {best.score.name} {format_score(best.mean)}: {names}."]
    else:
        lines = [f"Best: {setting_label(best)}, with {its_score}."]
    lines += assumption_lines(best.score, best.assumption)
    if conclusion.diverged_later:
        runs = runs_label(conclusion.diverged_later)
        lines.append(f"After the step that is scored, {runs} diverged.")
    if conclusion.unranked_ahead:
        names = _short_list([setting_label(setting) for setting in conclusion.unranked_ahead])
        lines.append(f"Better on some seeds, but with no score on others, so not ranked: {names}.")
    n_tied = len(tied_exactly)
    if n_tied < len(conclusion.rivals):
        behind = conclusion.comparisons[n_tied:]  # the rivals that tie are ranked first
        lines.append(_about_the_correction(conclusion))
        lines += _why_corrected_beats_raw(conclusion)
        lines.append(_about_the_lead(behind[0]))
        lines += _about_the_rest(behind)
    return lines


def _about_the_correction(conclusion: Conclusion) -> str:
    n_settings = 1 + len(conclusion.rivals)
    name = conclusion.best.score.name
    corrected = conclusion.corrected
    if corrected:
        interval = f"95% interval {format_score(corrected.low)} to {format_score(corrected.high)}"
        width = corrected.high - corrected.low
        score_size = max(1, abs(corrected.score))
        if width > USELESS_WIDTH * score_size:
            interval = f"too few {corrected.unit} to bound it"
        is_over_seeds = corrected.unit == "seeds"
        method = "scoring on other seeds" if is_over_seeds else f"resampling {corrected.unit}"
        return (
            f"Corrected for choosing the best of {n_settings:,}: "
            f"{name} {format_score(corrected.score)} ({interval}, {method})."
        )
    why = conclusion.why_uncorrected
    if isinstance(why, Uncorrected):
        cause = _WHY_UNCORRECTED[why].format(score=name)
    else:
        cause = str(why)  # a damaged record's error
    return (
        f"The best of {n_settings:,} scores is optimistic, and this one is not corrected: {cause}."
    )


def _why_corrected_beats_raw(conclusion: Conclusion) -> list[str]:
    """A line that explains why the corrected score is better than the raw score, if it is."""
    corrected = conclusion.corrected
    best = conclusion.best
    if corrected is None:
        return []
    is_no_better = best.score.loss(corrected.score) >= best.loss
    if is_no_better:
        return []
    raw = format_score(best.mean)
    if format_score(corrected.score) == raw:
        return []
    if corrected.unit == "seeds":
        cause = "the correction scores each choice on only half of the seeds"
    else:
        cause = f"it pools {corrected.unit} drawn at random, where the raw score averages the folds"
    return [f"Beating the raw {raw} is no gain: {cause}, and that outweighs the optimism here."]


def _about_the_lead(runner_up: Comparison) -> str:
    if runner_up.test is None:
        return f"Its lead over {runner_up.name} is not tested: {why_untested(runner_up)}."
    finding = "is real" if runner_up.is_significant else "may be chance"
    size = f"{abs(runner_up.test.difference):.2g} in {runner_up.score.name}"
    units = f"{runner_up.n_folds:,} folds"
    if runner_up.method == WELCH:
        # The test's interval is for the runner-up's score minus the best score. Where higher is
        # better, `loss` flips the sign, so a positive number always means that the best leads.
        ends = [runner_up.score.loss(end) for end in (runner_up.test.low, runner_up.test.high)]
        size += f" (95% interval {min(ends):.2g} to {max(ends):.2g})"
        units = seeds_label(runner_up)
    evidence = f"p = {runner_up.p_adjusted:.2g} over {units}"
    sentence = f"Its lead over {runner_up.name} {finding}: {size}, {evidence}."
    return sentence + about_more_seeds(runner_up)


def _about_the_rest(comparisons: list[Comparison]) -> Iterator[str]:
    """Lines on the rivals that may be as good as the best. `comparisons[0]` is the runner-up's."""
    tested = [each for each in comparisons if each.test]
    untested = [each for each in comparisons if not each.test]
    close = [each.name for each in tested if not each.is_significant]
    if close:
        names = _short_list(close)
        yield f"Cannot be told apart from the best ({len(close):,} of {len(tested):,}): {names}."
    by_obstacle = grouped(untested, _obstacle_of)
    for same_obstacle in by_obstacle.values():
        subject = f"Not tested against the best, and may be as good ({len(same_obstacle):,})"
        # The runner-up's reason is not repeated, since `_about_the_lead` has given it.
        has_the_runner_up = same_obstacle[0] is comparisons[0]
        if not has_the_runner_up:
            yield f"{subject}: {why_untested(same_obstacle[0])}."
        elif len(same_obstacle) > 1:
            yield f"{subject}: {_short_list([each.name for each in same_obstacle])}."


def _obstacle_of(comparison: Comparison) -> Obstacle | None:
    return comparison.untested.obstacle if comparison.untested else None


def _short_list(labels: list[str]) -> str:
    names = "; ".join(labels[:MOST_NAMED])
    if len(labels) > MOST_NAMED:
        names += f"; and {len(labels) - MOST_NAMED:,} more"
    return names
