"""A user's code runs only if the command line names it, or says --trust. All refusals are here."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments.config.names import is_script, listing
from experiments.config.secrets import masked_command
from mlcore.errors import InputError

Runnable = str | Sequence[str]  # an experiment's name or a script's path; or a command's words


@dataclass(frozen=True)
class Trust:
    everything: bool = False
    named: Iterable[str] = ()  # the paths of the scripts that the command line names

    def check(self, source: str, runnables: Iterable[Runnable], to_read: str = "it") -> None:
        """Refuse, unless each runnable is an installed experiment or is trusted.

        `source` is the file or record that asks to run them. `to_read` says where the code can be
        read: the refusal advises "Read {to_read}".
        """
        if self.everything:
            return
        untrusted = [_label(each) for each in runnables if not self._allows(each)]
        if untrusted:
            distinct = list(dict.fromkeys(untrusted))
            raise InputError(
                f"{source} would run the code in {listing(distinct)}.\n"
                f"Read {to_read}; then, if you trust it, add --trust"
            )

    def _allows(self, runnable: Runnable) -> bool:
        if not isinstance(runnable, str):  # a command
            return False
        if not is_script(runnable):  # an installed experiment
            return True
        return _real_path(runnable) in {_real_path(name) for name in self.named}


def _label(runnable: Runnable) -> str:
    if isinstance(runnable, str):
        return runnable
    return f"`{shlex.join(masked_command(runnable))}`"


def _real_path(name: str) -> Path:
    return Path(name).expanduser().resolve()
