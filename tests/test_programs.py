"""Running a user's program by its own command, in the many ways that real programs are written.

A "plain run" is one that the user starts directly with Python, without our command line.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import program, read_json, run_script
from project_files import (
    PYTHON,
    footprint_of,
    means_by,
    put_first_on_python_path,
    replace_in_script,
    run_command,
    swept,
    write,
    write_training,
)
from warm_processes import trials_started_by

from mlcore import seeding

CONFIG_UNDER_MAIN = """
    from sacred import Experiment
    ex = Experiment("late", save_git_info=False)

    @ex.main
    def main(lr):
        return lr * SCALE

    if __name__ == "__main__":
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", type=float, default=0.1)
        parser.add_argument("--scale", type=float, default=2)
        args = parser.parse_args()
        SCALE = args.scale
        ex.add_config(lr=0.0)
        ex.run(config_updates={"lr": args.lr}, options={"--file_storage": "runs"})
"""

WITH_AN_OPTION = """
    from sacred import Experiment, cli_option

    @cli_option("-z", "--scale")
    def scale(value, run):
        "Scale."
        run.info["scale"] = value

    ex = Experiment("option", additional_cli_options=[scale], save_git_info=False)

    @ex.automain
    def main(_run):
        return float(_run.info.get("scale", 1))
"""

NEVER_STARTED = """
    from sacred import Experiment
    ex = Experiment("idle", save_git_info=False)
    ex.add_config(n=1)

    @ex.main
    def main(n):
        return n
"""


def write_package():
    write("pkg/__init__.py", "")
    write("pkg/model.py", "VALUE = 3")
    write_training("return n * VALUE", head="from .model import VALUE", name="pkg/train.py")


def assert_bundle_verifies(cli, monkeypatch):
    """Export run 1 as a bundle, delete the scripts, and verify the bundle in another folder."""
    assert cli("export 1 -o paper.zip").status == 0
    for path in list(Path().rglob("*.py")):
        path.unlink()
    Path("reviewer").mkdir()
    monkeypatch.chdir("reviewer")
    (found,) = cli("verify ../paper.zip --trust --json").json
    assert found["verdict"] == "identical", found


def test_a_command_keeps_its_own_flags_and_gets_the_trials_values(cli):
    write("train.py", CONFIG_UNDER_MAIN)
    found = swept(cli, "lr=1,2 --", PYTHON, "train.py", "--lr", "7", "--scale", "10")
    assert means_by("lr", found) == {1: 10, 2: 20}  # the sweep's lr times the command's scale


def test_a_plain_run_made_with_argparse_is_repeated_through_its_main_block(cli):
    write("train.py", CONFIG_UNDER_MAIN)
    assert run_script("train.py", "--lr", "0.2").status == 0
    assert cli("rerun 1 --script train.py").status == 0


def test_a_plain_run_that_needs_its_flags_is_repeated_by_naming_its_command(cli):
    write("train.py", CONFIG_UNDER_MAIN)
    assert run_script("train.py", "--scale", "5").status == 0
    assert cli("rerun 1 --script train.py").status == 1  # without --scale, the result differs
    assert cli("rerun 1 --", PYTHON, "train.py", "--scale", "5").status == 0
    # The rerun just above is run 3, and has recorded its command.
    assert cli("rerun 3 --trust").status == 0


@pytest.mark.usefixtures("cold_trials")
def test_a_module_with_relative_imports_is_run_and_verified(cli, monkeypatch):
    write_package()
    assert run_command(cli, "-m", "pkg.train", "with", "n=2")["result"] == 6  # n * VALUE
    assert_bundle_verifies(cli, monkeypatch)


def test_a_plain_run_of_a_module_with_relative_imports_is_repeated_from_its_file(cli, monkeypatch):
    write_package()
    subprocess.run([PYTHON, "-m", "pkg.train", "-F", "runs"], check=True, capture_output=True)
    assert cli("rerun 1 --script pkg/train.py").status == 0
    assert_bundle_verifies(cli, monkeypatch)


def test_a_plain_run_whose_experiment_is_made_in_another_module_is_verified(cli, monkeypatch):
    write("settings.py", "from sacred import Experiment\nex = Experiment(save_git_info=False)")
    write("train.py", "from settings import ex\n@ex.automain\ndef main():\n    return 0.5")
    assert run_script("train.py", "-F", "runs").status == 0
    assert_bundle_verifies(cli, monkeypatch)


def test_a_scripts_own_option_is_kept(cli, monkeypatch):
    write("train.py", WITH_AN_OPTION)
    assert run_script("train.py", "-F", "runs", "-z", "3").status == 0
    assert cli("rerun 1 --script train.py").status == 0
    assert read_json("runs/2/run.json")["result"] == 3
    assert_bundle_verifies(cli, monkeypatch)


def test_a_script_that_never_starts_its_experiment_is_imported(cli):
    write("idle.py", NEVER_STARTED)
    done = cli("sweep idle.py n=4 --json")
    assert done.json["ranking"][0]["mean"] == 4
    assert "without its main block" in done.err
    assert cli("rerun 1 --script idle.py").status == 0


def test_a_launcher_is_followed_to_the_process_that_makes_the_run(cli):
    write_training("return n")
    # The first Python process makes no run, and the second makes one.
    launcher = f"""\
        #!/bin/sh
        "{PYTHON}" -c pass
        "{PYTHON}" train.py with n=5
    """
    write("go.sh", launcher).chmod(0o755)
    assert cli("run --json -- ./go.sh").json["result"] == 5
    assert str(Path("go.sh").absolute()) in footprint_of(1)["inputs"]


def test_a_command_that_makes_no_run_says_so(cli):
    done = cli("run --", PYTHON, "-c", "print('hello')")
    assert done.status == 1
    assert "made no Sacred run" in done.err
    assert "hello" in done.out


def test_a_command_that_makes_several_runs_is_stopped_and_says_so(cli):
    two_runs_and_a_file = """
    ex.run()
    ex.run()
    open('third', 'w')
