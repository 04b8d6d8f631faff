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
    """What a run was scored on. Runs rank together only if their data is the same."""

    tables: tuple[str, ...] = ()  # the training table, and any test table
    target: str = ""
    weights: str | None = None
    inputs: tuple[str, ...] = ()  # the files that a script's config names, if it records no table
    version: str = ""  # a short digest, set only to tell apart different data of the same name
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


def representatives_by_data(all_data: Iterable[ScoredData]) -> dict[ScoredData, ScoredData]:
    """Each item's representative: the first item that has the same content."""
    by_role = grouped(distinct(all_data), _role)
    representatives: dict[ScoredData, ScoredData] = {}
    for same_role in by_role.values():
        if same_role[0].tables:
            groups = _group_tables(same_role)
        else:
            groups = _group_scripts(same_role)
        ambiguous_positions = _positions_sharing_a_name(groups)
        for position, alike in enumerate(groups):
            first = alike[0]
            if position in ambiguous_positions:
                first = replace(first, version=_version(first.evidence))
            representatives |= dict.fromkeys(alike, first)
    return representatives


def _role(data: ScoredData) -> tuple[bool, str, str | None]:
    """Two items can be the same data only if they agree in all three of these parts."""
    return bool(data.tables), data.target, data.weights


def _evidence_of_table(record: Record, values_digest: str) -> Evidence:
    paths = [record.config.get(key) for key in FILE_KEYS]
    digests = [record.digest_of_file(path) for path in paths if path]
    if not digests:
        # The experiment ships or generates its table, and any config key may affect the values.
        # So the values' own digest stands in for the recipe.
        return Evidence(recipe=values_digest, values=values_digest)
    reading_options = [record.config.get(key) for key in _READING_KEYS]
    target = record.folds.target_sha256 if record.folds else None
    return Evidence(
        files=_if_all_known(digests),
        recipe=_digest([record.name, reading_options]),
        values=values_digest,
        target=target or "",
    )


def _evidence_of_script(record: Record) -> Evidence:
    named_digests = _if_all_known(list(record.inputs.values()))
    files = tuple(sorted(named_digests))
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


def _group_tables(tables: list[ScoredData]) -> list[Alike]:
    """The tables in groups of equal content.

    They are first grouped by their files' digests. Groups are then merged on weaker evidence:
    equal values, then equal paths, and then equal paths with an equal target.

    Values alone cannot decide, since runs that use different features of a file get different
    values.
    """

    def files_or_itself(data: ScoredData) -> Hashable:
        # A table whose files have no digests starts in a group of its own.
        return data.evidence.files or data

    by_files = grouped(tables, files_or_itself)
    groups = list(by_files.values())
    groups = _joined(groups, lambda data: data.evidence.values, _has_no_conflicting_values)
    groups = _joined(groups, lambda data: data.tables, _has_no_conflicting_files_or_values)
    # One conflict at a path blocks the whole merge above, so try again for each target separately.
    return _joined(
        groups,
        lambda data: (data.tables, data.evidence.target),
        _has_no_conflicting_files_or_values,
    )


def _joined(
    groups: list[Alike],
    key: Callable[[ScoredData], Hashable],
    may_join: Callable[[Alike], bool],
) -> list[Alike]:
    """The groups, after merging those whose items share a key, wherever `may_join` allows it."""
    group_at = dict(enumerate(groups))
    position_of = {data: position for position, alike in group_at.items() for data in alike}
    for with_same_key in grouped(list(position_of), key).values():
        first_position, *other_positions = sorted({position_of[data] for data in with_same_key})
        if not other_positions:
            continue
        positions = [first_position, *other_positions]
        union = [data for position in positions for data in group_at[position]]
        if may_join(union):
            group_at[first_position] = union
            position_of |= dict.fromkeys(union, first_position)
            for position in other_positions:
                del group_at[position]
    return list(group_at.values())


def _has_no_conflicting_values(tables: Alike) -> bool:
    """Whether tables with the same recipe all have the same values, even from different files."""
    recipes = {data.evidence.recipe for data in tables}
    readings = {(data.evidence.recipe, data.evidence.values) for data in tables}
    return len(readings) == len(recipes)


def _has_no_conflicting_files_or_values(tables: Alike) -> bool:
    known_files = {data.evidence.files for data in tables if data.evidence.files}
    return len(known_files) <= 1 and _has_no_conflicting_values(tables)


def _group_scripts(scripts: list[ScoredData]) -> list[Alike]:
    """The scripts' data in groups of equal content.

    The files that the configs name always count. Any other file that a script read counts only if
    runs with the same recipe saw it change, since different settings may well read different
    files, such as their own model checkpoints.
    """
    first_md5s: dict[tuple[str, str], str] = {}
    changed_paths = set()
    for data in scripts:
        for path, md5 in data.evidence.other_files:
            first_md5 = first_md5s.setdefault((data.evidence.recipe, path), md5)
            if md5 != first_md5:
                changed_paths.add(path)

    def content(data: ScoredData) -> Hashable:
        others = [(path, md5) for path, md5 in data.evidence.other_files if path in changed_paths]
        named_files = data.evidence.files or data.inputs  # digests if known, or else paths
        return named_files, frozenset(others)

    return list(grouped(scripts, content).values())


def _positions_sharing_a_name(groups: list[Alike]) -> set[int]:
    """The positions of the groups whose file names, without folders, occur in another group."""
    positions_by_names: dict[tuple[str, ...], set[int]] = {}
    for position, alike in enumerate(groups):
        for data in alike:
            names = tuple(PurePath(path).name for path in data.paths)
            positions_by_names.setdefault(names, set()).add(position)
    ambiguous_positions: set[int] = set()
    for positions in positions_by_names.values():
        if len(positions) > 1:
            ambiguous_positions |= positions
    return ambiguous_positions


def _version(evidence: Evidence) -> str:
    """A short digest. For a single file it is the start of the MD5, which a user can look for."""
    if len(evidence.files) == 1 and not evidence.other_files:
        return evidence.files[0][:VERSION_LENGTH]
    return _digest(evidence)[:VERSION_LENGTH]


def _digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()
