"""The manual's examples run and print what is shown. Its options, keys and links are up to date.

A page's blocks are followed in order, as by a reader in a fresh clone. A block that comes after
"as `NAME`:" is saved under that name. Of the other blocks, those marked `sh` or `python` are run.
A block marked `text` shows output: each of its lines must be the start of a line that was printed.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import ROOT, finish, program

from experiments.commands import COMMANDS
from experiments.config.names import experiment_names
from experiments.tracking.catalog import load_experiment

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
CI_SCRIPT = (ROOT / ".ci/run").read_text()

FENCED_BLOCK = re.compile(
    r"""
    (?: as\ `(?P<file>[\w/]+\.\w+)`:\n\n )?  # Save this as `study.yaml`:
    ^```(?P<language>\w*)\n
    (?P<text>.*?)
    ^```$
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
SHELL_COMMAND = re.compile(
    r"""
    (\w+=\S*\ +)*  # variables, as in NUMBA_DISABLE_JIT=1
    (\S*/)?        # a folder, as in .venv/bin/
    (python3?|experiments|pip|pytest|conda|micromamba|npm|npx|git|source|bash|ruff)[ ]
    """,
    re.VERBOSE,
)
CODE_SPAN = re.compile(r"`([^`]+)`")
OPTION = re.compile(r"--[\w-]+")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
# The path and the anchor in [text](runs.md#filters). Either may be empty.
LOCAL_LINK = re.compile(r"\]\((?!https:)([^)#]*)#?([^)]*)\)")
# The file in "-o report.html", "--diagram ranks.png" or "> runs.csv".
OUTPUT_FILE = re.compile(r"(?:-o|--diagram| >) (\S+)")
# .ci/run says `readme_line 'PART'` to run the README's first line that holds PART.
PART_OF_README_LINE = re.compile(r"^readme_line '(.*)'$", re.MULTILINE)
# The manual's database, as localhost:27017:sacred or localhost:27017/sacred.
EXAMPLE_DATABASE = re.compile(r"localhost:27017(?P<separator>.)sacred")

DASK_OPTIONS = {"--nthreads"}  # the manual names these, but no command of ours has them

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    file: str  # the name under which the reader saves the block, or "" if it is not saved
    language: str
    text: str


def blocks(page):
    return [Block(*groups) for groups in FENCED_BLOCK.findall(page.read_text())]


def prose(page):
    return FENCED_BLOCK.sub("", page.read_text())


def first_readme_line_with(part):
    matching = [line for line in README.read_text().splitlines() if part in line]
    return matching[0]


def is_run_by_ci(line):
    """Return whether .ci/run has this command word for word, or picks it from the README."""
    picked = [first_readme_line_with(part) for part in PART_OF_README_LINE.findall(CI_SCRIPT)]
    return line in picked or f".venv/bin/{line}" in CI_SCRIPT.splitlines()


