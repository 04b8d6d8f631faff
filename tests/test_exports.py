"""What `export` packs of a user's program, what it leaves out, and what `verify` may open."""

import os
import shutil
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from conftest import ROOT, edit_json, run, run_script
from project_files import PYTHON, names, run_command, write, write_training

from experiments.checking import exporting
from experiments.config.secrets import keys_with_passwords

# A script body that returns the number in its checkpoint. If there is no checkpoint yet, it
# first writes one with a random number.
RESUMING_BODY = """
    if not os.path.exists(_config["ckpt"]):
        json.dump(int.from_bytes(os.urandom(6), "big"), open(_config["ckpt"], "w"))
    return json.load(open(_config["ckpt"]))
"""


def verification(cli, *words):
    """What `verify --json` reports for the only run in runs.zip."""
    (found,) = cli("verify runs.zip --json", *words).json
    return found


def packed_bytes():
    with zipfile.ZipFile("runs.zip") as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


@pytest.mark.usefixtures("cold_trials")
def test_a_project_in_a_src_layout_is_verified_with_the_original_gone(cli, monkeypatch, tmp_path):
    write("author/src/lib/model.py", "GAIN = 3")
    write("author/data/1.txt", "5")
    write("author/images/a.txt", "7")
    Path("author/out").mkdir()
    # A shell reads the images, so the script itself never opens them.
    body = """
        Path("out/log.txt").write_text("")
        unseen = subprocess.check_output(f"cat {_config['folder']}/*", shell=True)
        return GAIN * float(open(f"data/{n}.txt").read()) + float(unseen)
    """
    folder = os.path.abspath("author/images")
    write_training(body, head="from lib.model import GAIN", name="author/train.py", folder=folder)
    monkeypatch.chdir("author")
    with monkeypatch.context() as authors_shell:
        authors_shell.setenv("PYTHONPATH", os.path.abspath("src"))
        run_command(cli, "train.py")
    listed = cli("export -o ../runs.zip").out
    for name in ("train.py", "src/lib/model.py", "data/1.txt", "images/a.txt"):
        assert f"  {os.path.abspath(name)}\n" in listed

    monkeypatch.chdir(tmp_path)
    shutil.rmtree("author")
    assert verification(cli, "--trust")["verdict"] == "identical"


@pytest.mark.parametrize("is_observed", [True, False])
def test_a_runs_own_checkpoint_is_not_its_data(cli, is_observed):
    write_training(RESUMING_BODY, ckpt="state.json")
    if is_observed:  # the `run` command observes which files the script opens
        run_command(cli, "train.py")
    else:
        assert run_script("train.py", "-F", "runs").status == 0
    assert cli("export --json").json["data"] == []
    # Without its checkpoint, the script draws a new number.
    assert verification(cli, "--trust")["verdict"] == "DIFFERENT"


def test_export_warns_that_the_files_of_a_directly_started_script_were_not_observed(cli):
    write_training("return n")
    assert run_script("train.py", "-F", "runs").status == 0
    warning = cli("export").err
    assert "not observed" in warning
    assert "rerun 1 -- COMMAND" in warning
    assert cli("rerun 1 --", PYTHON, "train.py").status == 0
    assert cli("export 2").err == ""  # run 2 is the rerun, which was observed


def test_hidden_files_and_credentials_are_left_out(cli):
    secrets = {
        ".ssh/config": "hunter2",
        "service-account.json": "hunter2",
        "innocent.txt": "-----BEGIN RSA PRIVATE KEY----- hunter2",
        "credentials.py": "'hunter2'",
    }
    for name, text in secrets.items():
        write(name, text)
    write("tokens.txt", "a b c")  # no secret, despite its name
    files_to_read = [*secrets, "tokens.txt"]
    write_training(f"import credentials; [open(name).read() for name in {files_to_read}]")
    run_command(cli, "train.py")
    done = cli("export --json")
    assert names(done.json["left_out"]) == sorted(secrets)
    assert names(done.json["data"]) == ["tokens.txt"]
    assert done.err.count("is left out") == len(secrets)
    assert b"hunter2" not in packed_bytes()


