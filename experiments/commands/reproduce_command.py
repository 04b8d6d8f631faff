"""Re-compute published numbers with recorded runs, and say which hold.

Exits 1 if a claim that is expected to hold does not.

examples:
  python -m experiments reproduce
  python -m experiments reproduce --claims my_paper.yaml --json
"""

from argparse import ArgumentParser, Namespace

from experiments.analysis.grouping import distinct
from experiments.checking.claim_verdicts import ClaimFinding, judge_claim, with_likely_cause
from experiments.checking.claims import SHIPPED_CLAIMS, Claim, read_claims
from experiments.commands.arguments import (
    COPY_TO_MONGO,
    add_json,
    add_store,
    add_trust,
    mirroring,
)
from experiments.config.names import refuse_unknown
from experiments.execution.runner import run_jobs
from experiments.execution.trust import Trust
from experiments.execution.workers import workers_for
from experiments.store.folders import FolderStore
from experiments.store.records import Record
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json
from experiments.views.claims import claim_as_json, claims_paragraphs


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
    add_json(parser)


def run(args: Namespace) -> int:
    claims = read_claims(args.claims, Trust(args.trust, args.script))
    if args.experiment:
        known = distinct(claim.experiment for claim in claims)
        refuse_unknown("experiment", [args.experiment], known)
        claims = [claim for claim in claims if claim.experiment == args.experiment]
    store = FolderStore(args.file_storage)
    records = _run_all(claims, store, args)
    verdicts = []
    for claim in claims:
        verdict = judge_claim(claim, [records[key] for key in claim.jobs])
        verdicts.append(with_likely_cause(verdict, store))

    if args.json:
        say_json([claim_as_json(verdict) for verdict in verdicts])
    else:
        say("\n\n".join(claims_paragraphs(verdicts)))
    has_failed = any(verdict.finding is ClaimFinding.FAILED for verdict in verdicts)
    return 1 if has_failed else 0


def _run_all(claims: list[Claim], store: FolderStore, args: Namespace) -> dict[str, Record]:
    """Each job's record, by its key. A run that several claims share is made once."""
    jobs = {key: job for claim in claims for key, job in claim.jobs.items()}
    records: dict[str, Record] = {}
    with (
        mirroring(args, store) as copy_to_mongo,
        workers_for(jobs.values()) as workers,
        ProgressBar("Runs", len(jobs)) as show_progress,
    ):
        for key, record in run_jobs(jobs.items(), store, workers):
            records[key] = record
            copy_to_mongo(record.id)
            show_progress(len(records))
    return records
