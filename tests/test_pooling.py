"""Which runs are pooled, and the warnings that their verdict carries."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import edit_json, run
from made_up_runs import write_run
from table_runs import yes_or_no_table

from experiments.store.folders import FolderStore
from experiments.views.report.content import report_on

pytestmark = pytest.mark.usefixtures("unrendered")

QUICK = {"target": "y", "n_trees": 3, "n_folds": 3, "pictures": False, "save_model": False}


def forest_on(data="t.csv", **keys):
    defaults = QUICK | {"data": data, "seed": 1}
    return run("forest", **(defaults | keys))


def sections():
    """Return the sections of the report on all runs. Each section has one ranking."""
    records, _ = FolderStore(Path("runs")).read_all()
    return report_on(records, sweeps={}).sections


def pooled_runs():
    """Return the report's run ids, nested by ranking and then by setting.

    [[[1, 2], [3]]] is a single ranking, in which runs 1 and 2 share a setting.
    """
    rankings = []
    for section in sections():
        runs_by_setting = [setting.runs for setting in section.ranking]
        rankings.append(sorted(runs_by_setting))
    return rankings


def forget_file_digests():
    """Make the runs look old: an earlier release hashed a table's values, but not its file."""
    for path in Path("runs").glob("*/run.json"):
        edit_json(path, lambda record: record["meta"].pop("tables"))


@pytest.fixture
def table():
    frame = yes_or_no_table()
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture(params=["new", "old"])
def age_runs(request):
    """A function that makes the stored runs look old, or in the "new" case does nothing."""
    if request.param == "old":
        return forget_file_digests
    return lambda: None


# Repeats


def test_a_rerun_does_not_count_as_a_second_seed(cli, table):
    forest_on()
    cli("rerun 1")
    forest_on(n_trees=1)
    out = cli("compare 1,2 3").out  # two groups: runs 1 and 2 against run 3
    assert "±" not in out  # a spread would need two seeds
    assert "Repeats of a setting and seed count once: runs 1, 2." in out


def test_a_repeat_changes_nothing_in_the_reports_verdict(table):
    for n_trees in (1, 9):
        forest_on(n_trees=n_trees, seed=1)
        forest_on(n_trees=n_trees, seed=2)
    (before,) = sections()
    forest_on(n_trees=9, seed=2, n_jobs=1)  # a repeat, since n_jobs is not part of a setting
    (after,) = sections()
    n_verdict_lines = 3  # a later line does change, because it names the repeat
    assert after.lines[:n_verdict_lines] == before.lines[:n_verdict_lines]


def test_repeats_that_differ_count_once_with_their_mean(cli):
    write_run(1, config={"seed": 1}, result=0.1)
    write_run(2, config={"seed": 1}, result=0.3)
    write_run(3, config={"seed": 2}, result=0.6)
    (section,) = sections()
    assert section.ranking[0].results == pytest.approx([0.2, 0.6])  # 0.2 is the mean for seed 1
    assert "Their results differ (0.1000 to 0.3000)" in section.lines[-1]
    assert "0.4000 ± 0.2828" in cli("compare 1,2,3 3").out  # the mean and s.d. of 0.2 and 0.6


def test_different_settings_with_the_same_seed_are_not_repeats(cli):
    write_run(1, config={"seed": 1, "lr": 1}, result=0.2)
    write_run(2, config={"seed": 1, "lr": 2}, result=0.6)
    assert "0.4000 ± 0.2828" in cli("compare 1,2 2").out  # the mean and s.d. of 0.2 and 0.6


# Tables, by digest


def test_runs_on_two_versions_of_a_file_are_ranked_apart_under_different_titles(table, age_runs):
    forest_on()
    table.assign(a=-table.a).to_csv("t.csv", index=False)
    forest_on(seed=2)
    age_runs()
    first, second = sections()
    assert "t.csv (content " in first.title
    assert first.title != second.title


def test_a_group_that_mixes_two_versions_of_a_file_is_refused_with_their_digests(cli, table):
    forest_on()
    first_content = Path("t.csv").read_bytes()
    digest = hashlib.md5(first_content).hexdigest()
    table[:200].to_csv("t.csv", index=False)
    forest_on(seed=2)
    assert cli("compare 1,2 1").is_refusal(f"t.csv (content {digest[:8]})")


def test_runs_on_the_same_table_under_different_paths_share_a_setting(table, age_runs):
    table.to_csv("copy.tsv", sep="\t", index=False)
    for seed, path in enumerate(["t.csv", "./t.csv", "copy.tsv"]):
        forest_on(path, seed=seed)
    age_runs()
    assert pooled_runs() == [[[1, 2, 3]]]


def test_runs_on_different_features_or_rows_of_one_file_are_ranked_together(table, age_runs):
    table.round().to_csv("t.csv", index=False)  # rounded, so that some rows are duplicates
    forest_on()
    forest_on(drop="b")
    forest_on(drop_duplicates=True)
    age_runs()
    assert pooled_runs() == [[[1], [2], [3]]]


def test_runs_on_a_file_and_its_copy_are_ranked_together_despite_different_features(table):
    shutil.copy("t.csv", "copy.csv")
    forest_on()
    forest_on("copy.csv", drop="b")
    assert pooled_runs() == [[[1], [2]]]


def test_old_and_new_runs_on_one_file_are_ranked_together(table):
    forest_on()
    forget_file_digests()
    forest_on(drop="b")
    assert pooled_runs() == [[[1], [2]]]


