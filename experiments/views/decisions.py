"""What to expect of flagged rows, probabilities and intervals, in words and numbers."""

import math
from typing import Any

from experiments.analysis.cautions import MISLEADING_KINDS
from experiments.analysis.decisions.calibration import Calibration, Fault
from experiments.analysis.decisions.flagging import Decision, Outcome
from experiments.analysis.decisions.intervals import Intervals
from experiments.config.names import counted
from experiments.models.files import has_model
from experiments.store.predictions import Predictions
from experiments.store.records import Record
from experiments.views.text import table

FEW_POSITIVES = 30  # with fewer positive rows, the recall's standard error may be over 0.09
CHANCE_STANDARD_ERRORS = 2  # a gain of fewer standard errors may be chance

_VERDICTS = {
    Fault.NONE_SEEN: "are not clearly off",
    Fault.NEGLIGIBLE: "are well calibrated",
    Fault.TOO_HIGH: "are too high",
    Fault.TOO_LOW: "are too low",
    Fault.TOO_SURE: "are too sure",
    Fault.TOO_CAUTIOUS: "are too cautious",
    Fault.MIXED: "are not well calibrated",
}


def positive_name(record: Record, held_out: Predictions) -> str:
    """The positive class as a reader would know it, such as `churn = yes`."""
    labels = held_out.labels or []
    label = labels[held_out.positive]
    return f"{record.data.target} = {label}" if record.data else str(label)


def decision_lines(decision: Decision, positive: str) -> list[str]:
    """The flagging rule, a table that compares it with simple rules, and what to expect of it."""
    lines = [rule_line(decision, positive), _outcomes_table(decision), *expectation_lines(decision)]
    is_chosen_from_data = decision.policy.threshold is None and decision.policy.top is None
    flags_only_some_rows = 0 < decision.threshold < math.inf
    if is_chosen_from_data and flags_only_some_rows:
        lines.append("In these figures, the threshold for each row was chosen on other rows.")
    return lines


def _outcomes_table(decision: Decision) -> str:
    title = "Held-out rows, by weight" if decision.is_by_weight else "On the held-out rows"
    rows = [[title, "flagged", "caught", "missed", "false alarms", "cost"]]
    outcomes = {
        "this rule": decision.outcome,
        "above 0.5": decision.above_half,
        "flag none": decision.none,
        "flag all": decision.all,
    }
    for name, outcome in outcomes.items():
        counts = [outcome.flagged, outcome.caught, outcome.missed, outcome.false_alarms]
        rows.append([f"  {name}", *map(_amount, counts), _amount(outcome.cost)])
    if decision.policy.cost is None:
        rows = [row[:-1] for row in rows]  # without the column of costs
    return table(rows, right_from=1)


def rule_line(decision: Decision, positive: str) -> str:
    policy = decision.policy
    risk = f"probability of {positive}" if decision.are_probabilities else f"score for {positive}"
    if policy.top is not None:
        rule = f"Flag the {100 * policy.top:g}% of rows with the highest {risk}"
    elif math.isinf(decision.threshold):
        rule = f"Flag no row as {positive}"
    elif decision.threshold == 0:
        rule = f"Flag every row as {positive}"
    else:
        rule = f"Flag a row if its {risk} is {decision.threshold:.7g} or more"
    if policy.cost is None:
        return f"{rule}."
    if policy.cost == 1:
        return f"{rule}. A miss costs as much as a false alarm."
    return f"{rule}. A miss costs {policy.cost:g} false alarms."


def expectation_lines(decision: Decision) -> list[str]:
    lines = [_flagging_line(decision)]
    if decision.policy.cost is not None:
        lines.append(_cost_line(decision))
    if decision.n_positive_rows < FEW_POSITIVES:
        positives = counted(decision.n_positive_rows, "positive row")
        lines.append(f"These figures are rough, since they rest on {positives}.")
    return lines


def _flagging_line(decision: Decision) -> str:
    outcome = decision.outcome
    n_positive = decision.all.caught  # flagging all rows catches every positive
    opening = "Of rows like the held-out ones"
    if decision.is_by_weight:
        opening += ", counted by weight"
    line = f"{opening}, expect to flag {_percent(outcome.flagged / decision.total_weight)}"
    if n_positive:
        line += f" and catch {_percent(outcome.caught / n_positive)} of the positives"
    if decision.lift is not None:
        precision = _percent(outcome.caught / outcome.flagged)
        line += f"; {precision} of the flagged are positive, a lift of {decision.lift:.2f}"
    return f"{line}."


