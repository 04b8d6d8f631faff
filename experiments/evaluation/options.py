"""The config keys that say how a model is judged, and what is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlcore.metrics import CLASSIFICATION_SCORES, REGRESSION_SCORES
from mlcore.params import Params, param
from mlcore.rules import BOOLEAN, NONE, NUMBER, TEXT, list_of, number, one_of, whole

BASELINES = ("constant", "linear")
MOST_REPEATS = 10_000  # all splits and their predictions are held in memory at once

_BASELINE_LIST = list_of(one_of(*BASELINES), "a list whose entries are constant or linear")
_BASELINE_OR_NONE = one_of(*BASELINES, None)
_SHARE = number("above 0 and below 1", lambda share: 0 < share < 1)
_METRIC = one_of("auto", *CLASSIFICATION_SCORES, *REGRESSION_SCORES)


@dataclass(frozen=True)
class Outputs(Params):
    pictures: bool = param(True, BOOLEAN, "save pictures with the run")
    save_model: bool = param(True, BOOLEAN, "save a model, for predict")


@dataclass(frozen=True)
class CrossValidation(Params):
    n_folds: int = param(5, whole(2), "folds of the cross-validation")
    holdout: float | None = param(
        None, _SHARE | NONE, "a share of the rows to test on, in place of folds"
    )
    repeats: int = param(
        1, whole(1, MOST_REPEATS), "times that the folds or the hold-out are drawn anew"
    )
    baselines: str | Sequence[str] | None = param(
        BASELINES, _BASELINE_LIST | _BASELINE_OR_NONE, "simple models to score on the same splits"
    )
    stratify: bool = param(
        True, BOOLEAN, "give every fold the same class shares (classification only)"
    )
    metric: str = param(
        "auto",
        _METRIC,
        "the score whose fold mean is the result; auto is accuracy, or r2 in regression",
    )
    positive: str | float | None = param(
        None, TEXT | NUMBER | NONE, "which of two classes counts as positive in scores like recall"
    )
    diagnose: bool = param(
        True, BOOLEAN, "fit a few more models, to see what the score rests on and what flatters it"
    )
    permutation_importance: bool = param(
        False, BOOLEAN, "also measure importances by shuffling held-out columns"
    )
