"""What `rerun` and `verify` found, in words and as JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from experiments.checking.plausibility import AmongRepeats
from experiments.checking.verdicts import Finding, Verdict
from experiments.config.names import counted, listing
from experiments.views.changes import change_lines
from experiments.views.differences import (
    difference_lines,
    percent,
    reworded_lines,
    skipped_lines,
    skipped_names,
    subject,
)

MOST_LINES = 10  # in each list of details about a run; --json has them all
MOST_SKIPPED_NAMED = 8  # how many uncompared values the verdict's first line names

_NOTHING_TO_COMPARE = "it has no result, metric or printed number to compare"
_ADVICE_FOR_SCRIPTS = (
    "If it does not repeat to the bit, as on a GPU, use --tolerance or --times. "
    "--ignore NAME leaves a value out of the comparison."
)


def rerun_lines(verdict: Verdict, is_a_script: bool) -> list[str]:
    lines = [_headline(verdict)]
    lines += _indented(_evidence_lines(verdict))
    if verdict.differences and verdict.changes:
        lines += ["Changed since:", *_indented(change_lines(verdict.changes))]
    elif verdict.is_unexplained:
        guesses = "the record was altered, the run is unseeded, or other files differ"
        lines.append(f"Nothing on record has changed: {guesses}.")
    lines += _caveats(verdict)
    demands_exact_match = verdict.criteria.tolerance is None and verdict.criteria.times == 1
    if is_a_script and demands_exact_match and verdict.finding is Finding.DIFFERENT:
        lines.append(_ADVICE_FOR_SCRIPTS)
    return lines


def rerun_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "run": verdict.run_id,
        "rerun": verdict.rerun_ids[0],
        "reruns": verdict.rerun_ids,
        "identical": verdict.finding is Finding.IDENTICAL,
        "changes": change_lines(verdict.changes),
        **_findings_as_json(verdict),
    }


def verification_lines(verdicts: list[Verdict]) -> list[str]:
    lines = []
    for verdict in verdicts:
        details = _evidence_lines(verdict)
        if verdict.finding is not Finding.IDENTICAL:
            causes = [f"Cause: {cause}" for cause in _causes_in_bundle(verdict)]
            details += _first_few(causes)
        details += _caveats(verdict)
        heading = f"Run {verdict.run_id} ({verdict.experiment}): {verdict.finding}"
        if not verdict.differences.failure:
            heading += f"; {_extent(verdict)}"
        lines += [heading, *_indented(details)]
    lines.append(tally(verdict.finding for verdict in verdicts))
    return lines


def verification_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "run": verdict.run_id,
        "experiment": verdict.experiment,
        "causes": _causes_in_bundle(verdict),
        **_findings_as_json(verdict),
    }


def tally(findings: Iterable[str]) -> str:
    """How often each finding occurs, such as `3 identical, 1 DIFFERENT`."""
    counts = Counter(findings)
    return ", ".join(f"{count:,} {finding}" for finding, count in counts.items())


def _findings_as_json(verdict: Verdict) -> dict[str, Any]:
    differences = verdict.differences
    return {
        "verdict": verdict.finding,
        "compared": differences.n_compared,
        "differences": difference_lines(differences),
        "not_compared": skipped_lines(differences),
        "reworded": reworded_lines(differences),
        "among_repeats": [_score_as_json(score) for score in verdict.scores],
    }


def _score_as_json(score: AmongRepeats) -> dict[str, Any]:
    return {
        "name": score.place.name,
        "recorded": score.recorded,
        "repeats": score.repeats,
        "low": score.low,
        "high": score.high,
        "plausible": score.is_plausible,
    }


def _headline(verdict: Verdict) -> str:
    old = f"run {verdict.run_id}"
    new = _runs(verdict.rerun_ids)
    # The verb agrees with `new`: "run 2 gives", but "runs 2,3,4 give".
    ending = "s" if len(verdict.rerun_ids) == 1 else ""
    extent = _extent(verdict)
    match verdict.finding:
        case Finding.IDENTICAL:
            return f"Identical: {new} give{ending} {old}'s result; {extent}."
        case Finding.UNCHECKED:
            return f"UNCHECKED: {old} was run again, but {extent}."
        case Finding.WITHIN_TOLERANCE:
            return f"Within tolerance: {new} come{ending} close to {old}; {extent}."
        case Finding.PLAUSIBLE:
            return f"Plausible: {old} scores like {new}; {extent}."
        case Finding.IMPLAUSIBLE:
            return f"IMPLAUSIBLE: {old} does not score like {new}; {extent}."
        case Finding.LAST_DIGITS:
            return f"{new.capitalize()} differ{ending} from {old}, in the last digits only:"
    return f"{new.capitalize()} differ{ending} from {old}:"


def _runs(run_ids: list[Any]) -> str:
    noun = "run" if len(run_ids) == 1 else "runs"
    return f"{noun} {','.join(map(str, run_ids))}"


def _extent(verdict: Verdict) -> str:
    """Words on what was compared for the verdict, and what was not."""
    differences = verdict.differences
    skipped = listing(skipped_names(differences), MOST_SKIPPED_NAMED)
    if _rests_on_scores(verdict):
        judged = counted(len(verdict.scores), "score")
        return f"this judges {judged} by {len(verdict.rerun_ids)} repeats; no other value is judged"
    if differences.n_compared == 0:
        return f"{_NOTHING_TO_COMPARE}, apart from {skipped}" if skipped else _NOTHING_TO_COMPARE

    is_all_printed = differences.n_printed == differences.n_compared
    noun = "printed number" if is_all_printed else "value"
    verb = "was" if differences.n_compared == 1 else "were"
    text = f"{counted(differences.n_compared, noun)} {verb} compared"
    if skipped:
        text += f", but not {skipped}"
    tolerance = verdict.criteria.tolerance
    if verdict.finding is Finding.WITHIN_TOLERANCE and tolerance is not None:
        largest = percent(differences.largest_gap)
        text += f"; the largest gap is {largest}, where {percent(tolerance)} is allowed"
        unmeasured = [each.place.name for each in differences.found if each.gap is None]
        if unmeasured:
            text += f", but the change in {listing(unmeasured)} cannot be measured"
    return text


def _rests_on_scores(verdict: Verdict) -> bool:
    return verdict.finding in (Finding.PLAUSIBLE, Finding.IMPLAUSIBLE)


def _evidence_lines(verdict: Verdict) -> list[str]:
    if _rests_on_scores(verdict):
        implausible_first = sorted(verdict.scores, key=lambda score: score.is_plausible)
        return _first_few([_about_score(score) for score in implausible_first])
    return _first_few(difference_lines(verdict.differences))


def _about_score(score: AmongRepeats) -> str:
    recorded = f"{subject(score.place)}: recorded {score.recorded:.6g}"
    if score.low == score.high:
        return f"{recorded}; every repeat gives {score.low:.6g}"
    side = "inside" if score.is_plausible else "OUTSIDE"
    interval = f"{score.low:.6g} to {score.high:.6g}"
    seen = f"{min(score.repeats):.6g} to {max(score.repeats):.6g}"
    return f"{recorded}, {side} its prediction interval, {interval} (the repeats gave {seen})"


def _caveats(verdict: Verdict) -> list[str]:
    differences = verdict.differences
    skipped = [f"Not compared: {line}." for line in skipped_lines(differences)]
    reworded = [f"Not counted as a difference: {line}" for line in reworded_lines(differences)]
    return _first_few(skipped) + _first_few(reworded)


def _causes_in_bundle(verdict: Verdict) -> list[str]:
    if verdict.is_unexplained:
        guesses = "the record was altered before export, the run is unseeded, or other files differ"
        return [f"none on record: {guesses}"]
    altered = [f"{file.kind}: {file.name} was altered after the export" for file in verdict.altered]
    return altered + change_lines(verdict.changes)


def _first_few(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    return [*lines[:MOST_LINES], f"... and {len(lines) - MOST_LINES:,} more, which --json lists"]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
