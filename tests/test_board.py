"""The board, with the real mongod, Omniboard and Chromium."""

import http.client
import itertools
import json
import math
import os
import re
import shutil
import signal
import socket
import subprocess
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import psutil
import pymongo
import pytest
from conftest import edit_json, finish, free_port, program, run, wait_for
from playwright.sync_api import expect
from pymongo.errors import AutoReconnect, OperationFailure

from experiments.board import watching
from experiments.board.watching import Watcher
from experiments.commands import board_command
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import parse_address
from experiments.store.mongo.copier import FolderCopier

RUNS_API = "/sacred/api/v1/Runs"
GREETING_LINES = 5
MILLISECONDS_BETWEEN_UPDATES = 2000  # as in page.js


class Board(NamedTuple):
    process: subprocess.Popen
    port: int
    greeting: str  # what it prints once it is up

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def password(self):
        return re.search(r"Password: +(\S+)", self.greeting).group(1)

    @property
    def login(self):
        return {"username": "board", "password": self.password}

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def status_without_login(self, method, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path)
        return connection.getresponse().status


def start_board(spawn, *options, port=None, env=None):
    # `program` skips the test if the program is not installed.
    program("mongod")
    program("omniboard")
    port = port or free_port()
    process = spawn(f"-m experiments board --port {port}", *options, env=env)
    greeting = "".join(process.stdout.readline() for _ in range(GREETING_LINES))
    assert f"http://127.0.0.1:{port}/" in greeting, finish(process)
    return Board(process, port, greeting)


def test_from_a_folder_of_runs_to_comparing_them(spawn, browser):
    runs = [
        run("boston_regression", pictures=True),
        run("linear_regression", seed=42, pictures=True),
        run("hr_forest", "published", seed=42, pictures=True),
    ]
    board = start_board(spawn)
    runs.append(run("hr_forest", n_trees=20, seed=42, pictures=True))  # while the board is up
    servers = board.descendants()
    assert_strangers_are_kept_out(board)

    page = open_table(browser, board, n_runs=len(runs))
    assert_table_shows(page, runs)
    # The newest run comes first: rows 0 and 1 are the forests, and row 2 is linear_regression.
    assert_loss_curves_show(page, row=2)
    assert_picture_and_host_show(page, row=0)
    assert_forests_can_be_compared(page, rows=[0, 1])

    board.process.send_signal(signal.SIGINT)
    done = finish(board.process)
    assert done.status == 0, done.err
    assert not any(server.is_running() for server in servers)


def test_an_open_page_follows_the_store(cli, spawn, browser):
    board = start_board(spawn)
    page = open_table(browser, board, n_runs=0)
    page.set_viewport_size({"width": 1024, "height": 700})
    expect(page.get_by_text("0 experiments")).to_be_visible(timeout=30_000)

    first = run("boston_regression")
    expect(cell_with(page, shown_result(first))).to_be_in_viewport(timeout=30_000)
    expect(part_of_table(page, "header-sort-status")).to_be_in_viewport(ratio=1)
    expect(part_of_table(page, "header-sort-kappa")).not_to_be_in_viewport()  # no run has a kappa

    page.evaluate("window.isSamePage = true")  # a reload would lose this mark
    # One run replaces another: the page must notice this although the number of runs is the same.
    assert cli("delete 1 --yes").status == 0
    run("hr_forest", n_trees=2, n_folds=2, sample_size=0.123456789)
    expect(cell_with(page, "hr_forest")).to_be_visible(timeout=30_000)
    expect(cell_with(page, "boston_regression")).to_have_count(0, timeout=30_000)
    expect(part_of_table(page, "header-sort-kappa")).to_be_in_viewport()
    assert page.evaluate("window.isSamePage")
    rows = page.request.get(f"{board.url}{RUNS_API}?select=config&sort_by=_id").json()
    assert rows[0]["config"]["sample_size"] == 0.123456789

    # The table must not change while a row is ticked. Omniboard remembers a tick by the row's
    # position, so after a change the tick would pass to the new run.
    tick_box = part_of_table(page, "cell-row_selection-0")
    tick_box.click()
    run("linear_regression", seed=1)
    count_url = f"{board.url}{RUNS_API}/count"
    wait_for(lambda: page.request.get(count_url).json()["count"] == 2)
    page.wait_for_timeout(3 * MILLISECONDS_BETWEEN_UPDATES)
    expect(cell_with(page, "linear_regression")).to_have_count(0)
    tick_box.click()
    expect(cell_with(page, "linear_regression")).to_be_visible(timeout=30_000)
    page.screenshot(path="follows.png")


