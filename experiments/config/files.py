"""Config, sweep and claims files: JSON or YAML, read as plain data."""

import json
import os
from pathlib import Path
from typing import Any

import yaml

from experiments.config.plain_yaml import dict_without_repeats, parse_yaml
from experiments.config.values import ParseFloat, check_level
from mlcore.errors import InputError
from mlcore.rules import Rule

SUFFIXES = (".json", ".yaml", ".yml")
MOST_EXPANSION = 1_000_000  # values and characters that YAML's aliases (`*name`) may add


def _is_a_word(value: Any) -> bool:
    """Whether the value can be a word of a command. YAML reads a word such as `10` as a number."""
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _is_list_of_words(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(_is_a_word(word) for word in value)


def _is_list_of_seeds(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(seed, int | str) for seed in value)


COMMAND = Rule("a list of words, such as [python, -m, pkg.train]", _is_list_of_words)
CONFIG = Rule("a mapping of config keys", lambda value: isinstance(value, dict))
SEEDS = Rule("a list of seeds", _is_list_of_seeds)


def read_mapping(path: str | Path, parse_float: ParseFloat = float) -> dict[str, Any]:
    """The keys and values that a JSON or YAML file holds."""
    path = Path(path)
    try:
        content = _read(path, parse_float)
    except (OSError, RecursionError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {_cause(error)}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and values, such as `n_trees: 20`")
    return content


def _read(path: Path, parse_float: ParseFloat) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"its name must end in {', '.join(SUFFIXES)}")
    if suffix == ".json":
        content = json.loads(text, object_pairs_hook=dict_without_repeats, parse_float=parse_float)
    else:
        content = parse_yaml(text, parse_float)
    copier = _LimitedCopier(room=len(text) + MOST_EXPANSION)
    return copier.copy(content)


def _cause(error: Exception) -> str:
    """Why a file could not be read, in words for its author."""
    if isinstance(error, OSError):
        return str(error.strerror)
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text; save it as UTF-8"
    if isinstance(error, yaml.MarkedYAMLError):
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        return f"{error.problem}{where}"
    if isinstance(error, RecursionError):
        return "it is nested too deeply, or holds itself"
    return str(error)


class _LimitedCopier:
    """Copies data with every YAML alias expanded, and raises if the copy grows too large.

    `room` is the limit. Each value counts as 1, and so does each character of a text or a key.
    """

    def __init__(self, room: int) -> None:
        self._room = room

    def copy(self, value: Any, level: int = 0) -> Any:
        check_level(level)
        self._room -= 1 + _n_own_characters(value)
        if self._room < 0:
            raise ValueError("its aliases make it too large")

        if isinstance(value, list):
            return [self.copy(item, level + 1) for item in value]
        if not isinstance(value, dict):
            return value
        copied = {}
        for key, item in value.items():
            n_levels = 1 + key.count(".")  # the key `a.b` stands for two levels
            copied[key] = self.copy(item, level + n_levels)
        return copied


def _n_own_characters(value: Any) -> int:
    """The length of a text, or of a mapping's keys."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return sum(len(key) for key in value)
    return 0


def beside(file: str | Path, value: Any) -> Any:
    """A copy of `value`, with file names resolved against the folder that holds `file`.

    If `file` is configs/sweep.yaml, `t.csv` becomes `configs/t.csv`, provided that
    `configs/t.csv` exists.
    """
    if isinstance(value, dict):
        return {key: beside(file, item) for key, item in value.items()}
    if isinstance(value, list):
        return [beside(file, item) for item in value]
    may_be_file_name = isinstance(value, str) and "." in value
    if may_be_file_name:
        path = Path(file).parent / value
        if os.path.isfile(path):
            return os.path.normpath(path)
    return value
