"""The best of many means over seeds is optimistic. This corrects it, without running anything.

The best setting is chosen on half of the seeds and scored on the others, for many such halves.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from experiments.analysis.optimism import CannotCorrect, Corrected, Uncorrected
from experiments.analysis.ranking import Setting
from experiments.store.score import Score
from mlcore import seeding
from mlcore.significance import critical_t, has_spread

MOST_SPLITS = 252  # all the ways to halve ten seeds; with more seeds, this many splits are drawn


def corrected_over_seeds(settings: Sequence[Setting]) -> Corrected:
    """The score to expect of the best of these settings with a new seed. Raises CannotCorrect."""
    return leaving_out_seeds(_results_by_seed(settings), settings[0].score)


def leaving_out_seeds(results: np.ndarray, score: Score) -> Corrected:
    """The best setting's corrected score, from `results` as (n_settings, n_seeds)."""
    _, n_seeds = results.shape
    if n_seeds < 2:
        raise CannotCorrect(Uncorrected.TOO_FEW_SEEDS)
    if not any(has_spread(setting_results) for setting_results in results.tolist()):
        raise CannotCorrect(Uncorrected.SEEDS_CHANGE_NOTHING)

    with np.errstate(over="ignore"):  # a diverged setting may overflow, but is never chosen
        variances = results.var(axis=1, ddof=1)
    left_out_scores = []
    variances_of_chosen = []
    for left_out in _halves(n_seeds):
        kept_results = np.delete(results, left_out, axis=1)
        losses = score.loss(kept_results.mean(axis=1))
        is_chosen = losses == losses.min()
        results_of_chosen = results[is_chosen]  # of several settings, if they tie
        left_out_scores.append(results_of_chosen[:, left_out].mean())
        variances_of_chosen.append(variances[is_chosen].mean())

    # This is the standard error of one split's score, which is a mean of half the seeds.
    # It is an upper bound for the standard error of the mean over all splits.
    standard_error = math.sqrt(statistics.fmean(variances_of_chosen) / (n_seeds / 2))
    margin = critical_t(n_seeds - 1) * standard_error
    mean = statistics.fmean(left_out_scores)
    return Corrected(mean, low=mean - margin, high=mean + margin, unit="seeds")


def _halves(n_seeds: int) -> list[list[int]]:
    """The seeds to leave out in each split, by their positions."""
    n_left_out = n_seeds // 2
    if math.comb(n_seeds, n_left_out) <= MOST_SPLITS:
        return [list(half) for half in combinations(range(n_seeds), n_left_out)]
    random = seeding.generator(0, "seeds to leave out")
    halves = []
    # Each shuffle gives both of its halves, so that every seed is left out about equally often.
    for _ in range(MOST_SPLITS // 2):
        order = random.permutation(n_seeds).tolist()
        halves += [order[:n_left_out], order[-n_left_out:]]
    return halves


def _results_by_seed(settings: Sequence[Setting]) -> np.ndarray:
    """The results as (n_settings, n_seeds), for as many seeds as every setting has.

    A lucky seed may be lucky for every setting, so a seed that all settings share has the same
    column in every row.
    """
    seed_names = [{seed.name for seed in setting.seeds} for setting in settings]
    shared = set.intersection(*seed_names)
    n_seeds = min(len(setting.seeds) for setting in settings)
    rows = []
    for setting in settings:
        shared_first = sorted(setting.seeds, key=lambda seed: (seed.name not in shared, seed.name))
        rows.append([seed.result for seed in shared_first[:n_seeds]])
    return np.array(rows, float)
