"""Re-compute published numbers with recorded runs, and say which hold.

Exits 1 if a claim that is expected to hold does not.

examples:
  python -m experiments reproduce
  python -m experiments reproduce --claims my_paper.yaml --json
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace

from experiments.analysis.differences import changes_between, differences_between
from experiments.analysis.summaries import grouped
from experiments.checking.claims import SHIPPED_CLAIMS, read_claims
from experiments.checking.verdicts import FAILED, Verdict, judge
from experiments.commands.arguments import COPY_TO_MONGO, add_store, add_trust, mirroring
from experiments.config.names import refuse_unknown
from experiments.execution.runner import run_jobs
from experiments.execution.trust import Trust
from experiments.execution.workers import workers_for
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json
from experiments.views.text import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "experiment", nargs="?", metavar="EXPERIMENT", help="only this experiment's claims"
    )
    parser.add_argument(
        "--claims",
        metavar="FILE",
        default=SHIPPED_CLAIMS,
        help="your own, instead of the articles'",
    )
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)


def run(args: Namespace) -> int:
    claims = read_claims(args.claims, Trust(args.trust, args.script))
    if args.experiment:
        refuse_unknown(
            "experiment", [args.experiment], dict.fromkeys(claim.experiment for claim in claims)
        )
        claims = [claim for claim in claims if claim.experiment == args.experiment]
    jobs = {key: job for claim in claims for key, job in claim.jobs.items()}
    store = FolderStore(args.file_storage)
    records: dict[str, Record] = {}
    with (
        mirroring(args, store) as copy,
        workers_for(jobs.values()) as workers,
        ProgressBar("Runs", len(jobs)) as bar,
    ):
        for key, records[key] in run_jobs(jobs.items(), store, workers):
            copy(records[key].id)
            bar(len(records))
    verdicts = [
        _explained(judge(claim, [records[key] for key in claim.jobs]), store) for claim in claims
    ]
    if args.json:
        say_json([verdict.as_data() for verdict in verdicts])
    else:
        _print(verdicts)
    return int(any(verdict.verdict == FAILED for verdict in verdicts))


def _explained(verdict: Verdict, store: FolderStore) -> Verdict:
    """A failed claim, with what has changed since the store's last run of the same config that gave another result."""
    if verdict.verdict != FAILED:
        return verdict
    new = store.read(verdict.runs[0])
    for record in reversed(store.read_all()[0]):
        if (record.name, record.config) == (new.name, new.config) and not record.failure:
            old = store.read(record.id)
            if differences_between(old, new).found and (changes := changes_between(old, new)):
                return replace(
                    verdict,
                    reason=f"{verdict.reason}\n    Changed since run {old.id}: {'; '.join(changes)}",
                )
    return verdict


def _print(verdicts: list[Verdict]) -> None:
    for source, group in grouped(verdicts, lambda verdict: verdict.claim.source).items():
        rows = [["claim", "published", "ours", "tolerance", "run", "verdict"]]
        for verdict in group:
            runs = str(min(verdict.runs)) + (
                f"-{max(verdict.runs)}" if len(verdict.runs) > 1 else ""
            )
            tolerance = (
                f"{verdict.claim.tolerance:g}{' s.d.' * (verdict.claim.expect == 'statistical')}"
            )
            (published, ours), *more = verdict.side_by_side()
            rows.append([verdict.claim.claim, published, ours, tolerance, runs, verdict.verdict])
            rows += [["", *pair, "", "", ""] for pair in more]
        say(f"{source}\n{table(rows, '  ')}\n")
        for verdict in group:
            if verdict.verdict in ("differs", FAILED):
                say(f"  {verdict.claim.claim}: {verdict.reason}\n")
    say(
        ", ".join(
            f"{count} {word}"
            for word, count in Counter(verdict.verdict for verdict in verdicts).items()
        )
    )
