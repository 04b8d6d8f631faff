"""Cautions about the standard errors of coefficients, where rows are grouped or ordered in time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from experiments.config.names import listing
from experiments.evaluation.recording import record_warnings
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.terminal.streams import say
from experiments.tracking import Run

KIND = "standard_errors"
# Clustered standard errors tend to be too small when there are only a few groups.
ENOUGH_GROUPS = 30
ENOUGH_GROUPS_PER_VALUE = 5


def record_dependence(run: Run, data: Dataset) -> None:
    """Record and print what the standard errors are clustered by, and where they may mislead."""
    cautions: list[Caution] = []
    if data.groups is not None:
        n_groups = len(np.unique(data.groups))
        run.info["clustered_by"] = data.group_name
        say(f"The standard errors are clustered by {data.group_name} ({n_groups:,} groups).")
        cautions += _about_few_groups(data, n_groups)
    if data.times is not None:
        cautions.append(_about_time(data))
    record_warnings(run, cautions)


def _about_few_groups(data: Dataset, n_groups: int) -> Iterator[Caution]:
    if n_groups < ENOUGH_GROUPS:
        degrees_of_freedom = n_groups - 1
        t_quantile = stdtrit(degrees_of_freedom, 0.975)  # for a two-sided 95% interval
        message = (
            f"with only {n_groups} groups, clustered standard errors tend to be too small; "
            f"for a 95% interval, allow at least {t_quantile:.1f} standard errors "
            "on each side of a coefficient"
        )
        yield Caution(KIND, [data.group_name], message)
    names = _columns_with_a_value_in_few_groups(data)
    # With fewer than ENOUGH_GROUPS_PER_VALUE groups in all, this would be true of every value.
    if names and n_groups >= ENOUGH_GROUPS_PER_VALUE:
        message = (
            f"some values of {listing(names)} occur in fewer than {ENOUGH_GROUPS_PER_VALUE} "
            "groups, so the clustered standard errors that involve those values "
            "may be far too small"
        )
        yield Caution(KIND, names, message)


def _columns_with_a_value_in_few_groups(data: Dataset) -> list[str]:
    """The names of the columns in which some value occurs in only a few groups.

    Only columns of categories, and columns with just two distinct numbers, are looked at.
    """
    groups = pd.Series(data.groups)
    names = []
    for column, values in zip(data.columns, data.X.T, strict=True):
        n_values = pd.Series(values).nunique()
        is_category_or_flag = bool(column.categories) or n_values == 2
        if not is_category_or_flag:
            continue
        n_groups_by_value = groups.groupby(values).nunique()
        if n_groups_by_value.min() < ENOUGH_GROUPS_PER_VALUE:
            names.append(column.name)
    return names


def _about_time(data: Dataset) -> Caution:
    rows = "the rows" if data.groups is None else "rows of different groups"
    message = (
        f"the standard errors take {rows} to be independent; rows that are close in "
        f"{data.time_name} seldom are, so the errors may be far too small"
    )
    return Caution(KIND, [data.time_name], message)
