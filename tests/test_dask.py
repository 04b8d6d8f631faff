"""Sweeps on real Dask clusters: the same results, live records, limits, crashes, lost workers."""

import asyncio
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import psutil
import pytest
from conftest import (
    CTRL_C_STATUS,
    cluster,
    finish,
    read_json,
    run_stock_example,
    spawning,
    wait_for,
)
from distributed import Client
from made_up_runs import listed_ids
from project_files import means_by, swept, write_training
from running_trials import (
    ENDLESS,
    HANGING_AT_2,
    child_of,
    has_points,
    is_gone,
    peak_megabytes,
    statuses,
)
from warm_processes import warm_popen

from experiments.articles.data import FOLDER
from experiments.execution.cluster.following import Follower, Trial
from experiments.execution.cluster.hosting import HostedTrial
from experiments.execution.cluster.messages import Order, Position
from experiments.execution.job import Job
from experiments.execution.program import CommandJob, Program
from experiments.store.folders import FolderStore


@pytest.fixture(scope="module")
def worker_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dask") / "worker"


@pytest.fixture(scope="module")
def shared(worker_folder):
    """One worker with two threads, whose nanny starts it again if it dies."""
    with spawning(warm_popen) as spawn:
        yield cluster(spawn, [worker_folder], "--nanny --nthreads 2")


@pytest.fixture
def on_dask(shared, worker_folder):
    """The option for the shared cluster. No test may leave a trial's folder on its worker."""
    yield f"--scheduler {shared.address}"
    wait_for(lambda: not scratch_folders(worker_folder), seconds=30)


@pytest.fixture
def meeting(tmp_path_factory):
    """A folder outside the project, through which trials and their test can signal."""
    return tmp_path_factory.mktemp("meeting")


def scratch_folders(worker_folder):
    return list(Path(worker_folder).glob(".experiments-*"))


def id_of_run_that_is(status):
    return statuses().index(status) + 1  # ids count from 1


def trials(cli, store="runs"):
    """Each recorded trial's config and scores, in a fixed order."""
    rows = cli(f"list --json -F {store}").json
    return sorted((str(row["config"]), str(row["scores"])) for row in rows)


def only_worker(cluster):
    """The process of the cluster's worker, once it has one."""
    with Client(cluster.address) as client:
        client.wait_for_workers(1, timeout=60)
        (process_id,) = client.run(os.getpid).values()
    return psutil.Process(process_id)


def wait_for_built_in_trial(worker_folder, other_than=None):
    """Wait until the worker runs a trial of a built-in experiment, and return its process id."""

    def find():
        for path in worker_folder.glob(".experiments-*/runs/1/run.json"):
            try:
                process_id = read_json(path)["meta"]["process"]["pid"]
            except FileNotFoundError:
                continue
            if process_id != other_than:
                return process_id
        return None

    return wait_for(find)


# The same results


def test_a_study_gives_the_same_results(cli, on_dask):
    shutil.copy(FOLDER / "boston.csv", "houses.csv")
    methods = {str(n): {"experiment": "forest", "config": {"n_trees": n}} for n in (2, 3)}
    tables = {"houses": {"data": "houses.csv", "target": "MEDV"}}
    Path("study.json").write_text(json.dumps({"tables": tables, "methods": methods}))
    there = cli(f"study study.json --json {on_dask} -F there").json
    here = cli("study study.json --json").json
    assert there["means"] == here["means"]
    assert cli("rerun 2 -F there").status == 0


def test_a_sweep_gives_the_same_results_even_if_its_worker_is_killed(
    cli, spawn_warm, shared, on_dask, worker_folder
):
    shutil.copy(FOLDER / "boston.csv", "houses.csv")
    line = "sweep forest data=houses.csv target=MEDV n_trees=30,60 seed=1..3"
    worker = only_worker(shared)
    client = spawn_warm(f"-m experiments {line} {on_dask} -F there")
    wait_for_built_in_trial(worker_folder)
    worker.kill()
    assert finish(client).status == 0
    assert cli(line).status == 0
    assert trials(cli, store="there") == trials(cli)


