"""Thresholds, calibration and intervals, on held-out predictions whose truth is known.

A row's risk is its probability of the positive class. `Policy.cost` is what a missed positive
costs, in units of the cost of a false alarm.
"""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import sem
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from experiments.analysis.decisions.calibration import Fault, calibration_of
from experiments.analysis.decisions.calibrators import METHODS, brier, calibrate
from experiments.analysis.decisions.flagging import Policy, decide, flags_of_top
from experiments.analysis.decisions.intervals import learn_intervals
from experiments.analysis.decisions.parts import parts_of
from experiments.store.predictions import Predictions
from mlcore.errors import InputError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def held_out_of(actual, outputs, **fields):
    """Predictions of one fold. `outputs` holds estimates (1-D) or class probabilities (2-D)."""
    n_rows = len(actual)
    has_classes = outputs.ndim == 2
    held_out = Predictions(
        labels=list(range(outputs.shape[1])) if has_classes else None,
        row=np.arange(n_rows) + 1,
        fold=np.ones(n_rows, int),
        actual=np.asarray(actual, int if has_classes else float),
        predicted=outputs.argmax(axis=1) if has_classes else outputs,
        probabilities=outputs if has_classes else np.empty((n_rows, 0)),
        group=np.empty(0, int),
    )
    return held_out._replace(**fields)


def two_classes(actual, risks, **fields):
    risks = np.asarray(risks, float)
    return held_out_of(actual, np.column_stack([1 - risks, risks]), **fields)


def drawn(random, n_rows, distort=lambda risks: risks):
    """Predictions for random rows. Each row has a true risk, by which its class is drawn.

    The predicted risks are the true risks passed through `distort`.
    """
    log_odds = 1.5 * random.normal(size=n_rows) - 1
    risks = expit(log_odds)
    is_positive = random.random(n_rows) < risks
    return two_classes(is_positive, distort(risks))


def repeated(held_out, n_times):
    positions = np.arange(len(held_out.row))
    return held_out.take(np.tile(positions, n_times))


# Flagging


@pytest.mark.parametrize("positive", [0, 1])
def test_the_counts_at_a_threshold_are_scikit_learns(random, positive):
    held_out = drawn(random, 500)._replace(weight=random.uniform(1, 3, 500), positive=positive)
    decision = decide(held_out, Policy(threshold=0.3, cost=4))
    is_positive = held_out.actual == positive
    flags = held_out.probabilities[:, positive] >= 0.3
    matrix = metrics.confusion_matrix(is_positive, flags, sample_weight=held_out.weight)
    _, false_alarms, missed, caught = matrix.ravel()
    negatives, positives = matrix.sum(axis=1)
    cost = 4 * missed + false_alarms
    assert decision.outcome == pytest.approx((caught, missed, false_alarms, cost))
    assert decision.none.cost == pytest.approx(4 * positives)  # if no row is flagged
    assert decision.all.cost == pytest.approx(negatives)  # if every row is flagged
    precision = metrics.precision_score(is_positive, flags, sample_weight=held_out.weight)
    total_weight = matrix.sum()
    assert decision.lift == pytest.approx(precision * total_weight / positives)


def test_a_risk_that_float32_rounds_down_still_meets_its_threshold():
    held_out = two_classes([1, 0], np.array([0.7, 0.1], np.float32))
    assert decide(held_out, Policy(threshold=0.7)).outcome.caught == 1


def test_the_cheapest_threshold_for_true_risks_is_the_one_of_theory(random):
    decision = decide(drawn(random, 50_000), Policy(cost=5))
    assert decision.threshold == pytest.approx(1 / 6, abs=0.02)  # 1 / (1 + cost)


def test_the_threshold_follows_a_model_whose_risks_are_too_high(random):
    decision = decide(drawn(random, 50_000, distort=np.sqrt), Policy(cost=5))
    threshold_for_true_risks = 1 / 6
    assert decision.threshold == pytest.approx(threshold_for_true_risks**0.5, abs=0.03)


def test_a_threshold_fitted_to_noise_promises_no_gain(random):
    """Random risks get 50% of new rows wrong, whatever the threshold.

    Scored on the same 60 rows that chose it, the best threshold would get only about 42% wrong.
    """
    error_rates = []
    for _ in range(200):
        held_out = two_classes(random.integers(2, size=60), random.random(60))
        n_errors = decide(held_out, Policy(cost=1)).outcome.cost
        error_rates.append(n_errors / 60)
    assert np.mean(error_rates) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("cost", "n_flagged", "threshold"), [(1e-6, 0, np.inf), (1e6, 40, 0)])
