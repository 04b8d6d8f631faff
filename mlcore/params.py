"""Groups of parameters. Each one's default, rule and meaning stand once, for the library and the config."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from mlcore.rules import Rule, check


def param(default: Any, rule: Rule, meaning: str) -> Any:
    return field(default=default, metadata={"rule": rule, "meaning": meaning})


@dataclass(frozen=True)
class Params:
    def __post_init__(self) -> None:
        check(vars(self), self.rules())

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        return {field.name: field.metadata["rule"] for field in fields(cls)}

    @classmethod
    def among(cls, values: Mapping[str, Any], **given: Any) -> Self:
        """Takes its own parameters out of `values`; those that are not there keep their defaults."""
        return cls(
            **{field.name: values[field.name] for field in fields(cls) if field.name in values}
            | given
        )
