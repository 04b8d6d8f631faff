"""Which runs were scored on the same data.

The digests of the data's content decide. File names count only where a record has no digests.
"""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import PurePath
from typing import Any, NamedTuple, Self

from experiments.analysis.grouping import INCIDENTAL_KEYS, distinct, grouped
from experiments.config.table_keys import FILE_KEYS, TableOptions
from experiments.store.records import Record, digest_in

VERSION_LENGTH = 8  # hex digits, in a label
_READING_KEYS = [key.name for key in fields(TableOptions) if key.name not in FILE_KEYS]


class Evidence(NamedTuple):
    """What a record says of its data's content. A part is empty where the record lacks it."""

    files: tuple[str, ...] = ()  # the digests of the whole files that the config names
    # Runs with the same recipe get the same values from the same files. For a table, the recipe
    # is a digest of the options for reading it. For a script, it is a digest of the config.
    recipe: str = ""
    values: str = ""  # the digest of a table's features and target
    target: str = ""  # the digest of its target alone
    other_files: tuple[tuple[str, str], ...] = ()  # what else a script read: paths and digests


@dataclass(frozen=True)
class ScoredData:
    """What a run was scored on. Runs rank together only if `identified` finds their data equal."""

    tables: tuple[str, ...] = ()  # the training table, and any test table
    target: str = ""
    weights: str | None = None
    inputs: tuple[str, ...] = ()  # the files that a script's config names, if it records no table
    version: str = ""  # the start of a digest, if other data has the same name
    evidence: Evidence = field(default=Evidence(), repr=False)

    @classmethod
    def of(cls, record: Record) -> Self:
        if record.data is None:
            return cls(inputs=tuple(record.inputs), evidence=_evidence_of_script(record))
        tables = [record.data.source]
        if record.config.get("test_data"):
            tables.append(str(record.config["test_data"]))
        weights = record.config.get("weights")
        weights_column = None if weights is None else str(weights)
        evidence = _evidence_of_table(record, record.data.sha256)
        return cls(tuple(tables), record.data.target, weights_column, evidence=evidence)

    @property
    def paths(self) -> tuple[str, ...]:
        return self.tables or self.inputs


Alike = list[ScoredData]  # items that were found to have the same content


def identified(all_data: Iterable[ScoredData]) -> dict[ScoredData, ScoredData]:
    """Each item's representative: the first item that has the same content."""
    by_role = grouped(distinct(all_data), _role)
    standing_for: dict[ScoredData, ScoredData] = {}
    for same_role in by_role.values():
        if same_role[0].tables:
            contents = _contents_of_tables(same_role)
        else:
            contents = _contents_of_scripts(same_role)
        namesakes = _sharing_a_name(contents)
        for position, alike in enumerate(contents):
            first = alike[0]
            if position in namesakes:
                first = replace(first, version=_version(first.evidence))
            standing_for |= dict.fromkeys(alike, first)
    return standing_for


def _role(data: ScoredData) -> tuple[bool, str, str | None]:
    """What data must share to be compared at all: being a table or not, its target and weights."""
    return bool(data.tables), data.target, data.weights


def _evidence_of_table(record: Record, values: str) -> Evidence:
    paths = [record.config.get(key) for key in FILE_KEYS]
    digests = [record.digest_of_file(path) for path in paths if path]
    if not digests:  # the experiment ships or makes its table, so any key may shape the values
        return Evidence(recipe=values, values=values)
    reading = [record.config.get(key) for key in _READING_KEYS]
    target = record.folds.target_sha256 if record.folds else None
    return Evidence(
        files=_if_all_known(digests),
        recipe=_digest([record.name, reading]),
        values=values,
        target=target or "",
    )


def _evidence_of_script(record: Record) -> Evidence:
    named = _if_all_known(list(record.inputs.values()))
    files = tuple(sorted(named))
    read: dict[str, str | None] = {path: digest_in(copy) for path, copy in record.resources}
    if record.footprint:
        read |= record.footprint.inputs
    others = [(path, md5) for path, md5 in read.items() if md5 and path not in record.inputs]
    if not others:
        return Evidence(files)
    setting = {key: value for key, value in record.settings.items() if key not in INCIDENTAL_KEYS}
    return Evidence(files, recipe=_digest([record.name, setting]), other_files=tuple(others))


