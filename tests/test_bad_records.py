"""Records whose fields are blank, or of the wrong type."""

import json
from pathlib import Path

import pytest
from conftest import edit_json, read_json, run

# These fields may hold dicts, whose own fields are also replaced, one at a time.
NESTED_FIELDS = ("experiment", "meta", "confusion_matrix", "data", "folds")


def with_each_field_replaced(record, bad_value):
    """Copies of the record, each with `bad_value` in place of one field."""
    for key, value in record.items():
        yield record | {key: bad_value}
        if key in NESTED_FIELDS and isinstance(value, dict):
            for inner_key in value:
                changed_value = value | {inner_key: bad_value}
                yield record | {key: changed_value}


@pytest.mark.parametrize("bad_value", [None, [], "x"], ids=repr)
@pytest.mark.parametrize("name", ["run.json", "info.json"])
def test_no_field_of_a_record_can_cause_a_traceback(cli, mongod, name, bad_value):
    for _ in range(2):  # `compare` needs a second run
        run("hr_forest", n_trees=2, n_folds=2, seed=1, save_model=False)
    path = Path("runs/1", name)
    record = read_json(path)
    if name == "run.json":
        # Keep only the first source file, since copying them all takes long.
        del record["experiment"]["sources"][1:]

    commands = [
        "list",
        "show 1",
        "compare 1 2",
        "export 1 -o a.zip",
        f"push 1 -m {mongod.address}",
        f"show last -m {mongod.address}",
    ]
    for changed in with_each_field_replaced(record, bad_value):
        path.write_text(json.dumps(changed))
        for command in commands:
            # The command may succeed, fail or refuse. A crash would raise here.
            assert cli(command).status in (0, 1, 2)


@pytest.mark.parametrize(("command", "status"), [("report", 0), ("rerun 1", 1)])
def test_a_record_with_empty_or_null_lists_causes_no_crash(cli, command, status):
    run("hr_forest", n_trees=2, n_folds=2, seed=1)
    edit_json("runs/1/info.json", lambda info: info["confusion_matrix"].update(counts=[]))
    edit_json("runs/1/run.json", lambda record: record.update(artifacts=None))
    edit_json("runs/1/run.json", lambda record: record["experiment"].update(sources=None))
    assert cli(command).status == status
