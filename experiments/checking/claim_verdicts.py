"""Judging a claim by its runs."""

import statistics
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

import numpy as np

from experiments.checking.changes import Changes, changes_between
from experiments.checking.claims import Claim
from experiments.checking.differences import differences_between
from experiments.config.names import counted, listing
from experiments.config.table_keys import as_list
from experiments.store.records import Record, RunId, Store
from experiments.store.score import Score

_RELATIVE_SLACK = 1e-8  # digits after the eighth may depend on the machine that computed them


class ClaimFinding(StrEnum):
    """How a claim fared. `reproduce --json` prints these strings."""

    EXACT = "exact"
    WITHIN = "within"
    STATISTICAL = "statistical"
    DIFFERS = "differs"  # the claim does not hold, and the claims file expects that
    FAILED = "FAILED"


@dataclass(frozen=True)
class ClaimVerdict:
    claim: Claim
    runs: list[RunId]
    finding: ClaimFinding
    ours: Any = None  # the mean over the runs; for a text claim, the first run's value
    sd: float | None = None  # over the runs, for a statistical claim
    values: list[Any] | None = None  # each run's own value
    error: str | None = None  # why the runs give no value
    earlier_run: RunId | None = None  # a run of the same config that gave a different result
    changes: Changes | None = None  # what has changed since `earlier_run`

    @property
    def gap(self) -> float:
        """The largest absolute difference between our numbers and the published numbers."""
        differences = np.subtract(self.ours, self.claim.published)
        return np.abs(differences).max()


class _NoValue(Exception):
    """The runs do not hold what the claim is about."""


@dataclass(frozen=True)
class _Measured:
    ours: Any
    holds: bool
    sd: float | None = None


def judge_claim(claim: Claim, records: list[Record]) -> ClaimVerdict:
    runs = [record.id for record in records]
    try:
        values = [_look_up(record, claim.path) for record in records]
        measured = _measure(claim, values)
    except _NoValue as error:
        return ClaimVerdict(claim, runs, ClaimFinding.FAILED, error=str(error))
    finding = _finding(claim, measured)
    return ClaimVerdict(claim, runs, finding, measured.ours, measured.sd, values)


def with_likely_cause(verdict: ClaimVerdict, store: Store) -> ClaimVerdict:
    """The verdict, with a likely cause added if the claim has failed.

    The cause is what has changed since the latest run that had the same config but a different
    result.
    """
    if verdict.finding is not ClaimFinding.FAILED:
        return verdict
    new = store.read(verdict.runs[0])
    records, _ = store.read_all()
    for old in reversed(records):
        has_same_config = old.name == new.name and old.config == new.config
        if old.failure or not has_same_config:
            continue
        if old.damaged_files():  # the damage alone would make the two runs differ
            continue
        changes = changes_between(old, new)
        if changes and differences_between(old, new):
            return replace(verdict, earlier_run=old.id, changes=changes)
    return verdict


def _finding(claim: Claim, measured: _Measured) -> ClaimFinding:
    if not measured.holds:
        return ClaimFinding.DIFFERS if claim.expect == "differs" else ClaimFinding.FAILED
    if claim.is_statistical:
        return ClaimFinding.STATISTICAL
    if claim.is_text or _agrees_as_printed(measured.ours, claim.published):
        return ClaimFinding.EXACT
    return ClaimFinding.WITHIN


def _agrees_as_printed(ours: Any, published: Any) -> bool:
    """Whether our value rounds to the published digits, whatever the claim's tolerance."""
    # Rounding moves a number by at most half of its last digit's unit: by 0.005 for 1.20.
    last_digit_units = [10.0 ** -n_decimals(value) for value in as_list(published)]
    rounding_errors = [0.5 * unit for unit in last_digit_units]
    allowed = np.maximum(rounding_errors, _RELATIVE_SLACK * np.abs(published))
    gaps = np.abs(np.subtract(ours, published))
    return bool((gaps <= allowed).all())


def n_decimals(published: float) -> int:
    """How many decimals the number was printed with: 2 for 1.20, 0 for 7, and 4 for 1.5e-3."""
    as_printed = repr(published)  # a published float is an AsPrinted, which keeps trailing zeros
    exponent = Decimal(as_printed).as_tuple().exponent
    return -int(exponent)


def _measure(claim: Claim, values: list[Any]) -> _Measured:
    if claim.is_text:
        return _Measured(values[0], holds=all(value == claim.published for value in values))
    published = np.ravel(claim.published)
    numbers = _as_numbers(values, claim.path)
    if claim.is_statistical:
        pooled = numbers.ravel().tolist()
        mean = statistics.fmean(pooled)
        sd = statistics.stdev(pooled)
        is_near = abs(published - mean) <= claim.tolerance * sd
        return _Measured(mean, holds=bool(is_near.all()), sd=sd)
    means = numbers.mean(axis=0)
    if len(means) != len(published):
        raise _NoValue(f"{claim.path} holds {counted(len(means), 'number')}, not {len(published)}")
    is_near = abs(means - published) <= claim.tolerance
    ours = means.tolist() if isinstance(claim.published, list) else means.item()
    return _Measured(ours, holds=bool(is_near.all()))


def _as_numbers(values: list[Any], path: str) -> np.ndarray:
    """The runs' values as (n_runs, n_numbers)."""
    not_numbers = _NoValue(f"{path} does not hold numbers")
    try:
        numbers = np.array([np.ravel(value) for value in values], float)
    except (TypeError, ValueError):
        raise not_numbers from None
    if np.isnan(numbers).any():
        raise not_numbers
    return numbers


def _score(record: Record, score: Score) -> float | None:
    if not record.has_score(score):
        known = listing(record.score_names) or "none"
        raise _NoValue(f"run {record.id} has no score {score.name}; it has {known}")
    return record.score(score)


def _look_up(record: Record, path: str) -> Any:
    """The run's value at a claim's path: a score's name, or a path such as `info/scores/kappa`."""
    if record.status != "COMPLETED":
        raise _NoValue(f"run {record.id} failed: {record.failure}")
    part, _, _ = path.partition("/")
    if part not in ("result", "info", "metrics"):
        return _score(record, Score.parse(path))
    metrics = {name: metric["values"] for name, metric in record.metrics().items()}
    value: Any = {"result": record.run.get("result"), "info": record.info, "metrics": metrics}
    for step in path.split("/"):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            message = f"run {record.id} has nothing at {path} (it fails at {step!r})"
            raise _NoValue(message) from None
    return value
