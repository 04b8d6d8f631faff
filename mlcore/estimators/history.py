"""What an estimator keeps of its forest's training, for `estimators_` and `warm_start`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mlcore.estimators.float32 import Precision
from mlcore.forest.fitting import Training
from mlcore.forest.joining import GrownForest
from mlcore.tree.sampling import Strata, count_draws


class Sampling(NamedTuple):
    """What is needed to draw each tree's sample of rows again from the tree's seed."""

    n_rows: int
    # To keep pickles small, `strata.rows` is left empty if it would be just 0, 1, 2, ...
    strata: Strata

    @classmethod
    def of(cls, training: Training) -> "Sampling":
        n_rows = len(training.y)
        strata = training.strata
        if np.array_equal(strata.rows, np.arange(n_rows, dtype=np.uint32)):
            strata = strata._replace(rows=np.empty(0, np.uint32))
        return cls(n_rows, strata)

    def equals(self, other: "Sampling") -> bool:
        field_pairs: Iterable[tuple[Any, Any]] = zip(self.strata, other.strata, strict=True)
        have_equal_strata = all(np.array_equal(ours, theirs) for ours, theirs in field_pairs)
        return self.n_rows == other.n_rows and have_equal_strata

    def drawn_rows(self, seed: int) -> np.ndarray:
        """The rows that the tree of this seed drew, sorted, each as often as it was drawn."""
        strata = self.strata
        if len(strata.rows) == 0:
            strata = strata._replace(rows=np.arange(self.n_rows, dtype=np.uint32))
        (counts,) = count_draws(strata, np.array([seed], np.uint64), self.n_rows)
        return np.repeat(np.arange(self.n_rows, dtype=np.int32), counts)


class Fit(NamedTuple):
    """One call of `fit` that grew trees. With `warm_start`, a forest can come from several."""

    seeds: np.ndarray  # one for each tree that this fit grew
    sampling: Sampling
    parameters: dict[str, Any]  # as scikit-learn's trees take them
    weight_unit: float  # the weights in the trees' leaves were divided by this
    precision: Precision


class History(NamedTuple):
    grown: GrownForest
    fits: list[Fit]

    @property
    def seeds(self) -> np.ndarray:
        return np.concatenate([fit.seeds for fit in self.fits])

    def fit_of(self, tree: int) -> Fit:
        """The fit that grew this tree."""
        stops = np.cumsum([len(fit.seeds) for fit in self.fits])
        n_earlier_fits = stops.searchsorted(tree, side="right")
        return self.fits[n_earlier_fits]

    def followed_by(self, grown: GrownForest, fit: Fit) -> "History":
        last_sampling = self.fits[-1].sampling
        if fit.sampling.equals(last_sampling):
            fit = fit._replace(sampling=last_sampling)  # so that its arrays are held only once
        return History(self.grown.followed_by(grown), [*self.fits, fit])

    def drawn_rows(self) -> list[np.ndarray]:
        """Each tree's sample."""
        return [fit.sampling.drawn_rows(seed) for fit in self.fits for seed in fit.seeds]
