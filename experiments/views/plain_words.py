"""Classes, shares and amounts, as a reader without statistics would say them."""

from collections.abc import Sequence
from typing import Any

from experiments.store.lenient import as_texts
from experiments.store.records import Record

LEAST_WRITTEN_SHARE = 0.0001  # a smaller share is written as "under 0.01%"
LEAST_WHOLE_AMOUNT = 100  # an amount this large is written without decimals
LEAST_GROUPED_AMOUNT = 10_000  # a smaller amount gets no comma, since it may be a year


def class_names(target: str, labels: Sequence[Any], given: Sequence[str] | None) -> list[str]:
    """A self-explanatory name for each class: the given name, or else one like `churn = 1`."""
    if given and len(given) == len(labels):
        return list(given)
    return [f"{target} = {label}" for label in labels]


def class_names_in(record: Record, labels: Sequence[Any]) -> list[str]:
    target = record.data.target if record.data else "class"
    return class_names(target, labels, as_texts(record.info.get("class_names")))


def percent(share: float, decimals: int = 0) -> str:
    """Text such as "27%", with more decimals where it would wrongly read as 0% or 100%."""
    to_nearest_end = min(share, 1 - share)
    if 0 < to_nearest_end < LEAST_WRITTEN_SHARE:
        is_near_zero = share < LEAST_WRITTEN_SHARE
        return "under 0.01%" if is_near_zero else "over 99.99%"
    if 0 < to_nearest_end < 0.001:
        decimals = 2
    elif 0 < to_nearest_end < 0.01:
        decimals = 1
    return f"{share:.{decimals}%}"


def amount(value: float) -> str:
    """Three significant digits ("0.123"), or a whole number if it is large ("1995", "12,345")."""
    if abs(value) >= LEAST_GROUPED_AMOUNT:
        return f"{value:,.0f}"
    return f"{value:.0f}" if abs(value) >= LEAST_WHOLE_AMOUNT else f"{value:.3g}"
