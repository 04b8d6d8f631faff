"""Numbers as people write them: 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable

import numpy as np

_SPACES = " \u00a0\u202f'\u2019"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"([1-9][0-9]{{0,2}}([{group}{_SPACES}][0-9]{{3}})+|[0-9]+)"
    number = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)(e[+-]?[0-9]+)?"
    return re.compile(rf"[+\-\u2212]?({number}|inf(inity)?)", re.IGNORECASE)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    decimal: str.maketrans({"\u2212": "-", decimal: "."} | dict.fromkeys(group + _SPACES))
    for decimal, group in (".,", ",.")
}
_NOT_PLAIN = re.compile(r"[^0-9.eE+\-]")
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]*\s?([^0-9.,]{0,6})")
_DRESSED_UP = re.compile(r"[(+\-\u2212<>]?\s*[$€£¥]?\s*-?[0-9.,]*[0-9][0-9.,\s]*[$€£¥%]?\)?")


def decimal_evidence(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """(the decimal mark that most of these cells need, a cell that reads differently under each)."""
    needs, ambiguous = {".": 0, ",": 0}, None
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                needs[marks[0]] += 1
            elif marks:
                ambiguous = ambiguous or text
    return (max(needs, key=needs.__getitem__) if any(needs.values()) else None), ambiguous


def parse_numbers(texts: np.ndarray, decimal: str) -> np.ndarray:
    """Correctly rounded float64s; NaN for a text that is not a number."""
    if decimal == "." and not _NOT_PLAIN.search("".join(texts)):
        try:
            return texts.astype(float)
        except ValueError:
            pass
    is_number, to_plain = _NUMBER[decimal].fullmatch, _TO_PLAIN[decimal]
    return np.array([float(text.translate(to_plain)) if is_number(text) else np.nan for text in texts], float)


def is_meant_as_number(text: str) -> bool:
    """Such as $1,200, 12% or <5, which are surely not categories."""
    return bool(_DRESSED_UP.fullmatch(text))


def are_measurements(distinct: np.ndarray) -> bool:
    """Many different numbers with the same few units, such as 70 kg or 45k; not 1st and 2nd, or seat 12A."""
    matches = [_WITH_UNIT.fullmatch(text) for text in distinct[:200]]
    return len(matches) > 20 and all(matches) and len({match[1] for match in matches if match}) <= 3
