"""Numbers as people write them: 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

EVIDENCE_CELLS = 2000
_SPACES = " \u00a0\u202f'\u2019"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    lakhs = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}|" * (group == ",")  # as in India: 1,36,170
    whole = rf"([1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+|{lakhs}\d+)"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?"
    return re.compile(rf"[+\-\u2212]?({number}|inf(inity)?)", re.IGNORECASE)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    decimal: str.maketrans({"\u2212": "-", decimal: "."} | dict.fromkeys(group + _SPACES))
    for decimal, group in (".,", ",.")
}
_NOT_PLAIN = re.compile(r"[^0-9.eE+\-]")
_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]*\s?([^0-9.,]{0,6})")
# Such as <5, or $1,200 among plain numbers, which are surely not categories; but not 01.03.2021.
_DRESSED_UP = r"[(+\-\u2212<>]?\s*[$€£¥]?\s*-?[0-9.,]*[0-9][0-9.,\s]*[$€£¥%]?\)?"
is_meant_as_number = re.compile(
    rf"(?![0-9]+[.][0-9]+[.][0-9]{{1,2}}([0-9]{{2}})?\b){_DRESSED_UP}"
).fullmatch


def without_sign(texts: Any) -> tuple[Any, str | None]:
    """Take off a currency or percent sign that all numbers have. In accounts, (5) is -5 and a dash is 0."""
    first = next((text for text in texts[:100] if re.search("[0-9]", text)), "")
    sign = next((sign for sign in "%$€£¥₹" if sign in first), None)
    if not sign or not all(sign in text or not re.search("[0-9]", text) for text in texts):
        return texts, None
    bare = (
        re.sub(r"^(?:\((.*)\)|-\s*(.*))$", r"-\1\2", text.replace(sign, "", 1).strip())
        for text in texts
    )
    return np.array(
        [b if b != "-" or t == b else "0" for b, t in zip(bare, texts, strict=True)], object
    ), sign


def decimal_evidence(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """(the decimal mark that most of these cells need, a cell that reads differently under each)."""
    marked = list(islice((text for text in texts if "." in text or "," in text), EVIDENCE_CELLS))
    fits = [
        "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text))
        for text in marked
    ]
    mark = max(".,", key=fits.count) if "." in fits or "," in fits else None
    return mark, marked[fits.index(".,")] if ".," in fits else None


def looks_grouped(texts: Iterable[str]) -> bool:
    """Whole numbers such as 850 beside 1.300. Whoever writes 850 would write the fraction as 1.3."""
    most = max((int(text) for text in texts if text.isdecimal()), default=0)
    return 100 <= most < 1000 or (
        0 < most < 100 and any(re.search(r"[.,]\d\d0$", text) for text in texts)
    )


def are_choices(texts: Iterable[str]) -> bool:
    """Ticked boxes, such as 1,3 and 2,3,4, whose commas say nothing about other columns."""
    return all(
        re.fullmatch("[1-9](,[1-9])*|", t) and sorted(set(t[::2])) == list(t[::2]) for t in texts
    )


def parse_numbers(texts: np.ndarray, decimal: str) -> np.ndarray:
    """Correctly rounded float64s; NaN for a text that is not a number."""
    if decimal == "." and not _NOT_PLAIN.search("".join(texts)):
        try:
            return texts.astype(float)
        except ValueError:
            pass
    is_number, to_plain = _NUMBER[decimal].fullmatch, _TO_PLAIN[decimal]
    return np.array(
        [float(text.translate(to_plain)) if is_number(text) else np.nan for text in texts], float
    )


def are_measurements(distinct: np.ndarray) -> bool:
    """Many different numbers with the same few units, such as 70 kg or 45k; not 1st and 2nd, or seat 12A."""
    matches = [_WITH_UNIT.fullmatch(text) for text in distinct[:200]]
    return len(matches) > 20 and all(matches) and len({match[1] for match in matches if match}) <= 3