def shown_result(finished_run):
    return str(round(finished_run.result, 4))


def cell_with(page, text):
    return page.locator(".table-wrapper").get_by_text(text, exact=True).first


def assert_strangers_are_kept_out(board):
    assert board.status_without_login("GET", RUNS_API) == HTTPStatus.UNAUTHORIZED
    assert board.status_without_login("DELETE", f"{RUNS_API}/1") == HTTPStatus.UNAUTHORIZED
    listening_on = []
    for server in board.descendants():
        assert board.password not in " ".join(server.cmdline())
        for connection in server.net_connections():
            if connection.status == psutil.CONN_LISTEN:
                listening_on.append(connection.laddr.ip)
    assert listening_on == ["127.0.0.1", "127.0.0.1"]  # mongod and Omniboard


def open_table(browser, board, n_runs):
    """The board's page, opened once the board has all the runs. Other sites are blocked."""
    viewport = {"width": 1600, "height": 950}
    context = browser.new_context(http_credentials=board.login, viewport=viewport)
    home = f"{board.url}/"

    def is_another_site(url):
        return not url.startswith(home)

    context.route(is_another_site, lambda route: route.abort())

    def n_completed():
        answer = context.request.get(f"{board.url}{RUNS_API}?select=status")
        return answer.text().count("COMPLETED")

    wait_for(lambda: n_completed() == n_runs)
    page = context.new_page()
    page.goto(home)
    return page


def part_of_table(page, name):
    return page.locator(f"[test-attr='{name}']")


def toggle_details(page, row):
    part_of_table(page, f"cell-row_expander-{row}").click()


def assert_table_shows(page, runs):
    names = ["boston_regression", "linear_regression", "hr_forest"]
    results = [shown_result(each) for each in runs]
    for text in names + results:
        expect(page.get_by_text(text, exact=True).first).to_be_in_viewport(timeout=30_000)
    for column in ("result", "measure", "status", "seed", "kappa", "n_trees", "lr"):
        expect(part_of_table(page, f"header-sort-{column}")).to_be_in_viewport()
    expect(part_of_table(page, "header-sort-hostname")).not_to_be_in_viewport()


def assert_loss_curves_show(page, row):
    toggle_details(page, row)
    page.get_by_role("button", name="Metrics Plot").click()
    expect(page.locator(".legendtext")).to_have_text(["train.loss", "valid.loss"])
    expect(page.locator(".scatterlayer .trace .js-line").first).to_be_visible()
    page.screenshot(path="loss.png")
    toggle_details(page, row)


def assert_picture_and_host_show(page, row):
    toggle_details(page, row)
    page.get_by_role("button", name="Artifacts").click()
    page.get_by_role("heading", name="confusion_matrix.png").click()
    a_large_image_has_loaded = "[...document.images].some(image => image.naturalWidth > 400)"
    page.wait_for_function(a_large_image_has_loaded)
    page.screenshot(path="confusion.png", animations="disabled")
    page.get_by_role("button", name="Host Info").click()
    expect(page.get_by_text("python_version")).to_be_visible()
    toggle_details(page, row)


