"""Sweeps as SLURM job arrays, on a real SLURM."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from conftest import CTRL_C_STATUS, finish, wait_for
from project_files import means_by, swept, write, write_training

from experiments.execution.slurm.options import SlurmOptions, seconds_in
from experiments.store.folders import FolderStore

# The body of the main function in train.py. It logs each start in a file outside the project, and
# then waits for as long as the file at $HOLD exists. The fixture `pause_file` creates that file.
TRIAL_BODY = """
    with open(os.environ["STARTS"], "a") as starts:
        starts.write(f"{n}\\n")
    _run.log_scalar("attempt", 1)
    try:
        while os.path.exists(os.environ["HOLD"]):
            time.sleep(0.05)
    except KeyboardInterrupt:
        pass
    return 10 * n
"""


@pytest.fixture(autouse=True)
def outside(tmp_path_factory, monkeypatch):
    """A folder outside the project, for the files that TRIAL_BODY uses. Writes train.py too."""
    folder = tmp_path_factory.mktemp("outside")
    monkeypatch.setenv("STARTS", str(folder / "starts"))
    monkeypatch.setenv("HOLD", str(folder / "hold"))
    write_training(TRIAL_BODY)
    return folder


@pytest.fixture
def pause_file(outside):
    """The file that keeps trials running until a test deletes it."""
    return write(outside / "hold", "")


@pytest.fixture
def submit(cli, slurm, monkeypatch):
    """A function that runs `sweep`, and presses Ctrl-C once the jobs are submitted."""

    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)

    def call(line):
        with monkeypatch.context() as patch:
            patch.setattr("experiments.sweeps.submitted.follow", interrupt)
            done = cli(f"sweep {line}")
        assert done.status == CTRL_C_STATUS, done.err
        return done

    return call


@pytest.fixture
def stand_in(slurm, outside, monkeypatch):
    """Replaces a SLURM command with a shell script. In the script, `real` runs the original."""

    def replace(name, text):
        real = f'real() {{ {slurm.shell_words(name)} "$@"; }}'
        script = write(outside / "bin" / name, f"#!/bin/sh\n{real}\n{text}\n")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
        return script

    return replace


def records():
    found, _ = FolderStore("runs").read_all()
    return found


def statuses():
    return [record.status for record in records()]


def starts():
    """Return the `n` of each trial that has started, once for each start."""
    path = Path(os.environ["STARTS"])
    if not path.exists():
        return []
    return sorted(int(n) for n in path.read_text().split())


def arrays():
    """Return the folders that the store keeps for submitted job arrays."""
    return list(Path("runs/_slurm").glob("experiments-*"))


def wait_for_empty_queue(slurm):
    wait_for(lambda: not slurm.queue())


def wait_for_a_trial_to_start():
    wait_for(lambda: len(starts()) > 0)


def release_and_wait(slurm):
    """Let the jobs that `--slurm hold` keeps in the queue run, and wait until all have ended."""
    slurm.call(f"scontrol release {','.join(slurm.queue())}")
    wait_for_empty_queue(slurm)


# Options


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gres=gpu:1,shard:2,time=4:00:00", ["--gres=gpu:1,shard:2", "--time=4:00:00"]),
        ("nodelist=a,b[1,2],exclusive", ["--nodelist=a,b[1,2]", "--exclusive"]),
        ("comment=$(touch x); a=b", ["--comment=$(touch x); a=b"]),
        ("", []),
    ],
)
def test_options_become_sbatchs_arguments(text, words):
    assert SlurmOptions.parse(text).words == words


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        pytest.param("90", 5400, id="minutes"),
        pytest.param("1:30", 90, id="minutes:seconds"),
        pytest.param("4:00:01", 14_401, id="hours:minutes:seconds"),
        pytest.param("1-2", 93_600, id="days-hours"),
        pytest.param("1-0:5", 86_700, id="days-hours:minutes"),
    ],
)
def test_a_time_is_read_as_sbatch_does(time, seconds):
    assert seconds_in(time) == seconds


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("array=1-5", "cannot set array"),
        ("out=log.txt", "cannot set output"),
        ("mem=1G,wait", "cannot set wait"),
        ("gpu", "KEY=VALUE"),
        ("p=gpu", "long options"),
        ("time=soon", "time must be"),
        ("time=5 --gpus 0", "gres=gpu:1"),
        ("time=5 --scheduler tcp://127.0.0.1:1", "either --slurm or --scheduler"),
    ],
)
def test_bad_options_are_refused(cli, options, cause):
    assert cli(f"sweep linear_regression --slurm {options}").is_refusal(cause)


def test_a_sweep_that_sbatch_refuses_leaves_nothing_behind(cli, slurm):
    assert cli("sweep train.py n=1,2 --slurm partition=nowhere").is_refusal("nowhere")
    assert records() == []
    assert arrays() == []


# Submitting and collecting


def test_a_killed_sweep_resumes_and_ranks_its_trials_as_a_local_sweep_does(cli, spawn, slurm):
    line = "linear_regression n_samples=50 epochs=20 lr=0.001,0.01,0.1"
    client = spawn(f"-m experiments sweep {line} --slurm time=5")
    assert "Submitted 3 trials" in client.stderr.readline()
    uids = [record.uid for record in records()]
    wait_for(lambda: "RUNNING" in statuses())
    client.kill()
    client.wait()
    on_slurm = swept(cli, f"{line} --slurm time=5")
    assert on_slurm["ranking"] == swept(cli, f"{line} --workers 1 -F local")["ranking"]
    assert on_slurm["why_run"] == {"submitted earlier": 3}
    assert statuses() == ["COMPLETED"] * 3
    assert [record.uid for record in records()] == uids
    assert arrays() == []


def test_a_study_runs_as_one_array(cli, slurm):
    study = """
        tasks: {small: {n: 1}, large: {n: 2}}
        methods: {mine: {experiment: train.py}}
        seeds: 1
    """
    write("study.yaml", study)
    done = cli("study study.yaml --trust --slurm time=5")
    assert "Submitted 2 trials" in done.err
    assert [record.result for record in records()] == [10, 20]


def test_queued_trials_are_neither_submitted_again_nor_run_locally(cli, slurm, submit):
    interrupted = submit("train.py n=1,2 --slurm hold")
    job_id, _task_number = slurm.queue()[0].split("_")
    assert f"scancel {job_id}" in interrupted.err
    assert cli("sweep train.py n=2,3").is_refusal("SLURM has 1 of these", f"scancel {job_id}")
    submit("train.py n=1,2,3 --slurm hold")
    assert statuses() == ["QUEUED"] * 3
    assert len(slurm.queue()) == 3
    assert cli("show 1").status == 0


def test_queued_trials_run_the_code_as_it_was_submitted(cli, slurm, submit):
    submit("train.py n=1,2 --slurm hold")
    write_training("return -n")
    release_and_wait(slurm)
    snapshots_left = list(Path("runs/_slurm").glob("*/project"))
    assert snapshots_left == []
    done = cli("sweep train.py n=1,2 --slurm hold --json")
    assert means_by("n", done.json) == {1: 10, 2: 20}
    assert "sources changed after they were submitted" in done.err
    assert means_by("n", swept(cli, "train.py n=1,2")) == {1: -1, 2: -2}


def test_a_change_to_code_outside_the_snapshot_is_noticed(cli, slurm, submit, outside, monkeypatch):
    """Editing early.py, imported before main, stops a trial. Editing late.py gives a warning."""
    monkeypatch.setenv("PYTHONPATH", str(outside))
    write(outside / "early.py", "")
    write(outside / "late.py", "")
    write_training("import late; return n")
    write_training("return n", head="import early", name="other.py")
    submit("train.py --slurm hold")
    submit("other.py --slurm hold")
    write(outside / "early.py", "edited = True")
    write(outside / "late.py", "edited = True")
    release_and_wait(slurm)
    done = cli("sweep train.py --slurm hold")
    assert "late.py, which changed after the run was submitted" in done.err
    assert statuses() == ["COMPLETED", "INTERRUPTED"]
    assert "early.py changed after it was submitted" in records()[1].failure


def test_a_built_in_experiment_is_not_run_on_a_table_that_has_changed(slurm, submit):
    rows = "".join(f"{x},{2 * x + x % 3}\n" for x in range(40))
    write("table.csv", f"x,y\n{rows}")
    submit("linear_model data=table.csv target=y --slurm hold")
    write("table.csv", f"x,y\n{rows}1,1\n")
    release_and_wait(slurm)
    assert "table.csv changed after it was submitted" in records()[0].failure


def test_a_trials_files_reach_the_project_only_when_it_is_first_collected(cli, slurm, submit):
    write_training("Path('model.txt').write_text('new'); return n")
    write("model.txt", "old")
    submit("train.py --slurm time=5")
    wait_for_empty_queue(slurm)
    assert Path("model.txt").read_text() == "old"
    swept(cli, "train.py --slurm time=5")
    assert Path("model.txt").read_text() == "new"
    write("model.txt", "edited")
    assert swept(cli, "train.py --slurm time=5")["reused"] == 1
    assert Path("model.txt").read_text() == "edited"


def test_a_large_sweep_is_split_into_arrays_that_keep_to_the_throttle(slurm, submit):
    submit("train.py n=1,2,3,4,5 --slurm hold --workers 1")
    # %K is an array's range of tasks, and %E is the job that the array waits for.
    listed = slurm.call("squeue --noheader --sort=i --format='%K %E'")
    first, second = listed.splitlines()
    # This SLURM allows four tasks in an array: 0-3. The throttle %1 runs them one at a time.
    assert first.startswith("0-3%1 ")
    assert "afterany" in second


@pytest.mark.parametrize("before_kill", ["", 'real "$@"'], ids=["not submitted", "submitted"])
def test_each_trial_runs_once_if_the_sweep_is_killed_around_sbatch(
    cli, spawn, stand_in, before_kill
):
    script = stand_in("sbatch", f"{before_kill}\nkill -9 $PPID")  # its parent is the sweep
    killed = finish(spawn("-m experiments sweep train.py n=1,2 --slurm time=5"))
    assert killed.status == -signal.SIGKILL
    script.unlink()
    assert means_by("n", swept(cli, "train.py n=1,2 --slurm time=5")) == {1: 10, 2: 20}
    assert starts() == [1, 2]
    assert statuses() == ["COMPLETED"] * 2


def test_a_job_that_sbatch_queues_despite_reporting_a_failure_runs_nothing(cli, slurm, stand_in):
    # sbatch queues the job but reports a failure, and the job then cannot be cancelled.
    stand_in("scancel", "exit 1")
    stand_in("sbatch", 'real "$@"; echo "Socket timed out" >&2; exit 1')
    assert cli("sweep train.py --slurm hold").is_refusal("Socket timed out")
    release_and_wait(slurm)
    assert starts() == []
    assert records() == []


def test_a_failing_squeue_is_not_taken_for_the_end_of_a_job(cli, stand_in):
    stand_in("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    done = cli("sweep train.py --slurm time=5")
    assert done.status == 0, done.err
    assert done.err.count("Unable to contact") == 1


def test_deleting_a_waiting_trial_cancels_its_job_alone(cli, spawn, slurm):
    client = spawn("-m experiments sweep train.py n=1,2 --slurm hold")
    assert "Submitted 2 trials" in client.stderr.readline()
    shutil.copytree("runs", "copy", symlinks=True)
    cli("delete 2 --yes -F copy")  # deleting from a copy of the store must cancel nothing
    cli("delete 1 --yes")
    assert len(slurm.queue()) == 1
    release_and_wait(slurm)
    assert "run 1: deleted meanwhile" in finish(client).err
    assert starts() == [2]


# How jobs end


def test_a_scripts_error_and_the_timeout_option_are_not_blamed_on_slurm(
    cli, slurm, submit, pause_file
):
    write_training("1 / 0", name="failing.py")
    submit("train.py --slurm time=5 --timeout 1")
    assert "ZeroDivisionError" in cli("sweep failing.py --slurm time=5").out
    # This collects the trial that --timeout stopped. A longer SLURM time limit does not rerun it.
    assert "by --timeout" in cli("sweep train.py --slurm time=6 --timeout 1").out
    assert statuses() == ["TIMEOUT", "FAILED"]


def test_cancelled_trials_run_again(cli, spawn, slurm, pause_file):
    client = spawn("-m experiments sweep train.py n=1,2 --slurm time=5 --workers 1 --json")
    wait_for_a_trial_to_start()
    slurm.call("scancel --me")
    done = finish(client)
    running_trial, waiting_trial = done.json["interrupted"]
    assert done.json["failed"] == []
    assert done.status == 1
    assert "was cancelled" in running_trial["error"]
    assert "was cancelled" in waiting_trial["error"]
    assert statuses() == ["INTERRUPTED"] * 2
    pause_file.unlink()
    assert swept(cli, "train.py n=1,2 --slurm time=5")["new"] == 2


def test_mongodb_records_a_job_cancelled_after_its_sweep_had_quit(cli, slurm, submit, mongod):
    submit(f"train.py --slurm hold -m {mongod.address}")
    slurm.clear()  # cancels the job
    swept(cli, f"train.py -m {mongod.address}")
    assert [run["status"] for run in mongod.db.runs.find()] == ["INTERRUPTED", "COMPLETED"]


@pytest.mark.parametrize("earlier_job_has_ended", [False, True])
def test_a_sweep_without_prune_reruns_a_trial_that_an_earlier_job_prunes(
    cli, spawn, slurm, submit, earlier_job_has_ended
):
    write_training('for step in range(3): _run.log_scalar("loss", n)')
    swept(cli, "train.py n=1,2,3,4,5 --metric loss")
    # Only n=6 is new. Its loss is worse than that of all five finished trials, so it is pruned.
    line = "train.py n=1,2,3,4,5,6 --metric loss"
    submit(f"{line} --prune --slurm hold")
    if earlier_job_has_ended:
        release_and_wait(slurm)
        client = spawn(f"-m experiments sweep {line} --json")
    else:
        client = spawn(f"-m experiments sweep {line} --slurm time=5 --json")
        assert "Waiting for 1 trial" in client.stderr.readline()
        slurm.call(f"scontrol release {slurm.queue()[0]}")
    loss_by_n = means_by("n", finish(client).json)
    assert loss_by_n[6] == 6
    assert statuses()[5:] == ["PRUNED", "COMPLETED"]  # the two runs of n=6


def test_a_search_stops_when_its_jobs_are_cancelled(spawn, slurm):
    client = spawn("-m experiments sweep train.py n=1..99 --search tpe --trials 40 --slurm hold")
    assert "Submitted" in client.stderr.readline()

    def cancel_and_see_if_stopped():
        slurm.call("scancel --me")
        return client.poll() is not None

    wait_for(cancel_and_see_if_stopped)
    assert "the search cannot go on" in finish(client).err
    assert len(records()) < 40


def test_a_preempted_trial_waits_again_and_has_one_record(cli, slurm, submit, pause_file):
    submit("train.py --slurm cpus-per-task=2")
    wait_for_a_trial_to_start()
    # The trial has both of the node's CPUs, so an urgent job preempts it.
    slurm.call("sbatch --partition=urgent --output=/dev/null --wrap=true")
    wait_for(lambda: statuses() == ["QUEUED"])
    pause_file.unlink()
    list_job_states = "squeue --noheader --format=%T"
    wait_for(lambda: slurm.call(list_job_states).split() == ["PENDING"])
    # Skip SLURM's delay before a requeued job may start again.
    slurm.call(f"scontrol update job={slurm.queue()[0]} StartTime=now")
    swept(cli, "train.py --slurm cpus-per-task=2")
    (record,) = records()
    assert starts() == [1, 1]  # the trial with n=1 started twice
    assert record.curves()["attempt"].values == [1]  # but only one start's point is kept
    assert record.footprint.environment["OMP_NUM_THREADS"] == "2"


def test_a_task_that_is_killed_outright_runs_again(cli, slurm, submit, pause_file, stand_in):
    submit("train.py --slurm time=5")
    wait_for_a_trial_to_start()
    trial_pid = records()[0].meta["process"]["pid"]
    os.kill(trial_pid, signal.SIGKILL)
    wait_for_empty_queue(slurm)
    pause_file.unlink()
    stand_in("squeue", "")  # SLURM has forgotten the job
    swept(cli, "train.py")
    assert statuses() == ["INTERRUPTED", "COMPLETED"]
    assert "with an empty log" in records()[0].failure


def test_a_trial_that_is_out_of_time_runs_again_only_with_more_time(cli, slurm, submit, pause_file):
    submit("train.py --slurm time=5")
    wait_for_a_trial_to_start()
    slurm.call(f"scontrol update job={slurm.queue()[0]} EndTime=now+2")
    wait_for_empty_queue(slurm)
    assert statuses() == ["TIMEOUT"]
    pause_file.unlink()
    with_the_same_time = cli("sweep train.py --slurm time=0:05:00")
    assert "ran out of time" in with_the_same_time.out
    assert swept(cli, "train.py --slurm time=6")["why_run"] == {"that had failed": 1}
