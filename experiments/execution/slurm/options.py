"""Parsing the value of `--slurm` into options for sbatch."""

import re
from dataclasses import dataclass
from typing import Self

from mlcore.errors import InputError

# sbatch's options that need no value.
_FLAGS = (
    "contiguous",
    "exclusive",
    "hold",
    "nice",
    "no-kill",
    "no-requeue",
    "overcommit",
    "oversubscribe",
    "reboot",
    "requeue",
    "spread-job",
    "use-min-nodes",
)
# Reasons to refuse an option.
_OWN_ARRAY = (
    "the trials are submitted as an array of our own; --workers limits how many run at once"
)
_FOUND_BY_NAME = "the jobs are found again by their names, on this cluster and for this user"
_OWN_OUTPUT = "a trial's output goes into its record"
_OWN_ENVIRONMENT = "a trial gets this command's folder and environment"
_ENDS_ABRUPTLY = "it would end a trial abruptly; --timeout gives a trial time to save its work"
_ID_NEEDED = "sbatch must submit the jobs and print their id"
# sbatch's options that a user may not set, each with the reason.
_REFUSED = {
    "array": _OWN_ARRAY,
    "job-name": _FOUND_BY_NAME,
    "clusters": _FOUND_BY_NAME,
    "uid": _FOUND_BY_NAME,
    "gid": _FOUND_BY_NAME,
    "output": _OWN_OUTPUT,
    "error": _OWN_OUTPUT,
    "input": _OWN_OUTPUT,
    "open-mode": _OWN_OUTPUT,
    "wrap": _OWN_ENVIRONMENT,
    "chdir": _OWN_ENVIRONMENT,
    "export": _OWN_ENVIRONMENT,
    "export-file": _OWN_ENVIRONMENT,
    "get-user-env": _OWN_ENVIRONMENT,
    "signal": _ENDS_ABRUPTLY,
    "wait": _ID_NEEDED,
    "test-only": _ID_NEEDED,
    "parsable": _ID_NEEDED,
    "quiet": _ID_NEEDED,
    "help": _ID_NEEDED,
    "usage": _ID_NEEDED,
    "version": _ID_NEEDED,
}
_KEY = re.compile(r"[a-z][a-z-]+")
_TIME = re.compile(r"(?:(?P<days>\d+)-)?(?P<clock>\d+(?::\d+){0,2})")  # 30, 4:00:00 or 2-12:00
_NO_LIMIT = ("0", "-1", "INFINITE", "UNLIMITED")
_SECONDS_PER_DAY = 86_400
_HOURS_FIRST = (3600, 60, 1)  # the seconds in each part of a time
_MINUTES_FIRST = (60, 1)


@dataclass(frozen=True)
class SlurmOptions:
    values: dict[str, str | None]  # by sbatch's long names; a flag has None
    max_concurrent: int | None = None  # how many trials may run at once

    @classmethod
    def parse(cls, text: str, max_concurrent: int | None = None) -> Self:
        """The options in a text such as `partition=gpu,exclusive,nodelist=a,b`.

        A value may contain commas, as `a,b` does. So a piece between commas continues the previous
        value, unless it has an `=` or is a known option.
        """
        values: dict[str, str | None] = {}
        last_key = ""
        pieces = text.split(",") if text else []
        for piece in pieces:
            name, equals_sign, value = piece.partition("=")
            has_value = bool(equals_sign)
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
        return cls(values, max_concurrent)

    @property
    def words(self) -> list[str]:
        pairs = self.values.items()
        return [f"--{key}" if value is None else f"--{key}={value}" for key, value in pairs]

    @property
    def time(self) -> str | None:
        """The jobs' time limit, or None for the partition's default."""
        return self.values.get("time")


def seconds_in(time: str) -> float:
    """A time limit in seconds, as sbatch reads it: `90` is 90 minutes, and `1:30` is 90 seconds."""
    if time.upper() in _NO_LIMIT:
        return float("inf")
    match = _TIME.fullmatch(time)
    if not match:
        raise InputError(f"--slurm: time must be like 30, 4:00:00 or 2-12:00:00; got {time!r}")
    parts = [int(part) for part in match["clock"].split(":")]
    has_hours = match["days"] is not None or len(parts) == len(_HOURS_FIRST)
    units = _HOURS_FIRST if has_hours else _MINUTES_FIRST
    # The smaller units may be left out, as in 30 or 2-12.
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    seconds += int(match["days"] or 0) * _SECONDS_PER_DAY
    if seconds == 0:  # to sbatch, this means no limit
        return float("inf")
    return seconds


def _check_key(key: str) -> None:
    if not _KEY.fullmatch(key):
        example = "sbatch's long options without their dashes, such as partition=gpu"
        raise InputError(f"--slurm takes {example}; got {key!r}")
    for refused, why in _REFUSED.items():
        if refused.startswith(key):  # sbatch takes abbreviations
            raise InputError(f"--slurm cannot set {refused}: {why}")
