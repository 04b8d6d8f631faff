"""Config files and values that are odd or hostile."""

from pathlib import Path

import pytest

from experiments.config.files import read_mapping
from experiments.config.values import parse_value
from mlcore import InputError
from mlcore.rules import NUMBER


def read_yaml(text):
    Path("c.yaml").write_text(text)
    return read_mapping("c.yaml")


ANCHOR_A = "a: &a {x: 1, y: 2}"  # after this line of YAML, `*a` stands for the mapping


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("!!str 5", "5"),
        ("2023/12", "2023/12"),
        # What looks like a date or a span of years stays text. The others are fractions.
        ("[12/2023, 2023/2024, 1/4, 1/2000, 100/8]", ["12/2023", "2023/2024", 0.25, 0.0005, 12.5]),
        # `<<` merges `*a` into a mapping, whose own keys win.
        ("{<<: *a, y: 3}", {"x": 1, "y": 3}),
        ("{y: 3, <<: [{x: 9}, *a]}", {"x": 9, "y": 3}),  # of merged mappings, the first wins
        ("{'<<': *a}", {"<<": {"x": 1, "y": 2}}),  # in quotes, it is an ordinary key
    ],
)
def test_yaml_tags_dates_fractions_and_merges_are_read_as_intended(text, value):
    assert read_yaml(f"{ANCHOR_A}\nb: {text}")["b"] == value


def test_a_date_like_value_is_a_fraction_where_the_rule_requires_a_number():
    assert parse_value("2000/8") == "2000/8"
    assert parse_value("2000/8", NUMBER) == 250


def layers_of_aliases(first, template):
    """YAML in which the key a0 holds `first`, and each of a1 to a10 holds `template`.

    In the template, the word ALIASES becomes ten aliases of the key before.
    """
    lines = [f"a0: &a0 {first}"]
    for layer in range(1, 11):
        aliases = ", ".join([f"*a{layer - 1}"] * 10)
        value = template.replace("ALIASES", aliases)
        lines.append(f"a{layer}: &a{layer} {value}")
    return "\n".join(lines)


def nested_lists(depth):
    return "[" * depth + "]" * depth


HUGE_LIST = layers_of_aliases("x", "[ALIASES]")  # a10 expands to 10**10 items
# In YAML, "? " starts a key of any kind, and a line that starts with ": " gives its value.
HUGE_KEY = HUGE_LIST.replace("a10: ", "? ") + "\n: 1"
LONG_TEXT = "x" * 10**5
MANY_ALIASES = "*a, " * 1000

# For each fault: the file's text, and what the refusal must say.
REFUSED_YAML = {
    "huge list": (HUGE_LIST, "aliases"),
    "long text repeated": (f"a: &a {LONG_TEXT}\nb: [{MANY_ALIASES}]", "aliases"),
    "huge list as a key": (HUGE_KEY, "for a key"),
    "list in itself": ("a: &a [*a]", "holds itself"),
    "merged number": ("a: {<<: 5}", "<< takes a mapping"),
    "deep": (f"a: {nested_lists(50)}", "nested"),
    "deeper than the stack": (f"a: {nested_lists(3000)}", "nested"),
}


@pytest.mark.parametrize("fault", REFUSED_YAML)
def test_huge_deep_or_malformed_yaml_is_refused(fault):
    text, cause = REFUSED_YAML[fault]
    with pytest.raises(InputError, match=cause):
        read_yaml(text)


def test_merges_of_merges_stay_small():
    text = layers_of_aliases("{x: 1}", "{<<: [ALIASES]}")
    assert read_yaml(text)["a10"] == {"x": 1}


@pytest.mark.parametrize(
    "word",
    [
        pytest.param(f"tags={nested_lists(3000)}", id="lists"),
        pytest.param("tags=" + "{a:" * 3000 + "1" + "}" * 3000, id="mappings"),
        pytest.param("a." * 3000 + "a=1", id="dotted key"),
    ],
)
@pytest.mark.parametrize("command", ["hr_forest with", "sweep hr_forest"])
def test_a_value_nested_too_deeply_is_refused(cli, command, word):
    assert cli(command, word).is_refusal("nested")
