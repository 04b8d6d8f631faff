"""The warnings that stand beside a verdict, and the note on runs that repeat a seed."""

from collections.abc import Callable, Sequence
from typing import Any

from experiments.analysis.cautions import SharedCaution
from experiments.analysis.grouping import distinct
from experiments.analysis.ranking import Seed
from experiments.config.names import listing
from experiments.store.records import RunId
from experiments.views.text import format_score, format_value

MOST_SPELT_OUT = 4  # warnings given in full; more would push the verdict off the screen
MOST_NAMED = 5  # the most runs or tables that one line lists by name


def runs_label(run_ids: Sequence[RunId]) -> str:
    noun = "runs" if len(run_ids) > 1 else "run"
    ids = [str(run_id) for run_id in run_ids]
    return f"{noun} {listing(ids, MOST_NAMED)}"


def pruned_line(runs: str) -> str:
    return f"Left out, as pruned: {runs}. A slow starter may be among them."


def caution_lines(
    cautions: list[SharedCaution],
    label_of: Callable[[list[RunId]], str] = runs_label,
    spells_out_all: bool = False,
) -> list[str]:
    """A line for each warning that undermines the verdict, and a line naming the other kinds.

    The undermining warnings must come first in `cautions`.
    """
    undermining = [each for each in cautions if each.undermines]
    spelt_out = cautions if spells_out_all else undermining[:MOST_SPELT_OUT]
    lines = []
    for each in spelt_out:
        subject = f"Warning ({each.caution.kind}) on {label_of(each.runs)}"
        if each.has_other_wordings:
            subject += ", such as"
        lines.append(f"{subject}: {format_value(each.caution.message)}.")
    others = cautions[len(spelt_out) :]
    if others:
        kinds = distinct(format_value(each.caution.kind) for each in others)
        runs = distinct(run_id for each in others for run_id in each.runs)
        heading = "Other warnings" if spelt_out else "Warnings"
        lines.append(f"{heading} on {label_of(runs)}: {listing(kinds)}.")
    return lines


def cautions_as_json(cautions: list[SharedCaution]) -> list[dict[str, Any]]:
    return [vars(each.caution) | {"runs": each.runs} for each in cautions]


def repeat_lines(seeds: Sequence[Seed]) -> list[str]:
    """A line on runs that repeat a seed.

    The line gives one seed as its example: if possible, a seed whose runs differ in their results.
    """
    repeated = [seed for seed in seeds if len(seed.runs) > 1]
    if not repeated:
        return []
    differing = [seed for seed in repeated if len(set(seed.results)) > 1]
    shown = differing[0] if differing else repeated[0]
    line = f"Repeats of a setting and seed count once: {runs_label(shown.runs)}"
    if len(repeated) > 1:
        line += ", among others"
    if differing:
        span = f"{format_score(min(shown.results))} to {format_score(max(shown.results))}"
        line += f". Their results differ ({span}), and their mean is used"
    return [line + "."]
