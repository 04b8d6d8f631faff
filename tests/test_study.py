import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, outside_file, program
from scipy import stats

from experiments.analysis.across_tables import compare_methods

BREIMAN = ROOT / "configs/breiman2001"
ODD = r"[a]_b & 5% #1 {\x} $^~<|>*"


def study(tables=("glass", "sonar"), **changes):
    """The tables lie beside the file, in another folder than this."""
    shutil.copytree(BREIMAN / "data", "paper/data", dirs_exist_ok=True)
    targets = {"glass": "Type", "sonar": "Class"}
    methods = {
        "stump": {"n_trees": 1, "max_depth": 1},
        ODD: {"n_trees": 30},
        "=1+1": {"n_trees": 2},
    }
    spec = {
        "tables": {
            f"[{name}]": {"data": f"data/{name}.csv", "target": targets[name]} for name in tables
        },
        "methods": {
            name: {"experiment": "forest", "config": config} for name, config in methods.items()
        },
        "config": {"n_folds": 3},
        "seeds": [1, 2],
    }
    Path("paper/study.json").write_text(json.dumps(spec | changes))
    return "study paper/study.json"


def test_demsars_example():
    table = pd.read_csv(outside_file("demsar_table6.csv"), index_col=0)
    printed = compare_methods(-table.to_numpy(), list(table))
    assert (printed["friedman"]["chi2"], printed["friedman"]["f"]) == pytest.approx(
        (9.857, 3.987), abs=1e-3
    )
    table.loc["voting", "C4.5+cf"] += 1e-4  # the paper ranks two scores apart that it prints alike
    found = compare_methods(-table.to_numpy(), list(table))
    assert list(found["ranks"].values()) == pytest.approx([3.143, 2.000, 2.893, 1.964], abs=1e-3)
    assert (found["friedman"]["chi2"], found["friedman"]["f"]) == pytest.approx(
        (9.28, 3.69), abs=0.01
    )
    assert (
        found["critical_difference"] == pytest.approx(1.25, abs=0.005)
        and found["friedman"]["significant"]
    )
    assert (found["pairs"][0]["t"], found["pairs"][0]["ahead"]) == (12, "C4.5+m")


def test_the_tests_agree_with_scipys_and_say_when_tables_are_too_few():
    losses = np.random.default_rng(0).normal(size=(12, 3)) + [0, 0.1, 3]
    found = compare_methods(losses, ["a", "b", "c"])
    assert found["friedman"]["chi2"] == pytest.approx(stats.friedmanchisquare(*losses.T).statistic)
    assert [(pair["significant"], pair["ahead"]) for pair in found["pairs"][1:]] == [
        (True, "a"),
        (True, "b"),
    ]
    assert min(pair["p_adjusted"] for pair in found["pairs"]) == pytest.approx(3 * 2 / 2**12)
    always = np.arange(1, 8)[:, None] * [1, 2, 3]
    assert all(pair["significant"] for pair in compare_methods(always, ["a", "b", "c"])["pairs"])
    assert "Too few tables for Wilcoxon" in compare_methods(always[:6], ["a", "b", "c"])["lines"][1]
    assert "Too few tables for Friedman" in compare_methods(always[:4], ["a", "b", "c"])["lines"][0]


def test_a_study_is_resumed_and_printed_in_each_format(cli):
    first, found = cli(study(["glass"]), "--json").json, cli(line := study(), "--json").json
    assert (first["new"], found["new"], found["reused"]) == (6, 6, 6)
    runs = cli("list --sweep last --json n_trees=30 target=Type").json
    assert (
        found["means"]["[glass]"][ODD] == pytest.approx(np.mean([run["result"] for run in runs]))
        and len(runs) == 2
    )
    assert found["ranks"][ODD] == 1 and found["best"]["[glass]"] == [ODD]
    best = f"{found['means']['[glass]'][ODD]:.4f} ± {np.std([run['result'] for run in runs], ddof=1):.4f}"
    assert f"{best} *" in cli(line).out and f"**{best}**" in cli(line, "--format", "markdown").out
    heading, glass, _ = csv.reader(io.StringIO(cli(line, "--format", "csv").out))
    assert heading[4] == "'=1+1" and float(glass[3]) == found["means"]["[glass]"][ODD]
    assert (
        cli(line, "--diagram", "ranks.png").status == 0 and Path("ranks.png").stat().st_size > 1000
    )
    assert len(cli("export --study last --json").json["runs"]) == 12

    latex = cli(line, "--format", "latex").out
    Path("t.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{latex}\\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-interaction=nonstopmode", "t.tex"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "\\textbf{" + best.replace("±", "$\\pm$") in latex, done.stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tables": {"t": {"data": "data/glass.csv", "target": "Typo"}}}, "Typo"),
        ({"config": {"n_fold": 2}}, "n_folds"),
        ({"config": {"seed": 2}}, "seeds"),
        ({"config": {"metric": "r2"}}, "metric=r2"),
        ({"methods": {"a": {"experiment": "forest"}, "b": {"experiment": "forest"}}}, "same as"),
        ({"methods": {"a": {"experiment": str(BREIMAN / "forests.py")}}}, "--trust"),
        ({"methods": {}}, "methods"),
        ({"seed": 1}, "seeds"),
    ],
)
def test_a_bad_study_is_refused_before_any_trial(cli, changes, cause):
    line = study()
    Path("paper/study.json").write_text(
        json.dumps(json.loads(Path("paper/study.json").read_text()) | changes)
    )
    assert cli(line).is_refusal(cause) and not Path("runs/1").exists()


def test_unlike_measures_are_not_ranked(cli):
    methods = {
        name: {"experiment": "forest", "config": {"metric": name, "n_trees": 2}}
        for name in ("kappa", "f1")
    }
    found = cli(study(["sonar"], methods=methods), "--json").json
    assert not found["ranks"] and not found["best"] and "f1 and kappa" in found["lines"][0]
