"""How a re-run differs from its record, and what changed in between."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from experiments.config.names import listing
from experiments.config.plain import is_opaque, plain, unpickled
from experiments.config.values import flattened
from experiments.store.records import Record, digest_in

LAST_DIGITS = 1e-9  # as a share of the value
_CLOCK = re.compile(
    r"(?i)(^|[\W_])((run|wall|cpu)?time|seconds|secs|duration|elapsed|timestamp)($|[\W_])"
)


@dataclass
class Differences:
    """To the last bit. What only the new run has is no difference."""

    found: list[str] = field(default_factory=list)
    are_real: bool = False  # or all in the last digits
    not_compared: list[str] = field(default_factory=list)
    n_compared: int = 0

    def add(self, text: str) -> None:
        self.found.append(text)
        self.are_real = True

    def compare(self, name: str, then: Any, now: Any, more: str = "") -> None:
        if is_opaque(then):
            self.not_compared.append(f"{name} is a pickled object")
            return
        self.n_compared += 1
        if (then := plain(then)) != (now := plain(now)):
            self.found.append(f"{name}: was {then!r:.200}, now {now!r:.200}{more}")
            self.are_real |= not _are_close(then, now)


def differences_between(old: Record, new: Record) -> Differences:
    differences = Differences()
    if new.failure:
        differences.add(f"the new run failed: {new.failure}")
        return differences
    corrected = _corrected_scores(old, new)
    for name in corrected:
        was, now_is = old.scores[name], new.scores[name]
        differences.not_compared.append(
            f"{name} was {was}, by a formula since corrected; it is {now_is}"
        )
    now = dict(_values(new))
    for name, value in _values(old):
        if _is_a_time(old, name):
            differences.not_compared.append(f"{name} is a time")
        # The linear baseline may be skipped by the clock.
        elif name.removeprefix("score ") not in corrected and (
            name in now or not name.startswith("linear baseline")
        ):
            differences.compare(name, value, now.get(name))
    if old.confusion and old.confusion != new.confusion:
        differences.add("the confusion matrix")
    _compare_metrics(old, new, corrected, differences)
    if old.data and old.data.sha256 != (new.data and new.data.sha256):
        differences.add("the data's values")
    return differences


def _values(record: Record) -> Iterator[tuple[str, Any]]:
    yield from flattened({"result": unpickled(record.run.get("result"))}).items()
    if not record.folds and not record.installed_experiment:  # of a script, all numbers in `info`
        info = {
            key: value for key, value in record.info.items() if key not in ("metrics", "format")
        }
        yield from (
            (name, v)
            for name, v in flattened({"info": unpickled(info)}).items()
            if _holds_numbers(v)
        )
        return
    yield from ((f"score {name}", value) for name, value in record.scores.items())
    for baseline, scores in record.baselines.items():
        yield from ((f"{baseline} baseline's {name}", value) for name, value in scores.items())


def _compare_metrics(
    old: Record, new: Record, corrected: list[str], differences: Differences
) -> None:
    old_metrics, new_metrics = old.metrics(), new.metrics()
    is_thinned = "copy_notes" in old.info  # a long metric, as MongoDB holds it
    if new_metrics.keys() - old_metrics.keys() and not _changed_sources(
        old, new
    ):  # else a later version may log more
        for name in new_metrics.keys() - old_metrics.keys():
            differences.add(f"metric {name} is not in the record")
    for name, stored in old_metrics.items():
        if _is_a_time(old, name):
            differences.not_compared.append(f"metric {name} is a time")
        elif name.removeprefix("fold.") not in corrected:
            then, now = _points(stored), _points(new_metrics.get(name, {}))
            steps = [
                step
                for step in (then if is_thinned else then | now)
                if then.get(step) != now.get(step)
            ]
            differences.n_compared += len(then) - bool(steps)
            if steps:
                step = next(
                    (step for step in steps if not _are_close(then.get(step), now.get(step))),
                    steps[0],
                )
                more = f", and {len(steps) - 1:,} more steps" if len(steps) > 1 else ""
                differences.compare(
                    f"metric {name} at step {step}", then.get(step), now.get(step), more
                )


def _corrected_scores(old: Record, new: Record) -> list[str]:
    """Runs that do not record their `test_to_train` left a class that was never predicted out of the precision."""
    was_wrong = (
        old.folds
        and not old.folds.test_to_train
        and old.confusion
        and len(old.confusion.labels) > 2
    )
    return [
        n
        for n in ("precision", "oob_precision")
        if was_wrong and old.scores.get(n) != new.scores.get(n)
    ]


def changes_between(old: Record, new: Record) -> list[str]:
    changes = []
    if old.data and not new.data and new.failure:
        changes.append(f"data: {old.data.source} cannot be read as it was")
    elif old.data and new.data and old.data.sha256 != new.data.sha256:
        changes.append(
            f"data: {new.data.source} holds other values ({old.data.rows} rows then, {new.data.rows} now)"
        )
    then, now = _file_digests(old), _file_digests(new)
    changes += [
        f"data: {name} holds other bytes"
        for name in then
        if now.get(name, then[name]) != then[name]
    ]
    return changes + code_changes(old, new)


def code_changes(old: Record, new: Record) -> list[str]:
    if not new.source_digests():  # it never started
        return []
    changes = (
        [f"source files: {listing(files, 10)}"] if (files := _changed_sources(old, new)) else []
    )
    hosts = [{key: r.host.get(key) for key in ("python_version", "os", "cpu")} for r in (old, new)]
    for kind, then, now in (
        ("package", old.versions, new.versions),
        ("platform", hosts[0], hosts[1]),
    ):
        changes += [
            f"{kind} {k}: was {was!r}, now {now[k]!r}"
            for k, was in then.items()
            if now.get(k, was) != was
        ]
    return changes


def _changed_sources(old: Record, new: Record) -> list[str]:
    """Our own files go by their place in the package, wherever it is installed."""
    then, now = (
        {
            re.sub("^/.*/(?=(mlcore|experiments)/)", "", name): md5
            for name, md5 in record.source_digests().items()
        }
        for record in (old, new)
    )
    if old.mainfile in then and new.mainfile in now:  # a script may be renamed
        now[str(old.mainfile)] = now.pop(str(new.mainfile))
    # Stock Sacred misses some sources, so one that its record lacks need not be new.
    names = (
        then | now
        if all("format" in r.meta or r.installed_experiment for r in (old, new))
        else then
    )
    return sorted(name for name in names if then.get(name) != now.get(name))


def _file_digests(record: Record) -> dict[str, str]:
    """Of a script's resources and input files, by their names."""
    inputs = record.meta.get("inputs")
    digests = {PurePath(name).name: digest_in(stored) for name, stored in record.resources}
    return (
        {PurePath(name).name: md5 for name, md5 in inputs.items()}
        if isinstance(inputs, dict)
        else {}
    ) | digests


def _is_a_time(record: Record, name: str) -> bool:
    return not record.installed_experiment and bool(_CLOCK.search(name))


def _holds_numbers(value: Any) -> bool:
    return (
        any(map(_holds_numbers, value))
        if isinstance(value, list)
        else isinstance(value, int | float | dict)
    )


def _are_close(then: Any, now: Any) -> bool:
    if isinstance(then, list) and isinstance(now, list):
        return len(then) == len(now) and all(map(_are_close, then, now))
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=LAST_DIGITS)
    return bool(then == now)


def _points(metric: Mapping[str, list[Any]]) -> dict[Any, Any]:
    """The value at each step; a list of them where a step was logged more than once."""
    points: dict[Any, list[Any]] = {}
    for step, value in zip(
        metric.get("steps", []), plain(unpickled(metric.get("values", []))), strict=False
    ):
        points.setdefault(step, []).append(value)
    return {step: values[0] if len(values) == 1 else values for step, values in points.items()}
