"""The board, with the real mongod, Omniboard and Chromium."""

import http.client
import os
import re
import signal
import socket
from functools import partial
from pathlib import Path

import psutil
import pymongo
import pytest
from conftest import finish, free_port, program, run, wait_for
from playwright.sync_api import expect

from experiments.board.watching import Watcher
from experiments.store.folders import FolderStore
from experiments.store.mongo.address import parse_address
from experiments.store.mongo.copier import FolderCopier


def start_board(spawn, *options, port=None, **how):
    program("mongod")
    program("omniboard")
    port = port or free_port()
    process = spawn(f"-m experiments board --port {port}", *options, **how)
    said = "".join(process.stdout.readline() for _ in range(5))
    assert f"http://127.0.0.1:{port}/" in said, finish(process)
    return process, port, re.search(r"Password: +(\S+)", said)[1], said


def status_of(port, method, path):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path)
    return connection.getresponse().status


def test_from_a_folder_of_runs_to_comparing_them(spawn, browser):
    results = [
        run("boston_regression", pictures=True).result,
        run("linear_regression", seed=42, pictures=True).result,
        run("hr_forest", "published", seed=42, pictures=True).result,
    ]
    process, port, password, _ = start_board(spawn)
    results.append(
        run("hr_forest", n_trees=20, seed=42, pictures=True).result
    )  # made while the board is up

    assert (
        status_of(port, "GET", "/sacred/api/v1/Runs")
        == status_of(port, "DELETE", "/sacred/api/v1/Runs/1")
        == 401
    )
    servers = psutil.Process(process.pid).children(recursive=True)
    listening = [
        c.laddr.ip for s in servers for c in s.net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert listening == ["127.0.0.1"] * 2 and not any(
        password in " ".join(s.cmdline()) for s in servers
    )

    context = browser.new_context(
        http_credentials={"username": "board", "password": password},
        viewport={"width": 1600, "height": 950},
    )
    address = f"http://127.0.0.1:{port}/"
    context.route(lambda url: not url.startswith(address), lambda route: route.abort())
    wait_for(
        lambda: (
            context.request.get(f"{address}sacred/api/v1/Runs?select=status")
            .text()
            .count("COMPLETED")
            == 4
        )
    )
    page = context.new_page()
    page.goto(address)
    for name in (
        "boston_regression",
        "linear_regression",
        "hr_forest",
        *(str(result)[:6] for result in results),
    ):
        expect(page.get_by_text(name).first).to_be_in_viewport(timeout=30_000)
    for column in ("result", "measure", "status", "seed", "kappa", "n_trees", "lr"):
        expect(page.locator(f"[test-attr='header-sort-{column}']")).to_be_in_viewport()
    expect(page.locator("[test-attr='header-sort-hostname']")).not_to_be_in_viewport()

    def toggle_details(row):
        page.locator(f"[test-attr='cell-row_expander-{row}']").click()

    toggle_details(2)
    page.get_by_role("button", name="Metrics Plot").click()
    expect(page.locator(".legendtext")).to_have_text(["train.loss", "valid.loss"])
    expect(page.locator(".scatterlayer .trace .js-line").first).to_be_visible()
    page.screenshot(path="loss.png")
    toggle_details(2)

    toggle_details(0)
    page.get_by_role("button", name="Artifacts").click()
    page.get_by_role("heading", name="confusion_matrix.png").click()
    page.wait_for_function("[...document.images].some(image => image.naturalWidth > 400)")
    page.screenshot(path="confusion.png", animations="disabled")
    page.get_by_role("button", name="Host Info").click()
    expect(page.get_by_text("python_version")).to_be_visible()
    toggle_details(0)

    for row in (0, 1):
        page.locator(f"[test-attr='cell-row_selection-{row}']").click()
    page.screenshot(path="table.png")
    page.get_by_role("button", name="Compare").click()
    chooser = page.locator("#metric_names + div button.multiselect")
    chooser.click()
    page.locator("#metric_names + div").get_by_label("Select all").uncheck()
    page.locator("#metric_names + div").get_by_label("fold.accuracy").check()
    chooser.click()
    expect(page.locator(".legendtext")).to_have_text([re.compile(r"[34]-fold\.accuracy")] * 2)
    page.screenshot(path="compare.png")

    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert done.status == 0, done.err
    assert not any(server.is_running() for server in servers)


def test_through_npx_its_database_is_locked_and_a_killed_board_can_start_again(cli, spawn):
    """npx finds Omniboard among this folder's packages, so it downloads nothing."""
    Path("node_modules").symlink_to(Path(program("omniboard")).resolve().parents[2])
    Path("package.json").write_text("{}")
    Path("bin").mkdir()
    for name in ("node", "npx", "mongod", "sh"):
        Path("bin", name).symlink_to(program(name))
    env = os.environ | {"PATH": str(Path("bin").absolute()), "npm_config_offline": "true"}
    run("boston_regression")
    process, port, _, _ = start_board(spawn, env=env)
    assert (
        "through npx" in process.stderr.readline()
        and status_of(port, "GET", "/sacred/api/v1/Runs") == 401
    )
    servers = psutil.Process(process.pid).children(recursive=True)
    (command,) = [server.cmdline() for server in servers if server.name() == "mongod"]
    with pymongo.MongoClient("127.0.0.1", int(command[command.index("--port") + 1])) as stranger:
        for attempt in (
            stranger.sacred.runs.find_one,
            partial(stranger.admin.command, "createUser", "me", pwd="x", roles=["root"]),
        ):
            with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
                attempt()
    assert cli(f"board --port {free_port()}").is_refusal("another board")

    process.kill()
    start_board(spawn, port=port)
    wait_for(
        lambda: not any(s.is_running() and s.status() != psutil.STATUS_ZOMBIE for s in servers), 20
    )


def test_the_boards_ids_stay_those_of_the_folders(cli, mongod):
    def watcher():
        return Watcher(
            FolderStore("runs"), FolderCopier(parse_address(mongod.address), is_private=True)
        )

    def seeds_by_id():
        return {copy["_id"]: copy["config"]["seed"] for copy in mongod.db.runs.find()}

    for seed in (1, 2, 3, 4):
        run("boston_regression", seed=seed)
    watcher().push_changes()
    mongod.db.runs.delete_one({"_id": 1})  # as Omniboard does
    mongod.db.metrics.delete_many({"run_id": 1})
    cli("delete 4 --yes")
    (watching := watcher()).push_changes()
    assert seeds_by_id() == {1: 1, 2: 2, 3: 3}
    cli("delete 2 --yes")
    cli("tag 3 paper")
    run("boston_regression", seed=5)
    watching.push_changes()
    assert seeds_by_id() == {1: 1, 3: 3, 5: 5} and mongod.db.runs.find_one(3)["omniboard"][
        "tags"
    ] == ["paper"]


def test_the_configured_database_may_need_a_password(spawn, own_mongod, browser):
    server = own_mongod("--auth")
    server.client.admin.command("createUser", "me", pwd="hunter2", roles=["root"])
    run("boston_regression")
    process, port, password, said = start_board(
        spawn, "-m", f"mongodb://me:hunter2@127.0.0.1:{server.port}"
    )
    requests = browser.new_context(
        http_credentials={"username": "board", "password": password}
    ).request
    wait_for(
        lambda: (
            "boston_regression"
            in requests.get(f"http://127.0.0.1:{port}/sacred/api/v1/Runs").text()
        ),
        30,
    )
    process.terminate()
    assert "hunter2" not in said + str(finish(process)) and not Path("runs/_mongodb").exists()


@pytest.mark.parametrize(
    ("present", "advice"), [([], "nodejs.org"), (["node", "npx"], "conda-forge mongodb")]
)
def test_a_missing_program_comes_with_advice(cli, monkeypatch, present, advice):
    for name in present:
        Path(name).touch(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    assert cli(f"board --port {free_port()}").is_refusal(advice)


def test_a_busy_port_is_refused(cli):
    program("npx", "omniboard")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli(f"board --port {taken.getsockname()[1]}").is_refusal("in use")