def test_a_script_travels_with_its_modules_and_data(cli, on_dask):
    run_stock_example()
    source = Path("code/dataset.py").absolute()
    # A worker must import the copy that it was sent. If it imports the original, the module fails.
    copy_check = f"import os\nassert not os.getenv('ON_WORKER') or __file__ != '{source}'\n"
    source.write_text(source.read_text() + copy_check)
    found = swept(cli, f"code/train.py dataset.path=table.csv seed=7 {on_dask}")
    mse_on_dask = found["ranking"][0]["mean"]
    stock_run = read_json("runs/1/run.json")
    assert mse_on_dask == stock_run["result"]["mse"]
    assert cli("rerun 2 --trust").status == 0


def test_a_trial_is_the_main_thread_of_a_process_that_may_have_children(cli, on_dask):
    body = """
        import multiprocessing, signal
        signal.signal(signal.SIGALRM, print)  # only a main thread may set a handler
        Path("out.txt").write_text(os.environ["ON_WORKER"])
        with multiprocessing.Pool(1) as pool:
            return pool.apply(abs, [-_run._id])  # the run's id, by way of a child process
    """
    write_training(body)
    # The store never reuses the id of a deleted run, so the trial must get the id 5.
    FolderStore("runs").add({}, wanted=4)
    shutil.rmtree("runs/4")
    found = swept(cli, f"train.py {on_dask}")
    returned_id = found["ranking"][0]["mean"]
    assert returned_id == 5
    assert Path("out.txt").read_text() == "1"  # `cluster` gives each worker ON_WORKER=1


def test_a_worker_without_the_clients_disk_runs_on_what_it_is_sent(meeting):
    write_training("import model; return model.GAIN * float(open('data/1.txt').read())")
    sent = {
        "/client/train.py": Path("train.py").read_bytes(),
        "/client/model.py": b"GAIN = 2",
        "/client/data/1.txt": b"3",
    }
    program = Program(["python", "train.py"], cwd="/client", interpreter="/client/python")
    interrupt = mock.Mock(is_set=lambda: False, is_abandoned=lambda: False)
    trial = HostedTrial(CommandJob(program), scratch=meeting, interrupt=interrupt)
    order_to_start = Order(
        run_id=7, is_interrupted=False, seen=None, received=Position(), paths_on_client=frozenset()
    )
    trial.answer(order_to_start)
    shipment = trial.run(sent)
    record = json.loads(shipment.pieces[-1].content)  # run.json is sent last
    assert record["result"] == 2 * 3  # the gain and the data that were sent
    assert list(record["meta"]["footprint"]["inputs"]) == ["/client/data/1.txt"]


# Watching and stopping


def test_built_in_trials_have_live_records_that_survive_ctrl_c(spawn_warm, on_dask, worker_folder):
    client = spawn_warm(f"-m experiments sweep {ENDLESS} seed=1,2,3 {on_dask}")
    wait_for(lambda: has_points(1) and has_points(2))
    assert statuses() == ["RUNNING", "RUNNING"]  # the worker has no thread for the third trial
    record = FolderStore("runs").read(1)
    assert "Split:" in record.output()
    assert record.source(record.mainfile)
    process_id = wait_for_built_in_trial(worker_folder)

    client.send_signal(signal.SIGINT)
    assert finish(client).status == CTRL_C_STATUS
    assert statuses() == ["INTERRUPTED", "INTERRUPTED"]
    assert has_points(1)
    wait_for(lambda: is_gone(process_id), seconds=30)


def test_a_scripts_trials_are_recorded_only_once_they_have_a_worker(spawn_warm, on_dask):
    write_training(HANGING_AT_2)
    client = spawn_warm(f"-m experiments sweep train.py n=2 seed=1,2,3,4 {on_dask}")
    children = [child_of(1), child_of(2)]
    assert statuses() == ["RUNNING", "RUNNING"]  # the worker has only two threads
    client.terminate()
    finish(client)
    assert statuses() == ["INTERRUPTED", "INTERRUPTED"]
    assert has_points(1)
    assert all(map(is_gone, children))


