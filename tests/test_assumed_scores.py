"""Which score ranks a script's runs, in which direction, and how the output explains both."""

import math
from pathlib import Path

import pytest
from made_up_runs import write_curves, write_run
from project_files import swept, write, write_training

from experiments.analysis.conclusion import conclude
from experiments.analysis.ranking import Outcome, rank
from experiments.store.folders import FolderStore
from experiments.store.score import Score
from experiments.views.rankings import conclusion_lines, ranking_table, setting_label

NAN = math.nan
# The body of a script that returns nothing. The higher `n` is, the faster its loss falls.
LOOP = """
    for epoch in range(5):
        _run.log_scalar("val_loss", 1 / (1 + n * epoch) + _config["seed"] / 100, epoch)
"""


def write_trial(run_id, result=None, curves=None, n=None, info=None):
    """Record a trial of a sweep over `n`. The run id is the seed, and the default for `n`."""
    sweep = {"id": "s", "trial": "", "keys": [], "parameters": {"n": n or run_id}}
    write_run(run_id, config={"seed": run_id}, result=result, info=info, meta={"sweep": sweep})
    write_curves(run_id, **(curves or {}))


def rankings(metric=None):
    records, _ = FolderStore("runs").read_all()
    score = Score.parse(metric) if metric else None
    return rank(Outcome.of(record, score) for record in records)


def ranked(metric=None):
    """Rank the trials. Return the score's name, each `n` from best to worst, and the conclusion."""
    (ranking,) = rankings(metric)
    conclusion = conclude(ranking, FolderStore("runs").read, setting_label)
    order = [setting.parameters["n"] for setting in ranking]
    return ranking[0].score.name, order, "\n".join(conclusion_lines(conclusion))


def test_higher_is_assumed_better_for_a_bare_result_and_that_is_said():
    write_trial(1, result=0.2)
    write_trial(2, result=0.7)
    _, order, text = ranked()
    assert order == [2, 1]
    assert (
        "higher is better, though nothing says so; --metric result:asc reverses the ranking" in text
    )


def test_a_stated_direction_is_followed_and_not_reported_as_assumed():
    write_trial(1, result=0.2)
    write_trial(2, result=0.7)
    _, order, text = ranked("result:asc")
    assert order == [1, 2]
    assert "Assumed" not in text


@pytest.mark.parametrize("later_losses", [[], [0.9]], ids=["last loss", "lowest loss"])
def test_lower_is_better_for_a_result_that_is_a_logged_loss(later_losses):
    write_trial(1, result=0.2, curves={"val_loss": [1, 0.2, *later_losses]})
    write_trial(2, result=0.7, curves={"val_loss": [1, 0.7, *later_losses]})
    _, order, text = ranked()
    assert order == [1, 2]
    assert "lower is better, judging by the name of val_loss" in text


def test_a_result_that_equals_a_loss_in_only_one_run_is_not_taken_for_a_loss():
    write_trial(1, result=0.2, curves={"val_loss": [0.2]})
    write_trial(2, result=0.7, curves={"val_loss": [0.1]})
    _, order, _ = ranked()
    assert order == [2, 1]


def test_numbers_that_do_not_vary_and_timings_are_passed_over():
    write_trial(1, result={"n_episodes": 2, "seconds": 9, "gain": 10, "loss": 1})
    write_trial(2, result={"n_episodes": 2, "seconds": 5, "gain": 90, "loss": 2})
    name, order, text = ranked()
    assert name == "gain"
    assert order == [2, 1]
    assert "the score is gain (in place of n_episodes, which did not vary)" in text
    assert "--metric also takes seconds, loss" in text


def test_without_a_result_a_validation_curve_is_chosen():
    write_trial(
        1,
        curves={"a": [1], "val_loss_std": [1], "loss": [1], "val_loss": [5]},
        info={"n_weights": 10},
    )
    write_trial(
        2,
        curves={"a": [2], "val_loss_std": [2], "loss": [2], "val_loss": [4]},
        info={"n_weights": 20},
    )
    name, order, _ = ranked()
    assert name == "val_loss"
    assert order == [2, 1]


