"""Names: those of the experiments, and refusing one that is not known, helpfully."""

import difflib
import pkgutil
from collections.abc import Iterable

import experiments
from mlcore.errors import InputError

MOST_LISTED = 40


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1)
    guess = f"; did you mean {close[0]!r}?" if close else "."
    return InputError(f"unknown {kind} {name!r}{guess}\nChoose from: {listing(known) or 'none'}")


def refuse_unknown(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def listing(names: list[str], most: int = MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def experiment_names() -> list[str]:
    """The modules directly inside this package."""
    modules = pkgutil.iter_modules(experiments.__path__)
    return [
        module.name for module in modules if not module.ispkg and not module.name.startswith("_")
    ]


def is_script(name: str) -> bool:
    return str(name).endswith(".py")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as `1 run` or `1,200 runs`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
