"""How all experiments take their configs and seeds: from the command line, and from files."""

import json
from pathlib import Path

import pytest
from conftest import ROOT, read_json, run

from experiments.config.names import experiment_names
from experiments.config.values import parse_value
from experiments.tracking.catalog import load_experiment

# Given to a loader that runs code, each of these texts would make a folder named `ran`.
JSON_WITH_CODE = json.dumps(
    {"n_trees": {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": ["ran"]}]}}
)
YAML_WITH_CODE = "n_trees: !!python/object/apply:os.mkdir [ran]"
PICKLE_WITH_CODE = "cos\nmkdir\n(S'ran'\ntR."

EXAMPLE_FILES = sorted((ROOT / "configs").glob("*_*.*"))
# The command that runs an example file, keyed by the first word of the file's name.
EXAMPLE_COMMANDS = {
    "hr": "hr_forest with",
    "linear": "linear_regression with",
    "sweep": "sweep",
    "claims": "reproduce --claims",
}


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ("n_trees=0", ["n_trees", "whole number from 1"]),
        ("n_trees=2.5", ["n_trees"]),
        ("n_trees=abc", ["n_trees"]),
        ("n_trees=true", ["n_trees"]),
        ("sample_size=2", ["sample_size", "at most 1"]),
        ("sample_size=1e999", ["sample_size"]),
        ("split_type=cube", ["split_type", "'all', 'sqrt', 'log2'"]),
        ("n_folds=1", ["n_folds"]),
        ("n_tres=5", ["n_tres", "did you mean 'n_trees'"]),
        ("balanced=1", ["balanced", "True or False"]),
        ("missing.yaml", ["missing.yaml"]),
        ("publishd", ["did you mean 'published'"]),
        ("backend=sklearn published", ["gini=unweighted"]),  # `published` sets `gini`
        ("seed=1 --no-such-option", ["--no-such-option"]),
        ("seed=1 --capture=all", ["--capture"]),
        ("seed=1 --id=abc", ["--id"]),
        ("seed=1 --id=2147483648", ["--id", "to 2147483647"]),
        ("seed=1 -m a:b:c:d", ["HOST:PORT:DB"]),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, words, causes):
    assert cli(f"hr_forest with {words}").is_refusal(*causes)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1/4", 0.25),
        ("007", "007"),
        ("true", True),
        ("None", None),
        ("'12'", "12"),
        ("[B]", ["B"]),
        ("['a, b', car name, 3]", ["a, b", "car name", 3]),
        ("{0:1, <=50K: 2.5}", {"0": 1, "<=50K": 2.5}),
        ("__import__('os')", "__import__('os')"),
    ],
)
def test_a_value_is_read_as_plain_data(text, value):
    assert repr(parse_value(text)) == repr(value)  # with ==, True would pass for 1


@pytest.mark.parametrize(
    "seed", ["Seed", "007", "1.5", "-1", "2**32", "4294967296", "1" * 30, "sémente", "true"]
)
def test_any_seed_works_and_its_config_file_repeats_the_run(cli, seed):
    assert cli(f"hr_forest with pictures=False n_folds=2 seed={seed}").status == 0
    assert cli("hr_forest with runs/1/config.json").status == 0
    assert str(read_json("runs/1/config.json")["seed"]) == seed
    assert read_json("runs/1/info.json") == read_json("runs/2/info.json")


def test_an_unseeded_run_after_a_seeded_one_is_random():
    def seed_after_a_seeded_run():
        run("boston_regression", seed=1)
        return run("boston_regression").config["seed"]

    first = seed_after_a_seeded_run()
    second = seed_after_a_seeded_run()
    assert first != second


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", JSON_WITH_CODE, "n_trees"),
        ("a.yaml", YAML_WITH_CODE, "plain values"),
        ("a.pickle", PICKLE_WITH_CODE, ".json"),
        ("a.yaml", "n_trees: 5\nn_trees: 6", "twice"),
        ("a.yaml", "n_trees: [5", "line 1"),
        ("a.json", "[1]", "keys and values"),
    ],
)
def test_config_files_are_plain_data(cli, name, text, cause):
    Path(name).write_text(text)
    assert cli(f"hr_forest with {name}").is_refusal(cause)
    assert not Path("ran").exists()


def test_later_configs_win_and_the_command_line_wins_over_all(cli):
    text = "voting: soft\nsample_size: 5e-2\nn_trees: 3\nseed: 007\n"
    Path("a.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")  # as on Windows
    assert cli("hr_forest with n_trees=2 published a.yaml").status == 0

    config = read_json("runs/1/config.json")
    assert config["gini"] == "unweighted"  # only `published` sets it
    assert config["voting"] == "soft"  # the file comes after `published`
    assert config["n_trees"] == 2
    assert config["sample_size"] == 0.05
    assert config["seed"] == "007"


@pytest.mark.parametrize("path", EXAMPLE_FILES, ids=lambda path: path.name)
def test_the_example_files_run(cli, path):
    first_word, _, _ = path.name.partition("_")
    assert cli(EXAMPLE_COMMANDS[first_word], path).status == 0
    assert read_json("runs/1/run.json")["status"] == "COMPLETED"


@pytest.mark.parametrize("name", experiment_names())
def test_print_config_explains_every_key_and_records_nothing(cli, name):
    _heading, *lines = cli(f"{name} print_config").out.splitlines()
    keys = load_experiment(name).rules.keys() - {"tags"}  # `tags` has no default to print
    assert len(lines) == len(keys)
    for line in lines:
        assert "# " in line  # a key's explanation is printed as a comment
    assert not Path("runs").exists()
