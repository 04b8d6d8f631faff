"""How ids and filters select runs, in every command."""

from pathlib import Path

import pytest
from conftest import read_json
from made_up_runs import in_sweep, listed_ids, write_run

from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.store.sweeps import write_list


@pytest.fixture(autouse=True)
def runs(empty_folder):
    """Three runs of an experiment named `trees`, and one of an experiment named `line`."""
    write_run(1, "trees", {"n_trees": 5, "seed": 1}, result=0.8, info={"kappa": 0.4})
    write_run(2, "trees", {"n_trees": 10, "seed": 2}, result=0.9, meta=in_sweep("first"))
    write_run(3, "trees", {"n_trees": 20, "seed": 1}, result=0.95, meta=in_sweep("second"))
    line_config = {"opt": {"lr": 0.1}, "seed": 1, "tags": "paper"}
    write_run(4, "line", line_config, result=0.5, info={"kappa": 0.7})


def selected_by(cli, command, words):
    """Return the ids of the runs that the command acts on, given these words."""
    if command == "list":
        return listed_ids(cli, *words)
    if command == "tag":
        tags_by_run = cli("tag --json", *words, "new").json  # the last word is the tag to add
        return [int(run_id) for run_id in tags_by_run]
    if command == "delete":
        return cli("delete --yes --json", *words).json["deleted"]
    return cli(f"{command} --json", *words).json["runs"]


@pytest.mark.parametrize("command", ["list", "report", "export", "tag", "delete"])
@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("1,3", [1, 3]),
        ("last 1 4", [4, 1]),
        ("trees seed=1", [1, 3]),
        ("4 n_trees=10", [4, 2]),
        ("n_trees!=10", [1, 3]),
        ("--sweep first", [2]),
    ],
)
def test_every_command_selects_the_same_runs(cli, command, words, ids):
    assert selected_by(cli, command, words.split()) == ids


@pytest.mark.parametrize(("words", "ids"), [("4 n_trees=10", ["4", "2"]), ("--sweep first", ["2"])])
def test_push_takes_filters(cli, mongod, words, ids):
    pushed = cli(f"push {words} --json -m {mongod.address}").json["pushed"]
    assert list(pushed) == ids


def test_an_empty_sweep_option_does_not_push_every_run(cli, mongod):
    assert cli(f"push -m {mongod.address} --sweep", "").is_refusal("no sweep")


@pytest.mark.parametrize("command", ["report", "export", "delete"])
def test_an_empty_sweep_option_beside_ids_is_ignored(cli, command):
    assert selected_by(cli, command, ["1", "--sweep", ""]) == [1]


def compared_ids(cli, *words):
    """Return the ids of the runs that `compare` selects, given these arguments."""
    return [run["id"] for run in cli("compare --json", *words).json["runs"]]


def test_one_argument_of_compare_can_mix_ids_and_filters(cli):
    assert compared_ids(cli, "1 n_trees=20", "2,4") == [1, 3, 2, 4]


def test_the_sweep_option_of_compare_narrows_filters_but_not_explicit_ids(cli):
    assert compared_ids(cli, "seed=1", "1", "--sweep", "second") == [3, 1]


def test_compare_names_the_original_sweep_of_a_reused_trial(cli):
    Path("runs/_sweeps").mkdir()
    # The sweep `later` has reused run 2, which the sweep `first` ran.
    write_list(FolderStore(), "later", {2: SweepTrial("later", trial="", keys=[])})
    reused, _ = cli("compare seed=2 1 --sweep later --json").json["runs"]
    assert reused["sweep"] == "first"


def test_a_filter_of_compare_passes_over_failed_runs(cli):
    write_run(5, "trees", {"seed": 2}, status="FAILED")
    assert compared_ids(cli, "seed=2", "1") == [2, 1]


