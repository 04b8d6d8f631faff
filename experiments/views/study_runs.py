"""Which runs were pooled, and which were left out, in a study that is made from stored runs.

A cell of a study holds the runs of one method on one task, such as a data table.
"""

from typing import Any

from experiments.analysis.grouping import distinct
from experiments.analysis.ranking import Outcome
from experiments.analysis.study_runs import Arrangement
from experiments.config.names import listing
from experiments.views.cautions import MOST_NAMED, pruned_line, runs_label
from experiments.views.rankings import parameters_label
from experiments.views.text import format_value


def values_label(values: dict[str, Any]) -> str:
    """A method's or a task's name: `ppo` if there is one key, `algo=ppo lr=0.1` if several."""
    if len(values) > 1:
        return parameters_label(values)
    (value,) = values.values()
    return format_value(value)


def arrangement_lines(arrangement: Arrangement) -> list[str]:
    lines = []
    if arrangement.pooled_keys:
        lines.append(
            f"Pooled: the runs of a cell differ in {listing(arrangement.pooled_keys, MOST_NAMED)}, "
            "besides their seeds. Add such a key to --by or --across, or filter on it."
        )
    if arrangement.failed:
        lines.append(
            f"Left out, as failed or unfinished: {_runs_and_cells(arrangement.failed)}. "
            "That flatters a method whose bad runs crash."
        )
    if arrangement.pruned:
        lines.append(pruned_line(_runs_and_cells(arrangement.pruned)))
    if arrangement.unscored:
        lines.append(f"Left out, for lack of the score: {_runs_and_cells(arrangement.unscored)}.")
    if arrangement.without_keys:
        runs = runs_label(arrangement.without_keys)
        lines.append(f"Left out, for lack of a key of --by or --across: {runs}.")
    return lines


def arrangement_as_json(arrangement: Arrangement) -> dict[str, Any]:
    return {
        "pooled_keys": arrangement.pooled_keys,
        "diverged": [outcome.run_id for outcome in arrangement.outcomes if outcome.has_diverged],
        "left_out": {
            "failed": [outcome.run_id for outcome in arrangement.failed],
            "pruned": [outcome.run_id for outcome in arrangement.pruned],
            "without_score": [outcome.run_id for outcome in arrangement.unscored],
            "without_keys": arrangement.without_keys,
        },
    }


def _runs_and_cells(outcomes: list[Outcome]) -> str:
    task_method_pairs = [outcome.parameters.values() for outcome in outcomes]
    cells = distinct(f"{method} on {task}" for task, method in task_method_pairs)
    run_ids = [outcome.run_id for outcome in outcomes]
    return f"{runs_label(run_ids)} ({listing(cells, MOST_NAMED)})"
