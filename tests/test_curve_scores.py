"""A logged curve, or a summary of it such as `loss:min`, can be named wherever a score can."""

import json
import math
from pathlib import Path

import pytest
from conftest import run
from made_up_runs import listed_ids, write_curves, write_run
from made_up_scripts import CLAIM, write_script

from experiments import load_runs
from experiments.store.folders import FolderStore
from experiments.store.score import Score
from mlcore import InputError

NAN = math.nan


def record_with(info=None, **curves):
    """Write run 1 with this info and these curves, and return its record."""
    write_run(1, info=info)
    write_curves(1, **curves)
    return FolderStore("runs").read(1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", 3),
        ("loss:last", 3),
        ("loss:min", 1),
        ("loss:max", 5),
        ("loss:last2", 2),  # the mean of the last two values
        ("loss:last10", 2.5),  # the mean of all four
        ("acc@loss:min", 0.6),  # acc at the first step where loss is least
        ("acc@loss:max", 0.5),
        ("loss@acc:max", 1),
        ("loss:min:desc", 1),  # :desc only says that higher is better
        ("recall@10", 0.2),  # this @ is part of the curve's name
        ("recall@10:max", 0.3),
        ("acc@recall@10:max", 0.6),
    ],
)
def test_a_name_says_how_a_curve_becomes_one_number(name, value):
    curves = {"loss": [5, 1, 1, 3], "acc": [0.5, 0.6, 0.9, 0.7], "recall@10": [0.1, 0.3, 0.2]}
    assert record_with(**curves).score(Score.parse(name)) == value


@pytest.mark.parametrize(
    ("name", "lower_is_better"),
    [
        ("val_loss:max", True),
        ("acc:min", False),
        ("test_acc@val_loss:min", False),
        ("test_loss@val_acc:max", True),
        ("distance:min", True),  # the curve's name gives no clue, so :min decides
        ("test@valid:min", True),  # "test" gives no clue either, so :min decides
        ("test@valid:max", False),
        ("err@10:max", True),
        ("distance:last5", False),  # with no clue at all, higher is better
        ("val_loss:min:desc", False),  # :desc overrules the name
    ],
)
def test_the_direction_is_that_of_the_curve_that_gives_the_value(name, lower_is_better):
    assert Score.parse(name).lower_is_better == lower_is_better


@pytest.mark.parametrize("bad", [NAN, math.inf])
@pytest.mark.parametrize(
    ("name", "value"), [("loss", None), ("loss:last2", None), ("loss:min", 1), ("loss:max", 2)]
)
def test_a_curve_that_diverges_has_a_min_and_max_but_no_last_value(bad, name, value):
    record = record_with(loss=[2, 1, bad])
    assert record.has_score(Score(name))
    assert record.score(Score(name)) == value


def test_a_score_of_two_curves_uses_only_the_steps_that_both_have():
    record = record_with(valid=[5, 1, 3, 4, 2], test={0: 10, 2: 20, 4: 30})
    # Of the steps 0, 2 and 4, `valid` is least at step 4.
    assert record.score(Score("test@valid:min")) == 30


def test_a_final_score_logged_at_step_0_is_not_taken_for_a_curve(cli):
    record_with(valid=[5, 1, 3], test=[0.9])  # `test` has a single point, at step 0
    write_run(2)
    assert cli("compare 1 2 --metric test@valid:min").is_refusal("at the same steps")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("loss:mean", "after loss, write :min, :max or :lastN"),
        ("acc@loss", "after acc@loss, write :min or :max"),
        ("acc@loss:last3", "after acc@loss, write :min or :max"),
    ],
)
def test_the_refusal_of_a_wrong_ending_lists_the_valid_endings(cli, name, advice):
    record_with(loss=[2, 1], acc=[1, 2])
    assert cli(f"compare 1 1 --metric {name}").is_refusal(advice)


def test_a_score_in_info_wins_over_a_curve_of_the_same_name():
    record = record_with(info={"loss": 7}, loss=[2, 1])
    assert record.score(Score("loss")) == 7
    assert record.score(Score("loss:last")) == 1


def test_lists_in_info_are_curves_with_pymarls_steps():
    # PyMARL keeps the steps of a list NAME under NAME_T.
    numpy_two = {"py/object": "numpy.float64", "dtype": "float64", "value": 2.0}
    info = {"return_mean": [1.0, numpy_two], "return_mean_T": [100, 200], "names": ["a"]}
    assert record_with(info).curves() == {"return_mean": ([100, 200], [1.0, 2.0])}


