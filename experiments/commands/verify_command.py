"""Run a bundle's runs again, in a scratch store, and check each against its record.

Exits 0 if every run is identical, or differs in the last digits only; else 1, with the cause.

examples:
  python -m experiments verify paper.zip
  python -m experiments verify paper.zip --trust --data ~/tables
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.analysis.differences import changes_between, differences_between
from experiments.checking.repeating import folder_of, job_for, script_of, stored_sources
from experiments.config.names import listing
from experiments.execution.job import Job
from experiments.execution.runner import run_jobs
from experiments.execution.workers import workers_for
from experiments.store.bundle import Bundle, open_bundle
from experiments.store.files import scratch_folder
from experiments.store.folders import FolderRecord, FolderStore
from experiments.store.script_files import absolute, input_files
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json
from mlcore.errors import InputError

PASSING = ("identical", "last digits")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "bundle", metavar="FILE", help="a zip file from `export`, or the folder that it unzips to"
    )
    parser.add_argument(
        "--trust", action="store_true", help="run the scripts that the bundle holds"
    )
    parser.add_argument(
        "--data", metavar="DIR", default=".", help="where the data is that the bundle lacks"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: Namespace) -> int:
    with open_bundle(Path(args.bundle).expanduser()) as bundle, scratch_folder() as scratch:
        by_name = {str(run_id): run_id for run_id in bundle.store.ids()}
        if not by_name or bundle.copies.keys() - by_name.keys():
            raise InputError(
                f"{args.bundle} is damaged: it lacks some of its runs, {listing(list(bundle.copies))}"
            )
        records = {run_id: bundle.store.read(run_id) for run_id in by_name.values()}
        scripts = {record.id: script_of(record) for record in records.values()}
        if any(scripts.values()) and not args.trust:
            names = listing(sorted({script.name for script in scripts.values() if script}))
            raise InputError(
                f"{args.bundle} would run the code in {names}.\nRead its _sources, then add --trust"
            )
        plain_jobs = [
            job_for(record, scripts[run_id], folder_of(record))
            for run_id, record in records.items()
        ]
        pairs = zip(records.values(), plain_jobs, strict=True)
        jobs = (
            (record.id, _with_files(job, record, bundle, Path(args.data))) for record, job in pairs
        )
        verdicts = {}
        with workers_for(plain_jobs) as workers, ProgressBar("Runs", len(records)) as report:
            for run_id, new in run_jobs(jobs, FolderStore(scratch), workers):
                verdicts[run_id] = _verdict(records[run_id], new, bundle)
                report(len(verdicts))
    in_order = [verdicts[run_id] for run_id in records]
    if args.json:
        say_json(in_order)
    else:
        for each in in_order:
            causes = [
                f"Cause: {cause}" for cause in each["causes"] if each["verdict"] != "identical"
            ]
            lines = [
                *each["differences"][:10],
                *causes,
                *(f"Not compared: {line}" for line in each["not_compared"]),
            ]
            say(
                "\n  ".join(
                    [f"Run {each['run']} ({each['experiment']}): {each['verdict']}", *lines]
                )
            )
        say(
            ", ".join(
                f"{count:,} {word}"
                for word, count in Counter(each["verdict"] for each in in_order).items()
            )
        )
    return int(any(each["verdict"] not in PASSING for each in in_order))


def _with_files(job: Job, record: FolderRecord, bundle: Bundle, data: Path) -> Job:
    copies = {}
    for name in (
        value for value in record.settings.values() if isinstance(value, str) and "." in value
    ):
        for found in input_files({"": [name, Path(name).name]}, [], data.expanduser().absolute())[
            :1
        ]:
            copies[str(absolute(name, Path(job.cwd)))] = found
    in_bundle = bundle.copies.get(str(record.id), {})
    contents = {path: found.read_bytes() for path, found in copies.items() if path not in in_bundle}
    contents |= {path: bundle.read(name) for path, name in in_bundle.items()}
    contents |= {} if record.installed_experiment else stored_sources(record)
    # Even with no files it runs in a scratch folder, not in the author's, which may exist here too.
    return replace(job, copies=contents or {str(Path(job.cwd, ".empty")): b""})


def _verdict(old: FolderRecord, new: FolderRecord, bundle: Bundle) -> dict[str, Any]:
    differences = differences_between(old, new)
    files = {
        f"{old.id}/{name}": f"record: {name}"
        for name in ("run.json", "config.json", "info.json", "metrics.json")
    }
    files = {name: what for name, what in files.items() if name in bundle.digests}
    files |= {stored: f"source file: {name}" for name, stored in old.sources}
    for path, name in bundle.copies.get(str(old.id), {}).items():
        files[name] = (
            f"{'source file' if name.startswith('_sources') else 'data'}: {Path(path).name}"
        )
    altered = [
        f"{what} was altered after the export"
        for name, what in files.items()
        if bundle.is_altered(name)
    ]
    causes = altered + changes_between(old, new)
    if differences.found and not causes and not new.failure:
        causes = [
            "none on record: it was altered before the export, the run is unseeded, or other files differ"
        ]
    verdict = "last digits" if differences.found else "identical"
    verdict = (
        "FAILED"
        if new.failure
        else "DIFFERENT"
        if differences.are_real
        else "ALTERED"
        if altered
        else verdict
    )
    found = {
        "differences": differences.found,
        "causes": causes,
        "not_compared": differences.not_compared,
    }
    return {"run": old.id, "experiment": old.name, "verdict": verdict, **found}