def test_a_password_in_the_config_stops_the_export(cli):
    write_training("return n", db={"password": "hunter2"})
    run_command(cli, "train.py")
    done = cli("export")
    assert done.is_refusal("db.password")
    assert "hunter2" not in done.err
    assert not Path("runs.zip").exists()


@pytest.mark.parametrize(
    ("key", "value", "is_secret"),
    [
        ("wandb_api_key", "abc", True),
        ("hf_token", "abc", True),
        ("database", "postgresql://me:abc@host/db", True),
        ("password", "", False),
        ("pad_token", "<pad>", False),
        ("env.key", "CartPole-v1", False),
        ("url", "https://host:8080/a@b", False),
    ],
)
def test_what_counts_as_a_password(key, value, is_secret):
    assert bool(keys_with_passwords({key: value})) == is_secret


def test_a_store_without_copies_of_its_sources_is_exported(cli):
    write_training("return n")
    script = Path("train.py")
    with_observer = (
        "from sacred.observers import FileStorageObserver\n"
        "ex.observers.append(FileStorageObserver('runs', copy_sources=False))\n"
        "@ex.automain"
    )
    script.write_text(script.read_text().replace("@ex.automain", with_observer))
    assert run_script("train.py").status == 0
    assert "packed as it is now" in cli("export").err
    script.unlink()
    assert verification(cli, "--trust")["verdict"] == "identical"


def test_runs_are_exported_from_mongodb(cli, mongod):
    write("value.txt", "5")
    write_training("_run.log_scalar('a', 1); return float(open('value.txt').read())")
    run_command(cli, "train.py", options=f"-m {mongod.address}")
    shutil.rmtree("runs")
    exported = cli(f"export --json -m {mongod.address}").json
    assert names(exported["data"]) == ["value.txt"]
    Path("train.py").unlink()
    Path("value.txt").unlink()
    assert verification(cli, "--trust")["verdict"] == "identical"


def test_the_reviewer_can_name_the_interpreter(cli):
    write_training("return float(os.environ.get('MARK', 1))")
    run_command(cli, "train.py")
    cli("export")
    # This interpreter sets MARK, so the result shows that it was used.
    interpreter = write("other/python", f'#!/bin/sh\nMARK=2 exec "{PYTHON}" "$@"\n')
    interpreter.chmod(0o755)
    found = verification(cli, "--trust", "--python", "other/python")
    assert "now 2.0" in found["differences"][0]
    assert cli("verify runs.zip --trust --python absent").is_refusal("--python")


@pytest.mark.parametrize(
    "path_template",
    [
        pytest.param("{private}", id="absolute"),
        pytest.param("../" * 30 + "{private}", id="by way of the root"),
        pytest.param("private.csv", id="in the working folder"),
    ],
)
def test_without_trust_verify_opens_no_file_outside_the_bundle(cli, path_template):
    shutil.copy(ROOT / "experiments/tables/data/boston.csv", "houses.csv")
    run("forest", data="houses.csv", target="MEDV", n_trees=1, n_folds=2)
    cli("export")
    shutil.unpack_archive("runs.zip", "paper")
    private = write("private.csv", "hunter2,b\n1,2\n").absolute()
    outside_path = path_template.format(private=private)
    edit_json("paper/1/config.json", lambda config: config.update(data=outside_path))
    done = cli("verify paper")
    assert "there is no file" in done.out
    assert "hunter2" not in done.out + done.err


