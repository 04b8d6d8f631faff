"""A script runs only if the command line names it, or says --trust. All refusals come from here."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from experiments.config.names import is_script, listing
from mlcore.errors import InputError


@dataclass(frozen=True)
class Trust:
    everything: bool = False
    named: Iterable[str] = ()  # scripts' paths

    def check(self, source: str, experiments: Iterable[str], to_read: str = "it") -> None:
        """Refuse, unless each of the experiments is an installed one or a trusted script.

        `source` is the file or record that asks for them. `to_read` is where their code is.
        """
        if self.everything:
            return
        trusted = {_real_path(name) for name in self.named}
        scripts = [name for name in dict.fromkeys(experiments) if is_script(name)]
        untrusted = [script for script in scripts if _real_path(script) not in trusted]
        if untrusted:
            raise InputError(
                f"{source} would run the code in {listing(untrusted)}.\n"
                f"Read {to_read}; then, if you trust it, add --trust"
            )


def _real_path(name: str) -> Path:
    return Path(name).expanduser().resolve()
