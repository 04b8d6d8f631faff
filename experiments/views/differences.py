"""What differs between a record and its rerun, and what was not compared, in words."""

import math
from typing import Any

from experiments.analysis.grouping import distinct, grouped
from experiments.checking.differences import NOTES, WARNINGS, Differences, WhySkipped
from experiments.checking.gaps import Difference
from experiments.checking.pairs import Digest, Lack, Pair, Part, Place
from experiments.config.names import counted, listing
from experiments.store.lenient import as_mapping, as_sequence

MOST_CHARACTERS = 200  # shown of one value, which may be a long list

_HOW_TO_COMPARE = "--ignore none compares such values"
_WHY_SKIPPED = {
    WhySkipped.IGNORED: "named by --ignore",
    WhySkipped.TIMING: f"different, but taken for a timing; {_HOW_TO_COMPARE}",
    WhySkipped.LOCATION: f"different, but taken for a path or a machine; {_HOW_TO_COMPARE}",
    WhySkipped.PICKLED: "a pickled object",
    WhySkipped.PICTURE: "different, but a picture",
    WhySkipped.NOT_AN_ARTIFACT: "different, but a file that is not an artifact",
    WhySkipped.NOT_IN_RECORD: "an artifact that the record lacks",
    WhySkipped.LEFT_TO_THE_CLOCK: "left out of one run, to save time",
    WhySkipped.ESTIMATOR: "the saved estimator; its results on some rows are compared instead",
    WhySkipped.ESTIMATOR_NOT_SAVED: "the new run saved no estimator; its output says why",
}


def difference_lines(differences: Differences) -> list[str]:
    if differences.failure:
        return [f"the new run failed: {differences.failure}"]
    return [_about_difference(difference) for difference in differences.found]


def skipped_lines(differences: Differences) -> list[str]:
    """A line for each reason that values were not compared, and for each corrected value."""
    lines = []
    for why, alike in grouped(differences.skipped, lambda skipped: skipped.why).items():
        if why is WhySkipped.CORRECTED:
            lines += [_about_correction(skipped.pair) for skipped in alike]
        else:
            names = distinct(skipped.pair.place.name for skipped in alike)
            lines.append(f"{listing(names)} ({_WHY_SKIPPED[why]})")
    return lines


def skipped_names(differences: Differences) -> list[str]:
    return distinct(skipped.pair.place.name for skipped in differences.skipped)


def reworded_lines(differences: Differences) -> list[str]:
    return [line for pair in differences.reworded for line in _about_wording(pair)]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def subject(place: Place) -> str:
    """A name for this place in a record, such as "score kappa" or "info.data.rows"."""
    match place.part, place.path:
        case Part.RESULT, path:
            return _dotted("result", *path)
        case Part.INFO, ("scores", name):
            return f"score {name}"
        case Part.INFO, ("baselines", baseline, name):
            return f"{baseline} baseline's {name}"
        case Part.INFO, ("confusion_matrix", "counts"):
            return "the confusion matrix"
        case Part.INFO, ("data", "sha256"):
            return "the digest of the data's values"
        case Part.INFO, path:
            return _dotted("info", *path)
        case Part.METRIC, _:
            return f"metric {place.name}"
        case Part.OUTPUT, _:
            return f"printed {place.name}"
    return _dotted(*place.path)


def _dotted(*keys: str | int) -> str:
    return ".".join(map(str, keys))


def _about_difference(difference: Difference) -> str:
    name = subject(difference.place)
    if difference.was is Lack.UNREADABLE:
        return f"{name} in the record is damaged"
    concerns_whole_value = not difference.position
    if concerns_whole_value:
        if difference.was is Lack.ABSENT:
            return f"{name} is not in the record"
        if difference.now is Lack.ABSENT:
            return f"{name} is not in the new run"
    if isinstance(difference.was, Digest):
        return f"{name}: other bytes, whose difference cannot be measured"
    line = f"{name}{_where(difference)}: {_was_and_now(difference)}"
    if difference.n_more:
        line += f", and {_how_many_more(difference)}"
    elif _is_measured(difference):
        line += f" ({_gap_in_percent(difference)} off)"
    if difference.end and difference.n_more:
        line += f"; {_about_the_end(difference.end)}"
    return line


def _where(difference: Difference) -> str:
    if not difference.position:
        return ""
    first_index = difference.position[0]
    if difference.place.part is Part.METRIC:
        return f" at step {first_index}"
    if difference.place.part is Part.OUTPUT:
        return f", number {first_index}"
    return "".join(f"[{index}]" for index in difference.position)


def _was_and_now(difference: Difference) -> str:
    return f"was {_shown(difference.was)}, now {_shown(difference.now)}"


def _shown(value: Any) -> str:
    return "None" if value is Lack.ABSENT else repr(value)[:MOST_CHARACTERS]


def _how_many_more(difference: Difference) -> str:
    noun = "more step" if difference.place.part is Part.METRIC else "more value"
    text = counted(difference.n_more, noun)
    if _is_measured(difference):
        text += f" (up to {_gap_in_percent(difference)} off)"
    return text


def _is_measured(difference: Difference) -> bool:
    return difference.gap is not None and math.isfinite(difference.gap)


def _gap_in_percent(difference: Difference) -> str:
    return percent(difference.gap or 0)


def _about_the_end(end: Difference) -> str:
    """Say how a curve's last value in the new run compares with its last value in the record."""
    if end.was == end.now:
        return "it ends as it did"
    text = f"it ends at {end.now:.6g}, instead of {end.was:.6g}"
    if _is_measured(end):
        text += f" ({_gap_in_percent(end)} off)"
    return text


def _about_correction(pair: Pair) -> str:
    """A line on a value whose formula has been corrected since the record was made."""
    if not isinstance(pair.was, float):
        return f"{pair.place.name} was computed by an old, faulty formula"
    name = pair.place.name.removeprefix("scores.")
    return f"{name} was {pair.was}, by an old, faulty formula; it is {pair.now}"


def _about_wording(pair: Pair) -> list[str]:
    if pair.place not in (WARNINGS, NOTES):
        return [f"{subject(pair.place)} has changed"]
    noun = "warning" if pair.place == WARNINGS else "note"
    before = _sentences(pair.was)
    now = _sentences(pair.now)
    gone = [f"{noun} gone: {sentence}" for sentence in before if sentence not in now]
    new = [f"new {noun}: {sentence}" for sentence in now if sentence not in before]
    if not gone and not new:
        return [f"the {noun}s have changed"]
    return gone + new


def _sentences(entries: Any) -> list[str]:
    """The text of each entry. A note is plain text, and a warning is a dict with a message."""
    sentences = []
    for entry in as_sequence(entries):
        message = as_mapping(entry).get("message", entry)
        sentences.append(str(message))
    return sentences
