"""Guessing from a metric's name what it is: a loss, another score, or a timing."""

import re

# A score is a loss if a word of its name is one of these, or ends with one of _LOSS_ENDINGS.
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
# Words in the names of scores for which higher is better.
_GAIN_WORDS = {
    *("score", "scores", "acc", "accuracy", "precision", "recall", "specificity", "kappa"),
    *("auc", "auroc", "ap", "map", "ndcg", "mrr", "iou", "dice", "bleu", "rouge", "psnr", "ssim"),
    *_REWARD_WORDS,
    *("likelihood", "elbo", "correlation", "concordance", "f1", "r2"),
}
# A word is a run of letters. "f1" and "r2" are words too, unless they follow a letter.
# For example, the words of "top5_f1" are "top" and "f1".
_WORD = re.compile(r"(?<![a-z])(?:f1|r2)|[a-z]+")
_CAMEL_CASE_JOINT = re.compile("([a-z])([A-Z])")  # the "lL" of "valLoss"
_TIMING_WORDS = {
    *("time", "times", "timer", "timing", "timings", "runtime", "walltime", "cputime"),
    *("duration", "elapsed", "eta", "latency", "clock", "wallclock", "timestamp", "timestamps"),
    *("ms", "msec", "millis", "milliseconds", "sec", "secs", "seconds", "minutes", "hours"),
    *("microseconds", "nanoseconds"),
    *("fps", "sps", "ips", "throughput", "took"),
}
# It matches the ends of "steps_per_second", "tokens/s" and "wait_s".
_TIMING_ENDING = re.compile(r"(per[\W_]?(s|second|minute|hour)|/s|[a-z]_s)$", re.IGNORECASE)
_SPREAD_WORDS = {"std", "sd", "stdev", "stderr", "sem", "var", "variance"}
_VALIDATION_WORDS = {"val", "valid", "validation", "dev", "eval", "evaluation"}


def lower_is_better(name: str) -> bool:
    """Whether the words in a score's name, such as `val_MSE` or `brierScore`, make it a loss.

    A name with scikit-learn's prefix `neg_` is a negated loss, for which higher is better.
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
    """The name's words in lower case, such as ["val", "loss"] for `val_loss` or `valLoss`."""
    snake_case = _CAMEL_CASE_JOINT.sub(r"\1_\2", name).lower()
    return _WORD.findall(snake_case)


def _names_a_loss(word: str) -> bool:
    return word in _LOSS_WORDS or word.endswith(_LOSS_ENDINGS)


def _has_word(name: str, wanted: set[str]) -> bool:
    return any(word in wanted for word in words_in(name))


def names_a_timing(name: str) -> bool:
    """Whether the name suggests a duration or a speed (`step_ms`, `fps`) and not a score."""
    has_timing_word = _has_word(name, _TIMING_WORDS)
    has_timing_ending = bool(_TIMING_ENDING.search(name))
    return (has_timing_word or has_timing_ending) and not names_a_score(name)


def likely_interest(name: str) -> int:
    """How likely a run is to be judged by the metric of this name, from 0 to 5.

    5  a validation score
    4  a test score
    3  a reward
    2  any other score
    1  a score's spread, or a metric of no known kind
    0  a timing
    """
    if not names_a_score(name):
        return 0 if names_a_timing(name) else 1
    if _has_word(name, _SPREAD_WORDS):
        return 1
    if _has_word(name, _VALIDATION_WORDS):
        return 5
    if names_a_test_score(name):
        return 4
    # In reinforcement learning, rewards say more than losses about how well a run does.
    is_reward = _has_word(name, _REWARD_WORDS) and not lower_is_better(name)
    return 3 if is_reward else 2