def _if_all_known(digests: list[Any]) -> tuple[str, ...]:
    """The digests; an empty tuple if any of them is unknown."""
    are_known = all(isinstance(digest, str) for digest in digests)
    return tuple(digests) if are_known else ()


def _contents_of_tables(tables: list[ScoredData]) -> list[Alike]:
    """The tables in groups of equal content. Each kind of evidence joins groups, strongest first.

    Values alone cannot decide, since runs that use different features of a file get different
    values.
    """

    def files_or_itself(data: ScoredData) -> Hashable:
        # A table whose files have no digests starts in a group of its own.
        return data.evidence.files or data

    by_files = grouped(tables, files_or_itself)
    contents = list(by_files.values())
    contents = _joined(contents, lambda data: data.evidence.values, _agree_in_values)
    contents = _joined(contents, lambda data: data.tables, _agree_in_all)
    return _joined(contents, lambda data: (data.tables, data.evidence.target), _agree_in_all)


def _joined(
    contents: list[Alike],
    key: Callable[[ScoredData], Hashable],
    may_join: Callable[[Alike], bool],
) -> list[Alike]:
    """The groups, after merging those whose items share a key, wherever `may_join` allows it."""
    by_place = dict(enumerate(contents))
    place_of = {data: place for place, alike in by_place.items() for data in alike}
    for sharing in grouped(list(place_of), key).values():
        first_place, *other_places = sorted({place_of[data] for data in sharing})
        if not other_places:
            continue
        union = [data for place in [first_place, *other_places] for data in by_place[place]]
        if may_join(union):
            by_place[first_place] = union
            place_of |= dict.fromkeys(union, first_place)
            for place in other_places:
                del by_place[place]
    return list(by_place.values())


def _agree_in_values(tables: Alike) -> bool:
    """Whether each recipe always gave the same values, as from one table saved in two formats."""
    recipes = {data.evidence.recipe for data in tables}
    readings = {(data.evidence.recipe, data.evidence.values) for data in tables}
    return len(readings) == len(recipes)


def _agree_in_all(tables: Alike) -> bool:
    known_files = {data.evidence.files for data in tables if data.evidence.files}
    return len(known_files) <= 1 and _agree_in_values(tables)


def _contents_of_scripts(scripts: list[ScoredData]) -> list[Alike]:
    """The scripts' data in groups of equal content.

    The files that the configs name always count. Any other file that a script read counts only if
    runs with the same recipe saw it change, since different settings may well read different
    files, such as their own weights.
    """
    seen: dict[tuple[str, str], str] = {}
    changed = set()
    for data in scripts:
        for path, md5 in data.evidence.other_files:
            first_md5 = seen.setdefault((data.evidence.recipe, path), md5)
            if md5 != first_md5:
                changed.add(path)

    def content(data: ScoredData) -> Hashable:
        others = [(path, md5) for path, md5 in data.evidence.other_files if path in changed]
        named_files = data.evidence.files or data.inputs  # digests if known, or else paths
        return named_files, frozenset(others)

    return list(grouped(scripts, content).values())


def _sharing_a_name(contents: list[Alike]) -> set[int]:
    """The positions of the groups whose file names, without folders, occur in another group."""
    positions_by_names: dict[tuple[str, ...], set[int]] = {}
    for position, alike in enumerate(contents):
        for data in alike:
            names = tuple(PurePath(path).name for path in data.paths)
            positions_by_names.setdefault(names, set()).add(position)
    namesakes: set[int] = set()
    for positions in positions_by_names.values():
        if len(positions) > 1:
            namesakes |= positions
    return namesakes


def _version(evidence: Evidence) -> str:
    """A short digest. For a single file it is the start of the MD5, which a user can look for."""
    if len(evidence.files) == 1 and not evidence.other_files:
        return evidence.files[0][:VERSION_LENGTH]
    return _digest(evidence)[:VERSION_LENGTH]


def _digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()
