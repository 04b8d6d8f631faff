"""The warnings about columns whose coefficients cannot be told apart.

The search runs on the one-hot columns. A "mix" is a one-hot column that is a weighted sum of other
columns, or nearly so. `owners` gives, for each one-hot column, the position of its feature.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.config.advice import setting
from experiments.config.names import listing
from experiments.models.linear import LinearFit, PenalisedLearner
from experiments.models.one_hot import expanded_widths
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.dates import DATE_PARTS
from mlcore.linear.collinearity import NEAR, Mixes, find_mixes, find_sparse_mixes
from mlcore.linear.sparse_table import sparse_table

KIND = "collinear"
MOST_DESCRIBED = 3  # the most needless columns that a warning describes; its advice covers all
MOST_NAMED = 5  # the most column names in one list within a warning
MOST_COMPARED = 2_000  # with more one-hot columns, the search is skipped: it takes cubic time
# A feature is named as a source of a mix if its weight, in standard units, is above MIN_WEIGHT and
# above MIN_WEIGHT_TO_NOISE_RATIO times the noise. The noise is the standard deviation of the part
# of the mix that other columns do not explain.
MIN_WEIGHT = 1e-3
MIN_WEIGHT_TO_NOISE_RATIO = 2


class _Dependence(NamedTuple):
    """A column that follows from others."""

    name: str
    sources: list[str]
    is_exact: bool
    # False if the column is a part of a date, or if only some of its categories follow from others.
    can_be_dropped: bool


def collinear_in(data: Dataset, learner: PenalisedLearner, model: LinearFit) -> list[Caution]:
    """The warnings about collinear columns, for the model that was fitted on all rows."""
    widths = np.array(expanded_widths(data.columns))
    is_sparse = learner.fits_sparsely(data)
    # A numeric feature has one coefficient. Each category but the first has a coefficient too.
    coefficients_per_feature = np.maximum(widths - 1, 1)
    n_coefficients = coefficients_per_feature.sum() + 1  # with the intercept
    if n_coefficients > len(data.training_table_rows):
        if learner.l2 > 0:
            return []
        return [_about_too_few_rows(data, n_coefficients)]
    n_compared = widths.sum()
    if is_sparse:
        n_compared -= widths.max()  # the sparse search handles the widest column cheaply
    if n_compared > MOST_COMPARED:
        return []

    owners = np.repeat(np.arange(len(widths)), widths)
    mixes = _find_mixes(data, model, owners, is_sparse)
    dependences = list(_dependences(data, owners, mixes))
    needless = [each for each in dependences if each.can_be_dropped]
    partly_collinear = [each for each in dependences if each.is_exact and not each.can_be_dropped]
    cautions = []
    if needless:
        cautions.append(_about_needless(data, needless))
    # Partly collinear columns are common, and a penalty makes their coefficients unique.
    if partly_collinear and learner.l2 == 0:
        cautions.append(_about_partly_collinear(partly_collinear))
    return cautions


def _find_mixes(data: Dataset, model: LinearFit, owners: np.ndarray, is_sparse: bool) -> Mixes:
    """The one-hot columns that are mixes of earlier columns.

    Of two collinear columns, the later is reported, so the columns that are best to drop go last.
    The order is: categorical columns (most categories first), parts of dates, then other numbers.
    """
    X = data.X[data.training_table_rows]
    # A feature's one-hot columns always add up to 1, so the search leaves out the first of them.
    # A fit without a penalty does the same, and calls the remaining columns "free".
    is_free = PenalisedLearner(l2=0).free_columns(data)
    n_categories = np.array(data.n_categories)
    is_date_part = np.isin(data.names, _date_parts(data))
    most_categories_first = -n_categories[owners]
    date_parts_first = ~is_date_part[owners]
    order = np.lexsort((date_parts_first, most_categories_first))  # the last key is the primary one
    free_in_order = order[is_free[order]]
    if is_sparse:
        table = sparse_table(X, data.n_categories, weights=None)
        return find_sparse_mixes(table.with_only(is_free), free_in_order)
    return find_mixes(model.expansion.apply(X), free_in_order)


def _dependences(data: Dataset, owners: np.ndarray, mixes: Mixes) -> Iterator[_Dependence]:
    """A _Dependence for each feature that has a mix among its one-hot columns."""
    names = data.names
    date_parts = _date_parts(data)
    mixed_owners = owners[mixes.mixed]
    for position in np.unique(mixed_owners):
        is_own_mix = mixed_owners == position
        own_mixes = mixes.mixed[is_own_mix]
        unexplained_shares = mixes.unexplained[own_mixes]
        # The whole feature follows from others if none of its one-hot columns is independent.
        is_independent = mixes.unexplained[owners == position] > NEAR
        follows_wholly = not is_independent.any()
        is_exact_mix = unexplained_shares == 0
        # A feature that follows only in part counts as exact if a single one of its mixes is exact.
        is_exact = is_exact_mix.all() if follows_wholly else is_exact_mix.any()

        # How much each other feature adds to these mixes, over all of its one-hot columns.
        squared_weights = np.square(mixes.parts[is_own_mix]).max(axis=0)
        feature_weights = np.sqrt(np.bincount(owners, weights=squared_weights))
        feature_weights[position] = 0
        noise = np.sqrt(unexplained_shares.max())
        is_source = feature_weights > max(MIN_WEIGHT, MIN_WEIGHT_TO_NOISE_RATIO * noise)
        sources = [names[source] for source in np.flatnonzero(is_source)]
        can_be_dropped = follows_wholly and names[position] not in date_parts
        if sources:
            yield _Dependence(names[position], sources, is_exact, can_be_dropped)


def _date_parts(data: Dataset) -> list[str]:
    return [f"{date}:{part}" for date in data.reading.get("dates", ()) for part in DATE_PARTS]


def _about_needless(data: Dataset, dependences: list[_Dependence]) -> Caution:
    facts = []
    for each in dependences[:MOST_DESCRIBED]:
        how = "exactly" if each.is_exact else "almost exactly"
        facts.append(f"{each.name} follows {how} from {listing(each.sources, MOST_NAMED)}")
    if len(dependences) > MOST_DESCRIBED:
        facts.append(f"and so on for {len(dependences) - MOST_DESCRIBED:,} more")
    needless_names = [each.name for each in dependences]
    drop = setting("drop", [*data.dropped, *needless_names])
    message = (
        f"collinear columns: {'; '.join(facts)}. The scores hold, but these columns' coefficients "
        f"cannot be read one by one; to read them, set {drop}"
    )
    finer = _finer_columns(data, dependences)
    if finer:
        instead = setting("drop", [*data.dropped, *finer])
        message += f". To keep the columns that also serve for a new {finer[0]}, set {instead}"
    return Caution(KIND, _names_in(dependences), message)


def _finer_columns(data: Dataset, dependences: list[_Dependence]) -> list[str]:
    """The columns of categories that determine a coarser column, as `town` determines `region`."""
    n_categories = dict(zip(data.names, data.n_categories, strict=True))
    finer = []
    for each in dependences:
        if len(each.sources) > 1:
            continue
        source = each.sources[0]
        values = data.X[:, data.names.index(each.name)]
        n_values = len(np.unique(values))
        is_much_finer = n_categories[source] > 2 * n_values
        if is_much_finer:
            finer.append(source)
    return list(dict.fromkeys(finer))


def _about_partly_collinear(dependences: list[_Dependence]) -> Caution:
    names = _names_in(dependences)
    message = (
        f"{listing(names, MOST_NAMED)} are collinear in part, so some of their coefficients are "
        "arbitrary and have no standard errors; for a single answer, set l2=1"
    )
    return Caution(KIND, names, message)


def _about_too_few_rows(data: Dataset, n_coefficients: int) -> Caution:
    n_rows = len(data.training_table_rows)
    message = (
        f"{n_coefficients:,} coefficients from {n_rows:,} rows must be collinear, so "
        "they are arbitrary; for a single answer, set l2=1"
    )
    return Caution(KIND, columns=[], message=message)


def _names_in(dependences: list[_Dependence]) -> list[str]:
    """The names of all the columns that these dependences involve, without repeats."""
    names = []
    for dependence in dependences:
        names += [*dependence.sources, dependence.name]
    return list(dict.fromkeys(names))
