"""The numbers in a text, such as a run's output, each named by the words before it."""

import re
from collections.abc import Iterator

from experiments.checking.pairs import Curve, Lack, Pair, Part, Place
from experiments.store.records import Record

MOST_WORDS_IN_A_NAME = 3
UNNAMED = "number"
_UNITS_IN_WORDS = {
    "s": "seconds",
    "min": "minutes",
    "us": "microseconds",
    "µs": "microseconds",
    "ns": "nanoseconds",
}

# A number and its optional unit of time or speed, such as 0.93, -1e-3, 3.1s, 12 ms/step or 40 it/s.
_NUMBER = re.compile(
    r"""
    (?<![\w.])                                            # skip digits in a word, as in f1
    (?P<digits> -? (\d+\.?\d* | \.\d+) (e[+-]?\d+)? )
    (
        # A space may come before the unit, unless the next word names another number:
        # in "0.5 fps=30", fps is not the unit of 0.5.
        (\ (?! [\w/]+ (\ ?[:=] | \ +-?\.?\d) ))?
        (?P<unit> [muµn]?s | secs? | seconds | min | minutes | [a-z]+/s(ec)? | fps ) \b
        (/[a-z]+)?
    )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d][\w/@-]*")  # such as loss, val/acc or recall@10
# Text that holds digits, but no result.
_NOISE = re.compile(
    r"""
      ^.*\r(?!\n)                                         # a line that was written over
    | \x1b\[[\d;?]*[a-z]                                  # a colour, or a move of the cursor
    | ^.*(Started\ run\ with\ ID | Completed\ after).*    # Sacred's own lines
    | ^.*INFO.*\ Result:\ .*
    | ^\S+:\d+:\ \w*Warning:.*
    | \d{4}[-/]\d\d[-/]\d\d[T_]?                          # a date
    | \d+:\d\d(:\d\d([.,]\d+)?)?                          # a time on the clock
    | \b0x[0-9a-f]+                                       # an address in memory
    # A path, at the start of the text or after white space, a quote, "=" or "(":
    | (?<![^\s'"=(]) (~|\.*)/[\w.-]+/\S*
    | \b(runs?|logs?)/\d\S*                               # a run's own folder
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def output_pairs(old: Record, new: Record) -> Iterator[Pair]:
    # A record with no footprint has only what Sacred captured: the text printed during the run,
    # whose last line may be cut short.
    has_whole_output = old.footprint is not None
    old_output = old.output()
    if not has_whole_output:
        old_output, _, _ = old_output.rpartition("\n")  # drop the unfinished line
    then = numbers_in(old_output)
    now = numbers_in(new.output())
    for name in then | now:
        if has_whole_output:
            yield _pair(name, then.get(name), now.get(name))
        elif name in then:
            # The old output is partial, so the rerun may have extra numbers at either end.
            rerun_numbers = now.get(name)
            if rerun_numbers is not None and _contains_sequence(rerun_numbers, then[name]):
                rerun_numbers = then[name]  # ignore the extra numbers
            yield _pair(name, then[name], rerun_numbers)


def numbers_in(text: str) -> dict[str, list[float]]:
    """The numbers that follow each name, in order. A time or a rate is named by its unit.

    "loss 0.5 (3.1s) loss 0.4" gives {"loss": [0.5, 0.4], "seconds": [3.1]}.
    """
    numbers: dict[str, list[float]] = {}
    for line in _NOISE.sub(" ", text).splitlines():
        name = UNNAMED
        start = 0
        for match in _NUMBER.finditer(line):
            words = _WORD.findall(line, start, match.start())
            if words:  # without words, the number continues a list under the previous name
                name = " ".join(words[-MOST_WORDS_IN_A_NAME:])
            key = _unit_or_name(name, match["unit"])
            numbers.setdefault(key, []).append(float(match["digits"]))
            start = match.end()
    return numbers


def words_of(text: str) -> str:
    """The text without its numbers, dates and paths, and with single spaces between words."""
    without_noise = _NOISE.sub(" ", text)
    without_numbers = _NUMBER.sub(" ", without_noise)
    return " ".join(without_numbers.split())


def noise_in(text: str) -> str:
    """The parts of the text that `numbers_in` and `words_of` both skip, such as dates and paths."""
    return "\n".join(match.group() for match in _NOISE.finditer(text))


def _unit_or_name(name: str, unit: str | None) -> str:
    # A unit is preferred to the name: in "loss 0.5 (3.1s)", the 3.1 is not a loss.
    if unit is None:
        return name
    return _UNITS_IN_WORDS.get(unit, unit)


def _pair(name: str, was: list[float] | None, now: list[float] | None) -> Pair:
    return Pair(Place(Part.OUTPUT, (name,)), _as_curve(was), _as_curve(now))


def _as_curve(numbers: list[float] | None) -> Curve | Lack:
    if numbers is None:
        return Lack.ABSENT
    steps = list(range(1, len(numbers) + 1))
    return Curve.of(steps, numbers)


def _contains_sequence(numbers: list[float], wanted: list[float]) -> bool:
    """Whether `wanted` occurs in `numbers` as an unbroken sequence."""
    starts = range(len(numbers) - len(wanted) + 1)
    return any(numbers[start : start + len(wanted)] == wanted for start in starts)
