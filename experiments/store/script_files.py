"""The files and packages that a script needs, found by reading it and never by running it."""

import ast
import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from experiments.config.values import flattened

OURS = ("experiments", "mlcore")
_WRITES = re.compile(
    r"(^|[._])(to_|save|dump|write|add_artifact)|(^|[._])(out|output|log|checkpoint)s?($|[._])"
)
_distributions = functools.cache(metadata.packages_distributions)  # it lists every installed file


def local_sources(script: Path) -> list[Path]:
    """The script, and the modules beside it that it imports, however indirectly or late."""
    found = [script]
    for path in found:
        for name, level in _imports(path):
            base, parts = (
                path.parents[min(level, len(path.parents)) - 1] if level else script.parent,
                name.split("."),
            )
            stems = [
                base.joinpath(*parts[:n])
                for n in range(1, len(parts) + 1)
                if level or parts[0] not in OURS
            ]
            files = [
                file
                for stem in stems
                for file in (Path(f"{stem}.py"), stem / "__init__.py")
                if file.is_file()
            ]
            found += [file for file in files if file not in found]
    return found


def imported_packages(sources: list[Path]) -> dict[str, str]:
    """The installed version of each, by its distribution's name."""
    modules = {
        name.partition(".")[0] for path in sources for name, level in _imports(path) if not level
    }
    return {
        name: metadata.version(name)
        for module in modules
        for name in _distributions().get(module, ())
    }


def input_files(config: Mapping[str, Any], sources: list[Path], cwd: Path) -> list[Path]:
    """The files that the config or the code names, but for outputs and hidden files."""
    values = [value for key, value in flattened(config).items() if not _WRITES.search(key)]
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    paths = [absolute(name, cwd) for name in names if isinstance(name, str)]
    paths += [
        absolute(name, folder)
        for path in sources
        for name in _texts(path)
        for folder in (cwd, path.parent)
    ]
    return [
        p
        for p in dict.fromkeys(paths)
        if os.path.isfile(p) and p not in sources and not p.name.startswith(".")
    ]


def absolute(name: str, cwd: Path) -> Path:
    return Path(os.path.normpath(cwd / os.path.expanduser(name.replace("\0", ""))))


def digest_of(path: Path) -> str:
    """MD5, as Sacred keeps for sources and resources."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _nodes(path: Path) -> Iterator[ast.AST]:
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        yield from ast.walk(ast.parse(path.read_bytes()))


def _imports(path: Path) -> Iterator[tuple[str, int]]:
    """Each name that may be a module, and its number of leading dots."""
    for node in _nodes(path):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                (f"{node.module or ''}.{alias.name}".strip("."), node.level) for alias in node.names
            )


def _texts(path: Path) -> list[str]:
    nodes = list(_nodes(path))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    writing = [
        c
        for c in calls
        if _WRITES.search(ast.unparse(c.func)) or re.match(r"open\(.*'[wa]b?'", ast.unparse(c))
    ]
    written = {
        part.value for call in writing for part in ast.walk(call) if isinstance(part, ast.Constant)
    }
    texts = [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    return [text for text in texts if "." in text and len(text) < 260 and text not in written]
