"""Numbers as people write them: 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

# So that a long column is judged quickly, only its first texts are looked at.
EVIDENCE_CELLS = 2000
_CELLS_TO_FIND_A_SYMBOL = 100
_CELLS_TO_FIND_UNITS = 200

# Measurements, such as 70 kg, take many values in few units. Ranks (1st) and seats (12A) do not.
_FEWEST_MEASUREMENTS = 21
_MOST_UNITS = 3

EXACT_BELOW = 2**53  # from here on, several whole numbers share one float

_DIGITS_PER_GROUP = 3  # between thousands marks

_CURRENCY_AND_PERCENT_SYMBOLS = "%$€£¥₹"
_MINUS = "\u2212"
_SPACES_AND_APOSTROPHES = " \u00a0\u202f'\u2019"  # as in 1 234 and 1'234


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """The pattern of a number that is written with these two marks."""
    in_threes = rf"[1-9]\d{{0,2}}([{thousands}{_SPACES_AND_APOSTROPHES}]\d{{3}})+"  # 1,234,567
    in_lakhs = "[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"  # as in India: 1,36,170
    grouped = f"{in_threes}|{in_lakhs}" if thousands == "," else in_threes
    unsigned = rf"""
        ( ({grouped}|\d+) ([{decimal}]\d*)?    # 1,234 or 1234.5
        | [{decimal}]\d+                       # .5
        )
        (e[+-]?\d+)?
    """
    return re.compile(rf"[+\-{_MINUS}]? ({unsigned} | inf(inity)?)", re.VERBOSE | re.IGNORECASE)


def _translation_to_plain(decimal: str, thousands: str) -> dict[int, int | None]:
    """The table for `str.translate` that rewrites a number with these marks for `float`."""
    deleted = thousands + _SPACES_AND_APOSTROPHES
    return str.maketrans(_MINUS + decimal, "-.", deleted)


# By decimal mark.
_NUMBER = {
    ".": _number_pattern(decimal=".", thousands=","),
    ",": _number_pattern(decimal=",", thousands="."),
}
_TO_PLAIN = {
    ".": _translation_to_plain(decimal=".", thousands=","),
    ",": _translation_to_plain(decimal=",", thousands="."),
}

_DIGIT = re.compile("[0-9]")
_NOT_IN_A_PLAIN_NUMBER = re.compile(r"[^0-9.eE+\-]")
# Such as -1.5, 1,5 or 2e-3, with any white space around it.
_SIMPLE_NUMBER = re.compile(r"\s*[+-]?[0-9]*[.,]?[0-9]+\.?(e[+-]?[0-9]+)?\s*", re.IGNORECASE)
# Such as 70 kg or 45k.
_WITH_UNIT = re.compile(r"(?P<amount>-?[0-9][0-9.,]*)\s?(?P<unit>[^0-9.,]{0,6})")
# Such as (5) or - 5.
_NEGATIVE_AMOUNT = re.compile(r"^(?:\((.*)\)|-\s*(.*))$")
# Such as 1.300.
_THREE_PLACES_ENDING_IN_ZERO = re.compile(r"[.,]\d\d0$")
# A point that may be a thousands mark, such as the first point in 1.234.567.
_POINT_BEFORE_A_GROUP = re.compile(r"\.\d{3}[^\d\n]\d")
# Single digits with commas between them, such as 1,3. An empty cell matches too.
_DIGITS_BETWEEN_COMMAS = re.compile("[1-9](,[1-9])*|")
# Such as <5 or $1,200. Among plain numbers, such a cell is a faulty number and not a category.
_MEANT_AS_NUMBER = re.compile(
    r"""
    (?! [0-9]+ [.] [0-9]+ [.] [0-9]{1,2} ([0-9]{2})? \b )    # not a date, such as 01.03.2021
    [(+\-\u2212<>]? \s* [$€£¥]? \s* -?                       # signs in front
    [0-9.,]* [0-9] [0-9.,\s]*
    [$€£¥%]? \)?                                             # signs behind
    """,
    re.VERBOSE,
)


class DecimalEvidence(NamedTuple):
    mark: str | None  # the decimal mark that most of the cells need
    ambiguous: str | None  # a cell that reads differently under each mark


def is_simple_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark, but no grouping or currency."""
    return bool(_SIMPLE_NUMBER.fullmatch(text))


def is_meant_as_number(text: str) -> bool:
    """Whether the text is a number, or an attempt at a number such as <5 or $1,200."""
    return bool(_MEANT_AS_NUMBER.fullmatch(text))


def are_words(texts: Iterable[str]) -> list[bool]:
    """For each text, whether it is not even meant as a number."""
    return [not _MEANT_AS_NUMBER.fullmatch(text) for text in texts]


def without_currency_or_percent(texts: Any) -> tuple[Any, str | None]:
    """The texts without their currency or percent symbol, and that symbol.

    ["$5", "$7"] gives (["5", "7"], "$"). Unless all the numbers have the same symbol, the texts
    are returned unchanged, with None.
    """
    symbol = _symbol_of_first_number(texts[:_CELLS_TO_FIND_A_SYMBOL])
    if symbol is None:
        return texts, None
    has_number_without_symbol = any(symbol not in text and _DIGIT.search(text) for text in texts)
    if has_number_without_symbol:
        return texts, None
    return np.array([_amount(text, symbol) for text in texts], object), symbol


