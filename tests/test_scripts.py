"""Stock Sacred scripts, unchanged: rerun, sweep, claims, and what their records keep."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import edit_json, read_json, run_script, run_stock_example
from made_up_runs import listed_ids
from made_up_scripts import CLAIM, write_script
from project_files import write

SWEEP = "sweep code/train.py dataset.path=table.csv optimiser.lr=0.001,0.1 seed=7"


@pytest.fixture
def stock_run():
    """Run code/train.py (copied from configs/stock) on table.csv. Return run 1's run.json."""
    run_stock_example()
    return read_json("runs/1/run.json")


def test_a_stock_runs_scores_come_from_its_result_info_and_curves(cli, stock_run):
    (listed,) = cli("list --json optimiser.lr=0.1 mse<1").json
    from_info = {"rows": 506}
    end_of_curve = {"loss": listed["scores"]["mse"]}  # the script logs its mse as "loss"
    assert listed["scores"] == stock_run["result"] | from_info | end_of_curve
    assert "mse" in cli("list").out
    assert "slope" in cli("list --csv").out
    assert "optimiser.lr" in cli("show 1").out


def test_a_stock_run_can_be_rerun_and_so_can_its_rerun(cli, stock_run):
    assert "Identical" in cli("rerun 1 --script code/train.py").out
    assert cli("rerun 2 --trust").status == 0
    assert listed_ids(cli) == [1, 2, 3]


def test_a_trial_gives_what_the_script_gives_by_itself(cli, stock_run):
    found = cli(SWEEP, "--json").json
    best, worst = found["ranking"]
    assert best["parameters"] == {"optimiser.lr": 0.1}
    assert best["result_name"] == "mse"
    assert best["mean"] == stock_run["result"]["mse"]
    assert best["mean"] < worst["mean"]
    conclusion = found["conclusions"][0]
    line_on_selection_bias = conclusion["lines"][2]
    assert "not corrected" in line_on_selection_bias
    assert cli("report --sweep last").status == 0


def test_a_sweep_is_ranked_anew_without_running_again(cli, stock_run):
    best, worst = cli(SWEEP, "--json").json["ranking"]
    backwards = cli(SWEEP, "--json", "--metric", "mse:desc").json
    assert backwards["new"] == 0
    assert backwards["ranking"][0]["runs"] == worst["runs"]
    assert listed_ids(cli, "--sweep", "last", "--sort", "mse") == best["runs"] + worst["runs"]
    ids_by_lr = listed_ids(cli, "--sweep", "last", "--sort", "optimiser.lr")
    assert ids_by_lr[:1] == worst["runs"]  # the worst trial has the lowest lr
    assert cli(SWEEP, "--metric", "nope").is_refusal("unknown score 'nope'")


def test_a_misspelt_key_is_refused(cli, stock_run):
    assert cli("sweep code/train.py clap=1,2").is_refusal("clip")  # the key that it suggests


def test_a_new_entry_of_a_mapping_gets_a_warning(cli, stock_run):
    assert "optimiser.rl is new" in cli("sweep code/train.py optimiser.rl=1").err


def test_rerun_follows_a_moved_file_if_told_where(cli, stock_run):
    Path("moved").mkdir()
    shutil.move("table.csv", "moved")
    assert cli("rerun 1 --trust").status == 1
    assert cli("rerun 1 --trust --data moved").status == 0
    assert cli("rerun 1 --trust --data moved/table.csv").status == 0


def test_rerun_and_compare_name_an_edited_source(cli, stock_run):
    source = Path("code/dataset.py")
    source.write_text(source.read_text().replace("std(axis=0)", "std(axis=0, ddof=1)"))
    done = cli("rerun 1 --trust")
    assert done.status == 1
    assert "result.mse" in done.out
    assert "source files: dataset.py" in done.out
    assert "source files: dataset.py" in cli("compare 1 2").out


def test_a_script_that_is_gone_runs_from_its_stored_copy(cli, stock_run):
    shutil.rmtree("code")
    assert cli("rerun 1 --trust").status == 0


def test_rerun_checks_the_numbers_in_info(cli, stock_run):
    edit_json("runs/1/info.json", lambda info: info.update(rows=507))
    assert "info.rows" in cli("rerun 1 --trust").out


