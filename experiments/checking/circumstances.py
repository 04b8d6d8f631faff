"""Recognising the values that only say when, where or how fast a script ran.

This is a guess, based mostly on a value's name. So it is made only where a rerun's value differs
from the recorded value, and the verdict lists each value that was ignored because of it.
"""

import os
import re

from experiments.checking.gaps import points_of
from experiments.checking.pairs import Pair, Part
from mlcore.score_names import names_a_score, names_a_timing, words_in

# scikit-learn's timings, such as score_time. Their names would otherwise be taken for scores.
_TIMING_OF_SKLEARN = re.compile(r"(mean_|std_)?(fit|score)_time")
_LOCATION_WORDS_FOR_TEXT = {"dir", "logdir", "logdirs", "folder", "path", "host", "hostname", "url"}
_LOCATION_WORDS_FOR_NON_TEXT = {"pid", "logdirs"}
_CLOCK_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d:\d\d:\d\d")  # 2026-01-31 or 9:30:00


def looks_like_a_timing(pair: Pair, columns: list[str]) -> bool:
    """Whether the value is named like a timing, or its texts are dates or times of day.

    A key such as `time` does not suggest a timing if it is the name of one of the data's `columns`.
    """
    if pair.place.part is Part.RESULT:
        return False
    keys = [key for key in pair.place.keys if key not in columns]
    if any(_TIMING_OF_SKLEARN.fullmatch(key) for key in keys):
        return True
    if _is_named_like_a_score(pair):
        return False
    texts = _texts_in(pair)
    are_clock_times = bool(texts) and all(_CLOCK_TIME.search(text) for text in texts)
    return any(names_a_timing(key) for key in keys) or are_clock_times


def looks_like_a_location(pair: Pair) -> bool:
    """Whether the value may name a path, a machine or a process. These change in a rerun."""
    if pair.place.part is Part.RESULT:
        return False
    words = set(words_in(pair.place.name))
    texts = _texts_in(pair)
    if not texts:
        return bool(words & _LOCATION_WORDS_FOR_NON_TEXT)
    are_paths = all(map(os.path.isabs, texts))
    return are_paths or bool(words & _LOCATION_WORDS_FOR_TEXT)


def _is_named_like_a_score(pair: Pair) -> bool:
    keys = pair.place.keys
    if pair.place.part is Part.ARTIFACT:
        keys = keys[1:]  # without the file's name, since scores.csv may have a column of times
    return names_a_score(" ".join(keys))


def _texts_in(pair: Pair) -> list[str]:
    """All the pair's old and new values if every value is a text, and else an empty list."""
    values = [*points_of(pair.was).values(), *points_of(pair.now).values()]
    are_texts = all(isinstance(value, str) for value in values)
    return values if are_texts else []