def test_an_extreme_cost_flags_none_or_all(cost, n_flagged, threshold):
    # The safest rows are positive and the riskiest negative, so any cut makes both kinds of error.
    actual = [1] * 4 + [0, 1] * 16 + [0] * 4
    decision = decide(two_classes(actual, np.linspace(0.1, 0.9, 40)), Policy(cost=cost))
    assert decision.outcome.flagged == n_flagged
    assert decision.threshold == threshold


def test_the_cheapest_threshold_follows_the_weights(random):
    held_out = drawn(random, 2000)
    weighted = held_out._replace(weight=np.where(held_out.actual == 1, 5.0, 1.0))
    assert decide(weighted, Policy(cost=1)).threshold == decide(held_out, Policy(cost=5)).threshold


@pytest.mark.parametrize(
    ("low", "high", "threshold"), [(0.1, 1 / 3, 0.217), (0.9995, 0.9997, 0.9996)]
)
def test_the_threshold_has_few_digits_but_enough_to_separate_the_rows(low, high, threshold):
    """The threshold is the midpoint of the two rows' risks, rounded."""
    held_out = two_classes([0, 1], [low, high])
    assert decide(held_out, Policy(cost=1)).threshold == threshold


def test_an_infinite_threshold_is_reported_as_flagging_no_row():
    """The riskiest row is negative, which makes it cheapest to flag no row.

    The outcome is usually cross-validated, but then a threshold chosen on the other rows would
    flag the riskiest row, and the outcome would contradict the infinite threshold.
    """
    held_out = two_classes([0, 1, 0, 0, 0], [0.9, 0.8, 0.3, 0.2, 0.1])
    decision = decide(held_out, Policy(cost=0.5))
    assert decision.threshold == np.inf
    assert decision.outcome.flagged == 0


def test_the_gains_standard_error_is_that_of_a_paired_difference(random):
    held_out = drawn(random, 300)
    decision = decide(held_out, Policy(threshold=0.2, cost=5))
    costs_if_flagged = 1 - held_out.actual
    costs_if_not_flagged = 5 * held_out.actual
    costs = np.where(decision.flags, costs_if_flagged, costs_if_not_flagged)
    # The baseline is to flag every row, since here that is cheaper than flagging no row.
    gains = costs_if_flagged - costs
    assert decision.gain == gains.sum()
    standard_error_of_sum = len(gains) * sem(gains)
    assert decision.gain_standard_error == pytest.approx(standard_error_of_sum)


def test_the_costs_standard_error_is_its_spread_over_fresh_samples(random):
    decisions = [decide(drawn(random, 300), Policy(threshold=0.2, cost=5)) for _ in range(400)]
    spread = np.std([decision.outcome.cost for decision in decisions])
    stated = np.mean([decision.cost_standard_error for decision in decisions])
    assert stated == pytest.approx(spread, rel=0.1)


def test_repeats_of_a_row_count_once(random):
    held_out = drawn(random, 200)
    once = decide(held_out, Policy(cost=3))
    thrice = decide(repeated(held_out, 3), Policy(cost=3))
    assert thrice.outcome == pytest.approx(once.outcome)
    assert thrice.cost_standard_error == pytest.approx(once.cost_standard_error)
    _fault, *figures_once = calibration_of(held_out)
    _fault, *figures_thrice = calibration_of(repeated(held_out, 3))
    assert figures_thrice == pytest.approx(figures_once)


def test_a_group_stays_in_one_part_when_the_held_out_rows_are_divided(random):
    groups = random.integers(30, size=200)
    held_out = drawn(random, 200)._replace(group=groups)
    parts = list(parts_of(held_out))
    n_parts_by_row = np.sum(parts, axis=0)
    assert (n_parts_by_row == 1).all()
    for is_in_part in parts:
        groups_inside = groups[is_in_part]
        groups_outside = groups[~is_in_part]
        assert not np.isin(groups_inside, groups_outside).any()


def test_the_top_share_is_exact_though_risks_tie():
    flags = flags_of_top(np.array([0.5, 0.9, 0.5, 0.5, 0.1]), share=0.4)
    assert flags.tolist() == [True, True, False, False, False]  # the earliest 0.5 wins the tie


