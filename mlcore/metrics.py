"""Scores. A score that is undefined for its input is `None`, never NaN or a silent zero.

Classes are codes from 0. With two classes, precision, recall, specificity and F1 are those of the
`positive` class; with more, they are the plain mean over the classes for which they are defined.
There, a class that occurs but is never predicted has a precision of 0. A row of weight 2 counts as two.
"""

import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mlcore.arrays import Weights

CLASSIFICATION_SCORES: tuple[str, ...] = (
    "accuracy",
    "kappa",
    "precision",
    "recall",
    "specificity",
    "f1",
    "g_mean",
)
CLASSIFICATION_SCORES += ("balanced_accuracy", "roc_auc", "average_precision", "log_loss", "brier")
REGRESSION_SCORES = ("r2", "mse", "rmse", "mae")
_LOSSES = {
    "brier",
    "mape",
    "smape",
    "mase",
    "msle",
    "rmsle",
    "sse",
    "rss",
    "err",
    "errors",
    "deviance",
    "nll",
    "ece",
}
_LOSSES |= {
    "entropy",
    "crossentropy",
    "perplexity",
    "ppl",
    "wer",
    "cer",
    "fid",
    "aic",
    "bic",
    "regret",
    "cost",
}

Scores = dict[str, float | None]


def confusion_matrix(
    actual: ArrayLike, predicted: ArrayLike, n_classes: int, weights: Weights = None
) -> np.ndarray:
    """Counts, (n_classes, n_classes): rows are the actual classes, columns the predicted."""
    cells = np.asarray(actual, np.int64) * n_classes + np.asarray(predicted, np.int64)
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes)


def kappa(confusion: np.ndarray) -> float | None:
    """Cohen's kappa: the share of the gap between chance and perfect agreement that was closed."""
    total, by_chance = (
        confusion.sum().item(),
        (confusion.sum(axis=0) @ confusion.sum(axis=1)).item(),
    )
    if by_chance == total * total:
        return None
    return float((confusion.trace().item() * total - by_chance) / (total * total - by_chance))


def g_mean(confusion: np.ndarray) -> float | None:
    """The geometric mean of the recalls of the classes that occur, if two or more do."""
    actual = confusion.sum(axis=1)
    recalls = confusion.diagonal()[actual > 0] / actual[actual > 0]
    if len(recalls) < 2:
        return None
    return math.exp(math.fsum(map(math.log, recalls)) / len(recalls)) if recalls.all() else 0.0


def roc_auc(is_positive: ArrayLike, score: ArrayLike, weights: Weights = None) -> float | None:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    return auc_of_hits(
        *hits_by_threshold(np.asarray(is_positive, bool), np.asarray(score), weights)
    )


def average_precision(
    is_positive: np.ndarray, score: np.ndarray, weights: Weights = None
) -> float | None:
    """The precision at each threshold, weighted by the recall that it adds."""
    return precision_of_hits(*hits_by_threshold(is_positive, score, weights))


def hits_by_threshold(
    is_positive: np.ndarray, score: np.ndarray, weights: Weights = None
) -> tuple[np.ndarray, np.ndarray]:
    """How many positive and negative rows score at least each distinct score, from the highest down."""
    order = np.argsort(score)[::-1]
    ends = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)
    counted = 1 if weights is None else weights[order]
    return (is_positive[order] * counted).cumsum()[ends], (~is_positive[order] * counted).cumsum()[
        ends
    ]


