"""The two ways in: `python -m experiments COMMAND`, and the installed `experiments COMMAND`."""

import sys

from experiments.terminal.spelling import spell_as_script
from experiments.terminal.starting import make_ctrl_c_quit


def run_as_script() -> None:
    """The entry point of the installed `experiments` command."""
    make_ctrl_c_quit()
    spell_as_script(sys.argv[0])
    _run()


def _run() -> None:
    # This import is slow, so it comes only after Ctrl-C has been set to quit at once.
    from experiments.commands import main

    main(sys.argv[1:])


if __name__ == "__main__":
    _run()  # under `python -m`, the package's __init__ has already installed the Ctrl-C handler