def assert_forests_can_be_compared(page, rows):
    for row in rows:
        part_of_table(page, f"cell-row_selection-{row}").click()
    page.screenshot(path="table.png")
    page.get_by_role("button", name="Compare").click()

    menu = page.locator("#metric_names + div")
    menu_button = menu.locator("button.multiselect")
    menu_button.click()
    menu.get_by_label("Select all").uncheck()
    menu.get_by_label("fold.accuracy").check()
    menu_button.click()

    curve_of_run_3_or_4 = re.compile(r"[34]-fold\.accuracy")
    expect(page.locator(".legendtext")).to_have_text([curve_of_run_3_or_4, curve_of_run_3_or_4])
    page.screenshot(path="compare.png")


def test_a_board_started_through_npx_needs_a_login_and_can_restart_after_a_kill(cli, spawn):
    env = environment_that_needs_npx()
    run("boston_regression")
    board = start_board(spawn, env=env)
    assert "through npx" in board.process.stderr.readline()
    assert board.status_without_login("GET", RUNS_API) == HTTPStatus.UNAUTHORIZED

    servers = board.descendants()
    assert_database_needs_a_login(mongod_port(servers))
    assert cli(f"board --port {free_port()}").is_refusal("another board")

    board.process.kill()
    start_board(spawn, port=board.port)
    wait_for(lambda: all(has_ended(server) for server in servers), seconds=20)


def environment_that_needs_npx():
    """An environment whose PATH lacks Omniboard.

    npx finds Omniboard in ./node_modules, so nothing is downloaded.
    """
    script = Path(program("omniboard")).resolve()  # node_modules/omniboard/dist/start.js
    node_modules = script.parents[2]
    Path("node_modules").symlink_to(node_modules)
    Path("package.json").write_text("{}")
    programs = Path("bin").absolute()
    programs.mkdir()
    for name in ("node", "npx", "mongod", "sh"):
        (programs / name).symlink_to(program(name))
    return os.environ | {"PATH": str(programs), "npm_config_offline": "true"}


def mongod_port(servers):
    (mongod,) = [server for server in servers if server.name() == "mongod"]
    words = mongod.cmdline()
    option_index = words.index("--port")
    return int(words[option_index + 1])


def assert_database_needs_a_login(port):
    with pymongo.MongoClient("127.0.0.1", port) as stranger:
        with pytest.raises(OperationFailure, match="requires authentication"):
            stranger.sacred.runs.find_one()
        with pytest.raises(OperationFailure, match="requires authentication"):
            stranger.admin.command("createUser", "me", pwd="x", roles=["root"])


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def new_watcher(mongod):
    """The Watcher of a newly started board, which keeps its database in step with ./runs.

    The runs that already exist wait in its backlog. A run that then appears or changes is copied
    ahead of them.
    """
    copier = FolderCopier(parse_address(mongod.address), is_private=True)
    return Watcher(FolderStore("runs"), copier)


def test_the_board_keeps_its_copy_of_a_run_whose_folder_is_damaged(mongod):
    run("boston_regression")
    new_watcher(mongod).push_changes()
    Path("runs/1/run.json").write_text("{")
    new_watcher(mongod).push_changes()
    assert mongod.db.runs.distinct("_id") == [1]


def test_each_copy_has_the_id_of_its_folder_even_after_deletions(cli, mongod):
    def seeds_by_id():
        return {copy["_id"]: copy["config"]["seed"] for copy in mongod.db.runs.find()}

    for seed in (1, 2, 3, 4):
        run("boston_regression", seed=seed)
    new_watcher(mongod).push_changes()

    # While no board is up, run 1 loses its copy, as if deleted in Omniboard, and run 4 its folder.
    mongod.db.runs.delete_one({"_id": 1})
    mongod.db.metrics.delete_many({"run_id": 1})
    cli("delete 4 --yes")
    watcher = new_watcher(mongod)
    watcher.push_changes()
    assert seeds_by_id() == {1: 1, 2: 2, 3: 3}

    # The next changes happen while a board is up.
    cli("delete 2 --yes")
    cli("tag 3 paper")
    run("boston_regression", seed=5)
    watcher.push_changes()
    assert seeds_by_id() == {1: 1, 3: 3, 5: 5}
    assert mongod.db.runs.find_one(3)["omniboard"]["tags"] == ["paper"]


