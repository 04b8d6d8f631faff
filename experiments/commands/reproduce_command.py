"""Re-compute published numbers with recorded runs, and say which hold.

Exits 1 if a claim that is expected to hold does not.

examples:
  python -m experiments reproduce
  python -m experiments reproduce --claims my_paper.yaml --json
"""

from argparse import ArgumentParser, Namespace

from experiments.analysis.grouping import distinct
from experiments.checking.claim_verdicts import ClaimFinding, judge_claim, with_likely_cause
from experiments.checking.claims import SHIPPED_CLAIMS
from experiments.commands.arguments import (
    COPY_TO_MONGO,
    add_inputs,
    add_json,
    add_store,
    add_trust,
    mirroring,
)
from experiments.commands.written_files import settle_files
from experiments.config.names import refuse_unknown
from experiments.execution.runner import run_jobs
from experiments.execution.trust import Trust
from experiments.execution.workers import workers_for
from experiments.store.folders import FolderStore
from experiments.store.records import REPRODUCE_COMMENT, Record
from experiments.sweeps.claim_trials import read_claim_trials
from experiments.sweeps.subjects import Subjects
from experiments.sweeps.trial import Trial
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import say, say_json, warn
from experiments.views.claims import claim_as_json, claims_paragraphs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "experiment", nargs="?", metavar="EXPERIMENT", help="only this experiment's claims"
    )
    parser.add_argument(
        "--claims",
        metavar="FILE",
        default=SHIPPED_CLAIMS,
        help="a file of your own claims (default: the claims that come with the project)",
    )
    add_inputs(parser)
    add_trust(parser)
    add_store(parser, COPY_TO_MONGO)
    add_json(parser)


def run(args: Namespace) -> int:
    store = FolderStore(args.file_storage)
    with Subjects(args.input) as subjects:
        trust = Trust(args.trust, args.script)
        claims_with_trials = read_claim_trials(args.claims, trust, subjects)
        if args.experiment:
            known = distinct(claim.subject for claim, _ in claims_with_trials)
            refuse_unknown("experiment", [args.experiment], known)
            claims_with_trials = [
                (claim, trials)
                for claim, trials in claims_with_trials
                if claim.subject == args.experiment
            ]
        all_trials = [trial for _, trials in claims_with_trials for trial in trials]
        records = _run_all(all_trials, store, args)
    run_ids = [record.id for record in records.values()]
    for note in settle_files(store, run_ids, since=subjects.started):
        warn(note)
    verdicts = []
    for claim, trials in claims_with_trials:
        claim_records = [records[trial.key] for trial in trials]
        verdict = judge_claim(claim, claim_records)
        verdicts.append(with_likely_cause(verdict, store))

    if args.json:
        say_json([claim_as_json(verdict) for verdict in verdicts])
    else:
        say("\n\n".join(claims_paragraphs(verdicts)))
    has_failed = any(verdict.finding is ClaimFinding.FAILED for verdict in verdicts)
    return 1 if has_failed else 0


def _run_all(trials: list[Trial], store: FolderStore, args: Namespace) -> dict[str, Record]:
    """Each trial's record, by its key. A run that several claims share is made once."""
    jobs = {trial.key: trial.job(meta={"comment": REPRODUCE_COMMENT}) for trial in trials}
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
