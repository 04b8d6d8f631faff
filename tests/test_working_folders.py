"""Each trial has a working folder of its own, and cannot spoil the user's files.

That folder holds copies of the project's small files, and links to the rest. A write is called
"unseen" if it bypasses Python's file functions, as a shell command in `os.system` does.
"""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import read_json
from project_files import (
    PYTHON,
    footprint_of,
    means_by,
    names,
    replace_in_script,
    run_command,
    swept,
    write,
    write_training,
)

from experiments.execution import layout

TORCH_THAT_WRITES_UNSEEN = """
    import os, types
    cuda = types.SimpleNamespace(is_available=lambda: False)

    def manual_seed(seed):
        pass

    def save(obj, f):
        os.system(f"echo {obj} > {f}")
"""

WAIT_FOR_THE_OTHER_TRIAL = """
    def wait_for_the_other(n):
        meeting = Path(os.environ["MEETING"])
        (meeting / str(n)).touch()
        while len(os.listdir(meeting)) < 2:
            time.sleep(0.01)
"""


@pytest.fixture
def outside(tmp_path_factory):
    """A folder that is no part of the project."""
    return tmp_path_factory.mktemp("outside")


@pytest.fixture(params=["copied", "linked"])
def either_layout(request, monkeypatch):
    """Run the test twice: with the project's files copied, and with all of them linked."""
    if request.param == "linked":
        monkeypatch.setattr(layout, "MOST_BYTES_PER_COPY", 0)
        monkeypatch.setattr(layout, "MOST_ENTRIES", 0)


def test_parallel_trials_do_not_read_each_others_checkpoint(cli, outside, monkeypatch):
    monkeypatch.setenv("MEETING", str(outside))
    body = """
        Path("best.ckpt").write_text(str(n))
        wait_for_the_other(n)
        return float(Path("best.ckpt").read_text())
    """
    write_training(body, head=WAIT_FOR_THE_OTHER_TRIAL)
    found = swept(cli, "train.py n=1,9 --workers 2")
    assert means_by("n", found) == {1: 1, 9: 9}
    assert "Several trials wrote best.ckpt" in found["notes"][0]
    assert Path("runs/2/_files/best.ckpt").read_text() == "9"
    assert not Path("best.ckpt").exists()


def test_a_file_that_only_one_trial_wrote_appears_in_the_project_too(cli):
    write_training("os.makedirs('out', exist_ok=True); Path(f'out/{n}.txt').write_text('mine')")
    swept(cli, "train.py n=1,2")
    assert sorted(os.listdir("out")) == ["1.txt", "2.txt"]
    assert Path("runs/1/_files/out/1.txt").read_text() == "mine"
    assert not Path("runs/1/_work").exists()


def test_writes_made_from_python_do_not_reach_the_users_files(cli, either_layout):
    originals = {
        "emptied": "old",
        "data/appended": "old",
        "data/edited": "old",
        "data/removed": "old",
        "data/deep/replaced": "old",
        "tree/leaf": "old",
        "base.db": "",  # an empty file is a valid SQLite database
    }
    for name, text in originals.items():
        write(name, text)
    body = """
        import sqlite3
        open("emptied", "w").write("new")
        open("data/appended", "a").write("new")
        open("data/edited", "r+").write("n")
        os.remove("data/removed")
        Path("fresh").write_text("new")
        os.replace("fresh", "data/deep/replaced")
        shutil.rmtree("tree")
        os.mkdir("data/made")
        sqlite3.connect("base.db").execute("create table mine (a)")
        assert open("data/appended").read() == "oldnew"
        assert open("data/edited").read() == "nld"  # "n" overwrote the first letter of "old"
    """
    write_training(body)
    swept(cli, "train.py n=1,2")
    assert {name: Path(name).read_text() for name in originals} == originals
    assert not Path("data/made").exists()
    written = ["base.db", "data/appended", "data/deep/replaced", "data/edited", "emptied"]
    assert names(footprint_of(run_id=1)["written"]) == written


def test_torch_save_does_not_write_through_a_link(cli, monkeypatch):
    monkeypatch.setattr(layout, "MOST_BYTES_PER_COPY", 1000)
    write("best.pt", "old" * 1000)  # too large to copy, so it is linked
    write("torch.py", TORCH_THAT_WRITES_UNSEEN)
    write_training("torch.save(n, 'best.pt')", head="import torch")
    swept(cli, "train.py n=1,2")
    assert Path("best.pt").read_text() == "old" * 1000


def test_an_unseen_write_through_a_link_is_reported(cli, monkeypatch):
    monkeypatch.setattr(layout, "MOST_BYTES_PER_COPY", 1000)
    write("best.h5", "old" * 1000)  # too large to copy, so it is linked
    write_training("os.system(f'echo {n} > best.h5')")
    # 1 and 22 differ in length, so each write changes the file's size.
    (note,) = swept(cli, "train.py n=1,22 --workers 1")["notes"]
    assert "Several trials wrote best.h5 in place" in note


def test_trials_that_write_one_absolute_path_are_reported(cli, outside):
    write_training(f"Path('{outside}/best').write_text(str(n))")
    (note,) = swept(cli, "train.py n=1,2")["notes"]
    assert "may have read each other's" in note


def test_a_walk_finds_every_file_even_after_a_write(cli, either_layout):
    for name in ("data/cats/1.txt", "data/dogs/1.txt", "data/dogs/old/2.txt"):
        write(name, "x")
    body = """
        Path("data/index").write_text("")
        walked = [name for _, _, files in os.walk("data") for name in files]
        globbed = list(Path("data").rglob("*.txt"))
        return 10 * len(globbed) + len(walked)  # one digit for each count
    """
    write_training(body)
    n_globbed = 3
    n_walked = 4  # the three text files and data/index
    assert run_command(cli, "train.py")["result"] == 10 * n_globbed + n_walked


