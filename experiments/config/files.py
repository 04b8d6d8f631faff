"""Config, sweep and claims files: JSON or YAML, read as plain data."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from experiments.config.values import check_level, parse_scalar
from mlcore.errors import InputError
from mlcore.rules import Rule

SUFFIXES = (".json", ".yaml", ".yml")
MOST_REPEATED = 1_000_000  # values and characters that aliases may add
CONFIG = Rule("a mapping of config keys", lambda v: isinstance(v, dict))
SEEDS = Rule(
    "a list of seeds",
    lambda v: isinstance(v, list) and v != [] and all(isinstance(s, int | str) for s in v),
)


def read_mapping(path: str | Path) -> dict[str, Any]:
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"its name must end in {', '.join(SUFFIXES)}")
        if path.suffix.lower() == ".json":
            content = json.loads(text, object_pairs_hook=_without_repeats)
        else:
            content = _plain(yaml.compose(text, _Loader), {})
        content = _copy(content, iter(range(len(text) + MOST_REPEATED)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"cannot read {path}: {error.problem}{line}") from None
    except RecursionError:
        raise InputError(f"cannot read {path}: it is nested too deeply, or holds itself") from None
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold keys and values, such as `n_trees: 20`")
    return content


class _Loader(yaml.BaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return "untagged"  # so that `!!str 5` can be told from `5`


def _plain(node: yaml.Node | None, seen: dict[yaml.Node, Any]) -> Any:
    """Unquoted values mean what they do on the command line: `1e-3` is a number, `007` and `no` are text."""
    if node is None or node in seen:
        return node and seen[node]
    if node.tag.removeprefix("tag:yaml.org,2002:") not in ("untagged", "str", "seq", "map"):
        raise ValueError(
            f"line {node.start_mark.line + 1} has the tag {node.tag}; only plain values are read"
        )
    if isinstance(node, yaml.MappingNode):
        seen[node] = _mapping(node, seen)
    elif isinstance(node, yaml.SequenceNode):
        seen[node] = [_plain(item, seen) for item in node.value]
    elif _is_bare(node):
        seen[node] = None if node.value in ("", "~") else parse_scalar(node.value)
    return seen.get(node, node.value)


def _is_bare(node: Any) -> bool:
    return node.tag == "untagged" and not node.style


def _mapping(node: yaml.MappingNode, seen: dict[yaml.Node, Any]) -> dict[str, Any]:
    """Its own keys win over those that `<<` merges in, and an earlier merged mapping over a later."""
    pairs, merged = [], dict[str, Any]()
    for key, value in ((key, _plain(value, seen)) for key, value in node.value):
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {key.start_mark.line + 1} has a list or mapping for a key")
        if key.value != "<<" or not _is_bare(key):
            pairs.append((str(_plain(key, seen)), value))
            continue
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise ValueError(
                    f"line {key.start_mark.line + 1}: << takes a mapping, or a list of them"
                )
            merged = source | merged
    return merged | _without_repeats(pairs)


def _copy(value: Any, room: Iterator[int], level: int = 0) -> Any:
    """With each alias written out. Every value and every character takes one of `room`."""
    check_level(level)
    texts = [value] if isinstance(value, str) else value if isinstance(value, dict) else []
    if next(islice(room, sum(map(len, texts)), None), None) is None:
        raise ValueError("its aliases make it too large")
    if isinstance(value, dict):
        return {key: _copy(item, room, level + 1 + key.count(".")) for key, item in value.items()}
    return [_copy(item, room, level + 1) for item in value] if isinstance(value, list) else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"it gives {repeated[0]} twice")
    return dict(pairs)


def beside(file: str | Path, value: Any) -> Any:
    """In what `file` holds, each name of a file in its own folder becomes a path that leads there from here."""
    if isinstance(value, dict):
        return {key: beside(file, item) for key, item in value.items()}
    if isinstance(value, list):
        return [beside(file, item) for item in value]
    is_there = isinstance(value, str) and "." in value and os.path.isfile(Path(file).parent / value)
    return os.path.normpath(Path(file).parent / value) if is_there else value
