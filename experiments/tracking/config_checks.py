"""Refusing a config whose keys, types or values are wrong. Sacred checks only the keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from sacred.config import ConfigDict
from sacred.utils import iter_prefixes, join_paths

from experiments.config.names import unknown
from experiments.config.values import flattened
from experiments.tracking.resolution import named_config, prepared, resolve, unprotected
from experiments.tracking.run import Run
from mlcore.rules import BOOLEAN, NONE, NUMBER, TEXT, Rule, check, is_whole, list_of

# Every experiment takes these. Omniboard shows `tags` in its Tags column.
COMMON_RULES = {
    "seed": Rule(
        "a whole number or text",
        lambda v: v is None or is_whole(v) or (isinstance(v, str) and v != ""),
    ),
    "tags": list_of(TEXT, "a list of texts") | TEXT | NONE,
}
ANYTHING = Rule("anything", lambda _: True)
_LIST = Rule("a list", lambda v: isinstance(v, list | tuple))
RULE_OF_TYPE = {
    bool: BOOLEAN,
    int: Rule("a whole number", is_whole),
    float: NUMBER,
    str: TEXT,
    list: _LIST,
}


def checked_run(
    ex: Any, command: str, updates: Mapping[str, Any], named_configs: Sequence[str], force: bool
) -> Run:
    """With `force`, only the experiment's declared rules hold."""
    sources = [named_config(ex, name) for name in named_configs]
    layers = [
        *(source() for source in sources if isinstance(source, ConfigDict)),
        prepared(updates),
    ]
    given = {
        key: value for layer in layers for key, value in flattened(unprotected(layer), True).items()
    }
    check(given, ex.declared_rules)
    try:
        run = resolve(ex, command, updates, sources)
    except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError):
        check(given, ex.rules)  # a wrong type is a likelier cause than the script
        raise
    run.config = {key: run.config[key] for key in ex.rules if key in run.config} | run.config
    config, changes = flattened(run.config, True), run.config_modifications
    check(
        {key: config[key] for key in changes.modified | {*changes.typechanged} if key in config},
        ex.declared_rules,
    )
    if force:
        return run
    for key, (kind, _) in () if ex.is_stock else changes.typechanged.items():
        # `kind` is what the config function gave the key this time, which may depend on other keys.
        if ex.rules.get(key, ANYTHING) is ANYTHING or not ex.rules[key].accepts(config.get(key)):
            check(config, {key: ex.declared_rules.get(key) or RULE_OF_TYPE.get(kind, ANYTHING)})
    taken = {
        join_paths(scaffold.path, name)
        for scaffold in run.scaffolds
        for name in scaffold.captured_args
    }
    for key in sorted(changes.added - {*ex.rules}):
        # A mapping that is given whole may bring new entries.
        is_entry = key not in updates and all(
            key.rpartition(".")[0] != scaffold.path for scaffold in run.scaffolds
        )
        if not is_entry and not taken.intersection(iter_prefixes(key)):
            raise unknown("config key", key, ex.rules)
    return run