"""
    write("loop.py", NEVER_STARTED + two_runs_and_a_file)
    done = cli("run --", PYTHON, "loop.py")
    assert done.status == 1
    assert "several Sacred runs" in done.err
    assert not Path("third").exists()  # the script was stopped before its last line


def test_an_unknown_program_is_refused(cli):
    assert cli("run -- no-such-program").is_refusal("no program no-such-program")
    assert cli("run").is_refusal("name a command")


def test_the_observer_is_a_file_observer_on_the_runs_real_folder(cli):
    body = """
        from sacred.observers import FileStorageObserver
        (observer,) = _run.observers
        assert isinstance(observer, FileStorageObserver)
        Path(observer.dir, "mine.txt").write_text(str(n))
        return _run._id
    """
    write_training(body)
    run_id_by_n = means_by("n", swept(cli, "train.py n=7,8"))  # each run's result is its id
    assert run_id_by_n == {7: 1, 8: 2}
    assert Path("runs/2/mine.txt").read_text() == "8"


def test_the_id_is_text_if_the_programs_own_observer_would_give_text(cli):
    write_training("return float(_run._id == '1')")
    # -F asks for Sacred's file observer, whose ids are strings.
    assert run_command(cli, "train.py", "-F", "elsewhere")["result"] == 1
    assert not Path("elsewhere").exists()


def test_an_artifact_may_be_named_like_a_file_of_the_record(cli):
    body = """
        _run.log_scalar("loss", 0.5)
        Path("metrics.json").write_text("mine")
        _run.add_artifact("metrics.json")
    """
    write_training(body)
    run_command(cli, "train.py")
    assert Path("runs/1/artifact_metrics.json").read_text() == "mine"
    assert read_json("runs/1/metrics.json")["loss"]["values"] == [0.5]


def test_sacred_reads_a_config_file_its_own_way(cli):
    write_training("return float(_config['augment'] is False)", augment=True)
    write("plain.yaml", "augment: no")
    assert swept(cli, "train.py plain.yaml")["ranking"][0]["mean"] == 1  # "no" was read as False


def test_the_word_no_means_false_for_a_boolean_key(cli):
    write_training("return float(bool(_config['augment']))", augment=True)
    assert means_by("augment", swept(cli, "train.py augment=yes,no")) == {"yes": 1, "no": 0}


def test_a_config_file_that_would_run_code_is_refused(cli):
    write_training("return n")
    marker_folder = str(Path.cwd() / "ran")
    pickled = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": [marker_folder]}]}
    write("evil.json", json.dumps({"n": pickled}))
    assert cli("sweep train.py evil.json").is_refusal("pickled")
    assert not Path("ran").exists()


def test_sacred_settings_changed_by_one_script_do_not_reach_the_next(cli):
    head = "from sacred import SETTINGS"
    body = "return float(SETTINGS.CONFIG.READ_ONLY_CONFIG)"
    write_training(body, f"{head}; SETTINGS.CONFIG.READ_ONLY_CONFIG = False", name="first.py")
    write_training(body, head, name="second.py")
    methods = {name: {"command": [PYTHON, f"{name}.py"]} for name in ("first", "second")}
    write("study.json", json.dumps({"tables": {"only": {}}, "methods": methods}))
    assert cli("study study.json").is_refusal("first.py", "--trust")
    found = cli("study study.json --trust --json --workers 1").json
    # The second script sees Sacred's default, which is True.
    assert found["means"] == {"only": {"first": 0, "second": 1}}


def test_sweep_and_claims_files_take_a_command_if_it_is_trusted(cli):
    write_training("return n + 1.0")
    command = [PYTHON, "train.py", "with", "n=2"]
    write("plan.json", json.dumps({"command": command, "parameters": {"seed": [1]}}))
    claim = {
        "source": "me",
        "claim": "it",
        "path": "result",
        "tolerance": 0,
        "reason": "Sums.",
        "command": command,
        "published": 3.0,  # n + 1.0
    }
    write("claims.json", json.dumps({"claims": [claim]}))
    for line in ("sweep plan.json", "reproduce --claims claims.json"):
        assert cli(line, "--script", "train.py").is_refusal("train.py with n=2", "--trust")
        assert cli(line, "--trust").status == 0


def test_a_sweep_uses_the_seed_that_its_command_sets(cli):
    write_training("return _config['seed']")
    found = swept(cli, "n=1 --", PYTHON, "train.py", "with", "seed=5")
    assert found["ranking"][0]["mean"] == 5


def test_a_text_seed_seeds_numpy_in_a_stock_script_as_mlcore_would(cli):
    write_training("import numpy; return numpy.random.random()")
    numpy_seed = seeding.integer("Seed", purpose="global")
    expected = np.random.RandomState(numpy_seed).random_sample()
    assert swept(cli, "train.py seed=Seed")["ranking"][0]["mean"] == expected


def test_the_output_filter_of_a_script_is_applied(cli):
    write_training("print('loud')")
    replace_in_script("@ex.automain", "ex.captured_out_filter = str.upper\n@ex.automain")
    run_command(cli, "train.py")
    assert "LOUD" in Path("runs/1/cout.txt").read_text()


@pytest.mark.usefixtures("cold_trials")
def test_the_users_sitecustomize_runs_as_well_as_ours(cli, monkeypatch):
    write("site/sitecustomize.py", "import os; os.environ['GREETING'] = '7'")
    put_first_on_python_path(monkeypatch, "site")
    write_training("return float(os.environ['GREETING'])")
    assert run_command(cli, "train.py")["result"] == 7


def test_a_warm_trial_leaves_the_same_record_as_a_new_process(cli):
    """To save time, most tests use "warm" trials: forks of a process that is already running."""
    write("model.py", "GAIN = 2")
    write("value.txt", "3")
    body = "print(n); Path('out.txt').touch(); return GAIN * float(open('value.txt').read())"
    write_training(body, head="from model import GAIN")
    run_command(cli, "train.py", "with", "seed=1")
    Path("out.txt").unlink()
    with trials_started_by(subprocess.Popen):
        run_command(cli, "train.py", "with", "seed=1")

    warm = read_json("runs/1/run.json")
    cold = read_json("runs/2/run.json")
    assert warm["result"] == cold["result"]
    assert warm["experiment"] == cold["experiment"]
    assert footprint_of(1) == footprint_of(2)


@pytest.mark.ci_only
def test_a_project_in_an_old_environment_of_its_own_is_swept_and_verified(cli, monkeypatch):
    # .ci/run puts this symlink next to the old environment's `python`.
    link = program("python-with-old-sacred")
    python = str(Path(link).resolve().with_name("python"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    write_training(
        "import numpy; _run.log_scalar('a', numpy.float32(1)); return numpy.random.rand()"
    )
    assert swept(cli, "n=1,2 --", python, "train.py")["new"] == 2
    assert swept(cli, "n=1,2 --", python, "train.py")["new"] == 0  # both runs are reused

    record = read_json("runs/1/run.json")
    pins = record["experiment"]["dependencies"]
    assert record["host"]["python_version"].startswith("3.9")
    assert "sacred==0.8.4" in pins
    assert any(pin.startswith("numpy==1.") for pin in pins)
    assert not any(pin.startswith(("numba", "mlcore")) for pin in pins)
    assert cli("rerun 1 --trust --json").json["changes"] == []
    assert_bundle_verifies(cli, monkeypatch)


@pytest.mark.parametrize("ending", ["os._exit(3)", "os.kill(os.getpid(), 9)"])
def test_a_killed_run_keeps_its_last_logged_point_and_its_output(cli, monkeypatch, ending):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write_training(f"_run.log_scalar('loss', 0.5); print('so far'); {ending}")
    done = cli("run --", PYTHON, "train.py")
    assert "crashed or was killed" in done.err
    assert read_json("runs/1/run.json")["status"] == "FAILED"
    assert read_json("runs/1/metrics.json")["loss"]["values"] == [0.5]
    assert "so far" in Path("runs/1/cout.txt").read_text()


def test_a_swept_mapping_keeps_the_commands_other_nested_values(cli):
    write_training("return _config['opt']['lr'] + _config['opt']['mom']", opt={"lr": 1, "mom": 0})
    mapping = 'opt={"lr": 3}'  # passed as its own argument, so that it is not split at the space
    found = swept(cli, "", mapping, "--", PYTHON, "train.py", "with", "opt.mom=9")
    assert found["ranking"][0]["mean"] == 3 + 9  # the sweep's lr and the command's mom


def test_a_script_whose_main_block_needs_an_argument_is_swept(cli):
    write_training("return n")
    script = Path("train.py")
    main_block = "\nif __name__ == '__main__':\n    ex.run(named_configs=[sys.argv[1]])\n"
    without_automain = script.read_text().replace("automain", "main")
    script.write_text(without_automain + main_block)
    assert means_by("n", swept(cli, "train.py n=1,2")) == {1: 1, 2: 2}


def test_a_command_that_fails_after_its_run_is_no_success(cli):
    write_training("return n")
    with open("train.py", "a") as script:
        script.write("sys.exit(3)\n")
    done = cli("run --", PYTHON, "train.py")
    assert done.status == 1
    assert "Run 1 completed, but then its command exited with 3" in done.err