def test_verify_fails_a_rerun_that_reads_the_originals_checkpoint(cli, tmp_path_factory):
    checkpoint = str(tmp_path_factory.mktemp("outside") / "state.json")
    # The path is written into the script itself, so `verify` cannot redirect it.
    write_training(RESUMING_BODY.replace('_config["ckpt"]', repr(checkpoint)))
    run_command(cli, "train.py")
    cli("export")
    done = cli("verify runs.zip --trust")
    assert "FAILED" in done.out
    assert f"it read {checkpoint}, which run 1 wrote" in done.out
    assert f"read {checkpoint}, which is not from the bundle" in done.err


def test_data_found_by_an_environment_variable_is_bundled(cli, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    write(folder / "d.txt", "5")
    write_training("return float(Path(os.environ['DATA'], 'd.txt').read_text())")
    with monkeypatch.context() as authors_shell:
        authors_shell.setenv("DATA", str(folder))
        run_command(cli, "train.py")
    cli("export")
    shutil.rmtree(folder)
    assert verification(cli, "--trust")["verdict"] == "identical"


def test_export_warns_if_a_run_listed_a_folder_but_opened_only_some_of_its_files(cli):
    write("data/1.txt", "1")
    write("data/2.txt", "2")
    write_training("return [open(name).read() for name in sorted(glob.glob('data/*'))[:n]]")
    for n in (1, 2):  # run 1 opens one of the files, and run 2 both
        run_command(cli, "train.py", "with", f"n={n}")
    assert "opened only some" in cli("export 1 -o one.zip").err
    assert "opened only some" not in cli("export 2 -o two.zip").err


def test_secrets_in_artifacts_settings_and_the_command_are_left_out(cli):
    write("settings.yaml", "db:\n  password: in-the-settings")
    write("plain.yaml", "password: null\npad_token: x")
    body = """
        open("settings.yaml").read() + open("plain.yaml").read()
        Path("credentials.json").write_text(os.environ["MY_TOKEN"])
        ex.add_artifact("credentials.json")
    """
    write_training(body)
    assert cli("run -- env MY_TOKEN=in-the-command", PYTHON, "train.py").status == 0
    exported = cli("export --json").json
    assert names(exported["data"]) == ["plain.yaml"]
    assert exported["artifacts"] == []
    assert b"in-the-" not in packed_bytes()  # matches both in-the-settings and in-the-command
    # The record lacks the token too, so `rerun` says how to give the command again.
    assert "rerun 1 -- COMMAND" in cli("rerun 1 --trust").err


def test_a_password_in_a_list_is_found():
    assert keys_with_passwords({"dbs": [{"password": "x"}], "names": ["password"]}) == ["dbs"]


def test_verify_does_not_blame_the_code_when_a_rerun_fails_before_an_import(cli, monkeypatch):
    write("model.py", "")
    write_training("return n", head="os.environ['NEEDED']\nimport model")
    with monkeypatch.context() as authors_shell:
        authors_shell.setenv("NEEDED", "1")
        run_command(cli, "train.py")
    cli("export")
    # Without NEEDED, the script fails before it imports `model`. That `model` was never imported
    # must not be reported as a change in the code.
    found = verification(cli, "--trust")
    assert found["verdict"] == "FAILED"
    assert found["causes"] == []


def test_each_run_is_verified_with_its_own_version_of_the_code(cli):
    for body in ("return 1", "return 22", "return 1"):
        write_training(body)
        run_command(cli, "train.py")
    cli("export")
    verdicts = cli("verify runs.zip --json --trust").json
    assert [each["verdict"] for each in verdicts] == ["identical"] * 3


def test_the_files_that_runs_share_are_examined_once(cli, monkeypatch):
    write("table.txt", "5")
    write_training("return float(open('table.txt').read())")
    for _ in range(2):
        run_command(cli, "train.py")
    spy = Mock(wraps=exporting.looks_secret)
    monkeypatch.setattr(exporting, "looks_secret", spy)
    cli("export")
    examined = [call.args[0] for call in spy.call_args_list]
    assert sorted(examined) == ["table.txt", "train.py"]
