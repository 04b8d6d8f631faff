"""Comparing settings over seeds: significance tests, and correcting the winner's optimism."""

import math

import numpy as np
import pytest
from conftest import outside_file
from made_up_runs import write_curves, write_run
from scipy import stats

from experiments.analysis.over_seeds import corrected_over_seeds, leaving_out_seeds
from experiments.analysis.ranking import Outcome, rank
from experiments.store.score import Score
from mlcore.significance import samples_needed, welch_test

REWARD = Score("reward")


def write_seeds(**rewards_by_algo):
    """Write a run for each reward. Each algo's seeds count from 0.

    Every run names a different log folder, in the config key `log`.
    """
    run_id = 0
    for algo, rewards in rewards_by_algo.items():
        for seed, reward in enumerate(rewards):
            run_id += 1
            write_run(run_id, config={"algo": algo, "seed": seed, "log": f"log{run_id}"})
            write_curves(run_id, reward=[0, reward])


def comparisons(cli, options=""):
    return cli(f"compare --by algo --json {options}").json["comparisons"]


@pytest.mark.parametrize(("n_before", "n_after"), [(2, 2), (3, 7), (20, 5)])
def test_p_and_interval_equal_scipys(cli, n_before, n_after):
    random = np.random.default_rng(0)
    before = random.normal(size=n_before).tolist()
    after = random.normal(loc=1, scale=3, size=n_after).tolist()
    write_seeds(a=before, b=after)
    (found,) = comparisons(cli)
    peer = stats.ttest_ind(after, before, equal_var=False)
    assert found["test"] == "welch"
    assert found["n_seeds"] == [n_before, n_after]
    assert found["t"] == pytest.approx(peer.statistic)
    assert found["p_value"] == pytest.approx(peer.pvalue)
    assert (found["low"], found["high"]) == pytest.approx(peer.confidence_interval())


def test_several_comparisons_get_holms_correction(cli):
    write_seeds(a=[1, 2, 3], b=[2, 3, 4], c=[7, 8, 9])
    near, far = comparisons(cli)
    # Of two p-values, Holm's correction doubles the smaller and leaves the larger.
    assert far["p_adjusted"] == 2 * far["p_value"]
    assert near["p_adjusted"] == near["p_value"]


def test_the_verdict_says_what_the_test_covers(cli):
    write_seeds(a=[1, 2, 3], b=[7, 8, 9])
    printed = cli("compare algo=a algo=b --metric reward:max").out
    assert "over 3 seeds each: significant." in printed
    assert "on this one test set" in printed
    assert "reward:max flatters" in printed


@pytest.mark.parametrize(
    ("rewards", "reason"),
    [
        ([5], "no test with one seed"),
        ([5, 5, 5], "every seed gives the same score"),
        ([5, 6, math.nan], "run 6 has diverged"),  # runs 1 to 3 are those of algo a
    ],
)
def test_where_there_is_no_test_the_reason_is_given(cli, rewards, reason):
    write_seeds(a=[1, 1, 1], b=rewards)
    (found,) = comparisons(cli)
    assert found["p_value"] is None
    assert reason in found["reason"]


def test_a_mean_that_leaves_out_a_diverged_run_says_so(cli):
    write_seeds(a=[1, 2], b=[5, math.nan])
    assert " 5 (1 diverged)" in cli("compare --by algo").out


def test_a_key_with_a_value_for_each_run_does_not_widen_the_table(cli):
    write_seeds(a=range(12), b=range(12))  # gives each run its own value of the key `log`
    assert "(12 values)" in cli("compare --by algo").out


def test_a_rerun_does_not_count_as_a_second_seed(cli):
    write_run(1, config={"algo": "a", "seed": 1}, result=1)
    write_run(2, config={"algo": "a", "seed": 1}, result=1.1)
    write_run(3, config={"algo": "b", "seed": 1}, result=5)
    write_run(4, config={"algo": "b", "seed": 1}, result=5.1)
    assert "one seed" in comparisons(cli)[0]["reason"]


def test_a_repeat_in_another_log_folder_does_not_count_as_a_second_seed(cli):
    write_seeds(a=[1, 2], b=[5, 6])
    write_run(5, config={"algo": "b", "seed": 0, "log": "again"})
    write_curves(5, reward=[7])
    (found,) = comparisons(cli)
    assert found["n_seeds"] == [2, 2]
    # Seed 0 of b counts as the mean of 5 and 7. So b's mean is 6, and a's is 1.5.
    assert found["difference"] == 4.5


def test_compare_by_says_what_it_pools_and_what_it_leaves_out(cli):
    write_seeds(a=[1, 2], b=[5, 6])
    write_run(5, config={"algo": "b", "seed": 2}, status="FAILED")
    write_run(6, config={"seed": 2})
    printed = cli("compare --by algo").out
    assert "a setting's runs also differ in log." in printed
    assert "Left out, as failed or unfinished: run 5." in printed
    assert "Left out, for lack of a key of --by: run 6." in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--by alg", "did you mean 'algo'"), ("--by algo algo=a", "there is algo=a")],
)
def test_compare_by_needs_a_known_key_with_two_values(cli, options, cause):
    write_seeds(a=[1, 2], b=[3, 4])
    assert cli(f"compare {options}").is_refusal(cause)


@pytest.mark.parametrize(("effect_size", "n_needed"), [(0.5, 64), (0.8, 26), (1.0, 17)])
def test_the_seeds_needed_are_those_of_cohens_table(effect_size, n_needed):
    before = np.array([-1.0, 0.0, 1.0])  # the s.d. is 1, so a shift is an effect size
    found = samples_needed(before, before + effect_size, level=0.05)
    assert found == pytest.approx(n_needed, abs=1)