def test_of_two_equally_suitable_curves_the_one_logged_by_more_runs_is_chosen():
    write_trial(1, curves={"old_return": [1], "return": [1]})
    write_trial(2, curves={"old_return": [2], "return": [2]})
    write_trial(3, curves={"return": [3]})
    name, _, _ = ranked()
    assert name == "return"


def test_an_agent_is_ranked_by_its_reward_and_not_by_its_losses():
    write_trial(1, curves={"actor_loss": [1], "reward_loss": [1], "episode_reward": [1]})
    write_trial(2, curves={"actor_loss": [2], "reward_loss": [2], "episode_reward": [2]})
    name, _, _ = ranked()
    assert name == "episode_reward"


def test_a_number_that_only_repeats_the_config_is_no_score():
    write_trial(1, result={"seed": 1, "gain": 0.9})
    write_trial(2, result={"seed": 2, "gain": 0.1})
    name, _, _ = ranked()
    assert name == "gain"


def test_a_tie_has_no_best():
    write_trial(1, result={"acc": 0.5})
    write_trial(2, result={"acc": 0.5})
    _, _, text = ranked()
    assert text.startswith("A tie, with acc 0.5000: n=1; n=2.")
    assert "lead" not in text


def test_settings_that_tie_for_first_still_lead_the_rest():
    write_trial(1, result=0.1)
    write_trial(2, result=0.5)
    write_trial(3, result=0.5)
    _, _, text = ranked()
    assert "n=2; n=3." in text
    assert "lead over n=1" in text


@pytest.mark.parametrize(
    ("diverged", "sound"),
    [
        (NAN, 0.5),
        ({"loss": NAN, "epochs": 3}, {"loss": 0.5, "epochs": 9}),
        ({"loss": math.inf}, {"loss": 0.5}),
        ({"loss": NAN, "epochs": 3}, {"acc": 0.5, "loss": 0.5, "epochs": 3}),
    ],
)
def test_a_trial_that_diverged_ranks_last(diverged, sound):
    write_trial(1, result=diverged)
    write_trial(2, result=sound)
    (ranking,) = rankings()
    diverged_run_ids = [setting.diverged for setting in ranking]
    assert diverged_run_ids == [[], [1]]  # none in the first setting, run 1 in the second
    last_row = ranking_table(ranking).splitlines()[-1]
    assert last_row.split() == ["-", "1", "diverged", "[1]"]  # rank, n, score and runs


def test_a_setting_that_diverged_on_one_seed_ranks_after_a_sound_one():
    write_trial(1, n=1, curves={"loss": [10, NAN]})
    write_trial(2, n=2, curves={"loss": [10, 0.1]})
    write_trial(3, n=2, curves={"loss": [10, NAN]})
    write_trial(4, n=3, curves={"loss": [10, 9.0]})
    _, order, text = ranked("loss")
    assert order == [3, 2, 1]
    assert "with no score on others, so not ranked: n=2." in text


@pytest.mark.parametrize(("metric", "best_n"), [("result:desc", 2), ("result:asc", 1)])
def test_the_interval_of_a_lead_has_the_sign_of_the_lead(metric, best_n):
    write_trial(1, n=1, result=1)
    write_trial(2, n=1, result=2)
    write_trial(3, n=2, result=11)
    write_trial(4, n=2, result=12)
    _, order, text = ranked(metric)
    assert order[0] == best_n
    # The means are 11.5 and 1.5. For their difference, SciPy gives the interval 6.96 to 13.04.
    assert "10 in result (95% interval 7 to 13)" in text


