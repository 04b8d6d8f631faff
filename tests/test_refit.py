"""Training and saving a sweep's winner."""

from pathlib import Path

import pytest
from conftest import in_a_shell, read_json
from table_runs import customer_table, printed_table

SWEEP = "sweep forest data=t.csv target=y drop=spend n_folds=2 n_trees=5 max_depth=1,6 --workers 1"
PLAIN_SCRIPT = """
from sacred import Experiment
ex = Experiment("plain", save_git_info=False)
ex.add_config(lr=0.1)

@ex.automain
def main(lr):
    return lr
"""
UNSAVABLE_SCRIPT = """
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from experiments.evaluation import TableExperiment, cross_validate
ex = TableExperiment()

@ex.automain
def main(_run):
    return cross_validate(_run, make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()))
"""


@pytest.fixture(autouse=True)
def table(empty_folder):
    customer_table().to_csv("t.csv", index=False)


def refits(done):
    """Return what a sweep's JSON says of the refit of each ranking's winner."""
    return [conclusion["refit"] for conclusion in done.json["conclusions"]]


@pytest.mark.usefixtures("unrendered")
def test_the_winner_becomes_an_ordinary_run_that_predict_takes(cli):
    done = cli(f"{SWEEP} seed=7,8 --refit")  # runs 1 to 4 are the trials
    assert done.status == 0
    assert "Run 5 has the saved model of max_depth=6 (seed 7)." in done.out
    predictions = printed_table(cli("predict last t.csv"))
    assert len(predictions) == 300  # one for each row of the table

    # Run 6 is the winning setting, typed by hand.
    cli("forest with data=t.csv target=y drop=spend n_folds=2 n_trees=5 max_depth=6 seed=7")
    assert read_json("runs/5/config.json") == read_json("runs/6/config.json")
    assert Path("runs/5/model.npz").read_bytes() == Path("runs/6/model.npz").read_bytes()
    assert len(cli("list --sweep last --json").json) == 4  # the trials, without the refit
    assert cli("rerun 5").status == 0


def test_the_printed_command_makes_the_same_run_in_a_shell(cli):
    Path("t.csv").rename("it's a, b.csv")
    Path("few folds.yaml").write_text("n_folds: 2\npictures: false")
    Path("sweep.yaml").write_text(
        "experiment: forest\n"
        "named_configs: [few folds.yaml]\n"
        "parameters:\n"
        "  data: it's a, b.csv\n"
        "  target: 'y'\n"
        "  drop: [[spend]]\n"
        "  class_weight: {'yes': 2, 'no': 1}\n"
        "  save_model: false\n"
        "  n_trees: [1, 5]\n"
        "  seed: my seed\n"
    )
    sweep = ["sweep sweep.yaml --workers 1", "-F", "my runs"]
    printed = cli(*sweep).out  # runs 1 and 2 are the trials
    [advice] = [line for line in printed.splitlines() if "add --refit" in line]
    _, _, command = advice.partition("or run: ")
    in_a_shell(command)  # makes run 3
    refit = refits(cli(*sweep, "--refit", "--json"))[0]
    assert refit["run"] == 4  # the sweep reused its two trials
    assert read_json("my runs/3/config.json") == read_json("my runs/4/config.json")
    assert Path("my runs/3/model.npz").exists()


def test_a_swept_named_config_is_refitted(cli):
    Path("stump.yaml").write_text("max_depth: 1")
    Path("deep.yaml").write_text("max_depth: 6")
    sweep = SWEEP.replace("max_depth=1,6", "stump.yaml,deep.yaml")
    [refit] = refits(cli(f"{sweep} pictures=False --refit --json"))
    assert "with deep.yaml " in refit["command"]
    assert read_json(f"runs/{refit['run']}/config.json")["max_depth"] == 6


def test_each_ranking_gets_its_own_refit(cli):
    sweep = f"{SWEEP} metric=accuracy,brier pictures=False --refit --json"
    found = refits(cli(sweep))
    configs = [read_json(f"runs/{refit['run']}/config.json") for refit in found]
    assert [config["metric"] for config in configs] == ["accuracy", "brier"]
    assert refits(cli(sweep)) == found  # a repeated sweep reuses both refits


def test_a_refit_is_reused_only_while_it_is_the_last_run_and_has_its_model(cli):
    sweep = f"{SWEEP} pictures=False --refit"
    cli(sweep)  # two trials, then the refit
    assert "Run 3 already has" in cli(sweep).out
    # The new seed adds two trials, runs 4 and 5, so run 3 is no longer the last run.
    assert "Run 6 has" in cli(f"{sweep} seed=0,1").out
    Path("runs/6/model.npz").unlink()
    assert "Run 7 has" in cli(f"{sweep} seed=0,1").out


def test_predict_says_how_to_get_a_trials_model(cli):
    refit = refits(cli(f"{SWEEP} --json"))[0]
    assert refit["run"] is None  # without --refit, only the two trials are run
    refusal = cli("predict last t.csv")
    assert refusal.is_refusal("--refit")
    _, _, command = refusal.err.partition("setting: ")
    in_a_shell(command)
    assert cli("predict last t.csv").status == 0
    config_of_last_trial = read_json("runs/2/config.json")
    assert read_json("runs/3/config.json") == config_of_last_trial | {"save_model": True}


def test_refitting_an_experiment_that_saves_no_model_is_refused_before_any_trial(cli):
    Path("plain.py").write_text(PLAIN_SCRIPT)
    assert cli("sweep plain.py lr=1,2 --refit").is_refusal("save_model")
    assert cli(f"{SWEEP} backend=sklearn --refit").is_refusal("backend=sklearn")
    assert not Path("runs/1").exists()


def test_an_experiment_that_saves_no_model_gets_no_advice_to_refit(cli):
    Path("plain.py").write_text(PLAIN_SCRIPT)
    assert "refit" not in cli("sweep plain.py lr=1,2").out
    assert refits(cli(f"{SWEEP} backend=sklearn --json")) == [None]


def test_the_sklearn_backend_can_be_refitted_if_the_model_is_linear(cli):
    sweep = "sweep boston_regression backend=sklearn drop=B,RM pictures=False --workers 1"
    assert cli(f"{sweep} --refit").status == 0
    assert Path("runs/3/model.npz").exists()


def test_a_refit_that_saves_no_model_says_why_and_fails(cli):
    Path("unsavable.py").write_text(UNSAVABLE_SCRIPT)
    done = cli("sweep unsavable.py data=t.csv target=y n_folds=2 pictures=False --refit --json")
    assert done.status == 1
    assert "lambda" in refits(done)[0]["error"]
