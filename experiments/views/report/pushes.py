"""Which way a column pushes the prediction, in a sentence."""

import math
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial

import numpy as np

from experiments.analysis.dependence import Dependence, Shape, has_trend, shape_of
from experiments.views.plain_words import percent

WIDE_SPAN = 0.1  # probabilities that span this much are written as whole percentages
DIGITS_OF_A_SPAN = 3  # significant digits
_EPOCH = date(1970, 1, 1)  # a date is stored as the number of days since this one

Write = Callable[[float], str]


def writer_for(span: float, is_probability: bool) -> Write:
    """A formatter of predictions, with enough decimals for values whose range is `span` wide."""
    if is_probability:
        return partial(percent, decimals=0 if span >= WIDE_SPAN else 1)
    return lambda value: f"{value:z,.{_decimals_for(span)}f}"


def _decimals_for(span: float) -> int:
    """The decimals that show the span to three digits: 2 for 1.5, and 0 for 150."""
    magnitude = math.floor(math.log10(span)) if span else 0
    return max(0, DIGITS_OF_A_SPAN - 1 - magnitude)


def push_sentence(dependence: Dependence, output: int, subject: str, write: Write) -> str:
    """How one of the model's outputs moves with the column. `subject` names that output."""
    curve = dependence.means[:, output]
    if write(curve.min()) == write(curve.max()):
        sentence = f"On average {subject} hardly moves with its value, at {write(curve[0])}."
    elif dependence.categories:
        sentence = _about_categories(dependence, curve, subject, write)
    else:
        sentence = _about_numbers_or_dates(dependence, curve, subject, write)
    if dependence.if_missing is None:
        return sentence
    return f"{sentence} Where it is missing: {write(dependence.if_missing[output])}."


def _about_categories(dependence: Dependence, curve: np.ndarray, subject: str, write: Write) -> str:
    names = dependence.categories or []
    highest = f"“{names[curve.argmax()]}” ({write(curve.max())})"
    lowest = f"“{names[curve.argmin()]}” ({write(curve.min())})"
    sentence = f"It makes {subject} highest for {highest}, and lowest for {lowest}"
    if dependence.has_more_categories:
        sentence += f", among {len(names)} common values"
    return f"{sentence}."


def _about_numbers_or_dates(
    dependence: Dependence, curve: np.ndarray, subject: str, write: Write
) -> str:
    def points(*places: int | np.intp) -> str:
        """Text such as "88% when it is 0; 20% at 10", for these places on the curve."""
        texts: list[str] = []
        for place in places:
            is_first = not texts
            link = "when it is" if is_first else "at"
            texts.append(f"{write(curve[place])} {link} {_value_at(dependence, place)}")
        return "; ".join(texts)

    # Words for the column's values, which differ between dates and numbers.
    greater = "later" if dependence.is_date else "higher"
    low = "early" if dependence.is_date else "low"
    high = "late" if dependence.is_date else "high"
    last = len(curve) - 1
    ends_and_extremes = sorted({0, int(curve.argmin()), int(curve.argmax()), last})
    match shape_of(curve):
        case Shape.RISES:
            return f"The {greater} it is, the higher {subject}: {points(0, last)}."
        case Shape.FALLS:
            return f"The {greater} it is, the lower {subject}: {points(0, last)}."
        case Shape.VALLEY:
            end_that_raises_most = high if curve[-1] > curve[0] else low
            trend = f", {end_that_raises_most} ones most" if has_trend(curve) else ""
            examples = points(0, curve.argmin(), last)
            return f"Both {low} and {high} values raise {subject}{trend}: {examples}."
        case Shape.PEAK:
            end_that_lowers_most = high if curve[-1] < curve[0] else low
            trend = f", and {end_that_lowers_most} ones lower it most" if has_trend(curve) else ""
            return f"Middling values raise {subject}{trend}: {points(0, curve.argmax(), last)}."
        case Shape.MOSTLY_RISES:
            return f"On the whole, {greater} values raise {subject}: {points(*ends_and_extremes)}."
        case Shape.MOSTLY_FALLS:
            return f"On the whole, {greater} values lower {subject}: {points(*ends_and_extremes)}."
    return f"It moves {subject} both up and down: {points(*ends_and_extremes)}."


def _value_at(dependence: Dependence, place: int | np.intp) -> str:
    value = dependence.values[place]
    if dependence.is_date:
        return (_EPOCH + timedelta(days=value)).isoformat()
    # In a skewed column, the decimals that suit the whole span would round small values to 0.
    decimals_for_span = _decimals_for(np.ptp(dependence.values))
    decimals = max(decimals_for_span, _decimals_for(abs(value)))
    return np.format_float_positional(value, precision=decimals, trim="-")
