"""Reading an experiment's command line, and running it."""

import gc
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docopt import DocoptExit, docopt

from experiments.config.names import refuse_unknown
from experiments.config.values import parse_assignments, split_assignments
from experiments.terminal.spelling import experiment_program
from experiments.terminal.streams import say
from experiments.tracking.provenance import is_installed
from experiments.tracking.run import Run
from mlcore.errors import InputError


def run_command_line(ex: Any, argv: str | Sequence[str] | None) -> Run | None:
    """The run that the command line asks for, once it has ended. None if it asks for help."""
    usage, internal_usage = _usages(ex)
    options = _parse(_arguments(argv), internal_usage)
    command = options["COMMAND"] or ex.default_command or ""
    if "=" in command:
        raise InputError(f"put `with` before config keys: with {command}")
    refuse_unknown("command", [command], dict(ex.gather_commands()))
    if ex._handle_help(options, usage):
        return None

    assignments, named_configs = split_assignments(options["UPDATE"])
    updates = parse_assignments(assignments, ex.rules)
    run = ex._create_run(command, updates, named_configs, options=options)
    try:
        run()
    except Exception:
        if run.pdb:
            import pdb

            pdb.post_mortem()
        raise
    finally:
        gc.freeze()  # so that the process can end without garbage-collecting the run's objects
    if run.folder:
        say(f"\nRun {run._id} is saved in {run.folder} (seed {run.config['seed']})")
    return run


def _usages(ex: Any) -> tuple[str, str]:
    """The usage text to show, and the one for docopt. The latter names the program `dummy`."""
    _, usage, internal_usage = ex.get_usage()
    main_file = Path(ex.mainfile.filename).resolve() if ex.mainfile else None
    if main_file and is_installed(main_file):
        # Sacred names the program by a file's path, which is not what the user types.
        program = experiment_program(main_file.stem)
        usage = internal_usage.replace("\n  dummy ", f"\n  {program} ")
    return usage, internal_usage


def _arguments(argv: str | Sequence[str] | None) -> list[str]:
    """The words after the program's name: those of `argv`, or else of this process."""
    words: Sequence[str]
    if isinstance(argv, str):
        words = shlex.split(argv)
    elif argv:
        words = argv
    else:
        words = sys.argv
    return [str(word) for word in words[1:]]


def _parse(arguments: list[str], usage: str) -> dict[str, Any]:
    """Sacred's options by flag, plus the keys COMMAND and UPDATE (the words after `with`)."""
    try:
        return docopt(usage, arguments, default_help=False)
    except DocoptExit:
        raise InputError(
            f"cannot make sense of: {' '.join(arguments)}\n"
            "Write [COMMAND] [with KEY=VALUE ...] [options]; see --help"
        ) from None
