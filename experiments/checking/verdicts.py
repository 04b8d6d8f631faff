"""Judging a claim by its runs."""

import statistics
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from experiments.checking.claims import Claim
from experiments.config.table_keys import as_list
from experiments.store.records import Record

FAILED = "FAILED"


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    runs: list[int | str]
    verdict: str  # exact, within, statistical, differs or FAILED
    reason: str
    ours: Any = None
    sd: float | None = None

    def as_data(self) -> dict[str, Any]:
        names = ("source", "claim", "experiment", "published", "expect", "tolerance")
        return vars(self) | {name: getattr(self.claim, name) for name in names}

    def side_by_side(self) -> list[tuple[str, str]]:
        """(published, ours), a line for each value; ours has a digit more."""
        published = self.claim.published
        if self.ours is None or isinstance(published, str):
            return [(str(published), str(self.ours or "-"))]
        values = np.ravel(published).tolist()
        if self.sd is not None:
            span = f"{min(values)} to {max(values)}" if len(values) > 1 else str(published)
            return [(span, f"{self.ours:.4g} ± {self.sd:.2g}")]
        decimals = max(len(f"{value:.12g}".partition(".")[2]) for value in values) + 1
        style = ".6g" if any("e" in f"{value:.12g}" for value in values) else f".{decimals}f"
        return [
            (str(theirs), format(ours, style))
            for theirs, ours in zip(values, np.ravel(self.ours), strict=True)
        ]


def judge(claim: Claim, records: list[Record]) -> Verdict:
    runs = [record.id for record in records]
    try:
        values = [_look_up(record, claim.path) for record in records]
        ours, sd, holds = _measure(claim, values)
    except LookupError as error:
        return Verdict(claim, runs, FAILED, error.args[0])
    if holds:
        word = (
            "statistical"
            if sd is not None
            else "exact"
            if _agrees_as_printed(ours, claim.published)
            else "within"
        )
        return Verdict(claim, runs, word, claim.reason, ours, sd)
    if claim.expect == "differs":
        return Verdict(claim, runs, "differs", claim.reason, ours, sd)
    if isinstance(claim.published, str):
        return Verdict(
            claim, runs, FAILED, f"Expected {claim.published}; got {values}. {claim.reason}", ours
        )
    gap = np.abs(np.subtract(ours, claim.published)).max()
    allowed = f"{claim.tolerance:g}" + ("" if sd is None else f" standard deviations of {sd:.3g}")
    return Verdict(
        claim,
        runs,
        FAILED,
        f"Expected within {allowed}, but {gap:.3g} off. {claim.reason}",
        ours,
        sd,
    )


def _agrees_as_printed(ours: Any, published: Any) -> bool:
    """To the published digits, or to eight of them. A wide tolerance does not make a claim exact."""
    if isinstance(published, str):
        return True
    half_units = [
        0.5 * 10.0 ** int(Decimal(repr(v)).as_tuple().exponent) for v in as_list(published)
    ]
    return bool(
        (
            np.abs(np.subtract(ours, published)) <= np.maximum(half_units, 1e-8 * np.abs(published))
        ).all()
    )


def _measure(claim: Claim, values: list[Any]) -> tuple[Any, float | None, bool]:
    """(our value, its standard deviation for a statistical claim, whether the claim holds)."""
    if isinstance(claim.published, str):
        return values[0], None, all(value == claim.published for value in values)
    published = np.ravel(claim.published)
    try:
        numbers = np.array([np.ravel(value) for value in values], float)
    except (TypeError, ValueError):
        numbers = np.array([[np.nan]])
    if np.isnan(numbers).any():
        raise LookupError(f"{claim.path} does not hold numbers")
    if claim.expect == "statistical":
        pooled = numbers.ravel().tolist()
        mean, sd = statistics.fmean(pooled), statistics.stdev(pooled)
        return mean, sd, bool((abs(published - mean) <= claim.tolerance * sd).all())
    if numbers.shape[1] != len(published):
        raise LookupError(f"{claim.path} holds {numbers.shape[1]} numbers, not {len(published)}")
    ours = numbers.mean(axis=0)
    holds = bool((abs(ours - published) <= claim.tolerance).all())
    return ours.tolist() if isinstance(claim.published, list) else ours.item(), None, holds


def _look_up(record: Record, path: str) -> Any:
    if record.status != "COMPLETED":
        raise LookupError(f"run {record.id} failed: {record.failure}")
    metrics = {name: points["values"] for name, points in record.metrics().items()}
    value: Any = {"result": record.run.get("result"), "info": record.info, "metrics": metrics}
    for step in path.split("/"):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            raise LookupError(
                f"run {record.id} has nothing at {path} (it fails at {step!r})"
            ) from None
    return value