def test_a_killed_clients_trial_ends_and_only_that_trial_is_run_again(
    cli, spawn_warm, on_dask, meeting
):
    # The trial with n=2 hangs only if the meeting folder is empty.
    body = HANGING_AT_2.replace("n == 2", f"n == 2 and not os.listdir({str(meeting)!r})")
    write_training(body)
    line = f"train.py n=1,2,3 {on_dask}"
    client = spawn_warm(f"-m experiments sweep {line}")
    wait_for(lambda: sorted(statuses()) == ["COMPLETED", "COMPLETED", "RUNNING"])
    child = child_of(id_of_run_that_is("RUNNING"))
    client.kill()
    wait_for(lambda: is_gone(child), seconds=30)

    (meeting / "go on").touch()
    assert means_by("n", swept(cli, line)) == {1: 1, 2: 1 / 2, 3: 1 / 3}  # the loss is 1 / n
    assert sorted(statuses()) == ["COMPLETED", "COMPLETED", "COMPLETED", "DEAD"]


# Limits


def test_a_timeout_ends_one_command_with_its_children(cli, on_dask):
    write_training(HANGING_AT_2)
    done = cli(f"sweep train.py n=1,2 --timeout 3 {on_dask}")
    assert "n=2: it was ended after 3 s, by --timeout" in done.out
    assert sorted(statuses()) == ["COMPLETED", "TIMEOUT"]
    assert is_gone(child_of(id_of_run_that_is("TIMEOUT")))


def test_a_built_in_experiment_times_out_too(cli, on_dask):
    found = cli(f"sweep {ENDLESS} --timeout 1 --json {on_dask}").json
    assert "by --timeout" in found["failed"][0]["error"]
    assert listed_ids(cli, "status=TIMEOUT") == [1]


def test_the_client_needs_little_memory_to_fetch_large_output_and_files(spawn, on_dask):
    body = """
        with open("model.bin", "wb") as model:
            for number in range(n):
                sys.stdout.write("x" * 2**20)
                model.write(bytes([number]) * 2**20)
        return n
    """
    write_training(body)
    quiet = peak_megabytes(spawn, f"-m experiments sweep train.py n=0 {on_dask}")
    talkative = peak_megabytes(spawn, f"-m experiments sweep train.py n=100 {on_dask}")
    assert talkative < quiet + 40  # though 100 MB were printed, and 100 MB written
    assert Path("runs/2/cout.txt").read_bytes().count(b"x" * 2**20) == 100
    written = Path("runs/2/_files/model.bin").read_bytes()
    assert written == b"".join(bytes([number]) * 2**20 for number in range(100))


# Crashes


def test_a_built_in_trial_that_crashes_leaves_its_worker_alive(
    spawn_warm, shared, on_dask, worker_folder
):
    worker = only_worker(shared)
    client = spawn_warm(f"-m experiments sweep {ENDLESS} {on_dask}")
    first = wait_for_built_in_trial(worker_folder)
    os.kill(first, signal.SIGKILL)
    # A trial that has crashed is tried once more.
    second = wait_for_built_in_trial(worker_folder, other_than=first)
    os.kill(second, signal.SIGKILL)
    done = finish(client)
    assert "its process crashed or was killed: SIGKILL" in done.out + done.err
    assert statuses() == ["FAILED"]
    assert not is_gone(worker.pid)