def add_runs(*ids):
    """Write small completed runs, each with a later modification time than the one before."""
    for run_id in ids:
        folder = Path("runs", str(run_id))
        folder.mkdir(parents=True)
        (folder / "config.json").write_text("{}")
        record = {"experiment": {"name": "small"}, "status": "COMPLETED"}
        record["meta"] = {"uid": f"uid of {run_id}"}
        (folder / "run.json").write_text(json.dumps(record))
        # The nth run in the store is dated n seconds after the epoch.
        changed_at = len(FolderStore("runs").ids())
        os.utime(folder / "run.json", (changed_at, changed_at))


def order_of_copying(watcher):
    """Push the changes once, and return the runs' ids in the order in which they were copied."""
    watcher.copier.copy = Mock(wraps=watcher.copier.copy)
    watcher.push_changes()
    records = [call.args[0] for call in watcher.copier.copy.call_args_list]
    return [record.id for record in records]


def test_the_newest_runs_are_copied_first(mongod):
    add_runs(10, 1, 2)  # a higher number counts as newer, regardless of when the run was changed
    assert order_of_copying(new_watcher(mongod)) == [10, 2, 1]


def test_the_newest_nested_runs_are_copied_first(mongod):
    add_runs("b/1", "a/1", "b/2")  # for ids like these, the run changed last counts as newest
    assert order_of_copying(new_watcher(mongod)) == ["b/2", "a/1", "b/1"]


def test_newer_nested_runs_get_higher_ids(mongod):
    add_runs("b/1", "a/1")
    watcher = new_watcher(mongod)
    add_runs("b/2")
    watcher.push_changes()
    copies = mongod.db.runs.find().sort("_id")
    assert [copy["meta"]["folder_id"] for copy in copies] == ["b/1", "a/1", "b/2"]


def test_new_and_changed_runs_do_not_wait_for_the_backlog(mongod):
    add_runs(1, 2, 3)
    watcher = new_watcher(mongod)
    add_runs(4)
    edit_json("runs/1/run.json", lambda record: record.update(status="RUNNING"))
    watcher.push_changes(backlog_seconds=0)
    assert mongod.db.runs.distinct("_id") == [1, 4]


def test_a_flood_of_changes_joins_the_backlog(mongod, monkeypatch):
    monkeypatch.setattr(watching, "MAX_URGENT_RUNS", 2)  # the limit on runs that skip the backlog
    watcher = new_watcher(mongod)
    add_runs(1, 2, 3)
    watcher.push_changes(backlog_seconds=0)
    assert mongod.db.runs.distinct("_id") == [2, 3]  # the oldest run is left in the backlog


def test_a_restarted_board_copies_only_the_runs_that_have_no_copy_yet(mongod):
    add_runs(1, 2)
    first = new_watcher(mongod)
    add_runs(3)
    first.push_changes(backlog_seconds=0)
    assert order_of_copying(new_watcher(mongod)) == [2, 1]


def test_restarting_the_board_reads_no_run(mongod, monkeypatch):
    add_runs(1, 2)
    new_watcher(mongod).push_changes()
    monkeypatch.setattr(FolderStore, "read", Mock())
    new_watcher(mongod)
    FolderStore.read.assert_not_called()


def test_restarting_the_board_removes_the_copies_of_deleted_runs(mongod):
    add_runs(1, 2, "a/1")
    new_watcher(mongod).push_changes()
    shutil.rmtree("runs/2")
    new_watcher(mongod)
    assert set(mongod.db.runs.distinct("meta.folder_id")) == {1, "a/1"}


def test_a_deleted_run_with_notes_loses_its_copy_once_the_backlog_is_done(mongod):
    add_runs(1, 2)
    new_watcher(mongod).push_changes()
    mongod.db.runs.update_one({"_id": 2}, {"$set": {"omniboard.notes": "bad"}})
    shutil.rmtree("runs/2")
    new_watcher(mongod).push_changes()
    assert mongod.db.runs.distinct("_id") == [1]


