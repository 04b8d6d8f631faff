"""Values, scores and tables as plain text."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

MOST_CLASSES_SHOWN = 20  # in a confusion matrix, which has a column for each
# A score whose magnitude is outside this range is written with an exponent.
LEAST_PLAIN_SCORE = 1e-3
PLAIN_SCORE_LIMIT = 1e6


def format_value(value: Any) -> str:
    """Return a value as it would be typed, with floats to six significant digits."""
    if isinstance(value, str):
        return value.replace("\n", "\\n")
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        items = [format_value(item) for item in value]
        return "[" + ",".join(items) + "]"
    if isinstance(value, dict):
        entries = [f"{key}:{format_value(item)}" for key, item in value.items()]
        return "{" + ",".join(entries) + "}"
    return str(value)


def format_score(value: float | None) -> str:
    """Return text such as "0.9658", "1.234e-05" or "10,975", and "-" for None."""
    if value is None:
        return "-"
    if _looks_like_a_count(value):
        return f"{value:,.0f}"
    return format(value, _format_for(value))


def mean_and_sd(values: Sequence[float]) -> str:
    """Return text such as "0.9658 ± 0.0005". A single value stands alone."""
    if len(values) == 0:
        return format_score(None)
    if len(values) == 1:
        return format_score(values[0])
    if not all(map(math.isfinite, values)):  # `statistics` would raise
        non_finite_mean = sum(values)  # dividing infinity or NaN by the count would not change it
        return format_score(non_finite_mean)
    return plus_minus(statistics.fmean(values), statistics.stdev(values))


def plus_minus(mean: float | None, sd: float | None) -> str:
    """Return "MEAN ± SD", both in the format that suits the mean, or only the mean."""
    if mean is None or sd is None:
        return format_score(mean)
    if _looks_like_a_count(mean) and sd == 0:
        return f"{format_score(mean)} ± 0"
    shared_format = _format_for(mean)
    return f"{mean:{shared_format}} ± {sd:{shared_format}}"


def _looks_like_a_count(value: float) -> bool:
    """Whether the value is whole. -1, 0 and 1 are excluded, since many scores have those bounds."""
    return 1 < abs(value) < PLAIN_SCORE_LIMIT and value == round(value)


def _format_for(value: float) -> str:
    is_plain = value == 0 or LEAST_PLAIN_SCORE <= abs(value) < PLAIN_SCORE_LIMIT
    return ".4f" if is_plain else ".3e"


def table(rows: Iterable[Sequence[Any]], indent: str = "", right_from: int | None = None) -> str:
    """Return the rows in aligned columns. From column `right_from` on, they are aligned right."""
    cells = [[format_value(value) for value in row] for row in rows]

    # Padding a whole column at a time is fast enough for 10,000 runs.
    columns = zip(*cells, strict=True)
    padded_columns = []
    for position, column in enumerate(columns):
        is_right_aligned = right_from is not None and position >= right_from
        padded_columns.append(_padded(column, is_right_aligned))

    padded_rows = zip(*padded_columns, strict=True)
    lines = [indent + "  ".join(row) for row in padded_rows]
    return "\n".join(line.rstrip() for line in lines)


def _padded(column: Sequence[str], is_right_aligned: bool) -> list[str]:
    width = max(map(len, column))
    if is_right_aligned:
        return [text.rjust(width) for text in column]
    return [text.ljust(width) for text in column]


def confusion_table(labels: Sequence[Any], counts: Sequence[Sequence[int]]) -> str:
    """Return the confusion matrix, with a row for each actual class.

    With too many classes, return a sentence that says where to find the matrix.
    """
    if len(labels) > MOST_CLASSES_SHOWN:
        return f"The confusion matrix of {len(labels)} classes is in info.json."
    heading = ["actual \\ predicted", *labels]
    rows = [[label, *row] for label, row in zip(labels, counts, strict=True)]
    return table([heading, *rows], right_from=1)
