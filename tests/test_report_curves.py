"""The report of training runs, which have curves and seeds but no folds."""

import html
import re
from pathlib import Path

import pytest
from made_up_runs import in_sweep, write_curves, write_run

from experiments.views.report import curves

NAN = float("nan")


@pytest.fixture
def drawn(monkeypatch):
    """Each chart's lines, by the name of its curve. Nothing is drawn, to save time."""
    lines_by_name = {}

    def record_lines(lines, name, _x_label):
        lines_by_name[name] = lines
        return b""

    monkeypatch.setattr(curves, "bands_picture", record_lines)
    return lines_by_name


@pytest.fixture
def report(cli, drawn):
    """Writes a report, and returns its text."""

    def write(options=""):
        done = cli(f"report {options}")
        assert done.status == 0, done.err
        without_tags = re.sub(r"<[^>]*>", " ", Path("report.html").read_text())
        return " ".join(html.unescape(without_tags).split())

    return write


def train(val_loss, meta=None, **config):
    """Write the next run, whose one curve has these values."""
    earlier_runs = list(Path().glob("runs/*"))
    run_id = len(earlier_runs) + 1
    write_run(run_id, config=config, meta=meta)
    write_curves(run_id, val_loss=val_loss)


def train_two_settings(has_folder_per_run=False):
    """Write runs 1 to 6, three seeds of each setting. lr=1 ends lower, but lr=2 dips lower.

    The mean curves are [9, 4.7, 1.2] for lr=1, and [9, 0.7, 2.2] for lr=2.
    """
    for lr, middle, end in [(1, 4.5, 1), (2, 0.5, 2)]:
        for seed in (1, 2, 3):
            folder = f"logs/{lr}-{seed}" if has_folder_per_run else "logs"
            shift = seed / 10
            train([9, middle + shift, end + shift], lr=lr, seed=seed, folder=folder)


def labels(lines):
    return [line.label for line in lines]


def test_lines_are_labelled_by_what_sets_their_settings_apart(report, drawn):
    train_two_settings()
    report("--by lr,folder")
    assert labels(drawn["val_loss"]) == ["lr=1 (3 seeds)", "lr=2 (3 seeds)"]


def test_the_page_says_what_the_band_is(report):
    train_two_settings()
    assert "from the lowest seed to the highest" in report()


def test_the_footnote_names_only_the_test_that_was_made(report):
    train_two_settings()
    text = report()
    assert "tested by Welch's t-test" in text
    assert "Nadeau" not in text


def test_the_footnote_names_no_test_where_there_is_one_seed(report):
    train([1], lr=1, seed=1)
    train([2], lr=2, seed=1)
    assert "Leads are tested" not in report()


def test_the_metric_option_chooses_the_score(report):
    train_two_settings()
    assert "Best: lr=2, with val_loss:min 0.7000" in report("--metric val_loss:min")


def test_the_metric_option_replaces_a_sweeps_score(report):
    train([1, 5], meta=in_sweep("a"))
    assert "with val_loss:min 1.0000" in report("--metric val_loss:min")


def test_a_run_without_the_score_is_named(report):
    train([1])
    write_run(2, result=3)
    assert "There is no score val_loss (run 2)" in report("--metric val_loss")


@pytest.mark.parametrize(("option", "cause"), [("--metric loss", "score"), ("--by l", "key")])
def test_an_unknown_name_is_refused(cli, option, cause):
    train_two_settings()
    assert cli(f"report {option}").is_refusal(cause)


def test_a_log_folder_that_keeps_seeds_apart_is_pointed_out(report):
    train_two_settings(has_folder_per_run=True)
    assert "its own folder. If that does not matter, --by lr pools the seeds" in report()


def test_the_by_option_says_what_else_differs(report):
    train_two_settings(has_folder_per_run=True)
    assert "a setting's runs also differ in folder." in report("--by lr")


def test_a_repeat_in_another_log_folder_does_not_count_as_a_second_seed(report, drawn):
    train_two_settings(has_folder_per_run=True)
    train([9, 4.6, 1.1], lr=1, seed=1, folder="again")  # the curve of run 1
    assert "over 3 seeds each" in report("--by lr")
    assert drawn["val_loss"][0].band.n_seeds == 3


def test_the_by_option_names_the_runs_that_lack_its_key(report):
    train_two_settings()
    train([1], seed=1)
    assert "The config lacks lr (run 7)" in report("--by lr")


def test_a_diverged_setting_is_in_the_ranking_and_the_chart(report, drawn):
    train([2, 1], lr=1)
    train([2, NAN], lr=9)
    assert "- diverged 9 0 2" in report()  # rank, score, lr, number of scored seeds, run id
    assert labels(drawn["val_loss"])[-1] == "lr=9 (1 seed, diverged)"


def test_runs_that_all_diverged_still_show_their_curves(report, drawn):
    train([2, NAN])
    assert "These runs diverged" in report("--metric val_loss")
    assert list(drawn) == ["val_loss"]


def test_the_table_of_runs_gives_the_score_of_a_run_with_only_curves(report):
    train([2, 0.25])
    assert "1 mine completed 0.2500 val_loss" in report()  # id, experiment, status, score


def test_the_table_of_runs_gives_the_score_of_a_dict_result(report):
    write_run(1, result={"acc": 0.5})
    assert "1 mine completed 0.5000 acc" in report()  # id, experiment, status, score


def test_of_many_curves_the_scored_one_is_first_and_those_left_out_are_named(report, drawn):
    write_run(1)
    write_curves(1, **{f"m{number}": [1, 2] for number in range(12)})
    # Nine curves are drawn: m11, then m0 to m7.
    assert "Curves left out: m8, m9, m10." in report("--metric m11:max")
    assert next(iter(drawn)) == "m11"


def test_single_points_come_after_curves(report, drawn):
    write_run(1, result=1)
    write_curves(1, test_acc=[1], norm=[1, 2])
    report()
    assert list(drawn) == ["norm", "test_acc"]


def test_of_many_settings_the_best_are_drawn_and_the_page_says_so(report, drawn):
    for lr in range(8):
        train([9 - lr], lr=lr)  # the higher the lr, the lower the loss
    assert "Only the first 6 of 8 settings are drawn" in report()
    assert labels(drawn["val_loss"]) == [f"lr={lr} (1 seed)" for lr in (7, 6, 5, 4, 3, 2)]


def test_users_text_stays_text_in_charts_and_notes(cli):
    text = "--<i>$a^{"  # looks like an option, an HTML tag and a broken formula for matplotlib
    for run_id, value in [(1, text), (2, text + text)]:
        write_run(run_id, config={text: value, "seed": run_id})
        awkward_curves = {
            text: [run_id, 1e308, NAN, 1],
            f"{text}nan": [NAN],  # cannot be drawn, so a note names it
        }
        write_curves(run_id, **awkward_curves)
    assert cli("report").status == 0
    page = Path("report.html").read_text()
    assert "<i>" not in page
    assert html.escape(text) in page