@pytest.mark.parametrize("is_old_id_reused", [False, True])
def test_a_renumbered_run_keeps_its_notes(mongod, is_old_id_reused):
    add_runs(2, 3)
    new_watcher(mongod).push_changes()
    mongod.db.runs.update_one({"_id": 3}, {"$set": {"omniboard.notes": "good"}})
    Path("runs/3").rename("runs/1")
    if is_old_id_reused:
        Path("runs/2").rename("runs/3")
    new_watcher(mongod).push_changes()
    assert mongod.db.runs.distinct("_id") == FolderStore("runs").ids()
    assert mongod.db.runs.find_one(1)["omniboard"] == {"notes": "good"}


def test_a_run_that_is_deleted_before_it_is_copied_brings_no_warning(mongod, capsys):
    add_runs(1)
    watcher = new_watcher(mongod)
    shutil.rmtree("runs/1")
    watcher.push_backlog(seconds=math.inf)
    assert capsys.readouterr().err == ""


def test_the_backlog_outlasts_an_outage(mongod, monkeypatch):
    add_runs(1, 2)
    watcher = new_watcher(mongod)
    with monkeypatch.context() as outage:
        outage.setattr(watcher.copier, "copy", Mock(side_effect=AutoReconnect("down")))
        watcher.push_changes()
    assert order_of_copying(watcher) == [2, 1]


def test_a_store_that_is_slow_to_scan_is_scanned_less_often(mongod, monkeypatch):
    clock = itertools.count()  # each reading is a second later, so a scan seems to take a second
    monkeypatch.setattr(watching.time, "thread_time", lambda: next(clock))
    assert new_watcher(mongod).seconds_between_looks > 10  # it would be 1 if scans were quick


def test_the_board_opens_before_the_older_runs_are_copied_and_says_so(cli, mongod, monkeypatch):
    program("omniboard")
    add_runs(1, 2)
    monkeypatch.setattr(board_command, "HEAD_START_SECONDS", 0)
    watch = board_command._watch_for_a_while

    def stop_when_idle(watcher, servers):
        if watcher.n_waiting == 0:
            raise KeyboardInterrupt
        watch(watcher, servers)

    monkeypatch.setattr(board_command, "_watch_for_a_while", stop_when_idle)
    lines = cli(f"board --port {free_port()} -m {mongod.address}").out.splitlines()
    assert lines[GREETING_LINES:] == [
        "Still copying or checking 2 older runs, newest first.",
        "Done with the older runs.",
    ]


def test_the_configured_database_may_need_a_password(spawn, own_mongod, browser):
    server = own_mongod("--auth")
    server.client.admin.command("createUser", "me", pwd="hunter2", roles=["root"])
    run("boston_regression")
    board = start_board(spawn, "-m", f"mongodb://me:hunter2@127.0.0.1:{server.port}")
    context = browser.new_context(http_credentials=board.login)

    def shows_the_run():
        return "boston_regression" in context.request.get(board.url + RUNS_API).text()

    wait_for(shows_the_run, seconds=30)
    board.process.terminate()
    done = finish(board.process)
    assert "hunter2" not in board.greeting + done.out + done.err
    assert not Path("runs/_mongodb").exists()


@pytest.mark.parametrize(
    ("on_path", "advice"), [([], "nodejs.org"), (["node", "npx"], "conda-forge mongodb")]
)
def test_a_missing_program_comes_with_advice(cli, monkeypatch, on_path, advice):
    for name in on_path:
        Path(name).touch(mode=0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    assert cli(f"board --port {free_port()}").is_refusal(advice)


def test_a_busy_port_is_refused(cli):
    program("npx", "omniboard")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        _, port = taken.getsockname()
        assert cli(f"board --port {port}").is_refusal("in use")
