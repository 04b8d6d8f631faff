"""The lines under a sweep's progress bar."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from experiments.analysis.ranking import Setting
from experiments.views.rankings import parameters_label, setting_label, setting_score

MOST_RUNNING_SHOWN = 8


class RunningTrial(NamedTuple):
    run_id: int | None
    parameters: dict[str, Any]
    seconds: float


def status_lines(
    running: Sequence[RunningTrial], best: Setting | None, seconds_left: float | None
) -> list[str]:
    lines = []
    for trial in running[:MOST_RUNNING_SHOWN]:
        setting = parameters_label(trial.parameters)
        lines.append(f"  Running: run {trial.run_id}, {setting}, for {_clock(trial.seconds)}")
    if len(running) > MOST_RUNNING_SHOWN:
        lines.append(f"  ... and {len(running) - MOST_RUNNING_SHOWN:,} more")
    if best:
        score = f"{best.score.name} {setting_score(best)}"
        lines.append(f"  Best so far: {setting_label(best)}, with {score}")
    if seconds_left is not None:
        lines.append(f"  Time left: about {_clock(seconds_left)}")
    return lines


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
