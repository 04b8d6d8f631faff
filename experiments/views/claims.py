"""Published numbers beside ours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from experiments.analysis.grouping import grouped
from experiments.checking.claim_verdicts import ClaimFinding, ClaimVerdict, n_decimals
from experiments.config.table_keys import as_list
from experiments.views.changes import change_lines
from experiments.views.text import table
from experiments.views.verdicts import tally

_HEADINGS = ["claim", "published", "ours", "tolerance", "run", "verdict"]


class SideBySide(NamedTuple):
    published: str
    ours: str


def claims_paragraphs(verdicts: list[ClaimVerdict]) -> Iterator[str]:
    """For each source, a table of its claims and the reasons for those that do not hold."""
    by_source = grouped(verdicts, lambda verdict: verdict.claim.source)
    for source, source_verdicts in by_source.items():
        rows = [row for verdict in source_verdicts for row in _rows(verdict)]
        yield source + "\n" + table([_HEADINGS, *rows], indent="  ")
        for verdict in source_verdicts:
            if verdict.finding in (ClaimFinding.DIFFERS, ClaimFinding.FAILED):
                yield f"  {verdict.claim.claim}: {reason_for(verdict)}"
    yield tally(verdict.finding for verdict in verdicts)


def claim_as_json(verdict: ClaimVerdict) -> dict[str, Any]:
    claim = verdict.claim
    return {
        "claim": claim.claim,
        "runs": verdict.runs,
        "verdict": verdict.finding,
        "reason": reason_for(verdict),
        "ours": verdict.ours,
        "sd": verdict.sd,
        "source": claim.source,
        "experiment": claim.subject,
        "published": claim.published,
        "expect": claim.expect,
        "tolerance": claim.tolerance,
    }


def reason_for(verdict: ClaimVerdict) -> str:
    """The reason that the claims file gives or, for a failed claim, a report of the failure."""
    if verdict.finding is not ClaimFinding.FAILED:
        return verdict.claim.reason
    if verdict.error:
        reason = verdict.error
    else:
        reason = f"{_mismatch_sentence(verdict)} {verdict.claim.reason}"
    if verdict.changes:
        changes = "; ".join(change_lines(verdict.changes))
        reason += f"\n    Changed since run {verdict.earlier_run}: {changes}"
    return reason


def side_by_side(verdict: ClaimVerdict) -> list[SideBySide]:
    """Each published value beside ours, which is written with one more digit."""
    published = verdict.claim.published
    if verdict.ours is None or verdict.claim.is_text:
        our_text = str(verdict.ours or "-")
        return [SideBySide(str(published), our_text)]
    theirs = as_list(published)
    if verdict.sd is not None:  # a statistical claim
        span = f"{min(theirs)} to {max(theirs)}" if len(theirs) > 1 else str(published)
        return [SideBySide(span, f"{verdict.ours:.4g} ± {verdict.sd:.2g}")]
    our_format = _format_with_one_more_decimal(theirs)
    pairs = zip(theirs, np.ravel(verdict.ours), strict=True)
    return [SideBySide(str(value), format(ours, our_format)) for value, ours in pairs]


def _format_with_one_more_decimal(values: list[float]) -> str:
    """A format with one more decimal than the values have: ".3f" for [0.5, 0.25]."""
    has_exponent = any("e" in str(value).lower() for value in values)
    if has_exponent:
        return ".6g"
    most_decimals = max(map(n_decimals, values))
    return f".{most_decimals + 1}f"


def _mismatch_sentence(verdict: ClaimVerdict) -> str:
    claim = verdict.claim
    if claim.is_text:
        return f"Expected {claim.published}; got {verdict.values}."
    allowed = f"{claim.tolerance:g}"
    if verdict.sd is not None:
        allowed += f" standard deviations of {verdict.sd:.3g}"
    return f"Expected within {allowed}, but {verdict.gap:.3g} off."


def _rows(verdict: ClaimVerdict) -> list[list[str]]:
    claim = verdict.claim
    runs = str(min(verdict.runs))
    if len(verdict.runs) > 1:
        runs += f"-{max(verdict.runs)}"
    tolerance = f"{claim.tolerance:g}"
    if claim.is_statistical:
        tolerance += " s.d."
    first, *others = side_by_side(verdict)
    rows = [[claim.claim, first.published, first.ours, tolerance, runs, verdict.finding]]
    for other in others:
        rows.append(["", other.published, other.ours, "", "", ""])
    return rows