def test_ties_in_a_file_sorted_by_its_target_give_no_lift():
    held_out = two_classes([1] * 500 + [0] * 500, np.full(1000, 0.5))
    assert decide(held_out, Policy(top=0.2)).lift == pytest.approx(1, abs=0.15)


# Calibration


def test_the_gap_is_that_of_scikit_learns_calibration_curve(random):
    """The gap is the expected calibration error."""
    held_out = drawn(random, 2000, distort=np.sqrt)
    risks = held_out.probabilities[:, 1]
    observed, stated = calibration_curve(held_out.actual, risks, n_bins=10)
    sizes, _ = np.histogram(risks, bins=10, range=(0, 1))
    sizes_of_filled_bins = sizes[sizes > 0]  # calibration_curve leaves out empty bins
    expected = np.average(np.abs(observed - stated), weights=sizes_of_filled_bins)
    assert calibration_of(held_out).gap == pytest.approx(expected)


def test_true_risks_are_seldom_said_to_need_correcting(random):
    found = [calibration_of(drawn(random, 300)) for _ in range(300)]
    assert np.mean([each.needs_correcting for each in found]) < 0.06
    mean_gap = np.mean([each.gap for each in found])
    assert np.mean([each.gap_by_chance for each in found]) == pytest.approx(mean_gap, rel=0.1)


def away_from_the_mean(risks):
    mean_as_log_odds = -0.7  # a risk of 0.33
    deviations = logit(risks) - mean_as_log_odds
    return expit(mean_as_log_odds + 3 * deviations)


def towards_the_mean(risks):
    mean = 0.33  # about that of the risks in `drawn`
    return mean + (risks - mean) / 3


@pytest.mark.parametrize(
    ("distort", "fault"),
    [
        (np.sqrt, Fault.TOO_HIGH),
        (np.square, Fault.TOO_LOW),
        (away_from_the_mean, Fault.TOO_SURE),
        (towards_the_mean, Fault.TOO_CAUTIOUS),
        (lambda risks: risks * 0.96, Fault.NEGLIGIBLE),
    ],
)
def test_the_fault_is_named(random, distort, fault):
    assert calibration_of(drawn(random, 100_000, distort)).fault == fault


def test_the_fault_is_that_of_the_positive_class(random):
    # Class 1's probabilities are too high, so class 0's are too low.
    held_out = drawn(random, 5000, distort=np.sqrt)._replace(positive=0)
    assert calibration_of(held_out).fault == Fault.TOO_LOW


def test_equal_rows_in_a_group_are_not_taken_as_independent_evidence(random):
    def in_groups_of_ten(held_out):
        """Each row becomes a group of ten equal rows, which have row numbers of their own."""
        copies = repeated(held_out, 10)
        return copies._replace(row=np.arange(len(copies.row)), group=copies.row)

    found = [calibration_of(in_groups_of_ten(drawn(random, 300))) for _ in range(100)]
    assert np.mean([each.needs_correcting for each in found]) < 0.15
    too_high = in_groups_of_ten(drawn(random, 300, distort=np.sqrt))
    assert calibration_of(too_high).needs_correcting


def test_a_correction_follows_the_weights(random):
    held_out = drawn(random, 20_000)
    weights = np.where(held_out.actual == 1, 4.0, 1.0)
    calibrator, _ = calibrate(held_out._replace(weight=weights))
    # Odds of 1 to 4 become even when the positives weigh four times as much.
    corrected = calibrator.correct(np.array([[0.8, 0.2]]))
    assert corrected[0, 1] == pytest.approx(0.5, abs=0.04)


def test_the_sigmoid_is_a_logistic_regression_on_the_log_odds(random):
    held_out = drawn(random, 20_000, distort=lambda risks: 0.1 + 0.8 * np.sqrt(risks))
    risks = held_out.probabilities[:, 1]
    equal_weights = np.ones(len(risks))
    ours = METHODS["sigmoid"](risks, held_out.actual == 1, equal_weights)
    log_odds = logit(risks)[:, None]
    unpenalised = LogisticRegression(C=1e9).fit(log_odds, held_out.actual)
    theirs = unpenalised.predict_proba(log_odds)
    assert ours(risks) == pytest.approx(theirs[:, 1], abs=0.005)


