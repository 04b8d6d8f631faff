"""What `--slurm` asks of sbatch."""

import re
from dataclasses import dataclass
from typing import Self

from mlcore.errors import InputError

# sbatch's options that need no value. Any other word without `=` goes on with the value before it.
_FLAGS = (
    *("contiguous", "exclusive", "hold", "nice", "no-kill", "no-requeue", "overcommit"),
    *("oversubscribe", "reboot", "requeue", "spread-job", "use-min-nodes"),
)
_WHY_REFUSED = {
    "the trials are submitted as an array of our own; --workers limits how many run at once": (
        "array",
    ),
    "the jobs are found again by their names, on this cluster and for this user": (
        *("job-name", "clusters", "uid", "gid"),
    ),
    "a trial's output goes into its record": ("output", "error", "input", "open-mode"),
    "a trial gets this command's folder and environment": (
        *("wrap", "chdir", "export", "export-file", "get-user-env"),
    ),
    "it would end a trial unawares; --timeout gives a trial time to save its work": ("signal",),
    "sbatch must submit the jobs and print their id": (
        *("wait", "test-only", "parsable", "quiet", "help", "usage", "version"),
    ),
}
_REFUSED = {key: why for why, keys in _WHY_REFUSED.items() for key in keys}
_KEY = re.compile(r"[a-z][a-z-]+")
_TIME = re.compile(r"(?:(?P<days>\d+)-)?(?P<clock>\d+(?::\d+){0,2})")
_NO_LIMIT = ("0", "-1", "INFINITE", "UNLIMITED")
_SECONDS_PER_DAY = 86_400
_HOURS_FIRST = (3600, 60, 1)  # the seconds in each part of a time
_MINUTES_FIRST = (60, 1)


@dataclass(frozen=True)
class SlurmOptions:
    values: dict[str, str | None]  # by sbatch's long names; a flag has None
    most_running: int | None = None

    @classmethod
    def parse(cls, text: str, most_running: int | None = None) -> Self:
        values: dict[str, str | None] = {}
        last_key = ""
        for piece in text.split(",") if text else []:
            name, has_value, value = piece.partition("=")
            key = name.strip()
            if has_value or key in _FLAGS or key in _REFUSED:
                _check_key(key)
                values[key] = value if has_value else None
                last_key = key
            elif values.get(last_key) is not None:
                values[last_key] = f"{values[last_key]},{piece}"
            else:
                raise InputError(f"--slurm needs KEY=VALUE, such as partition=gpu; got {piece!r}")
        time = values.get("time")
        if time is not None:
            seconds_in(time)  # only to refuse a malformed time
        return cls(values, most_running)

    @property
    def words(self) -> list[str]:
        pairs = self.values.items()
        return [f"--{key}" if value is None else f"--{key}={value}" for key, value in pairs]

    @property
    def time(self) -> str | None:
        """The jobs' time limit. Without it, they get the partition's."""
        return self.values.get("time")


def seconds_in(time: str) -> float:
    """The length of a time limit, as sbatch reads it: 90 is minutes, and so is the 1 of 1:30."""
    if time.upper() in _NO_LIMIT:
        return float("inf")
    match = _TIME.fullmatch(time)
    if not match:
        raise InputError(f"--slurm: time must be like 30, 4:00:00 or 2-12:00:00; got {time!r}")
    parts = [int(part) for part in match["clock"].split(":")]
    has_hours = match["days"] or len(parts) == len(_HOURS_FIRST)
    units = _HOURS_FIRST if has_hours else _MINUTES_FIRST
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    seconds += int(match["days"] or 0) * _SECONDS_PER_DAY
    return seconds or float("inf")  # a time of zero means no limit


def _check_key(key: str) -> None:
    if not _KEY.fullmatch(key):
        example = "sbatch's long options without their dashes, such as partition=gpu"
        raise InputError(f"--slurm takes {example}; got {key!r}")
    for refused, why in _REFUSED.items():
        if refused.startswith(key):  # sbatch takes abbreviations
            raise InputError(f"--slurm cannot set {refused}: {why}")
