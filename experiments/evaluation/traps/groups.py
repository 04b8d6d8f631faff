"""The warning about rows that belong together, such as one patient's rows.

Random folds train on some of a group's rows and test on the rest, which flatters the score. A
"suspect" is a column that may name such groups. The "fall" is how much a small forest's score drops
when it is tested only on new groups.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.config.advice import setting
from experiments.config.names import counted
from experiments.evaluation.options import CrossValidation
from experiments.evaluation.traps.falls import Fall, fall_between
from experiments.evaluation.traps.group_signs import MOST_ROWS, Sign, Suspect, suspects_in
from experiments.evaluation.traps.names import has_the_word_id
from experiments.evaluation.traps.neighbours import FEWEST_PAIRS, comparable_target, neighbours_by
from experiments.evaluation.traps.splitting import Finding, further_settings
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset

MOST_SUSPECTS = 3  # each costs two or three small forests

# A column is a proxy for the time only if it has nearly as many distinct values as the time column.
LEAST_RATIO_OF_VALUES_TO_TIMES = 0.9

# A suspect may be a measurement, such as a dose, and not an id. Unlike an id, a measurement helps
# to predict new groups, so keeping it as a feature shrinks the fall. A suspect counts as a
# measurement if keeping it leaves less than this share of the fall.
LEAST_SHARE_OF_FALL_LEFT = 0.5

# The "distance" between two rows is how much their targets differ. Rows of one group are alike if
# an upper bound on their mean distance is below this share of the mean distance of random rows.
ALIKE_SHARE = 0.9
ALIKE_STANDARD_ERRORS = 3  # how far the upper bound lies above the mean


def find_groups(data: Dataset, options: CrossValidation, timed: Dataset | None) -> Finding | None:
    """A warning about the first column that seems to name groups which flatter the score.

    If another warning advises setting `time`, `timed` is the data with those times; else None.
    """
    if data.groups is not None or data.n_test_rows:
        return None
    for suspect in suspects_in(data)[:MOST_SUSPECTS]:
        is_named_like_an_id = suspect.sign == Sign.NAME
        if timed and not is_named_like_an_id and _stands_for_the_time(suspect, timed):
            continue  # the warning about time covers this column
        finding = _examine(suspect, data, options, timed)
        if finding:
            return finding
    return None


def _stands_for_the_time(suspect: Suspect, timed: Dataset) -> bool:
    """Whether the column is a proxy for the time, as a monthly price index is for the month."""
    values_per_time = pd.Series(suspect.values).groupby(timed.times).nunique()
    n_values = pd.Series(suspect.values).nunique()
    n_times = len(values_per_time)
    is_constant_at_each_time = values_per_time.max() == 1
    return bool(is_constant_at_each_time and n_values >= LEAST_RATIO_OF_VALUES_TO_TIMES * n_times)


def _examine(
    suspect: Suspect, data: Dataset, options: CrossValidation, timed: Dataset | None
) -> Finding | None:
    """A warning if the suspect's groups flatter the score, and the rows can be split by them."""
    name = suspect.name
    is_the_only_feature = data.names == [name]
    if is_the_only_feature:  # making it the group would leave nothing to learn from
        return None
    groups = np.nan_to_num(suspect.values, nan=np.inf)  # the rows that lack a value form one group
    grouped = replace(data, groups=groups, group_name=name)
    evidence = _evidence(suspect, data, grouped, options.diagnose)
    if evidence is None:
        return None
    other_settings = further_settings(grouped, options)
    if other_settings is None:  # as when `time` is set, and a later period has no new group
        return None

    n_missing = int(np.isnan(suspect.values).sum())
    if n_missing:
        fix = f"fill in its {counted(n_missing, 'gap')} and make it the group"
    else:
        fix = "set " + " ".join([setting("group", name), *other_settings])
    if timed:
        timed_and_grouped = replace(timed, groups=groups)
        can_split_by_both = further_settings(timed_and_grouped, options) is not None
        if not can_split_by_both:
            fix = f"in a run without `time`, {fix}"
    message = (
        f"the values of {name} repeat across folds, and {evidence}; to test on new ones, {fix}"
    )
    return Finding(Caution("group", [name], message), grouped)


def _evidence(
    suspect: Suspect, data: Dataset, grouped: Dataset, may_fit_forests: bool
) -> str | None:
    """A phrase that shows why the suspect's groups matter; None if they do not seem to."""
    if not may_fit_forests:
        return "its rows are alike" if _are_alike(suspect, data) else None
    fall = _fall_on_new_groups(data, grouped, suspect.sign)
    return f"on new ones, {fall}" if fall else None


def _fall_on_new_groups(data: Dataset, grouped: Dataset, sign: Sign) -> Fall | None:
    """The fall when testing on new groups; None if there is none or the column is a measurement."""
    name = grouped.group_name
    if name not in data.names:
        return fall_between(data, grouped)
    grouped_without_column = grouped.without_columns([name])
    if has_the_word_id(name):
        # Measure the fall only without the id column. Ids that were assigned in the target's order
        # would predict it even on new groups, and so hide the fall.
        return fall_between(data, grouped_without_column)

    fall_with_column = fall_between(data, grouped)
    if fall_with_column is None:
        return None
    fall_without_column = fall_between(data, grouped_without_column)
    if fall_without_column is None:
        return fall_with_column
    if sign in (Sign.NAME, Sign.PANEL):  # a measurement seldom shows these signs
        return fall_without_column
    score_after = max(fall_without_column.after, 0)  # a very negative R² would swell the fall
    whole_fall = fall_without_column.before - score_after
    is_a_measurement = fall_with_column.size < LEAST_SHARE_OF_FALL_LEFT * whole_fall
    return None if is_a_measurement else fall_without_column


def _are_alike(suspect: Suspect, data: Dataset) -> bool:
    """Whether rows of one group differ clearly less in their target than random rows do."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]
    target = comparable_target(data, rows)
    neighbours = neighbours_by(suspect.values[rows], target, has_classes=bool(data.labels))
    distances = neighbours.distances[neighbours.is_tied]
    if len(distances) < FEWEST_PAIRS:
        return False
    margin = ALIKE_STANDARD_ERRORS * distances.std() / len(distances) ** 0.5
    upper_bound = distances.mean() + margin
    return bool(upper_bound < ALIKE_SHARE * neighbours.chance_distance)
