"""Finding the experiments' names, listing names in messages, and refusing an unknown name."""

import difflib
import pkgutil
import re
from collections.abc import Iterable

import experiments
from mlcore.errors import InputError

MOST_LISTED = 40


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error that suggests the closest of the known names, and lists the choices."""
    known = list(known)
    closest = difflib.get_close_matches(str(name), known, n=1)
    guess = f"; did you mean {closest[0]!r}?" if closest else "."
    choices = listing(known) or "none"
    return InputError(f"unknown {kind} {name!r}{guess}\nChoose from: {choices}")


def refuse_unknown(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def listing(names: list[str], most: int = MOST_LISTED) -> str:
    """The names as one text, such as `a, b, c`, or `a, b and 5 more` if there are over `most`."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def experiment_names() -> list[str]:
    """The public modules directly inside the `experiments` package."""
    entries = pkgutil.iter_modules(experiments.__path__)
    modules = [entry.name for entry in entries if not entry.ispkg]
    return [name for name in modules if not name.startswith("_")]


def is_script(name: str) -> bool:
    return str(name).endswith(".py")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as `1 run` or `1,200 runs`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def package_name(name: str) -> str:
    """The canonical spelling of a package's name: `PyYAML` is `pyyaml`, and `a_b` is `a-b`."""
    return re.sub(r"[-_.]+", "-", name).lower()