def auc_of_hits(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    if not positives[-1] or not negatives[-1]:
        return None
    wins = np.diff(negatives, prepend=0) * (positives + np.append(0, positives[:-1]))
    return float(wins.sum() / (2 * positives[-1] * negatives[-1]))


def precision_of_hits(positives: np.ndarray, negatives: np.ndarray) -> float | None:
    if not positives[-1]:
        return None
    chosen = np.maximum(
        positives + negatives, np.finfo(float).tiny
    )  # the top rows may weigh nothing
    return float((np.diff(positives, prepend=0) * positives / chosen).sum() / positives[-1])


def confusion_scores(confusion: np.ndarray, positive: int = 1) -> Scores:
    """The scores that need only the predicted classes."""
    classes = [positive] if len(confusion) == 2 else range(len(confusion))
    hits, sizes, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    others = sizes.sum() - sizes

    def rate(counts: np.ndarray, chances: np.ndarray) -> float | None:
        return mean_of_defined(counts[c] / chances[c] for c in classes if chances[c])

    return {
        "accuracy": float(hits.sum() / sizes.sum()),
        "kappa": kappa(confusion),
        "precision": rate(
            hits, predicted if len(confusion) == 2 else np.where(predicted, predicted, sizes)
        ),
        "recall": rate(hits, sizes),
        "specificity": rate(others - (predicted - hits), others),
        "f1": rate(2 * hits, predicted + sizes),
        "g_mean": g_mean(confusion),
        "balanced_accuracy": mean_of_defined(hits[sizes > 0] / sizes[sizes > 0]),
    }


def classification_scores(
    actual: np.ndarray,
    probabilities: np.ndarray,
    positive: int = 1,
    predicted: np.ndarray | None = None,
    weights: Weights = None,
) -> Scores:
    """From class codes (n,) and probabilities (n, n_classes). Unless given, the likeliest class is the predicted."""
    n_classes = probabilities.shape[1]
    predicted = probabilities.argmax(axis=1) if predicted is None else predicted
    against_rest = [
        (actual == c, probabilities[:, c])
        for c in ([positive] if n_classes == 2 else range(n_classes))
    ]
    of_actual, tiny = probabilities[np.arange(len(actual)), actual], np.finfo(float).eps
    hits = [hits_by_threshold(*pair, weights) for pair in against_rest]
    return confusion_scores(confusion_matrix(actual, predicted, n_classes, weights), positive) | {
        "roc_auc": mean_of_defined(auc_of_hits(*each) for each in hits),
        "average_precision": mean_of_defined(precision_of_hits(*each) for each in hits),
        "log_loss": -mean(
            np.log(of_actual.clip(tiny, 1 - tiny)), weights
        ),  # clipped as scikit-learn does
        "brier": math.fsum(mse(*pair, weights) for pair in against_rest),
    }


def mean(values: np.ndarray, weights: Weights = None) -> float:
    return float(np.average(values, weights=weights))


def mse(actual: ArrayLike, predicted: ArrayLike, weights: Weights = None) -> float:
    return mean(np.square(np.subtract(predicted, actual, dtype=float)), weights)


def r2(actual: ArrayLike, predicted: ArrayLike, weights: Weights = None) -> float | None:
    actual = np.asarray(actual, float)
    variance = mse(actual, mean(actual, weights), weights)
    return (
        1 - mse(actual, predicted, weights) / variance
        if variance > 0 and np.ptp(actual) > 0
        else None
    )


def regression_scores(actual: np.ndarray, predicted: np.ndarray, weights: Weights = None) -> Scores:
    error, mae = mse(actual, predicted, weights), mean(np.abs(predicted - actual), weights)
    return {
        "r2": r2(actual, predicted, weights),
        "mse": error,
        "rmse": math.sqrt(error),
        "mae": mae,
    }


def correlation(x: np.ndarray, y: np.ndarray) -> float | None:
    """Pearson's r over the rows where `x` is not missing."""
    present = ~np.isnan(x)
    x, y = x[present], y[present]
    if len(x) < 2 or x.min() == x.max() or y.min() == y.max():
        return None
    x, y = x / np.abs(x).max(), y / np.abs(y).max()  # so that squares cannot overflow
    x, y = x - x.mean(), y - y.mean()
    return float((x * y).sum() / math.sqrt((x * x).sum() * (y * y).sum()))


def mean_of_defined(scores: Iterable[float | None]) -> float | None:
    defined = [score for score in scores if score is not None]
    return math.fsum(defined) / len(defined) if defined else None


def lower_is_better(name: str) -> bool:
    """By the words in a score's name, such as `val_MSE` or `brierScore`. scikit-learn's `neg_` turns it round."""
    words = re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1_\2", name).lower())
    is_a_loss = any(
        word in _LOSSES or word.endswith(("mse", "mae", "loss", "error")) for word in words
    )
    return is_a_loss and words[0] != "neg"
