"""A script runs only if the command line names it, or says --trust."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from experiments.config.names import is_script, listing
from mlcore.errors import InputError


@dataclass(frozen=True)
class Trust:
    everything: bool = False
    named: Iterable[str] = ()

    def check(self, source: str, experiments: Iterable[str]) -> None:
        """`source` is the file or record that asks for these."""
        named = {Path(name).expanduser().resolve() for name in self.named}
        scripts = [name for name in dict.fromkeys(experiments) if is_script(name)]
        if not self.everything and (
            others := [n for n in scripts if Path(n).expanduser().resolve() not in named]
        ):
            raise InputError(
                f"{source} would run the code in {listing(others)}.\nRead it; then, if you trust it, add --trust"
            )
