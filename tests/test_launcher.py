"""What all experiments share: configs, seeds, records and signals."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, finish, program, read_json, run, run_script, wait_for

from experiments.config.names import experiment_names
from experiments.config.values import parse_value
from experiments.tracking import Experiment
from experiments.tracking.catalog import load_experiment
from mlcore.errors import Failure

WAITING = ROOT / "tests" / "waiting_experiment.py"
QUICK = "boston_regression with pictures=False"


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ("n_trees=0", ["n_trees", "whole number from 1"]),
        ("n_trees=2.5", ["n_trees"]),
        ("n_trees=abc", ["n_trees"]),
        ("n_trees=true", ["n_trees"]),
        ("sample_size=2", ["sample_size", "at most 1"]),
        ("sample_size=1e999", ["sample_size"]),
        ("split_type=cube", ["split_type", "'all', 'sqrt', 'log2'"]),
        ("n_folds=1", ["n_folds"]),
        ("n_tres=5", ["n_tres", "did you mean 'n_trees'"]),
        ("balanced=1", ["balanced", "True or False"]),
        ("missing.yaml", ["missing.yaml"]),
        ("publishd", ["did you mean 'published'"]),
        ("backend=sklearn published", ["gini=unweighted"]),
        ("seed=1 --no-such-option", ["--no-such-option"]),
        ("seed=1 --capture=all", ["--capture"]),
        ("seed=1 --id=abc", ["--id"]),
        ("seed=1 -m a:b:c:d", ["HOST:PORT:DB"]),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, words, causes):
    assert cli(f"hr_forest with {words}").is_refusal(*causes)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1/4", 0.25),
        ("007", "007"),
        ("true", True),
        ("None", None),
        ("'12'", "12"),
        ("[B]", ["B"]),
        ("['a, b', car name, 3]", ["a, b", "car name", 3]),
        ("{0:1, <=50K: 2.5}", {"0": 1, "<=50K": 2.5}),
        ("__import__('os')", "__import__('os')"),
    ],
)
def test_values(text, value):
    assert repr(parse_value(text)) == repr(value)


@pytest.mark.parametrize(
    "seed", ["Seed", "007", "1.5", "-1", "2**32", "4294967296", "1" * 30, "sémente", "true"]
)
def test_any_seed_works_and_its_config_file_repeats_the_run(cli, seed):
    assert cli(f"hr_forest with pictures=False n_folds=2 seed={seed}").status == 0
    assert cli("hr_forest with runs/1/config.json").status == 0
    assert str(read_json("runs/1/config.json")["seed"]) == seed
    assert read_json("runs/1/info.json") == read_json("runs/2/info.json")


def test_an_unseeded_run_after_a_seeded_one_is_random():
    seeds = [run("boston_regression", **keys).config["seed"] for keys in [{"seed": 1}, {}] * 2]
    assert seeds[1] != seeds[3]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.json",
            '{"n_trees": {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": ["ran"]}]}}',
            "n_trees",
        ),
        ("a.yaml", "n_trees: !!python/object/apply:os.mkdir [ran]", "plain values"),
        ("a.pickle", "cos\nmkdir\n(S'ran'\ntR.", ".json"),
        ("a.yaml", "n_trees: 5\nn_trees: 6", "twice"),
        ("a.yaml", "n_trees: [5", "line 1"),
        ("a.json", "[1]", "keys and values"),
    ],
)
def test_config_files_are_plain_data(cli, name, text, cause):
    Path(name).write_text(text)
    assert cli(f"hr_forest with {name}").is_refusal(cause)
    assert not Path("ran").exists()


def test_later_configs_win_and_the_command_line_wins_over_all(cli):
    Path("a.yaml").write_bytes(
        b"\xef\xbb\xbfvoting: soft\r\nsample_size: 5e-2\r\nn_trees: 3\r\nseed: 007\r\n"
    )
    assert cli("hr_forest with n_trees=2 published a.yaml").status == 0
    config = read_json("runs/1/config.json")
    assert [config[k] for k in ("gini", "voting", "sample_size", "n_trees", "seed")] == [
        "unweighted",
        "soft",
        0.05,
        2,
        "007",
    ]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "configs").glob("*_*.*")), ids=lambda path: path.name
)
def test_the_example_files_run(cli, path):
    commands = {
        "hr": "hr_forest with",
        "linear": "linear_regression with",
        "sweep": "sweep",
        "claims": "reproduce --claims",
    }
    assert cli(commands[path.name.partition("_")[0]], path).status == 0
    assert read_json("runs/1/run.json")["status"] == "COMPLETED"


@pytest.mark.parametrize("name", experiment_names())
def test_print_config_explains_every_key_and_records_nothing(cli, name):
    lines = cli(f"{name} print_config").out.splitlines()[1:]
    assert len(lines) == len(load_experiment(name).rules) - 1 and all(
        "# " in line for line in lines
    )
    assert not Path("runs").exists()


def test_the_store_and_sacreds_options(cli, monkeypatch):
    monkeypatch.setenv("EXPERIMENTS_RUNS", "env")
    assert (
        cli(f"{QUICK} -F flag -c hello -n other --id 7 -b 0").status
        == cli(f"{QUICK} -q").status
        == 0
    )
    record = read_json("flag/7/run.json")
    assert (record["meta"]["comment"], record["experiment"]["name"]) == ("hello", "other")
    assert read_json("flag/7/info.json")["scores"] and cli("rerun 7 -F flag").status == 0
    assert read_json("env/1/run.json")["status"] == "QUEUED"
    assert cli(f"{QUICK} -u").status == 0 and not Path("env/2").exists()
    assert cli(f"{QUICK} -F flag --id 7").is_refusal("exists")
    assert cli(f"{QUICK} -F flag/7/run.json").is_refusal("cannot keep runs")


def test_records_are_plain_json_and_a_failed_run_keeps_its_output():
    ex = Experiment("odd")

    @ex.main
    def main(_run):
        _run.info["odd"] = {1: (np.float32(0.5), np.arange(2), np.nan, np.True_)}
        _run.log_scalar("loss", np.inf)
        print("last words")
        raise RuntimeError("on purpose")

    with pytest.raises(RuntimeError):
        ex.run()
    assert read_json("runs/1/info.json")["odd"] == {"1": [0.5, [0, 1], None, True]}
    assert read_json("runs/1/metrics.json")["loss"]["values"] == [None]
    assert read_json("runs/1/run.json")["status"] == "FAILED"
    assert Path("runs/1/cout.txt").read_text() == "last words\n"


def test_a_run_that_could_not_be_saved_is_not_completed():
    ex = Experiment("unsaved")

    @ex.main
    def main(_run):
        _run.add_artifact("no such file")

    with pytest.raises(Failure, match="could not be saved"):
        ex.run()
    assert read_json("runs/1/run.json")["status"] == "FAILED"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_fit_with_what_it_had(spawn, number):
    process = spawn("-m experiments.hr_forest with best n_folds=1000")
    while not process.stdout.readline().startswith("   2"):
        assert process.poll() is None
    process.send_signal(number)
    done = finish(process)
    assert done.status == 128 + number and "Traceback" not in done.err
    assert read_json("runs/1/run.json")["status"] == "INTERRUPTED"
    assert 2 <= len(read_json("runs/1/metrics.json")["fold.accuracy"]["values"]) < 100
    assert "\n   1 " in Path("runs/1/cout.txt").read_text()


def test_files_are_always_whole_and_a_killed_run_shows_as_dead(spawn, cli):
    process = spawn("", WAITING, "-b", "0.002")
    wait_for(Path("runs/1/run.json").exists)
    while len(read_json("runs/1/metrics.json").get("count", {"values": []})["values"]) < 30:
        assert read_json("runs/1/run.json")["status"] == "RUNNING"
    assert cli("list --json").json[0]["status"] == "RUNNING"
    process.kill()
    process.wait()
    assert cli("list --json").json[0]["status"] == "DEAD"


def test_git_with_no_commit_with_a_token_and_absent():
    def git(line):
        subprocess.run(
            [program("git"), "-c", "user.name=t", "-c", "user.email=t@example.org", *line.split()],
            check=True,
        )

    def repositories(run_id, **env):
        assert run_script("mine.py", **env).status == 0
        return read_json(f"runs/{run_id}/run.json")["experiment"]["repositories"]

    Path("mine.py").write_text(WAITING.read_text())
    Path("stop").touch()
    git("init -q")
    git("add mine.py")
    assert repositories(1) == []
    git("commit -qm first")
    git("remote add origin https://me:s3cret@example.org/mine.git")
    assert [(r["url"], r["dirty"]) for r in repositories(2)] == [
        ("https://example.org/mine.git", False)
    ]
    assert repositories(3, PATH="") == []


def test_progress_shows_on_a_terminal_and_stays_out_of_the_record(spawn):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    process = spawn(
        "-m experiments.hr_forest with n_trees=1000000",
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    while b"Fold 1 of 10" not in shown:
        shown += os.read(ours, 4096)
    process.terminate()
    process.wait()
    os.close(ours)
    assert "Fold 1 of 10" not in Path("runs/1/cout.txt").read_text()


@pytest.mark.parametrize("command", ["--help", "list"])
def test_quick_commands_import_nothing_heavy(spawn, command):
    run("boston_regression")
    done = finish(spawn(f"-X importtime -m experiments {command}"))
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert done.status == 0 and "json" in imported
    assert not imported & {"numba", "sklearn", "matplotlib", "sacred", "pandas"}
