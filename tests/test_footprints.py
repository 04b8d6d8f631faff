"""A run's footprint, which is what it is seen to read and write, and how `rerun` uses that."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
from conftest import read_json, run_script
from project_files import (
    PYTHON,
    footprint_of,
    git,
    names,
    put_first_on_python_path,
    run_command,
    write,
    write_training,
)

from experiments.store import digests

# A script's body. It returns the number in its checkpoint, after saving a random number there if
# no earlier run has left a checkpoint.
RESUMES = """
    if not os.path.exists("state/last.json"):
        os.makedirs("state", exist_ok=True)
        json.dump(int.from_bytes(os.urandom(6), "big"), open("state/last.json", "w"))
    return json.load(open("state/last.json"))
"""


def test_the_footprint_has_the_code_and_files_that_were_really_used(cli, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "hunter2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    write("late.py", "")
    write("unused.py", "")
    write("data/1.txt", "5")
    write("data/unread.txt", "6")
    # The script's config has n=1, so it reads data/1.txt.
    body = """
        __import__("la" + "te")  # an import that the script's text does not show
        Path("out.txt").write_text(Path("data", f"{n}.txt").read_text())
        Path("out.txt").read_text()
    """
    write_training(body)
    footprint = run_command(cli, "train.py")["footprint"]
    assert footprint["command"] == [PYTHON, "train.py"]
    assert footprint["cwd"] == os.getcwd()
    assert footprint["interpreter"] == PYTHON
    assert names(footprint["modules"]) == ["late.py", "train.py"]
    assert footprint["inputs"] == {os.path.abspath("data/1.txt"): hashlib.md5(b"5").hexdigest()}
    assert names(footprint["written"]) == ["out.txt"]
    assert footprint["environment"]["CUDA_VISIBLE_DEVICES"] == "3"
    assert "hunter2" not in Path("runs/1/run.json").read_text()
    assert "Read: data/1.txt" in cli("show 1").out


def test_what_a_child_process_reads_is_seen_too(cli):
    write("value.txt", "5")
    write_training("subprocess.run([sys.executable, '-c', 'open(\"value.txt\")'], check=True)")
    footprint = run_command(cli, "train.py")["footprint"]
    assert names(footprint["inputs"]) == ["value.txt"]


def test_a_file_read_outside_python_counts_if_named_in_the_config_or_the_input_option(cli):
    for name in ("named.h5", "images/1.png", "declared.h5", "unknown.h5", "logs/old.txt"):
        write(name, "x")
    body = "os.system('cat *.h5 images/*; echo new > logs/new.txt')"
    # The config also names two folders that are no inputs: one for output, and the whole project.
    write_training(body, table="named.h5", folder="images", log_dir="logs", here=".")
    footprint = run_command(cli, "train.py", options="--input declared.h5")["footprint"]
    assert names(footprint["inputs"]) == ["declared.h5", "images", "named.h5"]
    assert names(footprint["written"]) == ["logs/new.txt"]


def test_an_input_that_does_not_exist_is_refused(cli):
    assert cli("run --input absent.h5 --", PYTHON, "train.py").is_refusal("absent.h5")


def test_a_file_that_the_run_wrote_outside_python_and_read_back_is_no_input(cli):
    write("best.ckpt", "stale")
    write_training("os.system('echo 1 > best.ckpt'); open('best.ckpt').read()", ckpt="best.ckpt")
    assert run_command(cli, "train.py")["footprint"]["inputs"] == {}


def test_an_input_that_the_run_changed_is_recorded_with_its_original_digest(cli):
    write("count.txt", "1")
    write_training("Path('count.txt').write_text(Path('count.txt').read_text() + '1')")
    inputs = run_command(cli, "train.py")["footprint"]["inputs"]
    assert list(inputs.values()) == [hashlib.md5(b"1").hexdigest()]


def test_no_password_of_the_command_reaches_the_record(cli):
    hide_api_key_from_sacred = "del sys.argv[1:3]"
    write_training("return n", head=hide_api_key_from_sacred)
    address = "mongodb://me:hunter2@127.0.0.1:1/db"
    run_command(cli, "train.py", "--api-key", "hunter2", "-m", address)
    assert "hunter2" not in Path("runs/1/run.json").read_text()
    assert cli("rerun 1 --trust").status == 0


def test_a_rerun_does_not_resume_from_the_runs_own_checkpoint(cli):
    write_training(RESUMES)
    run_command(cli, "train.py")
    checkpoint = Path("state/last.json").read_text()
    assert "result: was" in cli("rerun 1 --trust").out  # the rerun has drawn a new number
    assert Path("state/last.json").read_text() == checkpoint


def test_a_rerun_of_a_directly_started_script_does_not_resume_from_its_checkpoint(cli):
    write_training(RESUMES)
    assert run_script("train.py", "-F", "runs").status == 0
    assert "result: was" in cli("rerun 1 --trust").out  # the rerun has drawn a new number


def test_a_rerun_can_make_the_same_folder_as_the_original_run(cli):
    write_training("os.makedirs('out/deep'); Path('out/deep/a').write_text(''); return n")
    run_command(cli, "train.py")
    assert cli("rerun 1 --trust").status == 0


def test_an_input_that_another_run_wrote_is_traced_to_that_run(cli):
    write_training(RESUMES)
    run_command(cli, "train.py")
    done = cli("run --", PYTHON, "train.py")
    assert "state/last.json was read as an input; run 1 wrote it" in done.err
    writing_run_by_input = footprint_of(2)["made_by"]
    assert list(writing_run_by_input.values()) == [1]
    assert "it is the output of run 1" in cli("export 2").err


def test_rerun_names_the_file_and_the_module_that_changed(cli):
    write("model.py", "GAIN = 1")
    write("data/1.txt", "5")
    write_training("import model; return model.GAIN * float(open(f'data/{n}.txt').read())")
    run_command(cli, "train.py")
    write("model.py", "GAIN = 10")
    write("data/1.txt", "6")
    changes = cli("rerun 1 --trust --json").json["changes"]
    assert changes == ["data: 1.txt holds other bytes", "source files: model.py"]


def test_a_recorded_command_is_not_run_without_trust(cli):
    write_training("return n")
    run_command(cli, "train.py")
    assert cli("rerun 1").is_refusal("train.py", "--trust")


def test_a_project_that_is_gone_is_repeated_from_the_store(cli, monkeypatch, tmp_path):
    write("project/model.py", "GAIN = 3")
    write_training("import model; return model.GAIN", name="project/train.py")
    monkeypatch.chdir("project")
    run_command(cli, "train.py", options="-F ../runs")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("project")
    assert cli("rerun 1 --trust").status == 0


def test_a_large_file_is_hashed_once_per_sweep(cli, monkeypatch):
    Path("large.bin").write_bytes(bytes(5 * 2**20))
    write_training("open('large.bin', 'rb').read(1); return n")
    hashed = []
    file_digest = hashlib.file_digest

    def note_and_hash(file, digest):
        hashed.append(Path(file.name).name)
        return file_digest(file, digest)

    monkeypatch.setattr(hashlib, "file_digest", note_and_hash)
    assert cli("sweep train.py n=1,2,3").status == 0
    assert hashed.count("large.bin") == 1


@pytest.mark.parametrize("most_hashed_bytes", [0, 2**20], ids=["by sizes and times", "by contents"])
def test_a_folders_digest_follows_its_names_and_contents(monkeypatch, most_hashed_bytes):
    monkeypatch.setattr(digests, "MOST_HASHED_BYTES", most_hashed_bytes)
    digests_seen = set()
    for name, text in (("a/1", "x"), ("a/1", "xy"), ("a/b/2", "x")):
        write(name, text)
        digests_seen.add(digests.digest_of("a"))
    write("a/.hidden", "x")
    digests_seen.add(digests.digest_of("a"))
    assert len(digests_seen) == 3  # one for each write in the loop, and none for the hidden file


def dependencies_of(run_id):
    return read_json(f"runs/{run_id}/run.json")["experiment"]["dependencies"]


# A "pip target" is a folder that was filled by `pip install --target`.
def test_packages_in_a_pip_target_are_not_the_projects_code(cli, monkeypatch, tmp_path_factory):
    target = tmp_path_factory.mktemp("target")
    write(target / "helper.py", "")
    write(target / "helper-1.2.dist-info/top_level.txt", "helper")
    monkeypatch.setenv("PYTHONPATH", str(target))
    write_training("return n", head="import helper")
    run_command(cli, "train.py")
    assert names(footprint_of(1)["modules"]) == ["train.py"]
    assert "helper==1.2" in dependencies_of(1)


@pytest.mark.parametrize(
    ("place", "at_start", "after_import"),
    [
        ("site-packages/gpu", "sys.path.append(target)", ""),
        ("libraries", "sys.path.append(target + '/')", ""),
        ("libraries", "sys.path.append(target)", "sys.path.remove(target)"),
    ],
    ids=["within site-packages", "with a slash", "taken off the path"],
)
def test_the_version_of_a_package_in_any_pip_target_is_recorded(
    cli, monkeypatch, tmp_path_factory, place, at_start, after_import
):
    target = tmp_path_factory.mktemp("target") / place
    write(target / "helper.py", "")
    write(target / "helper-1.2.dist-info/top_level.txt", "helper")
    define_target = f"import sys\ntarget = {str(target)!r}"
    write("boot/sitecustomize.py", f"{define_target}\n{at_start}")
    put_first_on_python_path(monkeypatch, "boot")
    write_training("return n", head=f"{define_target}\nimport helper\n{after_import}")
    run_command(cli, "train.py")
    assert "helper==1.2" in dependencies_of(1)


@pytest.mark.usefixtures("cold_trials")
def test_packages_vendored_by_setuptools_are_not_dependencies(cli, monkeypatch):
    write_training("return n")
    run_command(cli, "train.py")
    # Importing pkg_resources puts the vendored packages on sys.path, before the script starts.
    write("boot/sitecustomize.py", "import pkg_resources")
    put_first_on_python_path(monkeypatch, "boot")
    run_command(cli, "train.py")
    assert dependencies_of(2) == dependencies_of(1)


def test_a_git_remotes_token_is_not_recorded(cli):
    write_training("return n")
    script = Path("train.py")
    script.write_text(script.read_text().replace("save_git_info=False", "save_git_info=True"))
    git("init -q")
    git("remote add origin https://me:token@example.org/project")
    git("add .")
    git("commit -qm start")
    run_command(cli, "train.py")
    repositories = read_json("runs/1/run.json")["experiment"]["repositories"]
    assert repositories[0]["url"] == "https://example.org/project"


def test_a_rerun_names_a_file_that_the_original_did_not_read(cli):
    write_training("return sum(float(open(name).read()) for name in glob.glob('*.txt'))")
    run_command(cli, "train.py")
    write("new.txt", "1")
    changes = cli("rerun 1 --trust --json").json["changes"]
    assert "new.txt" in changes[0]


def test_a_file_that_the_run_read_and_then_wrote_is_there_for_its_rerun(cli):
    write("d.txt", "5")
    write_training("text = open('d.txt').read(); Path('d.txt').write_text(text); return text")
    run_command(cli, "train.py")
    assert cli("rerun 1 --trust").status == 0


def test_an_outside_file_that_the_runs_shell_wrote_is_no_input(cli, monkeypatch, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("outside") / "scratch.txt"
    # A new temporary file outside the project never counts as an input. Point tempfile elsewhere,
    # so that scratch.txt is not taken for a temporary file.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("temporary")))
    body = f"""
        time.sleep(0.05)  # so that the file is clearly newer than the run's start
        os.system("echo 1 > {scratch}")
        open({str(scratch)!r}, "r+").close()
    """
    write_training(body)
    run_command(cli, "train.py")
    assert footprint_of(1)["inputs"] == {}
