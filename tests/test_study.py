"""`study FILE`, which runs each of the file's methods on each of its tables or tasks."""

import csv
import io
import json
import re
import shutil
import statistics
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, program

BREIMAN = ROOT / "configs/breiman2001"
STUDY = "study paper/study.json"
TARGETS = {"glass": "Type", "sonar": "Class"}
# The best method's name has every character that is special in one of the output formats.
BEST = r"[a]_b & 5% #1 {\x} $^~<|>*"


def forest(**config):
    return {"experiment": "forest", "config": config}


def write_study(table_names=("glass", "sonar"), **changes):
    """Write paper/study.json, with three methods. Its tables' paths are relative to paper/."""
    shutil.copytree(BREIMAN / "data", "paper/data", dirs_exist_ok=True)
    # Each table's name is put in brackets, which the LaTeX format must escape.
    tables = {
        f"[{name}]": {"data": f"data/{name}.csv", "target": TARGETS[name]} for name in table_names
    }
    methods = {
        "stump": forest(n_trees=1, max_depth=1),
        BEST: forest(n_trees=30),
        "=1+1": forest(n_trees=2),
    }
    spec = {"tables": tables, "methods": methods, "config": {"n_folds": 3}, "seeds": [1, 2]}
    Path("paper/study.json").write_text(json.dumps(spec | changes))


def assert_compiles(latex):
    document = r"\documentclass{article}\begin{document}" + "\n" + latex + r"\end{document}"
    Path("table.tex").write_text(document)
    command = [program("pdflatex"), "-interaction=nonstopmode", "table.tex"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_study_runs_only_what_is_new(cli):
    write_study(["glass"], seeds=[1])
    n_methods = 3
    assert cli(STUDY, "--json").json["new"] == n_methods
    write_study(["glass", "sonar"], seeds=[1])
    found = cli(STUDY, "--json").json
    assert (found["new"], found["reused"]) == (n_methods, n_methods)
    exported_runs = cli("export --study last --json").json["runs"]
    assert len(exported_runs) == 2 * n_methods


def test_every_format_shows_the_mean_of_a_cells_runs(cli):
    write_study()
    found = cli(STUDY, "--json", "--diagram", "ranks.png").json
    runs_of_best_on_glass = cli("list --sweep last --json n_trees=30 target=Type").json
    results = [run["result"] for run in runs_of_best_on_glass]
    mean = statistics.fmean(results)
    assert len(results) == 2  # one for each seed
    assert found["means"]["[glass]"][BEST] == mean
    assert found["ranks"][BEST] == 1
    assert found["best"]["[glass]"] == [BEST]
    assert Path("ranks.png").stat().st_size > 1000

    cell = f"{mean:.4f} ± {statistics.stdev(results):.4f}"
    assert f"{cell} *" in cli(STUDY).out
    assert f"**{cell}**" in cli(STUDY, "--format", "markdown").out

    as_csv = cli(STUDY, "--format", "csv").out
    glass_row, _sonar_row = csv.DictReader(io.StringIO(as_csv))
    assert float(glass_row[BEST]) == mean
    # An apostrophe before the heading "=1+1" keeps a spreadsheet from reading it as a formula.
    assert "'=1+1" in glass_row

    latex = cli(STUDY, "--format", "latex").out
    assert r"\textbf{" + cell.replace("±", r"$\pm$") in latex
    assert_compiles(latex)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tables": {"t": {"data": "data/glass.csv", "target": "Typo"}}}, "Typo"),
        ({"config": {"n_fold": 2}}, "n_folds"),
        ({"config": {"seed": 2}}, "seeds"),
        ({"config": {"metric": "r2"}}, "metric=r2"),
        ({"methods": {"a": forest(), "b": forest()}}, "same as"),
        ({"methods": {"a": forest(target="RI")}}, "both give target"),
        ({"methods": {"a": {"experiment": str(BREIMAN / "forests.py")}}}, "--trust"),
        ({"methods": {}}, "methods"),
        ({"seed": 1}, "seeds"),
        ({"tasks": {"t": {}}}, "either `tables` or `tasks`"),
        ({"scale": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_bad_study_is_refused_before_any_trial(cli, changes, cause):
    write_study(**changes)
    assert cli(STUDY).is_refusal(cause)
    assert not Path("runs/1").exists()


def test_methods_with_different_metrics_are_not_ranked(cli):
    methods = {name: forest(metric=name, n_trees=2) for name in ("kappa", "f1")}
    write_study(["sonar"], methods=methods)
    found = cli(STUDY, "--json").json
    assert found["ranks"] == {}
    assert found["best"] == {}
    assert "f1 and kappa" in found["lines"][0]


AGENT = """
from sacred import Experiment

ex = Experiment("agent")
ex.add_config(size=1, skill=1)

@ex.automain
def main(size, skill, _run):
    for share in (0.1, 0.4, 0.2):
        _run.log_scalar("reward", size * skill * share)
"""


def test_the_metric_and_scale_of_a_study_of_tasks_apply_to_its_table_and_report(cli):
    Path("paper").mkdir()
    Path("paper/agent.py").write_text(AGENT)
    Path("paper/bounds.csv").write_text("small,0,1\nlarge,0,1000")  # task, low, high
    spec = {
        "tasks": {"small": {"size": 1}, "large": {"size": 1000}},
        "methods": {"able": {"experiment": "agent.py", "config": {"skill": 2}}},
        "metric": "reward:max",
        "scale": "bounds.csv",
    }
    Path("paper/study.json").write_text(json.dumps(spec))
    line = f"{STUDY} --trust --workers 1 --json"
    # Scaled by bounds.csv, the rewards on either task are 0.2, 0.8 and 0.4.
    by_highest_value = cli(line).json
    assert by_highest_value["aggregates"]["able"]["mean"] == pytest.approx(0.8)

    by_last_value = cli(line, "--metric", "reward").json
    assert by_last_value["new"] == 0
    assert by_last_value["aggregates"]["able"]["mean"] == pytest.approx(0.4)

    cli("report --study last -o study.html")
    page = Path("study.html").read_text()
    assert re.search(r"normalised IQM</td>\s*<td>0.4000", page)
    assert ">task</button>" in page  # a column heading