@pytest.fixture
def three_runs():
    """Runs whose `val_loss` is [3, 2], [1, 4] and [5, NaN]. Each has two flat curves too."""
    for run_id, losses in enumerate([[3, 2], [1, 4], [5, NAN]], start=1):
        write_run(run_id, config={"lr": run_id})
        write_curves(run_id, epoch_time=[9, 9], lr_now=[1, 1], val_loss=losses)


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        (["--sort", "val_loss"], [1, 2, 3]),
        (["--sort", "val_loss:min"], [2, 1, 3]),
        (["--sort", "val_loss:min:desc"], [3, 1, 2]),
        (["val_loss:min<3"], [1, 2]),
        (["val_loss>3"], [2]),
    ],
)
def test_runs_are_sorted_and_filtered_by_curves(cli, three_runs, words, ids):
    assert listed_ids(cli, *words) == ids


def test_list_gives_last_values_by_default_with_the_most_interesting_curve_first(cli, three_runs):
    heading, row_of_run_1, *_ = [line.split() for line in cli("list").out.splitlines()]
    assert heading[-4:] == ["val_loss", "lr_now", "epoch_time", "lr"]
    *_, last_val_loss, _lr_now, _epoch_time, _lr = row_of_run_1
    assert last_val_loss == "2"


def test_list_gives_a_curve_beside_a_result(cli):
    write_run(1, result=0.5)
    write_curves(1, val_loss=[3, 2])
    *_, result, last_val_loss = cli("list").out.split()
    assert result == "0.5000"
    assert last_val_loss == "2"


def test_the_score_used_for_sorting_is_given_in_every_format(cli, three_runs):
    _heading, best_row, *_ = cli("list --sort val_loss:min").out.splitlines()
    *_, score, _lr = best_row.split()
    assert score == "1.0000"
    best_run = cli("list --sort val_loss:min --json").json[0]
    assert best_run["scores"]["val_loss:min"] == 1
    assert "val_loss:min" in cli("list --sort val_loss:min --csv").out


def test_runs_of_a_built_in_experiment_are_sorted_by_their_curves_too(cli):
    for epochs in (2, 9):
        run("linear_regression", epochs=epochs, seed=1)
    # Run 2 trains for longer, so it reaches the lower loss.
    assert listed_ids(cli, "--sort", "valid.loss:min") == [2, 1]


def test_show_gives_each_curves_last_value_even_if_it_is_nan(cli, three_runs):
    rows = [line.split() for line in cli("show 3").out.splitlines()]
    # The last, first, least and greatest values, and the number of points.
    assert ["val_loss", "nan", "5", "5", "5", "2"] in rows


def test_load_runs_gives_last_values_and_the_scores_asked_for(three_runs):
    runs = load_runs("runs", scores=["val_loss:min"])
    assert runs["val_loss"].tolist() == pytest.approx([2, 4, NAN], nan_ok=True)
    assert runs["val_loss:min"].tolist() == [2, 1, 5]


def test_load_runs_refuses_a_score_that_no_run_has(three_runs):
    with pytest.raises(InputError, match="did you mean 'val_loss'"):
        load_runs("runs", scores=["vall_loss:min"])


def test_load_runs_gives_whole_curves_as_a_long_table(three_runs):
    table = load_runs("runs", curves=True)
    assert len(table) == 3 * 3 * 2  # runs, curves and points
    losses_of_run_2 = table.loc[2].query("metric == 'val_loss'")
    # Each row has the metric, the step and the value.
    assert losses_of_run_2.to_numpy().tolist() == [["val_loss", 0, 1], ["val_loss", 1, 4]]


@pytest.mark.parametrize(("path", "verdict"), [("loss:min", "exact"), ("nope:min", "FAILED")])
def test_a_claim_may_name_a_score(cli, path, verdict):
    write_script("[_run.log_scalar('loss', loss) for loss in (3.0, 2.0, 4.0)]")
    claim = CLAIM | {"path": path}  # its published value is 2
    Path("claims.json").write_text(json.dumps({"claims": [claim]}))
    (found,) = cli("reproduce --claims claims.json --trust --json").json
    assert found["verdict"] == verdict
