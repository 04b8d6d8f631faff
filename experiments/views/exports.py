"""What went into a bundle, and what did not."""

from typing import Any

from experiments.analysis.grouping import distinct
from experiments.checking.exporting import Doubt, Export, Remark
from experiments.config.names import counted, listing
from experiments.terminal.spelling import our_program
from experiments.views.bundle_readme import verify_command

_REMARKS = {
    Doubt.HIDDEN: "{path} is left out, since it is hidden or in a hidden folder",
    Doubt.SECRET: "{path} is left out, since it looks like a key or a secret",
    Doubt.MADE_BY_THE_RUN: "{path} is left out, since run {run} seems to have written it",
    Doubt.GONE: "{path}, which run {run} needs, was not found, so it is not in the bundle",
    Doubt.ONLY_LISTED: (
        "run {run} listed {path} but opened only some of those files, so the rest are "
        "left out. To pack the whole folder, make a new run with --input FOLDER"
    ),
    Doubt.CHANGED: "{path} has changed since run {run} read it",
    Doubt.NOT_STORED: "the store has no copy of {path}, so it is packed as it is now",
    Doubt.MADE_BY_ANOTHER_RUN: "{path} is packed as data, but it is the output of run {run}",
}
_LEFT_OUT = (Doubt.HIDDEN, Doubt.SECRET, Doubt.MADE_BY_THE_RUN, Doubt.GONE)


def export_lines(export: Export, name: str) -> list[str]:
    lines = [f"Wrote {counted(len(export.records), 'run')} to {name}."]
    paths_by_heading = {"Sources": export.sources, "Artifacts": _artifacts(export)}
    for heading, paths in paths_by_heading.items():
        if paths:
            lines.append(f"{heading}:")
            lines += [f"  {path}" for path in paths]
    lines.append("Data:" if export.data else "It holds no data.")
    lines += [f"  {path}" for path in export.data]
    lines.append(f"To check it: {verify_command(our_program(), name, export.records)}")
    return lines


def export_warnings(export: Export) -> list[str]:
    warnings = distinct(map(_about_remark, export.remarks))
    unobserved = [str(record.id) for record in export.unobserved_runs]
    if unobserved:
        warnings.append(
            f"the files that run {listing(unobserved)} read were not observed, so the bundle may "
            "lack some. For a complete bundle, repeat the run as below, and export the new run:\n"
            f"  {our_program()} rerun {unobserved[0]} -- COMMAND"
        )
    return warnings


def export_as_json(export: Export, name: str) -> dict[str, Any]:
    left_out = [remark.path for remark in export.remarks if remark.doubt in _LEFT_OUT]
    return {
        "file": name,
        "runs": [record.id for record in export.records],
        "data": export.data,
        "sources": export.sources,
        "artifacts": _artifacts(export),
        "left_out": distinct(left_out),
        "unobserved": [record.id for record in export.unobserved_runs],
    }


def _artifacts(export: Export) -> list[str]:
    return distinct(path for packing in export.packings for path in packing.artifacts)


def _about_remark(remark: Remark) -> str:
    return _REMARKS[remark.doubt].format(path=remark.path, run=remark.run_id)
