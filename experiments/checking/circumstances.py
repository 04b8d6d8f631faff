"""Telling, by its name, a value that says when, where or how fast a script ran.

It is a guess. So it is asked only of a value that differs, and the verdict names the value.
"""

import os
import re

from experiments.checking.pairs import Pair, Part
from mlcore.metrics import names_a_score, words_in

_TIMING_WORDS = {
    *("time", "times", "timer", "timing", "timings", "runtime", "walltime", "cputime"),
    *("duration", "elapsed", "eta", "latency", "clock", "wallclock", "timestamp", "timestamps"),
    *("ms", "msec", "millis", "milliseconds", "sec", "secs", "seconds", "minutes", "hours"),
    *("fps", "sps", "ips", "throughput"),
}
_TIMING_ENDING = re.compile(r"(per[\W_]?(s|second|minute|hour)|/s|[a-z]_s)$", re.IGNORECASE)
_WORDS_FOR_A_PLACE = {"dir", "logdir", "logdirs", "folder", "path", "host", "hostname", "url"}
_CLOCK_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d:\d\d")


def looks_like_a_timing(pair: Pair, columns: list[str]) -> bool:
    """`columns` are those of the run's table, whose names say nothing of the run."""
    if _may_be_a_score(pair):
        return False
    keys = [key for key in pair.place.keys if key not in columns]
    has_timing_word = bool(_TIMING_WORDS & set(words_in(" ".join(keys))))
    has_timing_ending = any(_TIMING_ENDING.search(key) for key in keys)
    are_clock_times = _are_texts(pair) and all(map(_CLOCK_TIME.search, (pair.was, pair.now)))
    return has_timing_word or has_timing_ending or are_clock_times


def looks_like_a_location(pair: Pair) -> bool:
    """Whether it may be a path, a machine or a process, which a rerun has others of."""
    if pair.place.part is Part.RESULT:
        return False
    words = set(words_in(pair.place.name))
    if not _are_texts(pair):
        return "pid" in words or "logdirs" in words
    are_paths = os.path.isabs(pair.was) and os.path.isabs(pair.now)
    return are_paths or bool(words & _WORDS_FOR_A_PLACE)


def _may_be_a_score(pair: Pair) -> bool:
    if pair.place.part is Part.RESULT:
        return True
    keys = pair.place.keys
    if pair.place.part is Part.ARTIFACT:
        keys = keys[1:]  # a file called scores.csv may have a column of times
    return names_a_score(" ".join(keys))


def _are_texts(pair: Pair) -> bool:
    return isinstance(pair.was, str) and isinstance(pair.now, str)