@pytest.mark.parametrize("line", ["show 2", "list 1 2", "export 1 2", "tag 1 2 paper"])
def test_the_id_of_a_damaged_run_is_refused(cli, line):
    Path("runs/2/run.json").write_text("{")
    assert cli(line).is_refusal("run 2 is damaged")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("result>0.9", [3]),
        ("result>=0.9", [2, 3]),
        ("n_trees<10", [1]),
        ("n_trees<=10", [1, 2]),
        ("n_trees=5,20", [1, 3]),
        ("seed!=2", [1, 3, 4]),
        ("kappa>0.5", [4]),
        ("opt.lr=0.1", [4]),
        ("tags=paper", [4]),
        ("tags!=paper", [1, 2, 3]),
        ("started>2000-01", [1, 2, 3, 4]),
        ("started<2000-01", []),
    ],
)
def test_a_condition_selects_the_runs_that_meet_it(cli, condition, ids):
    assert listed_ids(cli, condition) == ids


@pytest.mark.parametrize(
    ("condition", "ids"), [("n_trees!=10", [1, 3]), ("kappa!=0.4", [4]), ("opt.lr!=1", [4])]
)
def test_a_run_that_lacks_the_key_matches_no_condition_on_it(cli, condition, ids):
    assert listed_ids(cli, condition) == ids


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("result>high", "number"),
        ("started>5", "a date"),
        ("sead=1", "did you mean 'seed'"),
        ("seed=>1", "sense"),  # from "cannot make sense of the filter"
        ("hr_forrest", "hr_forest"),
        ("1,9", "no run 9"),
        ("1,", "unknown"),
    ],
)
def test_a_word_that_means_nothing_is_refused(cli, word, cause):
    assert cli("list", word).is_refusal(cause)


def test_an_unknown_sweep_is_refused_with_the_known_ones(cli):
    assert cli("list --sweep third").is_refusal("no sweep third", "first, second")


def test_the_sweep_option_takes_last_to_mean_the_latest_sweep(cli):
    assert listed_ids(cli, "--sweep", "last") == [3]


def test_an_id_that_looks_like_a_filter_still_selects_its_run(cli):
    write_run(run_id="seed=2,a")
    assert listed_ids(cli, "seed=2,a") == ["seed=2,a"]


def test_show_takes_a_filter_only_if_a_single_run_matches(cli):
    assert cli("show --json n_trees=10").json["id"] == 2
    assert cli("show seed=1").is_refusal("1, 3, 4")
    assert cli("show seed=7").is_refusal("no run")


def test_export_skips_a_failed_run_that_a_filter_matches_but_refuses_its_id(cli):
    write_run(5, "trees", {"seed": 2}, status="FAILED")
    assert cli("export --json seed=2").json["runs"] == [2]
    assert cli("export 5").is_refusal("FAILED")


@pytest.fixture
def with_a_run_of_reproduce():
    """Run 5, with the comment that the command `reproduce` gives its runs."""
    write_run(5, "trees", result=1.0, meta={"comment": "reproduce"})


@pytest.mark.usefixtures("with_a_run_of_reproduce")
@pytest.mark.parametrize("command", ["list", "report", "export"])
def test_a_run_of_reproduce_is_left_out_by_default(cli, command):
    assert selected_by(cli, command, []) == [1, 2, 3, 4]


@pytest.mark.usefixtures("with_a_run_of_reproduce")
@pytest.mark.parametrize("word", ["--all", "5", "id=5", "comment=reproduce"])
def test_a_run_of_reproduce_is_listed_if_asked_for(cli, word):
    assert 5 in listed_ids(cli, word)


@pytest.mark.usefixtures("with_a_run_of_reproduce")
@pytest.mark.parametrize("word", ["id>1", "id!=1"])
def test_a_run_of_reproduce_is_left_out_by_an_inequality_on_the_id(cli, word):
    assert listed_ids(cli, word) == [2, 3, 4]


@pytest.mark.usefixtures("with_a_run_of_reproduce")
def test_a_run_of_reproduce_is_never_the_last(cli):
    assert listed_ids(cli, "last") == [4]


def test_reading_all_runs_gives_whole_records():
    records, _ = FolderStore().read_all()
    stored = [read_json(f"runs/{run_id}/run.json") for run_id in (1, 2, 3, 4)]
    assert [record.run for record in records] == stored


def test_runs_of_one_experiment_keep_their_own_sources():
    path = Path("runs/2/run.json")
    path.write_text(path.read_text().replace('"sources": []', '"sources": [["a.py", "b.py"]]'))
    records, _ = FolderStore().read_all()
    assert [record.sources for record in records] == [[], [["a.py", "b.py"]], [], []]
