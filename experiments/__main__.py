"""The two ways in: `python -m experiments COMMAND`, and the installed `experiments COMMAND`."""

import sys

from experiments.terminal.spelling import spell_as_script
from experiments.terminal.starting import quit_at_once


def run_as_script() -> None:
    quit_at_once()
    spell_as_script(sys.argv[0])
    _run()


def _run() -> None:
    from experiments.commands import main  # only now, since Ctrl-C may come during the import

    main(sys.argv[1:])


if __name__ == "__main__":
    _run()
