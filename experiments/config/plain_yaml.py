"""YAML as plain data.

Unquoted values mean what they do on the command line: `1e-3` is a number, `007` and `no` are text.
"""

from collections import Counter
from typing import Any

import yaml

from experiments.config.values import ParseFloat, parse_scalar

_UNTAGGED = "untagged"
_PLAIN_TAGS = (_UNTAGGED, "str", "seq", "map")


class _Loader(yaml.BaseLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Mark a node that has no tag, so that a bare `5` can be told apart from `!!str 5`."""
        return _UNTAGGED


def parse_yaml(text: str, parse_float: ParseFloat = float) -> Any:
    """The value of a document, or None if the document is empty.

    An alias (`*name`) gives the same object as its anchor (`&name`), not a copy.
    """
    root = yaml.compose(text, _Loader)
    if root is None:
        return None
    return _Converter(parse_float).value(root)


def dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. A key that comes twice is a ValueError."""
    counts = Counter(key for key, _ in pairs)
    for key, count in counts.items():
        if count > 1:
            raise ValueError(f"it gives {key} twice")
    return dict(pairs)


class _Converter:
    def __init__(self, parse_float: ParseFloat) -> None:
        self._parse_float = parse_float
        self._seen: dict[yaml.Node, Any] = {}  # so that a node with many aliases is converted once

    def value(self, node: yaml.Node) -> Any:
        if node in self._seen:
            return self._seen[node]
        short_tag = node.tag.removeprefix("tag:yaml.org,2002:")
        if short_tag not in _PLAIN_TAGS:
            raise ValueError(
                f"line {_line(node)} has the tag {node.tag}; only plain values are read"
            )

        if isinstance(node, yaml.MappingNode):
            self._seen[node] = self._mapping(node)
        elif isinstance(node, yaml.SequenceNode):
            self._seen[node] = [self.value(item) for item in node.value]
        else:
            self._seen[node] = self._scalar(node)
        return self._seen[node]

    def _scalar(self, node: yaml.Node) -> Any:
        if not _is_bare(node):
            return node.value
        if node.value in ("", "~"):
            return None
        return parse_scalar(node.value, self._parse_float)

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        """The node as a dict. Its own keys win over those that `<<` merges in."""
        own_pairs = []
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            value = self.value(value_node)
            if not isinstance(key_node, yaml.ScalarNode):
                raise ValueError(f"line {_line(key_node)} has a list or mapping for a key")
            if key_node.value == "<<" and _is_bare(key_node):
                for mapping in _mappings_to_merge(value, _line(key_node)):
                    merged = mapping | merged  # an earlier mapping wins over a later
            else:
                key = str(self.value(key_node))
                own_pairs.append((key, value))
        return merged | dict_without_repeats(own_pairs)


def _mappings_to_merge(value: Any, line: int) -> list[dict[str, Any]]:
    mappings = value if isinstance(value, list) else [value]
    if not all(isinstance(mapping, dict) for mapping in mappings):
        raise ValueError(f"line {line}: << takes a mapping, or a list of them")
    return mappings


def _is_bare(scalar: Any) -> bool:
    """Whether the scalar is written with neither a tag nor quotes."""
    return scalar.tag == _UNTAGGED and not scalar.style


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1
