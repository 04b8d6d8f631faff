"""The words with which tables label their totals."""

import re

_TOTAL = (
    r"(sub-? ?|grand )?(totals?|totale|totaal|totalt|totaux|sum|summe|suma)"
    r"|zwischensumme|gesamt\w*|insgesamt|zusammen|ensemble|итого|всего|合计|总计|小计|合計|総計|小計"
)
_ONLY_TOTAL = re.compile(rf"\s*({_TOTAL}):?\s*", re.IGNORECASE)
_WITH_TOTAL = re.compile(rf"\b({_TOTAL})\b", re.IGNORECASE)
_MOST_WORDS = 8  # a text with more words is prose, and not a label
_WORD_FOR_ALL = re.compile(r"\(?(all|both|overall)\b", re.IGNORECASE)


def is_word_for_total(text: str) -> bool:
    """Whether the text is a word for total and no more, as `Totals:` is."""
    return bool(_ONLY_TOTAL.fullmatch(text))


def names_a_total(text: str) -> bool:
    """Whether the text is a label with a word for total, as `East Total` is."""
    return bool(_WITH_TOTAL.search(text)) and len(text.split()) <= _MOST_WORDS


def may_be_total(text: str) -> bool:
    """Whether the text names a total, or is like `All ages` and `Both sexes`."""
    return names_a_total(text) or bool(_WORD_FOR_ALL.match(text))
