"""The warnings about columns whose coefficients cannot be told apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from experiments.config.advice import setting
from experiments.config.names import listing
from experiments.models.linear import LinearFit, PenalisedLearner
from experiments.models.one_hot import expanded_widths
from experiments.store.fields import Caution
from experiments.tables.dataset import Dataset
from experiments.tables.dates import PARTS
from mlcore.linear.collinearity import NEAR, Mixes, find_mixes, find_sparse_mixes
from mlcore.linear.sparse_table import sparse_table

KIND = "collinear"
MOST_DESCRIBED = 3  # columns; the advice has them all
MOST_NAMED = 5  # of the columns that one column follows from
MOST_COMPARED = 2_000  # one-hot columns; the time grows with the cube of their number
# A column is named as part of a mix if its part, in standard units, is above both of these.
LEAST_PART = 1e-3
PART_OVER_NOISE = 2  # times what the mix leaves over


class _Dependence(NamedTuple):
    """A column that follows from others."""

    name: str
    sources: list[str]
    is_exact: bool
    can_be_dropped: bool  # False for a date's part, or if only some of its categories follow


def collinear_in(data: Dataset, learner: PenalisedLearner, model: LinearFit) -> list[Caution]:
    """The warnings about collinear columns, for the model that was fitted on all rows."""
    widths = np.array(expanded_widths(data.columns))
    is_sparse = learner.fits_sparsely(data)
    n_coefficients = np.maximum(widths - 1, 1).sum() + 1
    if n_coefficients > len(data.own_rows):
        return [] if learner.l2 > 0 else [_about_too_few_rows(data, n_coefficients)]
    n_compared = widths.sum() - (widths.max() if is_sparse else 0)
    if n_compared > MOST_COMPARED:
        return []

    owners = np.repeat(np.arange(len(widths)), widths)
    dependences = list(_dependences(data, owners, _find_mixes(data, model, owners, is_sparse)))
    needless = [each for each in dependences if each.can_be_dropped]
    entangled = [each for each in dependences if each.is_exact and not each.can_be_dropped]
    cautions = []
    if needless:
        cautions.append(_about_needless(data, needless))
    if entangled and learner.l2 == 0:  # a penalty settles these, and they are common
        cautions.append(_about_entangled(entangled))
    return cautions


def _find_mixes(data: Dataset, model: LinearFit, owners: np.ndarray, is_sparse: bool) -> Mixes:
    """The mixes, found in an order that blames the column which is the least loss.

    That is a number rather than a category, a coarse category rather than a fine one, a column
    rather than a date's part, and otherwise the later column.
    """
    X = data.X[data.own_rows]
    # All of a column's categories add up to 1, so the first is left out.
    is_free = PenalisedLearner(l2=0).free_columns(data)
    n_categories = np.array(data.n_categories)
    is_date_part = np.isin(data.names, _date_parts(data))
    # The most categories come first, and among numbers the parts of dates.
    order = np.lexsort((~is_date_part[owners], -n_categories[owners]))
    order = order[is_free[order]]
    if is_sparse:
        table = sparse_table(X, data.n_categories, weights=None)
        return find_sparse_mixes(table.with_only(is_free), order)
    return find_mixes(model.expansion.apply(X), order)


def _dependences(data: Dataset, owners: np.ndarray, mixes: Mixes) -> Iterator[_Dependence]:
    names = data.names
    date_parts = _date_parts(data)
    mixed_owners = owners[mixes.mixed]
    for position in np.unique(mixed_owners):
        is_own = mixed_owners == position
        shares = mixes.unexplained[mixes.mixed[is_own]]
        is_whole = not (mixes.unexplained[owners == position] > NEAR).any()
        is_exact_mix = shares == 0
        is_exact = is_exact_mix.all() if is_whole else is_exact_mix.any()

        squared_parts = np.square(mixes.parts[is_own]).max(axis=0)
        part_sizes = np.sqrt(np.bincount(owners, squared_parts))
        part_sizes[position] = 0
        is_source = part_sizes > max(LEAST_PART, PART_OVER_NOISE * np.sqrt(shares.max()))
        sources = [names[source] for source in np.flatnonzero(is_source)]
        can_be_dropped = is_whole and names[position] not in date_parts
        if sources:
            yield _Dependence(names[position], sources, is_exact, can_be_dropped)


def _date_parts(data: Dataset) -> list[str]:
    return [f"{date}:{part}" for date in data.reading.get("dates", ()) for part in PARTS]


def _about_needless(data: Dataset, dependences: list[_Dependence]) -> Caution:
    facts = []
    for each in dependences[:MOST_DESCRIBED]:
        how = "exactly" if each.is_exact else "almost exactly"
        facts.append(f"{each.name} follows {how} from {listing(each.sources, MOST_NAMED)}")
    if len(dependences) > MOST_DESCRIBED:
        facts.append(f"and so on for {len(dependences) - MOST_DESCRIBED:,} more")
    drop = setting("drop", [*data.dropped, *(each.name for each in dependences)])
    message = (
        f"collinear columns: {'; '.join(facts)}. The scores hold, but these columns' coefficients "
        f"cannot be read one by one; to read them, set {drop}"
    )
    finer = _finer_columns(data, dependences)
    if finer:
        instead = setting("drop", [*data.dropped, *finer])
        message += f", or keep what carries over to a new {finer[0]} with {instead}"
    return Caution(KIND, _names_in(dependences), message)


def _finer_columns(data: Dataset, dependences: list[_Dependence]) -> list[str]:
    """The columns of categories that decide a column of fewer values, as a town does its region."""
    n_categories = dict(zip(data.names, data.n_categories, strict=True))
    finer = []
    for each in dependences:
        source, *other_sources = each.sources
        n_values = len(np.unique(data.X[:, data.names.index(each.name)]))
        if not other_sources and n_categories[source] > 2 * n_values:
            finer.append(source)
    return list(dict.fromkeys(finer))


def _about_entangled(dependences: list[_Dependence]) -> Caution:
    names = _names_in(dependences)
    message = (
        f"{listing(names, MOST_NAMED)} are collinear in part, so some of their coefficients are "
        "arbitrary and have no standard errors; for a single answer, set l2=1"
    )
    return Caution(KIND, names, message)


def _about_too_few_rows(data: Dataset, n_coefficients: int) -> Caution:
    message = (
        f"{n_coefficients:,} coefficients from {len(data.own_rows):,} rows must be collinear, so "
        "they are arbitrary; for a single answer, set l2=1"
    )
    return Caution(KIND, columns=[], message=message)


def _names_in(dependences: list[_Dependence]) -> list[str]:
    names = [name for each in dependences for name in (*each.sources, each.name)]
    return list(dict.fromkeys(names))
