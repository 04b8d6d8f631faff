"""What the words in the name of a number say of it."""

import re

# A score is a loss if a word of its name is one of these, or has one of the endings.
_LOSS_WORDS = {
    "aic",
    "bic",
    "brier",
    "cer",
    "cost",
    "crossentropy",
    "deviance",
    "ece",
    "entropy",
    "err",
    "errors",
    "fid",
    "mape",
    "mase",
    "msle",
    "nll",
    "perplexity",
    "ppl",
    "regret",
    "rmsle",
    "rss",
    "smape",
    "sse",
    "wer",
}
_LOSS_ENDINGS = ("mse", "mae", "loss", "error")
_REWARD_WORDS = {"reward", "rewards", "return", "returns", "success", "win", "won"}
# Words in the names of scores that are no losses.
_GAIN_WORDS = {
    *("score", "scores", "acc", "accuracy", "precision", "recall", "specificity", "kappa"),
    *("auc", "auroc", "ap", "map", "ndcg", "mrr", "iou", "dice", "bleu", "rouge", "psnr", "ssim"),
    *_REWARD_WORDS,
    *("likelihood", "elbo", "correlation", "concordance", "f1", "r2"),
}
_WORD = re.compile(r"(?<![a-z])(?:f1|r2)|[a-z]+")
_CAMEL_CASE_JOINT = re.compile("([a-z])([A-Z])")  # the "lL" of "valLoss"
_TIMING_WORDS = {
    *("time", "times", "timer", "timing", "timings", "runtime", "walltime", "cputime"),
    *("duration", "elapsed", "eta", "latency", "clock", "wallclock", "timestamp", "timestamps"),
    *("ms", "msec", "millis", "milliseconds", "sec", "secs", "seconds", "minutes", "hours"),
    *("microseconds", "nanoseconds"),
    *("fps", "sps", "ips", "throughput", "took"),
}
_TIMING_ENDING = re.compile(r"(per[\W_]?(s|second|minute|hour)|/s|[a-z]_s)$", re.IGNORECASE)
_SPREAD_WORDS = {"std", "sd", "stdev", "stderr", "sem", "var", "variance"}
_HELD_OUT_WORDS = {"val", "valid", "validation", "dev", "eval", "evaluation"}


def lower_is_better(name: str) -> bool:
    """Whether the words in a score's name, such as `val_MSE` or `brierScore`, make it a loss.

    scikit-learn's prefix `neg_` turns a loss round.
    """
    words = words_in(name)
    if not any(map(_names_a_loss, words)):
        return False
    prefix = words[0]
    return prefix != "neg"


def names_a_score(name: str) -> bool:
    """Whether the name has a word for a score, such as `loss`, `acc` or `reward`."""
    return any(_names_a_loss(word) or word in _GAIN_WORDS for word in words_in(name))


def names_a_test_score(name: str) -> bool:
    return "test" in words_in(name)


def words_in(name: str) -> list[str]:
    """Such as `val` and `loss`, in `val_loss` or `valLoss`."""
    snake_case = _CAMEL_CASE_JOINT.sub(r"\1_\2", name).lower()
    return _WORD.findall(snake_case)


def _names_a_loss(word: str) -> bool:
    return word in _LOSS_WORDS or word.endswith(_LOSS_ENDINGS)


def names_a_timing(name: str) -> bool:
    """Whether it seems to be a duration or a speed, such as `step_ms` or `fps`, and no score."""
    has_timing_word = not _TIMING_WORDS.isdisjoint(words_in(name))
    has_timing_ending = bool(_TIMING_ENDING.search(name))
    return (has_timing_word or has_timing_ending) and not names_a_score(name)


def likely_interest(name: str) -> int:
    """How likely a run is to be judged by this number: a validation score most, a timing least."""
    if not names_a_score(name):
        return 0 if names_a_timing(name) else 1
    words = words_in(name)
    if not _SPREAD_WORDS.isdisjoint(words):
        return 1
    if not _HELD_OUT_WORDS.isdisjoint(words):
        return 5
    if names_a_test_score(name):
        return 4
    # An agent's losses say little of how well it does.
    is_reward = not _REWARD_WORDS.isdisjoint(words) and not lower_is_better(name)
    return 3 if is_reward else 2
