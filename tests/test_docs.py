"""The manual's examples run, and it lists what exists."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, finish, read_json, run

from experiments.config.names import experiment_names
from experiments.tracking.catalog import load_experiment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def run_commands(page, spawn):
    """Every line of the page's `sh` blocks, in a copy of the packages, as if typed in a clone."""
    for folder in ("experiments", "configs"):
        shutil.copytree(ROOT / folder, folder, dirs_exist_ok=True)
    lines = "".join(blocks(page, "sh")).splitlines()
    assert lines
    for line in lines:
        done = finish(spawn("", *shlex.split(line.partition(" > ")[0], comments=True)[1:]))
        assert done.status == 0, f"{line}\n{done.err}"


def test_the_readmes_output_and_commands(cli, spawn):
    printed = cli("hr_forest with n_trees=20 seed=42").out.splitlines()
    assert [line for line in blocks("README.md", "text")[0].splitlines() if line not in [*printed, "  ..."]] == []
    run_commands("README.md", spawn)
    assert Path("sweep.html").exists() and Path("scored.csv").exists()


def test_the_commands_for_working_with_runs(spawn):
    run("hr_forest", seed=1)
    run("hr_forest", "published", seed=1)
    run_commands("docs/runs.md", spawn)


def test_the_commands_for_scores(spawn):
    run_commands("docs/scores.md", spawn)
    assert read_json("runs/3/run.json")["experiment"]["name"] == "boosting"


def test_the_commands_for_sweeps_and_studies(spawn):
    Path("study.yaml").write_text(blocks("docs/sweeps.md", "yaml")[0])
    run_commands("docs/sweeps.md", spawn)
    assert Path("ranks.png").exists()


def test_the_commands_for_effects(spawn):
    run_commands("docs/your-data.md", spawn)
    assert "effect_satisfaction_level" in Path("why.csv").read_text()


def test_the_commands_for_scripts(spawn):
    run_commands("docs/your-scripts.md", spawn)


def test_adding_an_experiment(spawn):
    Path("experiments").mkdir()
    Path("experiments/coin.py").write_text(blocks("docs/architecture.md", "python")[0])
    run_commands("docs/architecture.md", spawn)
    assert 0.4 < read_json("runs/1/run.json")["result"] < 0.6
    assert read_json("runs/6/run.json")["experiment"]["name"] == "coin"


def test_the_library_example(capsys):
    for example in blocks("docs/library.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.startswith("['no' 'no' 'yes' 'yes'] 1.0\n{'min_samples_leaf'")


@pytest.mark.parametrize("name", experiment_names())
def test_every_key_and_named_config_is_documented(name):
    text, experiment = "".join(page.read_text() for page in PAGES), load_experiment(name)
    assert [key for key in [*experiment.rules, *experiment.named_configs] if not re.search(f"`{key}[`=]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
