"""Configs, records and text that are odd or hostile."""

import copy
import io
import json
import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from conftest import edit_json, finish, read_json, run

from experiments.commands import main
from experiments.config.files import read_mapping
from experiments.config.values import parse_value
from experiments.evaluation import forest_run
from mlcore import InputError, RandomForestRegressor, threads
from mlcore.rules import NUMBER


def read_yaml(text):
    Path("c.yaml").write_text(text)
    return read_mapping("c.yaml")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("!!str 5", "5"),
        ("2023/12", "2023/12"),
        ("[12/2023, 2023/2024, 1/4, 1/2000, 100/8]", ["12/2023", "2023/2024", 0.25, 0.0005, 12.5]),
        ("{<<: *a, y: 3}", {"x": 1, "y": 3}),
        ("{y: 3, <<: [{x: 9}, *a]}", {"x": 9, "y": 3}),
        ("{'<<': *a}", {"<<": {"x": 1, "y": 2}}),
    ],
)
def test_yaml_means_what_it_says(text, value):
    assert read_yaml(f"a: &a {{x: 1, y: 2}}\nb: {text}")["b"] == value


def test_a_year_over_a_number_is_a_fraction_where_only_a_number_will_do():
    assert (parse_value("2000/8"), parse_value("2000/8", NUMBER)) == ("2000/8", 250)


def levels(first, form):
    return "\n".join(
        [
            f"a0: &a0 {first}",
            *(f"a{n + 1}: &a{n + 1} " + form.format(", ".join([f"*a{n}"] * 10)) for n in range(10)),
        ]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (levels("x", "[{}]"), "aliases"),
        (f"a: &a {'x' * 10**5}\nb: [{'*a, ' * 1000}]", "aliases"),
        (levels("x", "[{}]").replace("a10: ", "? ") + "\n: 1", "for a key"),
        ("a: &a [*a]", "holds itself"),
        ("a: {<<: 5}", "<< takes a mapping"),
        ("a: " + "[" * 50 + "]" * 50, "nested"),
        ("a: " + "[" * 3000 + "]" * 3000, "nested"),
    ],
    ids=range(7),
)
def test_yaml_that_would_never_end_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_yaml(text)


def test_merges_of_merges_stay_small():
    assert read_yaml(levels("{x: 1}", "{{<<: [{}]}}"))["a10"] == {"x": 1}


@pytest.mark.parametrize(
    "word",
    [
        "tags=" + "[" * 3000 + "]" * 3000,
        "tags=" + "{a:" * 3000 + "1" + "}" * 3000,
        "a." * 3000 + "a=1",
    ],
    ids=range(3),
)
@pytest.mark.parametrize("line", ["hr_forest with", "sweep hr_forest"])
def test_a_value_nested_too_deeply_is_refused(cli, line, word):
    assert cli(line, word).is_refusal("nested")


def test_out_of_memory_is_said(cli, monkeypatch):
    def fail(data):
        raise MemoryError

    monkeypatch.setattr(forest_run, "_correlations_with_target", fail)
    Path("t.csv").write_text("x,y\n1,a\n5,b\n1,a\n5,b\n")
    assert cli("forest with data=t.csv target=y")[::2] == (
        1,
        "error: out of memory; try fewer rows, trees or threads\n",
    )


@pytest.mark.parametrize("n_allowed", [0, 1])
def test_a_fit_makes_do_with_the_threads_that_it_can_get(monkeypatch, n_allowed):
    X, start, tickets = [[row] for row in range(50)], threading.Thread.start, iter(range(n_allowed))

    def start_few(thread):
        if next(tickets, None) is None:
            raise RuntimeError("can't start new thread")
        start(thread)

    expected = RandomForestRegressor(600, n_jobs=1, random_state=0).fit(X, range(50)).predict(X)
    threads._pool.cache_clear()
    monkeypatch.setattr(threading.Thread, "start", start_few)
    assert (
        RandomForestRegressor(600, n_jobs=500, random_state=0).fit(X, range(50)).predict(X)
        == expected
    ).all()
    threads._pool.cache_clear()


