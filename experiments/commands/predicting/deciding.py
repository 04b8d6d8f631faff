"""What `predict` learns from a run's held-out predictions before it scores new rows."""

from argparse import Namespace
from dataclasses import dataclass, field

import numpy as np

from experiments.analysis.decisions.calibrators import Calibrator, brier, calibrate
from experiments.analysis.decisions.flagging import Decision, Policy, decide
from experiments.analysis.decisions.intervals import Intervals, coverages_by_period, learn_intervals
from experiments.commands.policy import check_finite, check_two_classes, held_out_of, policy_in
from experiments.store.predictions import Predictions
from experiments.store.records import Record
from experiments.views import decisions
from mlcore.errors import InputError


@dataclass
class Rules:
    """How `predict` turns a model's outputs into answers. A rule not asked for is None."""

    calibrator: Calibrator | None = None
    decision: Decision | None = None
    intervals: Intervals | None = None
    expectations: list[str] = field(default_factory=list)  # lines to show to the user

    def corrected(self, outputs: np.ndarray) -> np.ndarray:
        return self.calibrator.correct(outputs) if self.calibrator else outputs


def learn_rules(record: Record, args: Namespace) -> Rules:
    rules = Rules()
    policy = policy_in(args)
    needs_held_out = policy or args.calibrate or args.interval
    if not needs_held_out:
        return rules
    held_out = held_out_of(record)
    check_finite(record, held_out)
    if args.interval:
        _learn_intervals(rules, record, held_out, args.interval)
    if args.calibrate:
        held_out = _learn_calibration(rules, record, held_out)
    if policy:
        _learn_decision(rules, record, held_out, policy)
    return rules


def _learn_intervals(rules: Rules, record: Record, held_out: Predictions, level: float) -> None:
    if held_out.labels:
        raise InputError(f"--interval is for numbers, but run {record.id} predicts classes")
    rules.intervals = learn_intervals(held_out, level)
    rules.expectations.append(decisions.interval_line(rules.intervals))
    if record.config.get("time") is not None:
        # Overall coverage would hide errors that change over time, so show each period's too.
        coverages = coverages_by_period(held_out, level)
        if coverages:
            rules.expectations.append(decisions.periods_line(coverages))


def _learn_calibration(rules: Rules, record: Record, held_out: Predictions) -> Predictions:
    """Set the rules' calibrator, and return the corrected held-out predictions.

    A threshold will be applied to corrected probabilities, so it must be chosen on corrected ones.
    """
    if not held_out.labels:
        raise InputError(f"--calibrate is for classes, but run {record.id} predicts a number")
    calibrator, corrected = calibrate(held_out)
    rules.calibrator = calibrator
    line = decisions.correction_line(calibrator.method, brier(held_out), brier(corrected))
    rules.expectations.append(line)
    return corrected


def _learn_decision(rules: Rules, record: Record, held_out: Predictions, policy: Policy) -> None:
    check_two_classes(record, held_out)
    if policy.threshold is not None and not held_out.are_probabilities:
        raise InputError(
            f"--threshold is a probability, but run {record.id}'s model gives none; add --calibrate"
        )
    rules.decision = decide(held_out, policy)
    positive = decisions.positive_name(record, held_out)
    rules.expectations.append(decisions.rule_line(rules.decision, positive))
    rules.expectations += decisions.expectation_lines(rules.decision)
