"""Text that holds control characters, on the terminal and in files."""

import io
import sys
from pathlib import Path

import pytest
from conftest import finish

from experiments.commands import main

ESCAPE = "\x1b]0;é\x07\x9b"  # printed raw, this would set the terminal's title
SPELT_OUT = "\\x1b]0;é\\x07\\x9b"
CONTROL_CHARACTERS = {"\x1b", "\x07", "\x9b"}


@pytest.fixture
def run_with_escapes(cli):
    """Record run 1, with ESCAPE in a column's name, a category, a class and the run's comment."""
    header = f"x{ESCAPE},y\n"
    two_rows = f"a{ESCAPE},b{ESCAPE}\nc,d\n"
    Path("t.csv").write_text(header + two_rows * 9, "utf-8")
    assert cli("forest with data=t.csv target=y n_trees=2 -c", ESCAPE).status == 0


def test_escapes_are_spelt_out_except_in_csv_redirected_to_a_file(cli, spawn, run_with_escapes):
    commands = ["predict 1 t.csv --explain", "list --csv", "show 1 --predictions", "show 1"]
    outputs = [cli(command).out for command in commands]
    outputs.append(Path("runs/1/tree.txt").read_text("utf-8"))
    for text in outputs:
        assert SPELT_OUT in text
        assert CONTROL_CHARACTERS.isdisjoint(text)

    with open("out.csv", "w") as file:
        assert finish(spawn("-m experiments list --csv", stdout=file)).status == 0
    assert ESCAPE in Path("out.csv").read_text("utf-8")


@pytest.mark.parametrize("command", ["predict 1 t.csv", "list --csv", "show 1 --predictions"])
@pytest.mark.usefixtures("unrendered")
def test_redirected_csv_is_unchanged_by_the_encoding_and_line_ends_of_windows(
    cli, run_with_escapes, monkeypatch, command
):
    expected = cli(command).out.encode()
    output = io.BytesIO()
    windows_stdout = io.TextIOWrapper(output, encoding="cp1251", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", windows_stdout)
    with pytest.raises(SystemExit):
        main(command.split())
    assert output.getvalue() == expected
    assert b"\r\r" not in expected