def test_the_conclusion_notes_a_winner_that_diverged_after_its_best_step():
    write_trial(1, curves={"loss": [1, NAN]})
    write_trial(2, curves={"loss": [2, 2]})
    _, order, text = ranked("loss:min")
    assert order == [1, 2]
    assert "After the step that is scored, run 1 diverged." in text


def test_runs_with_different_metrics_get_separate_rankings():
    write_trial(1, result={"acc": 0.5})
    write_trial(2, result={"mse": 3.0})
    assert [ranking[0].score.name for ranking in rankings()] == ["acc", "mse"]


@pytest.mark.parametrize(
    ("metric", "flatters"),
    [
        ("loss:min", True),
        ("loss:max", False),  # the worst step
        ("loss", False),  # the last step
        ("acc@loss:min", False),  # acc at the step where another curve is best
    ],
)
def test_scoring_by_a_curves_best_step_is_flagged_as_optimistic(metric, flatters):
    write_trial(1, curves={"loss": [1, 2], "acc": [1, 2]})
    write_trial(2, curves={"loss": [3, 4], "acc": [3, 4]})
    _, _, text = ranked(metric)
    assert ("flatters" in text) == flatters


@pytest.mark.parametrize(
    ("metric", "advice"),
    # The advice prints TEST and VALID as placeholders for the name of a curve.
    [("val_acc:max", "TEST@val_acc:max"), ("test_acc:max", "test_acc@VALID:max")],
)
def test_the_advice_never_chooses_the_step_on_the_test_set(metric, advice):
    write_trial(1, curves={"val_acc": [1, 2], "test_acc": [1, 2]})
    _, _, text = ranked(metric)
    assert advice in text


# Through the command


def test_a_script_that_only_logs_gets_a_ranking_a_t_test_and_a_corrected_score(cli):
    write_training(LOOP)
    (conclusion,) = swept(cli, "train.py n=1,3 seed=1,2 --metric val_loss")["conclusions"]
    assert conclusion["best"] == {"n": 3}
    assert conclusion["assumed"] == ["direction"]
    assert conclusion["comparisons"][0]["test"] == "welch"
    assert conclusion["corrected"]["unit"] == "seeds"

    # The same trials, ranked by the mean of their last two losses, with the highest first.
    again = swept(cli, "train.py n=1,3 seed=1,2 --metric val_loss:last2:desc")
    assert again["new"] == 0
    assert again["conclusions"][0]["best"] == {"n": 1}


def test_a_misspelt_metric_stops_the_sweep_at_the_first_trial(cli):
    write_training(LOOP)
    line = "sweep train.py n=1,2,3,4 --workers 1 --metric vall_loss:min"
    assert cli(line).is_refusal("stopped at run 1", "Choose from: val_loss")
    assert cli(line).is_refusal("stopped at run 1")
    assert not Path("runs/3").exists()  # neither attempt went through the four trials


def test_a_later_trial_without_the_score_has_failed(cli):
    write_training("_run.log_scalar('a' if n == 1 else 'b', 1)")
    (failed,) = cli("sweep train.py n=1,2 --workers 1 --metric a --json").json["failed"]
    assert failed["error"] == "it has no score a, only b"


def test_a_sweep_says_which_trials_diverged(cli):
    write_training("return float('nan') if n == 1 else 0.5")
    done = cli("sweep train.py n=1,2 --workers 1 --metric result:asc")
    assert "Best: n=2" in done.out
    assert "Diverged: result is NaN or infinite in run 1" in done.out


def test_a_sweep_file_can_set_the_metric_and_is_warned_that_a_nested_list_is_not_swept(cli):
    write_training("return {'a': n, 'b': -n}", opt={"name": "sgd", "lr": 1})
    text = "experiment: train.py\nmetric: b\nparameters: {n: [1, 2], opt: {name: [sgd, adam]}}"
    write("sweep.yaml", text)
    done = cli("sweep sweep.yaml --trust")
    assert "Best: n=1, with b" in done.out
    assert 'dotted key, as in `opt.name: ["sgd", "adam"]`' in done.err