def test_each_trial_leaves_one_record_whatever_the_script_does(cli):
    own_observer = (
        "import sacred; ex.observers.append(sacred.observers.FileStorageObserver('runs'))"
    )
    # The trial with n=0 returns a number. The other three each fail in their own way.
    endings = "[lambda: 5.0, lambda: sys.exit(3), os.abort, lambda: 1 / 0]"
    write_script(f"return {endings}[n]()", head=own_observer)
    done = cli("sweep mine.py n=0,1,2,3 --json")
    errors = {failure["parameters"]["n"]: failure["error"] for failure in done.json["failed"]}
    assert done.status == 1
    assert len(listed_ids(cli)) == 4
    assert errors.keys() == {1, 2, 3}
    assert "SystemExit" in errors[1]
    assert "crashed" in errors[2]
    assert "ZeroDivisionError" in errors[3]


@pytest.mark.parametrize(
    ("head", "causes"),
    [
        ("import no_such", ["line 5", "no_such"]),  # `write_script` puts the head on line 5
        ("sys.exit(0)", ["made no Sacred run"]),
    ],
)
def test_a_script_that_cannot_start_is_refused(cli, head, causes):
    write_script("pass", head=head)
    assert cli("sweep mine.py n=1,2").is_refusal(*causes)


def test_an_absent_script_is_refused(cli):
    assert cli("sweep absent.py n=1,2").is_refusal("absent.py")


def test_named_configs_that_give_different_functions_are_different_trials(cli):
    named_configs = [
        "@ex.named_config\ndef a():\n    f = lambda: 1.0",
        "@ex.named_config\ndef b():\n    f = lambda: 2.0",
    ]
    write_script("return _config['f']()", config="n = 1; f = None", head="\n".join(named_configs))
    ranking = cli("sweep mine.py a,b --json").json["ranking"]
    assert [row["mean"] for row in ranking] == [2, 1]


def test_a_record_keeps_the_dataframe_and_format_key_that_a_script_puts_in_info(cli):
    body = "_run.info.update(format=2, table=pd.DataFrame({'a': range(100)}))"
    write_script(body, head="import pandas as pd")
    assert cli("sweep mine.py n=1").status == 0
    info = read_json("runs/1/info.json")
    assert info["format"] == 2
    assert info["table"]["data"] == [[number] for number in range(100)]
    assert cli("rerun 1 --trust").status == 0


def test_infinity_in_a_config_is_kept(cli):
    write_script("return float(_config['most'] > 1e308)", config="n = 1; most = float('inf')")
    assert cli("sweep mine.py n=1").status == 0
    assert read_json("runs/1/config.json")["most"] > sys.float_info.max
    assert read_json("runs/1/run.json")["result"] == 1  # the script's comparison was true
    assert cli("rerun 1 --trust").status == 0


def test_a_claim_about_a_script_holds_until_its_data_changes(cli):
    body = "return n + _config['seed'] + float(open(_config['table']).read())"
    write_script(body, config="n = 1; table = ''", name="paper/mine.py")
    Path("paper/t.txt").write_text("0.5")
    # The result is 1 + seed + 0.5, and the seeds' mean is 15.
    exact = CLAIM | {"config": {"table": "t.txt"}, "seeds": [10, 20], "published": 16.5}
    rough = exact | {"published": 17.0, "tolerance": 2}
    Path("paper/claims.json").write_text(json.dumps({"claims": [exact, rough]}))
    line = "reproduce --claims paper/claims.json --trust"
    checked_claims = cli(line, "--json").json
    assert [claim["verdict"] for claim in checked_claims] == ["exact", "within"]

    Path("paper/t.txt").write_text("0.75")
    done = cli(line)
    assert done.status == 1
    for text in ("tolerance", "0.25 off", "data: t.txt"):
        assert text in done.out


def test_our_experiment_class_records_a_module_that_its_script_imports_indirectly():
    write("layers.py", "WIDTH = 3")
    write("model.py", "from layers import WIDTH")
    script = """
        from model import WIDTH
        from experiments.tracking import Experiment

        ex = Experiment()

        @ex.automain
        def main():
            return WIDTH
    """
    write("train.py", script)
    assert run_script("train.py").status == 0
    sources = dict(read_json("runs/1/run.json")["experiment"]["sources"])
    assert {"layers.py", "model.py"} <= sources.keys()