def test_a_lead_that_may_be_chance_says_how_many_seeds_would_show_it(cli):
    write_seeds(a=[1, 2, 3], b=[2, 3, 4])
    # Cohen's table gives 17 for an effect of 1 s.d. at the 5% level.
    assert "about 17 seeds each" in comparisons(cli)[0]["verdict"]


def test_the_seeds_needed_allow_for_the_number_of_comparisons(cli):
    write_seeds(a=[1, 2, 3], b=[2, 3, 4], c=[2, 3, 4], d=[2, 3, 4], e=[2, 3, 4], f=[2, 3, 4])
    # Five comparisons share the 5% level, so each gets 1%.
    # Cohen's table gives 25 for an effect of 1 s.d. at that level.
    assert comparisons(cli)[0]["seeds_needed"] == pytest.approx(25, abs=1)


def test_one_group_with_a_spread_is_enough_for_a_test(cli):
    write_seeds(never_learns=[0, 0, 0], learns=[7, 8, 9])
    (found,) = comparisons(cli)
    assert found["p_value"] == pytest.approx(stats.ttest_1samp([7, 8, 9], popmean=0).pvalue)


@pytest.mark.parametrize("n_seeds", [3, 5, 10, 20])
def test_two_groups_of_real_scores_from_the_same_algorithm_are_rarely_called_different(n_seeds):
    scores = np.loadtxt(outside_file("curves/sac_hc_final_perfs.txt"))
    random = np.random.default_rng(0)
    p_values = []
    for _ in range(2000):
        first, second = random.choice(scores, size=(2, n_seeds), replace=False).tolist()
        p_values.append(welch_test(first, second).p_value)
    false_positive_rate = np.mean(np.array(p_values) < 0.05)
    print(false_positive_rate)  # the manual quotes this
    assert false_positive_rate <= 0.055  # 5%, and a little for the simulation's own error


def test_the_corrected_score_by_hand():
    # `results` has a row for each setting, and a column for each seed.
    # Without the first seed, the second setting looks best, and scores 1 on that seed.
    # Without the second or the third seed, the first setting looks best. It scores 2 and 3 on them.
    results = np.array([[9.0, 2.0, 3.0], [1.0, 3.0, 4.0]])
    assert leaving_out_seeds(results, REWARD).score == pytest.approx((1 + 2 + 3) / 3)
    assert leaving_out_seeds(-results, Score("loss")).score == pytest.approx(-2)


@pytest.mark.parametrize(("n_settings", "n_seeds"), [(2, 2), (10, 3), (30, 5), (10, 12)])
def test_among_equally_good_settings_the_corrected_score_is_unbiased(n_settings, n_seeds):
    # Every setting's true score is 0.
    sweeps = np.random.default_rng(0).normal(size=(500, n_settings, n_seeds))
    corrected = [leaving_out_seeds(results, REWARD) for results in sweeps]
    scores = [each.score for each in corrected]
    means_over_seeds = sweeps.mean(axis=2)
    uncorrected_scores = means_over_seeds.max(axis=1)
    coverage = np.mean([each.low <= 0 <= each.high for each in corrected])
    print(uncorrected_scores.mean(), np.mean(scores), coverage)  # the manual quotes these
    assert abs(np.mean(scores)) < 3 * stats.sem(scores)
    assert uncorrected_scores.mean() > 5 * stats.sem(scores)  # clearly above the true score
    assert coverage >= 0.93  # 95%, less a little for the simulation's own error


def test_the_corrected_interval_has_the_standard_error_of_half_of_the_seeds():
    winner = [11.0, 12.0, 14.0, 17.0]
    loser = [0.0, 1.0, 2.0, 3.0]
    corrected = leaving_out_seeds(np.array([winner, loser]), REWARD)
    half_of_the_seeds = len(winner) / 2
    standard_error = stats.tstd(winner) / math.sqrt(half_of_the_seeds)
    interval = stats.t.interval(0.95, df=len(winner) - 1, loc=np.mean(winner), scale=standard_error)
    assert (corrected.low, corrected.high) == pytest.approx(interval)


def test_a_seed_is_left_out_of_every_setting_at_once():
    # The scores of test_the_corrected_score_by_hand, with the seeds of "b" shuffled.
    # Seed 4 is ignored, since "a" lacks that seed.
    rewards = {"a": {"1": 9.0, "2": 2.0, "3": 3.0}, "b": {"3": 4.0, "4": 0.0, "2": 3.0, "1": 1.0}}
    outcomes = []
    for algo, by_seed in rewards.items():
        for seed, reward in by_seed.items():
            run_id = algo + seed
            outcomes.append(Outcome({"algo": algo}, run_id, REWARD, result=reward, seed=seed))
    (ranking,) = rank(outcomes)
    assert corrected_over_seeds(ranking).score == pytest.approx(2)


def test_huge_but_finite_losses_get_the_right_p_value():
    ours = welch_test([0.1, 0.2, 0.3], [1e200, 2e200, 4e200])
    # SciPy would overflow, so it gets both groups divided by 1e200: the first is then about zero.
    peer = stats.ttest_ind([0, 1e-9, 0], [1, 2, 4], equal_var=False)
    assert ours.p_value == pytest.approx(peer.pvalue)


@pytest.mark.filterwarnings("error")
def test_a_loss_that_explodes_does_not_spoil_the_corrected_score():
    results = np.array([[1.0, 2.0, 3.0], [1e200, 2e200, 4e200]])
    # The first setting wins whichever seed is left out, so the score is its mean.
    assert leaving_out_seeds(results, Score("loss")).score == pytest.approx(2)
