"""What `rerun` and `verify` found, in words and as JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from experiments.checking.differences import (
    Difference,
    Differences,
    Part,
    Skipped,
    WhySkipped,
)
from experiments.checking.verdicts import Finding, Verdict
from experiments.views.changes import change_lines

MOST_CHARACTERS = 200  # of a value, which may be a long list
MOST_DIFFERENCES = 10  # for each run of a bundle


def rerun_lines(verdict: Verdict) -> list[str]:
    old = verdict.run_id
    new = verdict.rerun_id
    differences = verdict.differences
    if differences:
        how = "" if differences.are_real else ", in the last digits only"
        lines = [f"Run {new} differs from run {old}{how}:"]
        lines += _indented(_difference_lines(differences))
        lines += _about_causes_of_rerun(verdict)
    else:
        compared = f"{differences.n_compared:,} values were compared"
        lines = [f"Identical: run {new} gives run {old}'s result; {compared}."]
    return lines + [f"Not compared: {line}." for line in _skipped_lines(differences)]


def rerun_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "run": verdict.run_id,
        "rerun": verdict.rerun_id,
        "identical": verdict.finding is Finding.IDENTICAL,
        "differences": _difference_lines(verdict.differences),
        "changes": change_lines(verdict.changes),
        "not_compared": _skipped_lines(verdict.differences),
    }


def verification_lines(verdicts: list[Verdict]) -> list[str]:
    lines = []
    for verdict in verdicts:
        details = _difference_lines(verdict.differences)[:MOST_DIFFERENCES]
        if verdict.finding is not Finding.IDENTICAL:
            details += [f"Cause: {cause}" for cause in _causes_in_bundle(verdict)]
        details += [f"Not compared: {line}" for line in _skipped_lines(verdict.differences)]
        lines.append(f"Run {verdict.run_id} ({verdict.experiment}): {verdict.finding}")
        lines += _indented(details)
    lines.append(tally(verdict.finding for verdict in verdicts))
    return lines


def verification_as_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "run": verdict.run_id,
        "experiment": verdict.experiment,
        "verdict": verdict.finding,
        "differences": _difference_lines(verdict.differences),
        "causes": _causes_in_bundle(verdict),
        "not_compared": _skipped_lines(verdict.differences),
    }


def tally(findings: Iterable[str]) -> str:
    """How often each finding occurs, such as `3 identical, 1 DIFFERENT`."""
    counts = Counter(findings)
    return ", ".join(f"{count:,} {finding}" for finding, count in counts.items())


def _about_causes_of_rerun(verdict: Verdict) -> list[str]:
    if verdict.changes:
        return ["Changed since:", *_indented(change_lines(verdict.changes))]
    if verdict.is_unexplained:
        guesses = "the record was altered, the run is unseeded, or other files differ"
        return [f"Nothing on record has changed: {guesses}."]
    return []


def _causes_in_bundle(verdict: Verdict) -> list[str]:
    if verdict.is_unexplained:
        guesses = "it was altered before the export, the run is unseeded, or other files differ"
        return [f"none on record: {guesses}"]
    altered = [f"{file.kind}: {file.name} was altered after the export" for file in verdict.altered]
    return altered + change_lines(verdict.changes)


def _difference_lines(differences: Differences) -> list[str]:
    if differences.failure:
        return [f"the new run failed: {differences.failure}"]
    return [_about_difference(difference) for difference in differences.found]


def _about_difference(difference: Difference) -> str:
    subject = _subject(difference)
    if difference.place.part in (Part.CONFUSION_MATRIX, Part.DATA):
        return subject
    if difference.is_new:
        return f"{subject} is not in the record"
    was = repr(difference.was)[:MOST_CHARACTERS]
    now = repr(difference.now)[:MOST_CHARACTERS]
    line = f"{subject}: was {was}, now {now}"
    if difference.n_more_steps:
        line += f", and {difference.n_more_steps:,} more steps"
    return line


def _skipped_lines(differences: Differences) -> list[str]:
    return [_about_skipped(skipped) for skipped in differences.skipped]


def _about_skipped(skipped: Skipped) -> str:
    value = skipped.value
    match skipped.why:
        case WhySkipped.TIME:
            return f"{_subject(value)} is a time"
        case WhySkipped.PICKLED:
            return f"{_subject(value)} is a pickled object"
        case WhySkipped.CORRECTED:
            was = f"{value.place.name} was {value.was}"
            return f"{was}, by a formula since corrected; it is {value.now}"


def _subject(difference: Difference) -> str:
    place = difference.place
    match place.part:
        case Part.FIELD:
            return place.name
        case Part.SCORE:
            return f"score {place.name}"
        case Part.BASELINE:
            return f"{place.baseline} baseline's {place.name}"
        case Part.METRIC if difference.step is None:
            return f"metric {place.name}"
        case Part.METRIC:
            return f"metric {place.name} at step {difference.step}"
        case Part.CONFUSION_MATRIX:
            return "the confusion matrix"
        case Part.DATA:
            return "the data's values"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