def test_a_trial_that_crashes_its_worker_is_tried_twice_and_only_it_fails(cli, on_dask, meeting):
    body = """
        is_first_try = not Path(MEETING, f"started {n}").exists()
        Path(MEETING, f"started {n}").touch()
        if n == 2:
            while not Path(MEETING, "started 1").exists():
                time.sleep(0.05)
            Path(MEETING, f"crash {os.getpid()}").touch()
            os.kill(int(os.environ["WORKER_PROCESS_ID"]), 9)  # SIGKILL
        # Trial 1 sleeps 3 s on its second try. If trial 2 were on the same worker then,
        # it would have time to kill that worker, and trial 1 would fail too.
        time.sleep(600 if is_first_try or n == 2 else 3)
        return n
    """
    write_training(body, head=f"MEETING = {str(meeting)!r}")
    found = cli(f"sweep train.py n=1,2 --json {on_dask}").json
    assert means_by("n", found) == {1: 1}
    assert "with its Dask worker" in found["failed"][0]["error"]
    assert sorted(statuses()) == ["COMPLETED", "FAILED"]
    assert len(list(meeting.glob("crash *"))) == 2


def test_a_suspect_that_is_told_to_start_on_a_dead_worker_is_not_blamed():
    """A suspect is a trial that has been in a crash, and a second crash would fail it.

    This suspect's worker dies without ever answering, so the trial must be submitted again.
    """

    class UnendingTask(asyncio.Future):
        release = mock.Mock()

    async def settle():
        """Let the other tasks run until they all wait."""
        for _ in range(20):
            await asyncio.sleep(0)

    async def count_tries():
        client = mock.Mock(status="running", run=mock.AsyncMock(side_effect=OSError))
        client.submit.side_effect = lambda *_, key: UnendingTask()
        follower = Follower(client, "scheduler", threads={})
        await follower.start()
        _topic, note_arrival = client.subscribe_topic.call_args.args
        trial = Trial(Job("forest", config={}, meta={}), record=mock.Mock(), is_suspect=True)
        running = asyncio.create_task(follower.run(trial))
        await settle()
        timestamp = 0
        for worker in ("dead", "new"):  # Dask moves the task from the dead worker to a new one
            ticket = worker  # each start of a task has its own ticket
            arrival = {"task": trial.attempt.key, "ticket": ticket, "at": worker}
            note_arrival((timestamp, arrival))
            await settle()
        running.cancel()
        await follower.close()
        return client.submit.call_count

    assert asyncio.run(count_tries()) == 2


def test_a_sweep_outlasts_workers_that_die_close_or_freeze(spawn_warm, meeting):
    folders = [meeting / name for name in ("killed", "closed", "frozen", "healthy")]
    address, _scheduler, workers = cluster(spawn_warm, folders)
    killed, closed, frozen, _healthy = workers
    gate = meeting / "gate"
    write_training(f"while not os.path.exists({str(gate)!r}): time.sleep(0.1)\nreturn n")
    client = spawn_warm(f"-m experiments sweep train.py n=1,2,3,4 --json --scheduler {address}")
    wait_for(lambda: statuses() == ["RUNNING"] * 4)
    frozen.send_signal(signal.SIGSTOP)
    try:
        killed.kill()
        closed.terminate()
        closed.wait()
        gate.touch()
        wait_for(lambda: "COMPLETED" in statuses())
    finally:
        frozen.send_signal(signal.SIGCONT)
    assert means_by("n", finish(client).json) == {1: 1, 2: 2, 3: 3, 4: 4}
    assert statuses() == ["COMPLETED"] * 4
    wait_for(lambda: not any(map(scratch_folders, folders)), seconds=30)


def test_a_lost_scheduler_gives_a_one_line_error_and_closes_the_records(spawn_warm, meeting):
    address, scheduler, _ = cluster(spawn_warm, [meeting / "worker"])
    write_training(HANGING_AT_2)
    client = spawn_warm(f"-m experiments sweep train.py n=2 --scheduler {address}")
    child = child_of(1)
    scheduler.kill()
    done = finish(client)
    assert done.status == 1
    assert len(done.err.splitlines()) == 1, done.err
    assert f"scheduler at {address} is gone" in done.err
    assert statuses() == ["INTERRUPTED"]
    wait_for(lambda: is_gone(child), seconds=30)
    wait_for(lambda: not scratch_folders(meeting / "worker"), seconds=30)