def test_the_isotonic_correction_equals_scikit_learns_at_the_middle_of_each_step(random):
    held_out = drawn(random, 300, distort=lambda risks: risks.round(2))
    risks = held_out.probabilities[:, 1]
    weights = random.uniform(1, 3, 300)
    ours = METHODS["isotonic"](risks, held_out.actual == 1, weights)
    steps = IsotonicRegression().fit_transform(risks, held_out.actual, sample_weight=weights)
    _lowest, *inner_heights, _highest = np.unique(steps)
    for height in inner_heights:
        is_on_step = steps == height
        middle = np.average(risks[is_on_step], weights=weights[is_on_step])
        assert ours(middle) == pytest.approx(height)


def test_a_correction_gives_back_the_true_risks_in_their_order(random):
    def bent(risks):
        """A rising line with two kinks, which no sigmoid can undo."""
        return np.interp(risks, [0, 0.3, 0.7, 1], [0, 0.6, 0.65, 1])

    calibrator, _ = calibrate(drawn(random, 30_000, distort=bent))
    true_risks = np.linspace(0.001, 0.999, 200)
    bent_risks = bent(true_risks)
    probabilities = np.column_stack([1 - bent_risks, bent_risks])
    corrected = calibrator.correct(probabilities)[:, 1]
    assert calibrator.method == "isotonic"
    assert np.abs(corrected - true_risks).mean() < 0.02
    assert (np.diff(corrected) > 0).all()


def test_a_correction_is_scored_on_rows_that_it_did_not_see(random):
    """True risks cannot be improved, so correcting them should do worse on unseen rows."""
    gains = []
    for _ in range(20):
        held_out = drawn(random, 100)
        corrected = calibrate(held_out).held_out
        gains.append(brier(held_out) - brier(corrected))
    assert np.mean(gains) < 0


def test_several_classes_are_corrected_and_still_add_up(random):
    true_probabilities = random.dirichlet([1, 1, 1], size=3000)
    # A row's class is the number of its cumulative probabilities that a uniform draw exceeds.
    draws = random.random((3000, 1))
    actual = (draws > true_probabilities.cumsum(axis=1)).sum(axis=1)
    cubes = true_probabilities**3
    sharpened = cubes / cubes.sum(axis=1, keepdims=True)
    held_out = held_out_of(actual, sharpened)
    corrected = calibrate(held_out).held_out
    assert calibration_of(held_out).needs_correcting
    assert corrected.probabilities.sum(axis=1) == pytest.approx(1)
    brier_of_true_probabilities = brier(held_out_of(actual, true_probabilities))
    assert brier(corrected) == pytest.approx(brier_of_true_probabilities, abs=0.01)


# Intervals


def noisy(random, n_rows):
    """Estimates from 1 to 10. Each has a normal error whose s.d. equals the estimate."""
    predicted = random.uniform(1, 10, n_rows)
    errors = predicted * random.normal(size=n_rows)
    return held_out_of(predicted + errors, predicted)


def test_an_intervals_width_follows_the_standard_deviation_of_its_rows_error(random):
    intervals = learn_intervals(noisy(random, 50_000), level=0.9)
    estimates = np.array([2, 5, 9])
    expected = 1.645 * estimates  # 90% of normal errors are within 1.645 s.d.
    assert intervals.widths.half_widths(estimates) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(("n_rows", "level"), [(25, 0.9), (200, 0.9), (200, 0.5)])
def test_intervals_cover_their_share_of_new_rows(random, n_rows, level):
    new = noisy(random, 2000)
    errors = np.abs(new.actual - new.predicted)
    coverages = []
    stated_coverages = []
    for _ in range(150):
        intervals = learn_intervals(noisy(random, n_rows), level)
        is_covered = errors <= intervals.widths.half_widths(new.predicted)
        coverages.append(is_covered.mean())
        stated_coverages.append(intervals.coverage)
    assert level - 0.015 < np.mean(coverages) < level + 0.04
    assert np.mean(stated_coverages) == pytest.approx(np.mean(coverages), abs=0.02)


def test_too_few_rows_for_a_level_are_refused(random):
    with pytest.raises(InputError, match="0.99 needs 200 held-out rows, and the run has 150"):
        learn_intervals(noisy(random, 150), level=0.99)


def test_exact_predictions_have_intervals_of_no_width():
    exact = held_out_of(actual=np.arange(200.0), outputs=np.arange(200.0))
    intervals = learn_intervals(exact, level=0.9)
    assert intervals.coverage == 1
    assert intervals.mean_width == 0