def test_two_versions_of_a_file_stay_apart_even_if_a_setting_drops_the_changed_column(table):
    forest_on()
    forest_on(drop="b")
    table.assign(b=table.a).to_csv("t.csv", index=False)
    forest_on(seed=2)
    forest_on(seed=2, drop="b")
    assert pooled_runs() == [[[1], [2]], [[3], [4]]]


# Scripts' files, by digest

# Made-up digests of four different contents.
MD5_1 = "1" * 32
MD5_2 = "2" * 32
MD5_3 = "3" * 32
MD5_4 = "4" * 32


def write_script_run(run_id, path=None, md5=None, other_files=None, **config):
    """Write a run that read the file `path`, which its config names, and `other_files`.

    `md5` is the digest of `path`. `other_files` maps further paths to their digests.
    """
    named_inputs = {f"/project/{path}": md5} if path else {}
    all_inputs = named_inputs | (other_files or {})
    footprint = {"command": ["python"], "cwd": "/project", "inputs": all_inputs}
    config = {"seed": run_id, "points": path, **config}  # "points" is an arbitrary key
    meta = {"inputs": named_inputs, "footprint": footprint}
    write_run(run_id, config=config, result=run_id, meta=meta)


def test_a_scripts_files_are_identified_by_their_content():
    write_script_run(1, "a.txt", MD5_1)
    write_script_run(2, "copy.txt", MD5_1)
    write_script_run(3, "a.txt", MD5_2)
    assert pooled_runs() == [[[1, 2]], [[3]]]


def test_a_changed_file_separates_a_scripts_runs_even_if_no_config_names_it():
    write_script_run(1, other_files={"/project/a.txt": MD5_1})
    write_script_run(2, other_files={"/project/a.txt": MD5_2})
    titles = {section.title for section in sections()}
    assert len(titles) == 2


def test_a_changed_resource_separates_runs_of_plain_sacred():
    def write_run_with_resource(run_id, md5):
        write_run(run_id, config={"seed": run_id}, result=1)
        resources = [["/project/a.txt", f"_resources/a_{md5}.txt"]]
        edit_json(f"runs/{run_id}/run.json", lambda record: record.update(resources=resources))

    write_run_with_resource(1, MD5_1)
    write_run_with_resource(2, MD5_2)
    assert pooled_runs() == [[[1]], [[2]]]


def test_files_that_differ_by_setting_or_by_seed_do_not_split_a_ranking():
    write_script_run(1, lr=1, other_files={"/project/config.yaml": MD5_1, "/project/1.txt": MD5_3})
    write_script_run(2, lr=1, other_files={"/project/config.yaml": MD5_1, "/project/2.txt": MD5_4})
    write_script_run(3, lr=2, other_files={"/project/config.yaml": MD5_2})
    assert pooled_runs() == [[[1, 2], [3]]]


# Warnings


@pytest.fixture
def leaky(table):
    """t.csv gains a column `answer`, which is a copy of the target."""
    table.assign(answer=table.y).to_csv("t.csv", index=False)


def test_a_sweep_says_that_its_winner_has_a_leak(cli, leaky):
    line = "sweep forest data=t.csv target=y n_trees=9 features=[b],[answer] seed=1,2 --workers 1"
    (conclusion,) = cli(line, "--json").json["conclusions"]
    kinds = [each["kind"] for each in conclusion["warnings"]]
    assert kinds == ["leak", "baseline"]  # `answer` leaks, and `b` is only noise
    out = cli(line).out
    assert re.search(r"Warning \(leak\) on runs \d, \d, including the best: answer gives y", out)
    assert re.search(r"Warning \(baseline\) on runs \d, \d, not the best", out)


def test_compare_and_the_report_give_a_warning_once(cli, leaky):
    forest_on()
    forest_on(n_trees=5, balanced=True)  # balancing brings a warning about the probabilities
    leak, about_probabilities = cli("compare 1 2 --json").json["warnings"]
    assert leak["columns"] == ["answer"]
    assert leak["runs"] == [1, 2]
    assert about_probabilities["runs"] == [2]
    out = cli("compare 1 2").out
    assert out.count("gives y away") == 1
    assert "Other warnings on run 2: probabilities." in out
    (section,) = sections()
    assert any("gives y away" in line for line in section.warnings)
    assert not any("gives y away" in line for line in section.lines)


def test_a_study_names_the_tables_with_a_warning(cli, leaky):
    study = {
        "tables": {"fair": {"drop": "answer"}, "leaky": {"drop": "b"}},
        "methods": {"linear": {"experiment": "linear_model"}},
        "config": {"data": "t.csv", "target": "y"},
    }
    Path("study.json").write_text(json.dumps(study))
    warning = "Warning (leak) on 1 run of leaky: answer gives y away"
    assert warning in cli("study study.json --workers 1").out
    assert warning in cli("study study.json --format csv").err
    assert cli("study study.json --json").json["warnings"][0]["kind"] == "leak"


def test_a_leak_is_spelt_out_however_many_lesser_warnings_come_first(cli):
    warnings = [{"kind": "time", "columns": [name], "message": name} for name in "abcd"]
    warnings.append({"kind": "leak", "columns": ["answer"], "message": "answer gives y away"})
    write_run(1, result=1, info={"warnings": warnings})
    assert "answer gives y away" in cli("compare 1 1").out


def test_many_warnings_take_few_lines(cli):
    leaks = [{"kind": "leak", "columns": [name], "message": name} for name in "abcdefgh"]
    write_run(1, result=1, info={"warnings": leaks})
    out = cli("compare 1 1").out
    # Four lines start with "Warning", and a fifth with "Other warnings".
    assert len(re.findall("[Ww]arning", out)) == 5
