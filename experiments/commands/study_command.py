"""Compare methods over many tables or tasks, and print a table for a paper, with ranks and tests.

A FILE describes the trials to run. Trials already in the store are not run again, so another
--format or --metric takes no time. With --by and --across, the table is made from runs that exist,
and nothing is run. If the tasks' scores share a scale, the output also has their mean, their
interquartile mean (IQM) and the probability of improvement.

examples:
  python -m experiments study configs/breiman2001/study.yaml --trust
  python -m experiments study study.yaml --format latex --diagram ranks.png > table.tex
  python -m experiments study --by algo --across env.name 'lr<0.1' --metric return:last10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from experiments.analysis.across_tables import MethodTests
from experiments.analysis.study import StudyResults, study_results
from experiments.analysis.study_runs import Arrangement, arranged
from experiments.commands.arguments import (
    add_by,
    add_inputs,
    add_json,
    add_metric,
    add_store,
    add_sweep_filter,
    add_trust,
    add_workers,
    store_to_read,
)
from experiments.commands.driving import driving, settle_trial_files
from experiments.config.names import counted
from experiments.execution.trust import Trust
from experiments.store.fields import SweepTrial
from experiments.store.files import write_atomically
from experiments.store.records import Record
from experiments.store.score import Score
from experiments.store.selection import select_runs
from experiments.sweeps.scale_file import read_scale
from experiments.sweeps.study import read_study
from experiments.sweeps.subjects import Subjects
from experiments.terminal.streams import say, say_json, tell, warn, write_data
from experiments.views.accounts import account_as_json, account_line, failure_lines
from experiments.views.study_findings import study_as_json, study_lines
from experiments.views.study_runs import arrangement_as_json, arrangement_lines, values_label
from experiments.views.study_table import FORMATS, beside_csv
from mlcore.errors import InputError

_MONGO_HELP = "with a FILE, also copy the runs there; with --by, read them from there"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="FILE | FILTER",
        help="a YAML or JSON file that gives the tables (or tasks), methods, config and seeds; "
        "with --by, any ids and filters to choose the runs",
    )
    add_by(parser)
    parser.add_argument(
        "--across",
        type=lambda text: text.split(","),
        metavar="KEY[,KEY]",
        help="with --by: the config keys whose values say which task a run belongs to",
    )
    add_sweep_filter(parser)
    add_metric(parser)
    parser.add_argument(
        "--scale",
        metavar="same|different|FILE.csv",
        help="whether the tasks' scores share a scale; or a file that normalises them, "
        "in which each row has a task, the score that counts as 0, and the score that counts as 1",
    )
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument(
        "--diagram", metavar="FILE.png", type=Path, help="draw the critical-difference diagram"
    )
    add_inputs(parser)
    add_workers(parser)
    add_trust(parser)
    add_store(parser, _MONGO_HELP)
    add_json(parser)


def run(args: Namespace) -> int:
    if args.diagram:
        _check_diagram_path(args.diagram)
    if args.by or args.across:
        _study_stored_runs(args)
        return 0
    return _study_file(args)


def _study_file(args: Namespace) -> int:
    if len(args.words) != 1 or args.sweep:
        raise InputError("give one study FILE; or --by KEY and --across KEY, with any filters")
    (path,) = args.words
    with Subjects(args.input) as subjects:
        study = read_study(path, Trust(args.trust, args.script), subjects, args.metric, args.scale)
        # The driver fills in `trial` for each run.
        sweep = SweepTrial(
            study.id, trial="", keys=[], metric=study.metric, is_study=True, scale=study.scale
        )
        with driving(args, subjects, sweep, len(study.trials)) as driver:
            outcomes = driver.run(study.trials)
    for note in settle_trial_files(driver, subjects):
        warn(note)
    results = study_results(outcomes, driver.store.read, study.scale)
    account = driver.account
    findings = study_lines(results)

    if args.json:
        study_and_account = {"study": study.id, **account_as_json(account)}
        say_json(study_and_account | study_as_json(results, findings))
    else:
        heading = f"Study {study.id}: {account_line(account)}"
        _print_table([heading, *failure_lines(account)], results, findings, args.format)
    if args.diagram:
        _draw_diagram(results.tests, args.diagram)
    if account.failed or account.interrupted:
        return 1
    return 0


def _study_stored_runs(args: Namespace) -> None:
    _check_options_for_stored_runs(args)
    store = store_to_read(args)
    selection = select_runs(store, args.words, args.sweep)
    # Runs that `reproduce` made are set aside. Such a run counts only if the user gave its id.
    records = [run for run in selection.runs if not run.is_from_reproduce or run in selection.named]
    if not records:
        raise InputError(f"there are no such runs in {store}")
    arrangement = _arrange(records, args)
    scale = read_scale(args.scale, arrangement.tables)
    results = study_results(arrangement.outcomes, store.read, scale)
    findings = study_lines(results) + arrangement_lines(arrangement)

    if args.json:
        say_json(arrangement_as_json(arrangement) | study_as_json(results, findings))
    else:
        heading = f"Study of {counted(len(arrangement.outcomes), 'run')}"
        _print_table([heading], results, findings, args.format)
    if args.diagram:
        _draw_diagram(results.tests, args.diagram)


def _check_options_for_stored_runs(args: Namespace) -> None:
    if not args.by or not args.across:
        raise InputError("--by and --across go together, as in: study --by algo --across task")
    in_both = [key for key in args.by if key in args.across]
    if in_both:
        raise InputError(f"--by and --across both name {in_both[0]}")
    if args.retry_failed:
        raise InputError("--retry-failed needs a study FILE; with --by, nothing is run")


def _arrange(records: list[Record], args: Namespace) -> Arrangement:
    score = Score.parse(args.metric) if args.metric else None
    arrangement = arranged(records, args.by, args.across, score, values_label)
    if not arrangement.outcomes:
        keys = ", ".join(args.by + args.across)
        raise InputError(f"no completed run has both a score and the keys {keys}")
    return arrangement


def _print_table(
    heading: list[str], results: StudyResults, findings: list[str], format_name: str
) -> None:
    """Print the table of results, with the lines of findings.

    The heading goes to standard error, so that the table alone can be redirected to a file.
    """
    blank_line = ""
    tell("\n".join([*heading, blank_line]))
    text = FORMATS[format_name](results, findings)
    if format_name == "csv":  # the only format that has no place for the findings
        write_data(text)
        tell(beside_csv(results, findings))
    else:
        say(text)


def _check_diagram_path(path: Path) -> None:
    if path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise InputError(f"--diagram must name a .png file in a folder that exists; got {path}")


def _draw_diagram(tests: MethodTests, path: Path) -> None:
    if tests.critical_difference is None:
        warn(f"no diagram: it takes two methods with results on two {tests.noun}s")
        return
    from experiments.views.figures import critical_difference  # matplotlib is slow to import

    write_atomically(path, critical_difference(tests))