def _symbol_of_first_number(texts: Iterable[str]) -> str | None:
    texts_with_digits = (text for text in texts if _DIGIT.search(text))
    first_number = next(texts_with_digits, "")
    for symbol in _CURRENCY_AND_PERCENT_SYMBOLS:
        if symbol in first_number:
            return symbol
    return None


def _amount(text: str, symbol: str) -> str:
    """The text without the symbol. As in bookkeeping, $(5) is -5, and $- is 0."""
    bare = text.replace(symbol, "", 1).strip()
    bare = _NEGATIVE_AMOUNT.sub(r"-\1\2", bare)  # only one of the two groups has matched
    if bare == "-" and text != "-":  # "$-" is 0, but a plain "-" is not
        return "0"
    return bare


def decimal_evidence(
    texts: Iterable[str], most_cells: int | None = EVIDENCE_CELLS
) -> DecimalEvidence:
    """What these cells show about their decimal mark."""
    marked = (text for text in texts if "." in text or "," in text)
    n_need_point = 0
    n_need_comma = 0
    ambiguous = None
    for text in islice(marked, most_cells):
        fits_point = _NUMBER["."].fullmatch(text)
        fits_comma = _NUMBER[","].fullmatch(text)
        if fits_point and fits_comma:
            if ambiguous is None:
                ambiguous = text
        elif fits_point:
            n_need_point += 1
        elif fits_comma:
            n_need_comma += 1

    if n_need_comma > n_need_point:
        return DecimalEvidence(",", ambiguous)
    if n_need_point > 0:
        return DecimalEvidence(".", ambiguous)
    return DecimalEvidence(None, ambiguous)


def possible_decimals(texts: Iterable[str]) -> set[str]:
    """The marks that `decimal_evidence` might find in these cells, by a far quicker test."""
    joined = "\n".join(texts)
    if "," in joined or _POINT_BEFORE_A_GROUP.search(joined):
        return {".", ","}
    return {"."} if "." in joined else set()


def looks_grouped(texts: Iterable[str]) -> bool:
    """Whether whole numbers such as 850 suggest that the mark in 1.300 is for thousands."""
    largest_whole = max((int(text) for text in texts if text.isdecimal()), default=0)
    if largest_whole == 0:
        return False
    n_digits = len(str(largest_whole))
    if n_digits > _DIGITS_PER_GROUP:
        return False  # whoever writes 1500 uses no thousands marks
    if n_digits == _DIGITS_PER_GROUP:
        return True
    # The whole numbers are short, such as 85, and are not padded to 85.000. So the last zero of
    # 1.300 is not padding either, and that number is 1300.
    return any(_THREE_PLACES_ENDING_IN_ZERO.search(text) for text in texts)


def are_checkbox_lists(texts: Iterable[str]) -> bool:
    """Whether the texts are multiple-choice answers, such as "1,3" and "2,3,4", not decimals."""
    return all(_is_rising_digits(text) for text in texts)


def _is_rising_digits(text: str) -> bool:
    if not _DIGITS_BETWEEN_COMMAS.fullmatch(text):
        return False
    digits = text.split(",")
    return digits == sorted(set(digits))


def are_measurements(distinct: np.ndarray) -> bool:
    """Whether the texts are many numbers in few units: 70 kg or 45k, but not 1st or seat 12A."""
    if len(distinct) < _FEWEST_MEASUREMENTS:
        return False
    units = set()
    for text in distinct[:_CELLS_TO_FIND_UNITS]:
        measurement = _WITH_UNIT.fullmatch(text)
        if not measurement or not _is_number_by_either_mark(measurement["amount"]):
            return False
        units.add(measurement["unit"])
    return len(units) <= _MOST_UNITS


def _is_number_by_either_mark(text: str) -> bool:
    """Whether the text is a number with a decimal point or a decimal comma. 18.00.00 is not."""
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def _have_only_plain_characters(texts: np.ndarray) -> bool:
    return _NOT_IN_A_PLAIN_NUMBER.search("".join(texts)) is None


def parse_numbers(texts: np.ndarray, decimal: str) -> np.ndarray:
    """Correctly rounded float64s, with NaN for a text that is not a number."""
    if decimal == "." and _have_only_plain_characters(texts):
        try:
            return texts.astype(float)
        except ValueError:
            pass  # such as 1-2, which has only the characters of a number
    is_number = _NUMBER[decimal].fullmatch
    to_plain = _TO_PLAIN[decimal]
    numbers = [float(text.translate(to_plain)) if is_number(text) else np.nan for text in texts]
    return np.array(numbers, float)


def parse_cells(texts: np.ndarray, decimal: str, is_stored_number: np.ndarray) -> np.ndarray:
    """Each text's number, or NaN, as from `parse_numbers`.

    `is_stored_number` marks the cells that the file holds as numbers, as a workbook does. Their
    texts have a decimal point, whatever `decimal` is.
    """
    numbers = parse_numbers(texts, decimal)
    if decimal != ".":
        numbers[is_stored_number] = parse_numbers(texts[is_stored_number], ".")
    return numbers