def _cost_line(decision: Decision) -> str:
    line = f"Expect a cost of {decision.outcome.cost / decision.total_weight:.3g}"
    if decision.cost_standard_error is not None:
        line += f" ± {decision.cost_standard_error / decision.total_weight:.2g} (s.e.)"
    line += (
        f" a row, against {decision.none.cost / decision.total_weight:.3g} for flagging none "
        f"and {decision.all.cost / decision.total_weight:.3g} for flagging all"
    )
    if decision.gain <= 0:
        return f"{line}, so this rule gains nothing."
    standard_error = decision.gain_standard_error
    if standard_error is not None and decision.gain < CHANCE_STANDARD_ERRORS * standard_error:
        return f"{line}; so small a gain may be chance."
    return f"{line}."


def tie_line(n_tied: int, n_flagged: int) -> str:
    return (
        f"At the cut-off for --top, {n_tied:,} rows are equally risky; "
        f"the file's order chose {n_flagged:,} of them."
    )


def decision_as_json(decision: Decision) -> dict[str, Any]:
    return {
        "threshold": None if math.isinf(decision.threshold) else decision.threshold,
        "top": decision.policy.top,
        "cost_ratio": decision.policy.miss_cost,
        "rows": decision.total_weight,
        **_outcome_as_json(decision.outcome),
        "cost_standard_error": decision.cost_standard_error,
        "gain": decision.gain,
        "gain_standard_error": decision.gain_standard_error,
        "lift": decision.lift,
        "above_half": _outcome_as_json(decision.above_half),
        "flag_none": _outcome_as_json(decision.none),
        "flag_all": _outcome_as_json(decision.all),
    }


def _outcome_as_json(outcome: Outcome) -> dict[str, float]:
    return {"flagged": outcome.flagged, **outcome._asdict()}


def calibration_line(calibration: Calibration, record: Record, held_out: Predictions) -> str:
    if held_out.n_classes == 2:
        subject = f"The probabilities of {positive_name(record, held_out)}"
        came_true = "were positive"
    else:
        subject = "The probabilities of the predicted class"
        came_true = "were predicted rightly"
    line = (
        f"{subject} {_VERDICTS[calibration.fault]}: they are {calibration.gap:.3f} from the "
        f"observed shares on average, where chance would give {calibration.gap_by_chance:.3f}."
    )
    if not calibration.needs_correcting:
        return line
    line += (
        f" Of the rows given about {_percent(calibration.worst_probability)}, "
        f"{_percent(calibration.worst_observed)} {came_true}."
    )
    return f"{line} Try `predict --calibrate`." if has_model(record) else line


def calibration_as_json(calibration: Calibration) -> dict[str, Any]:
    return {
        "fault": calibration.fault.value,
        "gap": calibration.gap,
        "gap_by_chance": calibration.gap_by_chance,
    }


def correction_line(method: str, brier_before: float, brier_after: float) -> str:
    line = (
        f"The probabilities are corrected ({method}). On held-out rows that the correction did not "
        f"see, the Brier score goes from {brier_before:.4f} to {brier_after:.4f}"
    )
    if brier_after >= brier_before:
        return f"{line}, so you may do better without --calibrate."
    return f"{line}."


def interval_line(intervals: Intervals) -> str:
    return (
        f"Intervals of {100 * intervals.level:g}% covered {intervals.coverage:.1%} of the "
        f"{intervals.n_rows:,} held-out rows, and were {intervals.mean_width:,.4g} wide on average."
    )


def periods_line(coverages: list[float]) -> str:
    """A sentence to follow `interval_line`, on the intervals' coverage in each later period."""
    if len(coverages) == 1:
        later_rows = "the later period's rows"
    else:
        later_rows = "the later periods' rows, period by period"
    shares = ", ".join(f"{coverage:.0%}" for coverage in coverages)
    return f"Learnt from earlier periods alone, they covered {shares} of {later_rows}."


def doubts_about_new_rows(record: Record) -> list[str]:
    """Reasons why these figures may not hold for new rows, as far as the record shows."""
    doubts = []
    time = record.config.get("time")
    group = record.config.get("group")
    if time is not None:
        doubts.append(
            f"the rows are in time order (time={time}), so what held for past periods "
            "may not hold for later ones"
        )
    if group is not None:
        doubts.append(
            f"rows of one group are alike (group={group}), so these figures hold for new groups "
            "only roughly, and not for each group"
        )
    for caution in record.warnings:
        if caution.kind in MISLEADING_KINDS:
            doubts.append(f"these figures may mislead, since {caution.message}")
    return doubts


def _amount(value: float) -> str:
    """A count or a cost as text. Under 100 it keeps decimals, since a count may be fractional."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _percent(share: float) -> str:
    distance_from_0_or_1 = min(share, 1 - share)
    needs_a_decimal = 0 < distance_from_0_or_1 < 0.05
    return f"{share:.1%}" if needs_a_decimal else f"{share:.0%}"
