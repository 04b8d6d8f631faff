"""A module for each command, with `add_arguments(parser)` and `run(args)`.

Only the called command's module is imported. That module's docstring is the command's help.
"""

import argparse
import importlib
import sys
from typing import NoReturn

from experiments.config.names import experiment_names, refuse_unknown
from experiments.terminal.spelling import AS_MODULE, experiment_program, our_program
from experiments.terminal.statuses import exit_statuses
from experiments.terminal.streams import say
from experiments.views.text import table
from mlcore.errors import InputError

COMMANDS = {
    "list": "list recorded runs",
    "show": "show one run",
    "compare": "compare runs, and test whether the difference is real",
    "report": "write runs into one HTML file",
    "run": "make one recorded run of your own Sacred program",
    "rerun": "run a stored config again and check it against its record",
    "reproduce": "check published numbers",
    "sweep": "run a grid, random or adaptive search",
    "study": "compare methods over many tables or tasks",
    "export": "write runs, sources and data into one zip file",
    "verify": "run such a file's runs again and check them",
    "tag": "give runs a tag",
    "delete": "delete runs",
    "predict": "apply a run's model to a table",
    "push": "copy run folders into MongoDB",
    "board": "open the runs in Omniboard",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def main(words: list[str]) -> None:
    if words and words[0] in experiment_names():
        _run_experiment(words)
        return
    with exit_statuses():
        if not words or words[0] in ("-h", "--help", "help"):
            _print_help()
            return
        name, *arguments = words
        status = _run_command(name, arguments)
    sys.exit(status)


def _run_experiment(words: list[str]) -> None:
    """Run the experiment that the first word names. It handles its own errors and signals."""
    # Imported here, so that the other commands do not wait for Sacred's import.
    from experiments.tracking.catalog import load_experiment

    load_experiment(words[0]).run_commandline(words)


def _run_command(name: str, arguments: list[str]) -> int | None:
    refuse_unknown("command", [name], [*COMMANDS, *experiment_names()])
    command = importlib.import_module(f"{__name__}.{name}_command")
    description = command.__doc__ or ""
    parser = _Parser(
        prog=f"{our_program()} {name}",
        description=description.replace(AS_MODULE, our_program()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return command.run(_parse(parser, arguments))


def _parse(parser: _Parser, arguments: list[str]) -> argparse.Namespace:
    """The parsed arguments.

    Some commands start a program of the user's. Its command line is the words after `--`, which
    become `args.command`.
    """
    has_user_command = parser.get_default("takes_command") and "--" in arguments
    if not has_user_command:
        return parser.parse_intermixed_args(arguments)
    position = arguments.index("--")
    args = parser.parse_intermixed_args(arguments[:position])
    args.command = arguments[position + 1 :]
    return args


def _print_help() -> None:
    say(f"usage: {our_program()} COMMAND [--help]\n")
    say(table(COMMANDS.items(), indent="  "))
    say(f"\nTo run an experiment: {experiment_program('NAME')} [print_config] [with KEY=VALUE ...]")
    say(f"Experiments: {', '.join(experiment_names())}")
    say(f"Example: {experiment_program('hr_forest')} with n_trees=20 seed=42")
