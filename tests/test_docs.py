"""The manual's examples run and print what it shows, and it lists what exists.

A page's blocks are followed in order, as by a reader in a fresh clone. A block that comes after "as `NAME`:" is saved
under that name. Otherwise `sh` and `python` are run, and each line of `text` must begin a line that was printed.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import venv
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import ROOT, finish, program

from experiments.commands import COMMANDS
from experiments.config.names import experiment_names
from experiments.tracking.catalog import load_experiment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"(?ms)(?:as `([\w/]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$")
A_COMMAND = re.compile(
    r"(\w+=\S* +)*(\S*/)?(python3?|pip|pytest|conda|micromamba|npm|npx|git|source|bash|ruff) "
)
CI = (ROOT / ".ci/run").read_text()


class Block(NamedTuple):
    file: str
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in FENCED.findall(page.read_text())]


def prose(page):
    return FENCED.sub("", page.read_text())


def is_run_by_ci(line):
    """.ci/run has the slow commands word for word, and picks the install lines out of the README."""
    readme = (ROOT / "README.md").read_text().splitlines()
    picked = [
        next(each for each in readme if part in each)
        for part in re.findall(r"(?m)^readme_line '(.*)'$", CI)
    ]
    return line in picked or f".venv/bin/{line}" in CI.splitlines()


@pytest.fixture
def type_in(cli, spawn, monkeypatch, request):
    """Runs a line of shell, and gives what it printed. Our commands run in this process, to save their imports."""

    def board(words):
        program("mongod")
        program("omniboard")
        process = spawn("", *words)
        said = process.stdout.readline()
        assert "http://127.0.0.1:" in said, finish(process)
        process.send_signal(signal.SIGINT)
        return finish(process)

    def python(words):
        match words:
            case ["-m", "experiments", "board", *_]:
                return board(words)
            case _ if Path(
                "experiments/coin.py"
            ).exists():  # only a new process imports this folder's package
                return finish(spawn("", *words))
            case ["-m", "experiments", command, *rest]:
                return cli(command, *rest)
            case ["-m", module, *rest] if module.startswith("experiments."):
                return cli(module.removeprefix("experiments."), *rest)
        return finish(spawn("", *words))

    def call(line):
        if "localhost:27017" in line:
            port = request.getfixturevalue("mongod").port
            line = re.sub(r"localhost:27017(.)sacred", rf"127.0.0.1:{port}\1test", line)
            assert "localhost" not in line
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words, output = list(lexer), os.devnull
        if words[-2:-1] == [">"]:
            words, output = words[:-2], words[-1]
        assert not any(set(word) <= set(lexer.punctuation_chars) for word in words), (
            f"this needs a shell: {line}"
        )
        match words:
            case ["export", assignment]:
                monkeypatch.setenv(*assignment.split("=", 1))
            case ["source", _]:
                venv.create(".venv", symlinks=True)
                subprocess.run(["bash", "-ec", line], check=True)
            case ["python", *rest]:
                done = python(rest)
                assert done.status == 0, f"{line}\n{done.err}"
                Path(output).write_text(done.out)
                return done.out
            case _:
                pytest.fail(f"nothing runs this: {line}")
        return ""

    return call


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, type_in, capsys):
    for folder in ("experiments", "configs"):
        shutil.copytree(ROOT / folder, folder)
    printed = ""
    for block in blocks(page):
        if block.file:
            Path(block.file).write_text(block.text)
        elif block.language == "python":
            exec(block.text, {})
            printed = capsys.readouterr().out
        elif block.language == "text":
            shown = [line for line in block.text.splitlines() if line != "..."]
            assert [line for line in shown if f"\n{line}" not in f"\n{printed}"] == [], printed
        elif block.text.startswith("python3 -m venv"):
            assert is_run_by_ci(block.text.strip())
            last = block.text.strip().rpartition("&& .venv/bin/")[2]
            printed += (
                "" if "pytest" in last else type_in(last)
            )  # the README goes on from its first run
        else:
            lines = [line for line in block.text.splitlines() if not is_run_by_ci(line)]
            printed = "".join(map(type_in, lines))
            written = re.findall(r"(?:-o|--diagram| >) (\S+)", block.text)
            assert [name for name in written if not Path(name).stat().st_size] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_stands_where_nothing_runs_it(page):
    assert {block.language for block in blocks(page) if not block.file} <= {"sh", "python", "text"}
    assert "```" not in prose(page) and "~~~" not in prose(page)
    unrun = [block.text for block in blocks(page) if block.file or block.language == "text"]
    lines = [*re.findall(r"`([^`]+)`", prose(page)), *"\n".join([prose(page), *unrun]).splitlines()]
    assert [line for line in lines if A_COMMAND.match(line.lstrip(" $"))] == []


def test_the_options_named_in_passing_exist(cli, spawn):
    helps = {command: cli(command, "--help").out for command in COMMANDS}
    helps["benchmarks"] = finish(spawn("", "-m", "benchmarks", "--help", cwd=ROOT)).out
    for page in PAGES:
        for span in re.findall(r"`([^`]+)`", prose(page)):
            known = helps.get(span.split()[0], "".join(helps.values()))
            options = set(re.findall(r"--[\w-]+", span)) - {"--nthreads"}  # which is Dask's
            assert options <= set(re.findall(r"--[\w-]+", known)), f"{page.name}: {span}"


@pytest.mark.parametrize("name", experiment_names())
def test_every_key_and_named_config_is_documented(name):
    text, experiment = "".join(page.read_text() for page in PAGES), load_experiment(name)
    assert [
        key
        for key in [*experiment.rules, *experiment.named_configs]
        if not re.search(f"`{key}[`=]", text)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], path