@pytest.mark.parametrize("line", ["-m experiments.hr_forest with seed=1", "-mexperiments report"])
def test_ctrl_c_during_imports_is_no_traceback(spawn, line):
    process = spawn(f"-X importtime {line}")
    while "numpy" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    said = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.wait(), said) == (130, ["Interrupted.\n"])


def test_a_program_that_imports_the_package_keeps_its_ctrl_c(spawn):
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text("import experiments")
    Path("mine/__main__.py").write_text(
        "import signal; print(signal.getsignal(2) is signal.default_int_handler)"
    )
    assert finish(spawn("-m mine experiments")).out == "True\n"


def test_a_reader_that_has_seen_enough_is_no_error(spawn):
    process = spawn(
        "-m experiments.hr_forest print_config", env=os.environ | {"PYTHONUNBUFFERED": "1"}
    )
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


def places(value, depth):
    for key, item in value.items() if depth else ():
        yield [key]
        yield from (
            ([key, *rest] for rest in places(item, depth - 1)) if isinstance(item, dict) else ()
        )


@pytest.mark.parametrize("blank", [None, [], "x"], ids=repr)
@pytest.mark.parametrize("name", ["run.json", "info.json"])
def test_no_field_of_a_record_can_cause_a_traceback(cli, mongod, name, blank):
    for _ in range(2):
        run("hr_forest", n_trees=2, n_folds=2, seed=1, save_model=False)
    whole = read_json(f"runs/1/{name}")
    del whole.get("experiment", {"sources": []})["sources"][1:]  # copying them all takes long
    for *parents, key in places(whole, 2):
        if parents and parents[0] not in (
            "experiment",
            "meta",
            "confusion_matrix",
            "data",
            "folds",
        ):
            continue
        changed = holder = copy.deepcopy(whole)
        for parent in parents:
            holder = holder[parent]
        holder[key] = blank
        Path("runs/1", name).write_text(json.dumps(changed))
        there = f"-m {mongod.address}"
        for line in (
            "list",
            "show 1",
            "compare 1 2",
            "export 1 -o a.zip",
            f"push 1 {there}",
            f"show last {there}",
        ):
            assert cli(line).status in (0, 1, 2)


@pytest.mark.parametrize("line", ["report", "rerun 1"])
def test_a_record_with_empty_lists_still_serves(cli, line):
    run("hr_forest", n_trees=2, n_folds=2, seed=1)
    edit_json("runs/1/info.json", lambda info: info["confusion_matrix"].update(counts=[]))
    edit_json(
        "runs/1/run.json",
        lambda run: run.update(artifacts=None) or run["experiment"].update(sources=None),
    )
    assert cli(line).status == 0


ESCAPE = "\x1b]0;é\x07\x9b"


@pytest.fixture
def escapes(cli):
    Path("t.csv").write_text(f"x{ESCAPE},y\n" + f"a{ESCAPE},b{ESCAPE}\nc,d\n" * 9, "utf-8")
    assert cli("forest with data=t.csv target=y n_trees=2 -c", ESCAPE).status == 0


def test_terminal_escapes_reach_only_files_of_data(cli, spawn, escapes):
    lines = ["predict 1 t.csv --explain", "list --csv", "show 1 --predictions", "show 1"]
    for text in [*(cli(line).out for line in lines), Path("runs/1/tree.txt").read_text("utf-8")]:
        assert "\\x1b]0;é\\x07\\x9b" in text and not {*text} & {"\x1b", "\x07", "\x9b"}
    with open("out.csv", "w") as file:
        assert finish(spawn("-m experiments list --csv", stdout=file)).status == 0
    assert ESCAPE in Path("out.csv").read_text("utf-8")


@pytest.mark.parametrize("line", ["predict 1 t.csv", "list --csv", "show 1 --predictions"])
def test_redirected_csv_is_the_same_where_text_is_written_as_on_windows(
    cli, escapes, monkeypatch, line
):
    expected = cli(line).out.encode()
    monkeypatch.setattr(
        sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1251", newline="\r\n")
    )
    with pytest.raises(SystemExit):
        main(line.split())
    assert output.getvalue() == expected and b"\r\r" not in expected
