"""Groups of parameters.

Each parameter's default, rule and meaning are defined once, for the library and the config alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from mlcore.rules import Rule, check


def param(default: Any, rule: Rule, meaning: str) -> Any:
    """A field of a `Params` dataclass."""
    return field(default=default, metadata={"rule": rule, "meaning": meaning})


@dataclass(frozen=True)
class Params:
    """A group of parameters. Making a group checks each parameter against its rule."""

    def __post_init__(self) -> None:
        check(vars(self), self.rules())

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        """Each parameter's rule, by name."""
        return {parameter.name: parameter.metadata["rule"] for parameter in fields(cls)}

    @classmethod
    def among(cls, values: Mapping[str, Any], **given: Any) -> Self:
        """A group with the parameters found in `values`, and defaults for the rest.

        Other keys of `values` are ignored. A parameter in `given` overrides the one in `values`.
        """
        names = [parameter.name for parameter in fields(cls)]
        found = {name: values[name] for name in names if name in values}
        found.update(given)
        return cls(**found)
