"""Is the difference between cross-validated runs real?"""

import re
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from experiments.analysis.summaries import grouped
from experiments.store.records import Record
from mlcore.significance import LEVEL, corrected_t_test, holm

_SPLIT_KEYS = ("seed", "n_folds", "stratify", "group", "time", "holdout", "repeats", "test_data")

_ByFolds = dict[
    str, tuple[Record, dict[Any, float]]
]  # by the digest of a run's folds: it, and their scores


class Group(NamedTuple):
    """Runs that are pooled, such as one setting's seeds."""

    name: str
    runs: Sequence[Record]


def compare_groups(baseline: Group, others: Iterable[Group], metric: str) -> list[dict[str, Any]]:
    """Each of `others` minus `baseline`, as plain data with a `verdict` in words."""
    before = _by_folds(baseline.runs, metric)
    comparisons = [_compare(baseline, before, other, metric) for other in others]
    paired = [each for each in comparisons if each["paired"]]
    for each, p in zip(paired, holm([each["p_value"] for each in paired]), strict=True):
        is_same = each["low"] == each["high"] == 0
        conclusion = (
            "significant" if p < LEVEL else "no difference" if is_same else "not significant"
        )
        size = "{difference:+.4g} (95% interval {low:+.4g} to {high:+.4g})".format(**each)
        corrected = f" after correcting for {len(paired):,} comparisons" if len(paired) > 1 else ""
        each |= {"p_adjusted": p, "significant": p < LEVEL}
        each["verdict"] += f"{metric} {size}, p = {p:.2g}{corrected}: {conclusion}."
    return comparisons


def _compare(baseline: Group, before: _ByFolds, other: Group, metric: str) -> dict[str, Any]:
    pair = {
        "baseline": baseline.runs[0].id,
        "run": other.runs[0].id,
        "metric": metric,
        "name": other.name,
    }
    subject = f"{re.sub('^run(?=s? )', 'Run', other.name)} against {baseline.name}: "
    after = _by_folds(other.runs, metric)
    matches = [(before[key], after[key]) for key in before if key in after]
    matches = [(a, b) for a, b in matches if not _why_not_paired(a[0], b[0])]
    differences = [
        new[fold] - old[fold] for (_, old), (_, new) in matches for fold in old if fold in new
    ]
    if len(differences) < 2:
        reason = None if matches else _why_not_paired(baseline.runs[0], other.runs[0])
        reason = reason or f"fewer than two folds have {metric} in both; try repeats=5"
        return pair | {
            "paired": False,
            "reason": reason,
            "verdict": f"{subject}not paired, because {reason}.",
        }
    test = corrected_t_test(differences, max(_test_to_train(a[0], b[0]) for a, b in matches))
    return pair | {
        "paired": True,
        **vars(test),
        "n_folds": len(differences),
        "verdict": subject,
    }


def _by_folds(runs: Sequence[Record], metric: str) -> _ByFolds:
    """Runs on the very same folds count once, with their mean, so that a rerun adds no evidence."""
    found = {}
    for key, alike in grouped(
        (r for r in runs if r.folds and not r.failure), lambda r: r.folds.sha256
    ).items():
        series = [
            run.series().get(f"fold.{metric}", {})
            for run in alike
            if not _why_not_paired(alike[0], run)
        ]
        folds = [
            fold for fold in (series[0] if series else ()) if all(fold in each for each in series)
        ]
        found[key] = (
            alike[0],
            {fold: statistics.fmean(each[fold] for each in series) for fold in folds},
        )
    return found


def _test_to_train(*records: Record) -> float:
    folds = [record.folds for record in records if record.folds]
    return next((each.test_to_train for each in folds if each.test_to_train), None) or 1 / (
        folds[0].count - 1
    )


def _why_not_paired(a: Record, b: Record) -> str | None:
    """Runs pair if they have the same rows, target and folds, whatever their features."""
    for record in (a, b):
        if record.status != "COMPLETED":
            return f"run {record.id} is {record.status}"
    if not (a.folds and a.data and b.folds and b.data):
        return f"run {(b if a.folds and a.data else a).id} has no cross-validation folds on record"
    if a.data.sha256 != b.data.sha256 and not (
        a.folds.target_sha256 and a.folds.target_sha256 == b.folds.target_sha256
    ):
        fix = (
            "; drop_duplicates=False keeps the same rows" if a.config.get("drop_duplicates") else ""
        )
        if a.config.get("weights") != b.config.get("weights"):
            return "their rows are weighted differently"
        return f"their data differ in rows or target{fix}"
    if (a.folds.count, a.folds.sha256) != (b.folds.count, b.folds.sha256):
        keys = [
            key
            for key in _SPLIT_KEYS
            if key in a.config and key in b.config and a.config[key] != b.config[key]
        ]
        return f"their folds differ; give them the same {' and '.join(keys) or 'seed'}"
    return None
