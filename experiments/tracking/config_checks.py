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


def _is_seed(value: Any) -> bool:
    if isinstance(value, str):
        return value != ""
    return value is None or is_whole(value)


# Every experiment takes these. Omniboard shows `tags` in its Tags column.
COMMON_RULES = {
    "seed": Rule("a whole number or text", _is_seed),
    "tags": list_of(TEXT, "a list of texts") | TEXT | NONE,
}
ANYTHING = Rule("anything", lambda _: True)
RULE_OF_TYPE = {
    bool: BOOLEAN,
    int: Rule("a whole number", is_whole),
    float: NUMBER,
    str: TEXT,
    list: Rule("a list", lambda value: isinstance(value, list | tuple)),
}


def checked_run(
    ex: Any, command: str, updates: Mapping[str, Any], named_configs: Sequence[str], force: bool
) -> Run:
    """A run with its config resolved. Raises InputError if the config is wrong.

    With `force`, only the rules that the experiment declares are checked, so a value may change
    its type and a key may be new.
    """
    sources = [named_config(ex, name) for name in named_configs]
    given = _given_values(sources, updates)
    check(given, ex.declared_rules)
    try:
        run = resolve(ex, command, updates, sources)
    except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError):
        # A value of the wrong type is a likelier cause than a bug, so report any such value first.
        check(given, ex.rules)
        raise
    run.config = _in_order_of(ex.rules, run.config)

    config = flattened(run.config, keep_branches=True)
    _check_changed_values(ex, run, config)
    if force:
        return run
    _check_changed_types(ex, run, config)
    _check_added_keys(ex, run, updates)
    return run


def _given_values(sources: Sequence[Any], updates: Mapping[str, Any]) -> dict[str, Any]:
    """The values, by dotted key, from files, plain-data named configs and the updates."""
    layers = [source() for source in sources if isinstance(source, ConfigDict)]
    layers.append(prepared(updates))
    given: dict[str, Any] = {}
    for layer in layers:
        given |= flattened(unprotected(layer), keep_branches=True)
    return given


def _in_order_of(rules: Mapping[str, Rule], config: dict[str, Any]) -> dict[str, Any]:
    """The config with its keys in the order of the rules, and any other keys after those."""
    known = {key: config[key] for key in rules if key in config}
    return known | config  # a key keeps the position that it has in `known`


def _check_changed_values(ex: Any, run: Run, config: Mapping[str, Any]) -> None:
    """Refuse a value, other than the default, that breaks its key's declared rule."""
    changes = run.config_modifications
    changed_keys = changes.modified | set(changes.typechanged)
    changed = {key: config[key] for key in changed_keys if key in config}
    check(changed, ex.declared_rules)


def _check_changed_types(ex: Any, run: Run, config: Mapping[str, Any]) -> None:
    """Refuse a value of another type than its default, unless the key's rule allows it."""
    for key, (default_type_in_run, _) in run.config_modifications.typechanged.items():
        # The usual rule is the declared one, or else one for the type of the default in an
        # unchanged config. ANYTHING means that the key has no rule.
        usual_rule = ex.rules.get(key, ANYTHING)
        is_allowed_by_rule = usual_rule is not ANYTHING and usual_rule.accepts(config.get(key))
        if is_allowed_by_rule:
            continue
        # The default may depend on a changed key, so its type in this run is allowed too.
        rule = ex.declared_rules.get(key) or RULE_OF_TYPE.get(default_type_in_run, ANYTHING)
        check(config, {key: rule})


def _check_added_keys(ex: Any, run: Run, updates: Mapping[str, Any]) -> None:
    """Refuse a key that has no default, unless a captured function takes it."""
    ingredient_paths = {scaffold.path for scaffold in run.scaffolds}  # the experiment's path is ""
    captured_keys = set()
    for scaffold in run.scaffolds:
        captured_keys |= {join_paths(scaffold.path, name) for name in scaffold.captured_args}

    keys_without_default = run.config_modifications.added - set(ex.rules)
    for key in sorted(keys_without_default):
        parent, _, _ = key.rpartition(".")
        # A mapping that is given whole, as in opt={"new": 1}, may have entries with no default.
        is_entry_of_mapping = key not in updates and parent not in ingredient_paths
        is_captured = any(prefix in captured_keys for prefix in iter_prefixes(key))
        if not is_entry_of_mapping and not is_captured:
            raise unknown("config key", key, ex.rules)
