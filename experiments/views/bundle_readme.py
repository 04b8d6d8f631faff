"""The page that tells a reviewer what to do with a bundle."""

from collections.abc import Sequence

from experiments.analysis.grouping import distinct
from experiments.config.names import counted
from experiments.store.records import Record
from experiments.terminal.spelling import AS_MODULE

_PAGE = """# Runs to check

This bundle holds {runs} of {names}, with the {contents}.

With Python {python}, in a new virtual environment, unzip it and type:

    pip install -r requirements.txt
    pip install PATH_OR_GIT_URL_OF_mlcore-experiments
    {verify}

`verify` repeats each run, compares the outcome with its record, and checks every file's digest.
You can also give `verify` the zip file itself.
{warning}
The unzipped folder is an ordinary run store: `python -m experiments list --all -F .` lists its
runs, and `python -m experiments report -F .` draws them.
"""
_WARNING = """
`--trust` runs the scripts in `_sources`, which can do anything that you can. Read them first.
"""


def bundle_readme(records: Sequence[Record], has_data: bool) -> str:
    names = distinct(record.name for record in records)
    contents = "sources and data" if has_data else "sources"
    warning = _WARNING if _has_scripts(records) else ""
    return _PAGE.format(
        runs=counted(len(records), "recorded run"),
        names=", ".join(names),
        contents=contents,
        python=records[0].host.get("python_version", "3"),
        verify=verify_command(AS_MODULE, ".", records),
        warning=warning,
    )


def verify_command(program: str, bundle: str, records: Sequence[Record]) -> str:
    command = f"{program} verify {bundle}"
    return f"{command} --trust" if _has_scripts(records) else command


def _has_scripts(records: Sequence[Record]) -> bool:
    """Whether any run came from a user's script, rather than from an installed experiment."""
    return not all(record.installed_experiment for record in records)