def split_command(line):
    """Return a line's words, and the file to which it sends its output."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer)
    output = os.devnull
    if len(words) >= 2 and words[-2] == ">":
        output = words[-1]
        words = words[:-2]
    for word in words:
        is_operator = set(word) <= set(lexer.punctuation_chars)
        assert not is_operator, f"this needs a shell: {line}"
    return words, output


@pytest.fixture
def python(cli, spawn, spawn_warm):
    """Runs `python WORDS`. Our commands run in this process, to save their imports."""

    def start_and_stop_board(words):
        # `program` skips the test, or fails it in CI, if the program is not installed.
        program("mongod")
        program("omniboard")
        process = spawn("", *words)
        first_line = process.stdout.readline()
        assert "http://127.0.0.1:" in first_line, finish(process)
        process.send_signal(signal.SIGINT)
        return finish(process)

    def call(words):
        # One page has the reader add coin.py to the test's copy of the package. Only a new
        # process imports that copy.
        has_added_experiment = Path("experiments/coin.py").exists()
        match words:
            case ["-m", "experiments", "board", *_]:
                return start_and_stop_board(words)
            case _ if has_added_experiment:
                return finish(spawn("", *words))
            case ["-m", "experiments", command, *rest]:
                return cli(command, *rest)
            case ["-m", module, *rest] if module.startswith("experiments."):
                return cli(module.removeprefix("experiments."), *rest)
        return finish(spawn_warm("", *words))

    return call


@pytest.fixture
def type_in(python, monkeypatch, request):
    """Runs a line of shell, and returns what it printed."""

    # As in the reader's activated environment, `python` is the one that has our packages.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def call(line):
        if "localhost:27017" in line:
            port = request.getfixturevalue("mongod").port
            line = EXAMPLE_DATABASE.sub(rf"127.0.0.1:{port}\g<separator>test", line)
            assert "localhost" not in line

        if "--slurm" in line:
            request.getfixturevalue("slurm")

        words, output = split_command(line)
        if words[0] == "experiments":  # test_short_command.py runs the installed script itself
            words = ["python", "-m", *words]
        match words:
            case ["export", assignment]:
                name, value = assignment.split("=", maxsplit=1)
                monkeypatch.setenv(name, value)
            case ["source", _]:
                venv.create(".venv", symlinks=True)
                subprocess.run(["bash", "-ec", line], check=True)
            case ["python", *rest]:
                done = python(rest)
                assert done.status == 0, f"{line}\n{done.err}"
                Path(output).write_text(done.out)
                return done.out + done.err
            case _:
                pytest.fail(f"nothing runs this: {line}")
        return ""

    return call


def assert_was_printed(shown, printed):
    lines = [line for line in shown.splitlines() if line != "..."]
    # With a newline before it, a line can match only at the start of a printed line.
    not_printed = [line for line in lines if f"\n{line}" not in f"\n{printed}"]
    assert not_printed == [], printed


def follow_install_line(line, type_in):
    """Run only the line's last command, unless that is pytest, and return what it prints.

    The line installs the project and then uses it, in commands joined by &&. Installing is left
    to CI. The last command saves runs/1, which later examples in the README use.
    """
    assert is_run_by_ci(line)
    _, _, last_command = line.rpartition("&& .venv/bin/")
    if "pytest" in last_command:
        return ""
    return type_in(last_command)


def follow_shell_block(text, type_in):
    """Return what the block's lines print, and check that they write the files that they name."""
    printed = ""
    for line in text.splitlines():
        if not is_run_by_ci(line):  # the commands left to CI are slow
            printed += type_in(line)
    for name in OUTPUT_FILE.findall(text):
        assert Path(name).stat().st_size > 0, name
    return printed


def anchor_of(heading):
    without_punctuation = re.sub(r"[^\w -]", "", heading)
    return without_punctuation.lower().replace(" ", "-")


def page_to_follow(page):
    """Return the page as a pytest parameter, marked `ci_only` if its examples need SLURM."""
    needs_slurm = any("--slurm" in block.text for block in blocks(page))
    marks = [pytest.mark.ci_only] if needs_slurm else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [page_to_follow(page) for page in PAGES])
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
            assert_was_printed(block.text, printed)
        elif block.text.startswith("python3 -m venv"):
            printed = follow_install_line(block.text.strip(), type_in)
        else:
            printed = follow_shell_block(block.text, type_in)


@for_each_page
def test_every_block_is_of_a_kind_that_is_followed(page):
    languages = {block.language for block in blocks(page) if not block.file}
    assert languages <= {"sh", "python", "text"}
    assert "```" not in prose(page)
    assert "~~~" not in prose(page)


@for_each_page
def test_shell_commands_appear_only_in_blocks_that_are_run(page):
    lines_not_run = CODE_SPAN.findall(prose(page)) + prose(page).splitlines()
    for block in blocks(page):
        if block.file or block.language == "text":
            lines_not_run += block.text.splitlines()
    commands = [line for line in lines_not_run if SHELL_COMMAND.match(line.lstrip(" $"))]
    assert commands == []


def test_the_options_named_in_the_prose_exist(cli, spawn):
    helps = {command: cli(command, "--help").out for command in COMMANDS}
    helps["benchmarks"] = finish(spawn("-m benchmarks --help", cwd=ROOT)).out
    helps["soak"] = finish(spawn("-m benchmarks.soak --help", cwd=ROOT)).out
    all_helps = "".join(helps.values())
    for page in PAGES:
        for span in CODE_SPAN.findall(prose(page)):
            # A span that starts with a command may name only that command's options.
            first_word = span.split()[0]
            help_text = helps.get(first_word, all_helps)
            known = set(OPTION.findall(help_text))
            named = set(OPTION.findall(span)) - DASK_OPTIONS
            assert named <= known, f"{page.name}: {span}"


@pytest.mark.parametrize("name", experiment_names())
def test_every_key_and_named_config_is_documented(name):
    manual = "".join(page.read_text() for page in PAGES)
    experiment = load_experiment(name)
    keys = [*experiment.rules, *experiment.named_configs]
    # As `key`, or as `key=value`.
    undocumented = [key for key in keys if not re.search(f"`{key}[`=]", manual)]
    assert undocumented == []


@for_each_page
def test_links_lead_somewhere(page):
    for path, anchor in LOCAL_LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            anchors = [anchor_of(heading) for heading in HEADING.findall(prose(target))]
            assert anchor in anchors, path
