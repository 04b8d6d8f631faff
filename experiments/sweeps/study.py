"""A study file: every method on every table or task, with each seed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from experiments.analysis.scales import Declared
from experiments.analysis.study import METHOD, TABLE, TASK
from experiments.config.files import COMMAND, CONFIG, SEEDS, beside, read_mapping
from experiments.config.names import refuse_unknown
from experiments.execution.trust import Trust
from experiments.sweeps.plan import MAX_TRIALS
from experiments.sweeps.scale_file import read_scale
from experiments.sweeps.subjects import Subjects, runnable_in
from experiments.sweeps.trial import DEFAULT_SEED, Subject, Trial, short_digest
from mlcore.errors import InputError
from mlcore.rules import NONE, TEXT, Rule, check, list_of, whole


def _is_mapping_of_mappings(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(isinstance(item, dict) for item in value.values())


_BY_NAME = Rule("a mapping from names to mappings", _is_mapping_of_mappings)
_FILE_RULES = {
    "tables": _BY_NAME,
    "tasks": _BY_NAME,
    "methods": _BY_NAME,
    "config": CONFIG | NONE,
    "seeds": SEEDS | whole(1, MAX_TRIALS),
    "metric": TEXT,
    "scale": TEXT,
}
_METHOD_RULES = {
    "experiment": TEXT,
    "command": COMMAND,
    "config": CONFIG | NONE,
    "named_configs": list_of(TEXT, "a list of names"),
}


class Study(NamedTuple):
    id: str
    trials: list[Trial]
    metric: str | None  # the score to compare by, if not the result
    scale: Declared


def read_study(
    path: str, trust: Trust, subjects: Subjects, metric: str | None, scale: str | None
) -> Study:
    """The file's trials. Every config and table is checked before anything is run.

    The arguments `metric` and `scale`, if given, override the file's keys of those names.
    """
    spec = _read_spec(path)
    noun = _noun_of(spec)
    tables = spec[f"{noun}s"]  # the tables or the tasks; both are handled alike
    methods = spec["methods"]
    seeds = _seeds_of(spec)
    n_trials = len(tables) * len(methods) * len(seeds)
    if n_trials > MAX_TRIALS:
        raise InputError(f"{path} asks for more than {MAX_TRIALS:,} trials, the limit")
    declared_scale = read_scale(scale or spec.get("scale"), tables)
    trust.check(path, [runnable_in(method) for method in methods.values()])

    trials: dict[str, Trial] = {}  # by key
    for table in tables:
        for name, method in methods.items():
            subject = subjects.get(runnable_in(method))
            with _errors_located(f"{path}, {noun} {table}, method {name}"):
                for trial in _trials_of_cell(spec, table, name, subject, seeds):
                    _add_new(trials, trial)
    identity: list[Any] = [list(tables), list(methods), list(trials)]
    if noun == TASK:  # so that a study of tasks never shares its id with a study of tables
        identity.append(noun)
    metric = metric or spec.get("metric")
    return Study(short_digest(identity), list(trials.values()), metric, declared_scale)


def _noun_of(spec: dict[str, Any]) -> str:
    """What the study calls the things that its methods run on: "task" or "table"."""
    return TASK if "tasks" in spec else TABLE


def _read_spec(path: str) -> dict[str, Any]:
    as_written = read_mapping(path)
    spec = beside(path, as_written)  # file names are resolved against the study file's folder
    with _errors_located(path):
        _check_keys(spec, _FILE_RULES, required=["methods"])
        if ("tables" in spec) == ("tasks" in spec):
            raise InputError("give either `tables` or `tasks`")
    for name, method in spec["methods"].items():
        with _errors_located(f"{path}, method {name}"):
            _check_keys(method, _METHOD_RULES, required=[])
            runnable_in(method)  # raises unless it has exactly one of `experiment` and `command`
    return spec


def _check_keys(values: dict[str, Any], rules: Mapping[str, Rule], required: list[str]) -> None:
    refuse_unknown("key", values, rules)
    # A required key that is missing is checked as None, so that its rule reports it.
    required_values = {key: values.get(key) for key in required}
    check(required_values | values, rules)


def _seeds_of(spec: dict[str, Any]) -> list[Any]:
    seeds = spec.get("seeds", [DEFAULT_SEED])
    if isinstance(seeds, int):
        return list(range(seeds))
    return list(dict.fromkeys(seeds))


def _trials_of_cell(
    spec: dict[str, Any], table: str, method_name: str, subject: Subject, seeds: list[Any]
) -> list[Trial]:
    """The trials of one method on one table or task: a trial for each seed."""
    method = spec["methods"][method_name]
    shared_config = spec.get("config") or {}
    noun = _noun_of(spec)
    table_config = spec[f"{noun}s"][table]
    method_config = method.get("config") or {}
    in_both = sorted(table_config.keys() & method_config.keys())
    if in_both:
        raise InputError(f"the {noun} and the method both give {in_both[0]}")
    updates = shared_config | table_config | method_config
    if "seed" in updates:
        raise InputError("give the seeds once, as `seeds: [1, 2, 3]`")

    named_configs = method.get("named_configs", [])
    cell = {noun: table, METHOD: method_name}
    trials = [subject.trial(updates | {"seed": seed}, named_configs, cell) for seed in seeds]
    subject.check_table(trials[-1])  # any one will do: the trials differ only in their seed
    return trials


def _add_new(trials: dict[str, Trial], trial: Trial) -> None:
    if trial.key in trials:
        twin = trials[trial.key]
        place = ", ".join(f"{kind} {name}" for kind, name in twin.parameters.items())
        raise InputError(f"it is the same as {place}")
    trials[trial.key] = trial


@contextmanager
def _errors_located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