def test_a_path_beside_the_project_is_found(cli, monkeypatch):
    write("data/value.txt", "4")
    write_training("return float(open('../data/value.txt').read())", name="project/train.py")
    monkeypatch.chdir("project")
    assert run_command(cli, "train.py")["result"] == 4


def test_an_absolute_path_into_the_project_is_redirected_but_recorded_as_given(cli):
    out = str(Path("out.txt").absolute())
    write_training("Path(_config['out']).write_text(str(n))", out="")  # adds a config key, `out`
    swept(cli, f"train.py n=1,2 out={out}")
    assert not Path(out).exists()
    assert cli("show 1 --json").json["config"]["out"] == out


def test_a_file_that_the_user_changed_meanwhile_is_not_replaced(cli):
    notes = write("notes.txt", "old").absolute()
    body = f"""
        Path('notes.txt').write_text('run')
        os.system('echo user > {notes}')  # stands for the user, who edits the original
    """
    write_training(body)
    done = cli("run --", PYTHON, "train.py")
    assert "notes.txt changed after the run was launched" in done.err
    assert notes.read_text() == "user\n"
    assert Path("runs/1/_files/notes.txt").read_text() == "run"


def test_a_sweep_runs_the_code_as_it_was_at_its_start(cli):
    model = write("model.py", "GAIN = 1").absolute()
    body = f"""
        os.system('echo GAIN = -10 > {model}')  # stands for the user, who edits the original
        return n * GAIN
    """
    write_training(body, head="from model import GAIN")
    assert means_by("n", swept(cli, "train.py n=1,2 --workers 1")) == {1: 1, 2: 2}
    # The next sweep sees the edit, so it runs both trials again.
    assert swept(cli, "train.py n=1,2")["why_run"] == {"whose sources changed": 2}


def test_an_edit_to_code_outside_the_project_stops_the_sweep(cli, outside):
    library = write(outside / "library.py", "GAIN = 1")
    head = f"""
        sys.path.append('{outside}')
        from library import GAIN
    """
    body = f"""
        time.sleep(0.2)
        os.system('echo GAIN = -10 > {library}')
        return n
    """
    write_training(body, head)
    done = cli("sweep train.py n=1,2 --workers 1")
    assert done.status == 1
    assert "library.py was changed during the sweep" in done.err
    assert "Best" not in done.out


@pytest.mark.parametrize(
    ("moved", "old_checkpoint"), [("out/m.ckpt", "backup"), ("out", "backup/m.ckpt")]
)
def test_a_checkpoint_that_is_rotated_is_not_lost(cli, either_layout, moved, old_checkpoint):
    write("out/m.ckpt", "old")
    body = f"""
        os.rename({moved!r}, "backup")
        os.makedirs("out", exist_ok=True)
        Path("out/m.ckpt").write_text("new")
    """
    write_training(body)
    run_command(cli, "train.py")
    assert Path(old_checkpoint).read_text() == "old"
    assert Path("out/m.ckpt").read_text() == "new"


def test_a_symlink_in_the_project_points_into_the_trials_working_folder(cli, either_layout):
    write("out/m.txt", "77")
    Path("latest").symlink_to("out")
    body = """
        Path("latest/m.txt" if n == 1 else "out/m.txt").write_text(str(n))
        return float(Path("latest/m.txt").read_text())
    """
    write_training(body)
    assert means_by("n", swept(cli, "train.py n=1,2")) == {1: 1, 2: 2}
    assert Path("out/m.txt").read_text() == "77"
    assert Path("latest").readlink() == Path("out")


def test_truncating_a_file_does_not_reach_the_original(cli, either_layout):
    write("log.txt", "kept")
    write_training("os.truncate('log.txt', n); return n")
    swept(cli, "train.py n=1,2")
    assert Path("log.txt").read_text() == "kept"


def test_a_reused_runs_file_does_not_replace_an_edited_one(cli):
    write_training("Path('notes.txt').write_text('first'); return n")
    swept(cli, "train.py n=1")
    write("notes.txt", "edited")
    os.utime("notes.txt", (0, 0))  # so that the edit looks older than the run's file
    swept(cli, "train.py n=1")
    assert Path("notes.txt").read_text() == "edited"


def test_git_sees_the_project_and_not_the_links(cli):
    write(".gitignore", "runs")
    write_training("return subprocess.check_output(['git', 'status', '-s'], text=True)")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    subprocess.run(["git", *author, "commit", "-qm", "start"], check=True)
    run_command(cli, "train.py")
    git_status = read_json("runs/1/run.json")["result"]
    assert git_status == ""


def test_a_file_beside_the_project_is_found_even_in_a_crowded_folder(cli, monkeypatch):
    write("d.txt", "3")
    write_training("return float(open('../d.txt').read())", name="project/train.py")
    monkeypatch.setattr(layout, "MOST_ENTRIES_PER_FOLDER", 1)
    monkeypatch.chdir("project")
    assert means_by("n", swept(cli, "train.py n=1,2")) == {1: 3, 2: 3}


def test_the_programs_own_observer_knows_the_runs_folder(cli):
    head = "from sacred.observers import FileStorageObserver\nmine = FileStorageObserver('out')"
    write_training("Path(mine.dir, 'model.txt').write_text('')", head)
    replace_in_script("@ex.automain", "ex.observers.append(mine)\n@ex.automain")
    run_command(cli, "train.py")
    assert footprint_of(run_id=1)["written_in_run_folder"] == ["model.txt"]
