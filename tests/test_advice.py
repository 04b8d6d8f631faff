"""A `key=value` that a message suggests can be typed into a shell just as it is printed."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.config.advice import setting, settings_of
from experiments.config.values import parse_value
from experiments.sweeps.axes import axis_from_text


def as_typed(advice):
    """The value that a run gets if this `key=value` is typed in a shell."""
    [word] = shlex.split(advice)
    _, _, text = word.partition("=")
    return parse_value(text)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("firm", "key='firm'"),
        ("Churn Value", "key='Churn Value'"),
        (["boat", "body part"], "'key=[boat,body part]'"),
        (["a,b", "1.50"], """'key=["a,b","1.50"]'"""),
        (True, "key=True"),
        (2, "key=2"),
    ],
)
def test_a_setting_is_written_plainly(value, expected):
    assert setting("key", value) == expected


# Most of these characters mean something to a shell, or to the parser of values.
NAMES = st.text("ab1.,:'\"[](){}\\ $*é/-", min_size=1, max_size=6)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(NAMES | st.lists(NAMES, min_size=1, max_size=3))
def test_any_names_are_read_back_through_a_shell(value):
    assert as_typed(setting("key", value)) == value


SCALARS = NAMES | st.integers() | st.floats(allow_nan=False) | st.none() | st.booleans()
EMPTY_OR_LIKE_A_RANGE = st.sampled_from(["", "1..5", "log:1..5", "../t.csv"])
VALUES = st.recursive(
    SCALARS | EMPTY_OR_LIKE_A_RANGE,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(VALUES)
def test_a_run_and_a_sweep_read_any_value_back_as_one_value(value):
    [advice] = settings_of({"key": value})
    assert as_typed(advice) == value
    [word] = shlex.split(advice)
    assert axis_from_text("key", word.removeprefix("key="), rule=None) == [value]


def test_a_password_is_masked():
    assert settings_of({"api_key": "abc"}) == ["api_key=PASSWORD"]
