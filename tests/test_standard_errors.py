"""The standard errors of `linear_model` when rows belong to groups or are ordered by time."""

import numpy as np
import pandas as pd
import pytest
from conftest import edit_json, outside_file, run
from table_runs import run_on

FEATURES = ["x", "trait", "plan"]


def panel(n_people=40):
    """A table of eight visits by each person, with three targets: amount, answer and grade.

    Each person has a hidden `level` that shifts the targets, so their residuals are correlated.
    """
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(n_people), 8)
    x = random.normal(size=len(person))
    trait = random.normal(size=n_people)[person]
    level = random.normal(size=n_people)[person]
    amount = x + trait + level + random.normal(size=len(person))
    return pd.DataFrame(
        {
            "person": [f"p{number}" for number in person],
            "visit": np.tile(np.arange(8), n_people),
            "x": x,
            "trait": trait,
            "plan": random.choice(["a", "b"], len(person)),
            "amount": amount,
            "answer": np.where(amount > 0, "yes", "no"),
            "grade": np.array(["a", "b", "c"])[np.digitize(amount, [-1, 1])],
        }
    )


def run_linear(frame, **keys):
    defaults = {"target": "amount", "features": FEATURES, "l2": 0, "pictures": False}
    return run_on(frame, "linear_model", **(defaults | keys))


def warning_messages(done):
    """Return the messages of a run's warnings about its standard errors."""
    warnings = done.info["warnings"]
    return [warning["message"] for warning in warnings if warning["kind"] == "standard_errors"]


# From statsmodels 0.15's OLS, Logit and MNLogit, with cov_type="cluster".
# The errors are in the order x, trait, plan, intercept.
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("amount", [0.066267, 0.1335801, 0.1485373, 0.1484423]),
        ("answer", [0.1599524, 0.2476548, 0.2364874, 0.2244832]),
    ],
)
def test_clustered_errors_equal_statsmodels(target, expected):
    errors = run_linear(panel(), target=target, group="person").info["standard_errors"]
    assert list(errors.values()) == pytest.approx(expected, abs=1e-7)


def test_clustered_errors_of_hundreds_of_groups_equal_statsmodels():
    errors = run_linear(panel(n_people=300), group="person").info["standard_errors"]
    expected = [0.0260338, 0.0618151, 0.0545493, 0.0665698]
    assert list(errors.values()) == pytest.approx(expected, abs=1e-7)


def test_clustered_errors_of_three_classes_equal_statsmodels():
    errors = run_linear(panel(), target="grade", group="person").info["standard_errors"]
    by_class = pd.DataFrame(errors).to_numpy()
    expected = [
        [0.2152082, 0.1951547, 0.3521889, 0.2828449],
        [0.2225808, 0.3966775, 0.4241179, 0.3449927],
    ]
    assert by_class == pytest.approx(np.array(expected), abs=1e-7)


def test_clustered_errors_of_wages_equal_statsmodels():
    path = str(outside_file("traps/wagepan.csv"))
    features = ["educ", "exper", "union", "black"]
    done = run("linear_model", data=path, target="lwage", features=features, group="nr", l2=0)
    errors = [done.info["standard_errors"][name] for name in features]
    assert errors == pytest.approx([0.00865, 0.00373, 0.0279, 0.0482], rel=2e-3)


def test_a_runs_output_and_the_show_command_say_what_the_errors_are_clustered_by(cli):
    panel().to_csv("t.csv", index=False)
    done = cli("linear_model with data=t.csv target=amount features=x group=person l2=0")
    assert "clustered by person (40 groups)" in done.out
    assert "clustered by person" in cli("show 1").out


def test_many_groups_get_no_warning():
    assert warning_messages(run_linear(panel(), group="person")) == []


def test_few_groups_get_a_warning_that_says_how_wide_an_interval_must_be():
    [message] = warning_messages(run_linear(panel(n_people=10), group="person"))
    assert "only 10 groups" in message
    assert "at least 2.3 standard errors" in message  # t(0.975, 9) = 2.262


@pytest.mark.parametrize(("rare", "usual"), [("rare", "usual"), (1, 0)])
def test_a_value_that_few_groups_have_gets_a_warning(rare, usual):
    frame = panel()
    frame["plan"] = np.where(frame.person.isin(["p0", "p1"]), rare, usual)
    [message] = warning_messages(run_linear(frame, group="person"))
    assert message.startswith("some values of plan occur in fewer than 5 groups")


def test_rows_ordered_by_time_get_a_warning():
    [message] = warning_messages(run_linear(panel(), time="visit"))
    assert "close in visit" in message


def test_a_penalised_run_says_nothing_of_standard_errors():
    done = run_linear(panel(n_people=10), group="person", l2=1)
    assert warning_messages(done) == []
    assert "clustered_by" not in done.info


def pretend_earlier_code_gave_another_standard_error():
    """Make run 1 look as if different source files had produced a different standard error."""
    edit_json("runs/1/info.json", lambda info: info["standard_errors"].update(trait=0.01))
    edit_json("runs/1/run.json", lambda record: record["experiment"]["sources"].pop())


def test_a_rerun_accepts_a_change_in_errors_that_were_recorded_without_clustering(cli):
    run_linear(panel(), group="person")
    pretend_earlier_code_gave_another_standard_error()
    edit_json("runs/1/info.json", lambda info: info.pop("clustered_by"))
    done = cli("rerun 1")
    assert done.status == 0
    assert "by an old, faulty formula" in done.out


@pytest.mark.parametrize("group", ["person", None])
def test_any_other_change_in_the_errors_fails_a_rerun(cli, group):
    run_linear(panel(), group=group)
    pretend_earlier_code_gave_another_standard_error()
    assert cli("rerun 1").status == 1
