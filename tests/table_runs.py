"""Seeded runs on a made-up table, for the tests of how models are scored."""

import io
import shlex
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from conftest import run

from experiments.config.values import parse_assignments, split_assignments
from experiments.evaluation import TableExperiment, cross_validate


def yes_or_no_table():
    """300 rows whose class `y` follows `a`, with noise. `b` and `c` are unrelated to `y`."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 3)), columns=["a", "b", "c"])
    is_yes = frame.a + random.normal(size=300) > 0.5
    return frame.assign(y=np.where(is_yes, "yes", "no"))


def customer_table():
    """300 rows with gaps and a category that occurs once. `spend` decides the class `y`."""
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    plan = random.choice(["a", "b", "c"], 300)
    plan_effect = np.where(plan == "b", 3, 0)
    noise = random.normal(size=300) / 2
    spend = 5 + 2 * x + plan_effect + noise
    y = np.where(spend > 6, "yes", "no")
    frame = pd.DataFrame({"x": x, "plan": plan, "spend": spend, "y": y})
    frame.loc[::25, "x"] = np.nan
    frame.loc[::31, "plan"] = None
    frame.loc[7, "plan"] = "once"
    return frame


def run_on(frame, experiment, **keys):
    """A run that predicts `y` from the frame, which is saved as t.csv."""
    frame.to_csv("t.csv", index=False)
    defaults = {"data": "t.csv", "target": "y", "seed": 0}
    return run(experiment, **(defaults | keys))


def forest(frame, n_trees=20, **keys):
    return run_on(frame, "forest", n_trees=n_trees, **keys)


def run_estimator(estimator, **keys):
    """A run of a user's own experiment, which cross-validates the estimator on t.csv."""
    ex = TableExperiment("mine")
    ex.main(lambda _run: cross_validate(_run, estimator))
    defaults = {"data": "t.csv", "target": "y", "pictures": False, "save_model": False, "seed": 1}
    return ex.run(config_updates=defaults | keys)


def warnings_of(done):
    """The kind of each of a run's warnings, with the columns that it names."""
    return {warning["kind"]: warning["columns"] for warning in done.info["warnings"]}


def message_of(done, kind):
    [message] = [each["message"] for each in done.info["warnings"] if each["kind"] == kind]
    return message


def note_containing(done, words):
    """The run's one note that has these words; None if it has none."""
    notes = [note for note in done.info["data"]["notes"] if words in note]
    assert len(notes) <= 1
    return notes[0] if notes else None


def advised_keys(message):
    """The config from a message that ends in "set key=value ...", parsed as if typed in a shell."""
    _, _, advice = message.rpartition(" set ")
    assignments, other_words = split_assignments(shlex.split(advice))
    assert assignments
    assert not other_words
    return parse_assignments(assignments, rules={})


def printed_table(done):
    """The CSV that a command printed."""
    return pd.read_csv(io.StringIO(done.out))


def held_out(cli):
    """The last run's held-out predictions."""
    return printed_table(cli("show last --predictions"))


@contextmanager
def in_new_folder(tmp_path_factory):
    """Work in a new folder, so that runs go to ./runs there.

    This is for fixtures that several tests share. A single test gets the same from `empty_folder`.
    """
    folder = tmp_path_factory.mktemp("shared")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("EXPERIMENTS_RUNS", raising=False)
        patch.delenv("EXPERIMENTS_MONGO_URL", raising=False)
        yield folder
