"""Stock Sacred scripts, unchanged: rerun, sweep, claims, and what their records keep."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import cluster, edit_json, read_json, run_script, run_stock_example

HEAD = (
    "import os, sys\nfrom sacred import Experiment\nex = Experiment('mine', save_git_info=False)\n"
)
CLAIM = {
    "source": "me",
    "claim": "it",
    "path": "result",
    "published": 2.0,
    "tolerance": 0,
    "reason": "Sums.",
}


def script(body, config="n = 1", name="mine.py", head=""):
    """Importing it leaves the file `ran`."""
    mark = f"open({str(Path('ran').absolute())!r}, 'w').close()\n"
    main = f"@ex.config\ndef config():\n    {config}\n@ex.automain\ndef main(n, _run, _config):\n    {body}\n"
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(HEAD + mark + head + main)
    return name


def test_a_stock_run_is_listed_rerun_and_swept(cli):
    run_stock_example()
    (listed,) = cli("list --json optimiser.lr=0.1 mse<1").json
    assert listed["scores"] == read_json("runs/1/run.json")["result"] | {"rows": 506}
    assert (
        "mse" in cli("list").out
        and "slope" in cli("list --csv").out
        and "optimiser.lr" in cli("show 1").out
    )
    assert "Identical" in cli("rerun 1 --script code/train.py").out
    assert cli("rerun 2 --trust").status == 0 and len(cli("list --json").json) == 3

    line = "sweep code/train.py dataset.path=table.csv optimiser.lr=0.001,0.1 seed=7 --json"
    best, worst = cli(line).json["ranking"]
    assert (best["parameters"], best["result_name"]) == ({"optimiser.lr": 0.1}, "mse")
    assert best["mean"] == listed["scores"]["mse"] < worst["mean"]
    again = cli(line, "--metric", "mse:desc").json
    assert again["new"] == 0 and again["ranking"][0]["runs"] == worst["runs"]
    assert "no score nope" in cli(line, "--metric", "nope").json["failed"][0]["error"]
    for sort, first in (("mse", best), ("mse:desc", worst), ("optimiser.lr", worst)):
        assert [cli("list --sweep last --json --sort", sort).json[0]["id"]] == first["runs"]
    assert cli("report --sweep last").status == 0
    assert cli("sweep code/train.py clap=1,2").is_refusal("clip")
    assert "optimiser.rl is new" in cli("sweep code/train.py optimiser.rl=1").err


def test_rerun_names_the_cause(cli):
    run_stock_example()
    Path("moved").mkdir()
    shutil.move("table.csv", "moved")
    assert cli("rerun 1 --trust").status == 1
    assert cli("rerun 1 --trust --data moved").status == 0
    source = Path("code/dataset.py")
    source.write_text(source.read_text().replace("std(axis=0)", "std(axis=0, ddof=1)"))
    done = cli("rerun 1 --trust --data moved/table.csv")
    assert done.status == 1 and "result.mse" in done.out and "source files: dataset.py" in done.out
    assert "source files: dataset.py" in cli("compare 3 last").out
    shutil.rmtree("code")
    assert cli("rerun 1 --trust --data moved").status == 0  # from the stored sources
    edit_json("runs/1/info.json", lambda info: info.update(rows=507))
    assert "info.rows" in cli("rerun 1 --trust --data moved").out


def test_no_code_runs_without_trust_or_its_name(cli):
    assert run_script(script("return n + 1.0"), "-F", "runs").status == 0
    Path("ran").unlink()
    Path("claims.json").write_text(json.dumps({"claims": [CLAIM | {"experiment": "mine.py"}]}))
    Path("plan.json").write_text(json.dumps({"experiment": "mine.py", "parameters": {"n": [1]}}))
    for line in ("list", "show 1", "report", "export 1 -o b.zip"):
        assert cli(line).status == 0
    lines = ["rerun 1", "verify b.zip", "reproduce --claims claims.json", "sweep plan.json"]
    for line in [
        *lines,
        "sweep plan.json --script other.py",
        "reproduce --claims claims.json --script other.py",
    ]:
        assert cli(line).is_refusal("mine.py", "--trust")
    assert not Path("ran").exists()
    for line in [*(f"{line} --trust" for line in lines), "sweep plan.json --script mine.py"]:
        assert cli(line).status == 0
        Path("ran").unlink()


@pytest.mark.parametrize("package", ["sacred", "experiments.tracking"])
def test_a_script_with_the_name_of_ours_is_not_ours(cli, package):
    main = "@ex.automain\ndef main():\n    return 3.5\n"
    options = ", save_git_info=False" * (package == "sacred")
    head = f"from {package} import Experiment\nex = Experiment('boston_regression'{options})\n"
    Path("boston_regression.py").write_text(head + main)
    assert run_script("boston_regression.py", "-F", "runs").status == 0
    assert cli("rerun 1").is_refusal("boston_regression.py")
    assert cli("rerun 1 --trust").status == 0 and read_json("runs/2/run.json")["result"] == 3.5


def test_each_trial_leaves_one_record_whatever_the_script_does(cli):
    observer = "from sacred.observers import FileStorageObserver\nex.observers.append(FileStorageObserver('runs'))\n"
    script("return [lambda: 5.0, lambda: sys.exit(3), os.abort, lambda: 1 / 0][n]()", head=observer)
    done = cli("sweep mine.py n=0,1,2,3 --json")
    errors = {failure["parameters"]["n"]: failure["error"] for failure in done.json["failed"]}
    assert done.status == 1 and errors.keys() == {1, 2, 3} and len(cli("list --json").json) == 4
    assert "SystemExit" in errors[1] and "crashed" in errors[2] and "ZeroDivisionError" in errors[3]
    assert cli("sweep", script("pass", head="import no_such\n"), "n=1,2").is_refusal(
        "line 5", "no_such"
    )
    assert cli("sweep", script("pass", head="sys.exit(0)\n"), "n=1,2").is_refusal("SystemExit")
    assert cli("sweep absent.py n=1,2").is_refusal("absent.py")


def test_a_script_travels_to_a_dask_cluster_with_its_modules_and_data(cli, spawn):
    run_stock_example()
    address, _ = cluster(spawn, ["one"])
    source = Path("code/dataset.py")
    no_shared_disk = f"import os\nassert not (os.getenv('ON_WORKER') and __file__ == {str(source.absolute())!r})\n"
    source.write_text(source.read_text() + no_shared_disk)
    done = cli(
        f"sweep code/train.py dataset.path=table.csv optimiser.lr=0.01,0.1 seed=7 --json --scheduler {address}"
    )
    assert done.json["ranking"][0]["mean"] == read_json("runs/1/run.json")["result"]["mse"]
    assert len(cli("list --json").json) == 3 and cli("rerun 3 --trust").status == 0


def test_named_configs_that_give_different_functions_are_different_trials(cli):
    head = "".join(
        f"@ex.named_config\ndef {name}():\n    f = lambda: {n}\n"
        for name, n in (("a", 1.0), ("b", 2.0))
    )
    script("return _config['f']()", "n = 1; f = None", head=head)
    assert [row["mean"] for row in cli("sweep mine.py a,b --json").json["ranking"]] == [2, 1]


def test_records_keep_what_scripts_give_them(cli):
    body = "_run.info.update(format=2, table=pd.DataFrame({'a': range(100)})); return float(_config['most'] > 1e308)"
    assert (
        cli(
            "sweep", script(body, "n = 1; most = float('inf')", head="import pandas as pd\n"), "n=1"
        ).status
        == 0
    )
    info = read_json("runs/1/info.json")
    assert info["format"] == 2 and info["table"]["data"] == [[i] for i in range(100)]
    assert read_json("runs/1/config.json")["most"] > sys.float_info.max
    assert cli("list --json").json[0]["result"] == 1 and cli("rerun 1 --trust").status == 0


def test_claims_about_a_script(cli):
    script(
        "return n + _config['seed'] + float(open(_config['table']).read())",
        "n = 1; table = ''",
        "paper/mine.py",
    )
    Path("paper/t.txt").write_text("0.5")
    claim = CLAIM | {
        "experiment": "mine.py",
        "config": {"table": "t.txt"},
        "seeds": [10, 20],
        "published": 16.5,
    }
    Path("paper/claims.json").write_text(
        json.dumps({"claims": [claim, claim | {"published": 17.0, "tolerance": 2}]})
    )
    line = "reproduce --claims paper/claims.json --trust"
    assert [each["verdict"] for each in cli(line, "--json").json] == ["exact", "within"]
    Path("paper/t.txt").write_text("0.75")
    done = cli(line)
    assert (
        done.status == 1
        and "tolerance" in done.out
        and "0.25 off" in done.out
        and "data: t.txt" in done.out
    )
