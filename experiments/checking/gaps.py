"""Where two values differ, and by how much.

A "gap" is a relative difference: |new - old| / |old|. A difference is "real" if its gap is too
large to come from rounding on another kind of CPU, which changes only the last digits.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.checking.pairs import Curve, Digest, Lack, Pair, Place
from mlcore.rules import is_number

# The largest gaps that another kind of CPU may cause.
LAST_DIGITS = 1e-9
LAST_DIGITS_OF_FLOAT32 = 2 * float(np.finfo(np.float32).eps)

# In a list or an array, a position has an index for each level.
# In a curve, it is (step, how often that step was logged before).
Position = tuple[Any, ...]
Points = dict[Position, Any]


@dataclass(frozen=True)
class Difference:
    """How a pair differs.

    For a curve, list or array, `was` and `now` are the single values at `position`, where the two
    first differ.
    """

    place: Place
    was: Any
    now: Any
    gap: float | None = math.inf  # the largest over all positions; None for two digests
    is_real: bool = True  # False if only the last digits differ
    position: Position = ()
    n_more: int = 0  # how many other positions differ too
    end: "Difference | None" = None  # between the last values of two curves


def difference_in(pair: Pair) -> Difference | None:
    was = pair.was
    now = pair.now
    if isinstance(was, np.ndarray) and isinstance(now, np.ndarray):
        return _between_arrays(pair.place, was, now)
    if isinstance(was, Lack) or isinstance(now, Lack):
        return Difference(pair.place, was, now)
    if was == now:
        return None
    if isinstance(was, Digest):
        return Difference(pair.place, was, now, gap=None)
    if isinstance(was, Curve | list) and type(now) is type(was):
        return _between_sequences(pair)
    return _between_values(pair.place, was, now)


def count_numbers(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.size
    numbers = [item for item in points_of(value).values() if isinstance(item, int | float)]
    return len(numbers)


def points_of(value: Any, position: Position = ()) -> Points:
    """Each single value in a curve or in nested lists, by its position."""
    if isinstance(value, Curve):
        return value.points
    if not isinstance(value, list):
        return {position: value}
    points: Points = {}
    for index, item in enumerate(value):
        points |= points_of(item, (*position, index))
    return points


def last_value(value: Any) -> Any:
    """The end of a curve or a list; any other value as it is."""
    if isinstance(value, Curve):
        value = list(value.points.values())
    if isinstance(value, list) and value:
        return value[-1]
    return value


def _between_values(place: Place, was: Any, now: Any) -> Difference:
    gap = _gap(was, now)
    return Difference(place, was, now, gap, is_real=_is_real(was, now))


def _gap(was: Any, now: Any) -> float:
    """The relative difference of two numbers, or the largest one in two lists of equal length.

    For any other values that differ, it is infinite.
    """
    if was == now:
        return 0.0
    if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        return max(map(_gap, was, now))  # a metric may have a list at each step
    if not is_number(was) or not is_number(now) or was == 0:
        return math.inf
    return abs(now - was) / abs(was)


def _is_real(was: Any, now: Any) -> bool:
    is_a_count = isinstance(was, int)
    allowed_gap = 0 if is_a_count else LAST_DIGITS
    return _gap(was, now) > allowed_gap


def _between_sequences(pair: Pair) -> Difference:
    old_points = points_of(pair.was)
    new_points = points_of(pair.now)
    differing = {}
    positions_in_either = list(old_points | new_points)
    for position in positions_in_either:
        old_value = old_points.get(position, Lack.ABSENT)
        new_value = new_points.get(position, Lack.ABSENT)
        if old_value != new_value:
            differing[position] = _between_values(pair.place, old_value, new_value)
    if not differing:  # the sequences differ only in empty inner lists, which have no points
        return Difference(pair.place, pair.was, pair.now)

    real_positions = [position for position, difference in differing.items() if difference.is_real]
    positions = real_positions if real_positions else list(differing)
    first = positions[0]
    return Difference(
        pair.place,
        was=differing[first].was,
        now=differing[first].now,
        gap=max(difference.gap or 0 for difference in differing.values()),
        is_real=bool(real_positions),
        position=first,
        n_more=len(differing) - 1,
        end=_between_ends(pair),
    )


def _between_ends(pair: Pair) -> Difference | None:
    old_end = last_value(pair.was)
    new_end = last_value(pair.now)
    if is_number(old_end) and is_number(new_end):
        return _between_values(pair.place, old_end, new_end)
    return None


def _between_arrays(place: Place, was: np.ndarray, now: np.ndarray) -> Difference | None:
    are_floats = was.dtype.kind == now.dtype.kind == "f"
    if was.shape != now.shape:
        return Difference(place, was=f"of shape {was.shape}", now=f"of shape {now.shape}")
    differs = was != now
    if are_floats:
        are_both_nan = np.isnan(was) & np.isnan(now)
        differs &= ~are_both_nan
    if not differs.any():
        return None

    if are_floats:
        gap = _largest_gap(was, now, differs)
        allowed_gap = LAST_DIGITS_OF_FLOAT32 if was.dtype == np.float32 else LAST_DIGITS
        is_real = gap > allowed_gap
    else:  # for classes or counts, the gap is the share of entries that differ
        gap = float(differs.mean())
        is_real = True
    positions = np.argwhere(differs)
    first = tuple(positions[0].tolist())
    n_more = int(differs.sum()) - 1
    return Difference(place, was[first].item(), now[first].item(), gap, is_real, first, n_more)


def _largest_gap(was: np.ndarray, now: np.ndarray, differs: np.ndarray) -> float:
    """The largest relative difference between the entries of two arrays.

    An entry that is near 0 by chance would make a tiny difference look large. So each difference is
    divided by the old entry's magnitude or by the old array's mean magnitude, whichever is larger.
    """
    magnitudes = np.abs(was.astype(float))
    finite_magnitudes = magnitudes[np.isfinite(magnitudes)]
    mean_magnitude = finite_magnitudes.mean() if finite_magnitudes.size else 0.0
    with np.errstate(all="ignore"):
        absolute_differences = np.abs(now.astype(float) - was)
        gaps = absolute_differences / np.maximum(magnitudes, mean_magnitude)
    largest = float(gaps[differs].max())
    return math.inf if math.isnan(largest) else largest
