"""Finding a column whose missing values (its gaps) give the target away.

For example, a date of leaving is missing exactly for the employees who stayed.
"""

import math

import numpy as np

from experiments.evaluation.traps.neighbours import FEWEST_PAIRS, variation

# A column's gaps split the rows into two sides: the rows with a value, and the rows without.
LEAST_EXPLAINED = 0.5  # the share of the target's variation that the two sides must explain
FEWEST_ROWS_PER_SIDE = FEWEST_PAIRS  # a smaller side could stand out by chance

# A side that is all of one class ("pure") is a leak too, if it is large and unlikely to be luck.
LEAST_PURE_SHARE = 0.05  # the side's share of all rows
MOST_CHANCE = 1e-10  # the chance that as many random rows would all be of that class


def gaps_give_away(is_missing: np.ndarray, target: np.ndarray, has_classes: bool) -> bool:
    """Whether the target depends closely on which rows lack a value."""
    sides = [target[is_missing], target[~is_missing]]
    if min(len(side) for side in sides) < FEWEST_ROWS_PER_SIDE:
        return False
    unexplained_variation = sum(len(side) * variation(side, has_classes) for side in sides)
    whole_variation = len(target) * variation(target, has_classes)
    if unexplained_variation < (1 - LEAST_EXPLAINED) * whole_variation:
        return True
    return has_classes and any(_is_pure_beyond_chance(side, target) for side in sides)


def _is_pure_beyond_chance(side: np.ndarray, target: np.ndarray) -> bool:
    """Whether the side is large and all of one class, which chance would hardly ever give."""
    first_class = side[0]
    is_pure = (side == first_class).all()
    if not is_pure or len(side) < LEAST_PURE_SHARE * len(target):
        return False
    class_share = (target == first_class).mean()
    log_chance = len(side) * math.log(class_share)
    return log_chance < math.log(MOST_CHANCE)
