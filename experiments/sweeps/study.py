"""A study file: every method on every table, with each seed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from experiments.config.files import COMMAND, CONFIG, SEEDS, beside, read_mapping
from experiments.config.names import refuse_unknown
from experiments.execution.trust import Trust
from experiments.sweeps.plan import MAX_TRIALS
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
    "methods": _BY_NAME,
    "config": CONFIG | NONE,
    "seeds": SEEDS | whole(1, MAX_TRIALS),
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


def read_study(path: str, trust: Trust, subjects: Subjects) -> Study:
    """The file's trials. Every config and table is checked before anything is run."""
    spec = _read_spec(path)
    tables = spec["tables"]
    methods = spec["methods"]
    seeds = _seeds_of(spec)
    if len(tables) * len(methods) * len(seeds) > MAX_TRIALS:
        raise InputError(f"{path} asks for more than {MAX_TRIALS:,} trials, the limit")
    trust.check(path, [runnable_in(method) for method in methods.values()])

    trials: dict[str, Trial] = {}  # by key
    for table in tables:
        for name, method in methods.items():
            subject = subjects.get(runnable_in(method))
            with _errors_located(f"{path}, table {table}, method {name}"):
                for trial in _trials_of_cell(spec, table, name, subject, seeds):
                    _add_new(trials, trial)
    study_id = short_digest([list(tables), list(methods), list(trials)])
    return Study(study_id, list(trials.values()))


def _read_spec(path: str) -> dict[str, Any]:
    spec = beside(path, read_mapping(path))
    with _errors_located(path):
        _check_keys(spec, _FILE_RULES, required=["tables", "methods"])
    for name, method in spec["methods"].items():
        with _errors_located(f"{path}, method {name}"):
            _check_keys(method, _METHOD_RULES, required=[])
            runnable_in(method)
    return spec


def _check_keys(values: dict[str, Any], rules: Mapping[str, Rule], required: list[str]) -> None:
    refuse_unknown("key", values, rules)
    absent_as_none = dict.fromkeys(required, None)
    check(absent_as_none | values, rules)


def _seeds_of(spec: dict[str, Any]) -> list[Any]:
    seeds = spec.get("seeds", [DEFAULT_SEED])
    if isinstance(seeds, int):
        return list(range(seeds))
    return list(dict.fromkeys(seeds))


def _trials_of_cell(
    spec: dict[str, Any], table: str, method_name: str, subject: Subject, seeds: list[Any]
) -> list[Trial]:
    method = spec["methods"][method_name]
    shared_config = spec.get("config") or {}
    table_config = spec["tables"][table]
    method_config = method.get("config") or {}
    in_both = sorted(table_config.keys() & method_config.keys())
    if in_both:
        raise InputError(f"both give {in_both[0]}")
    updates = shared_config | table_config | method_config
    if "seed" in updates:
        raise InputError("give the seeds once, as `seeds: [1, 2, 3]`")

    named_configs = method.get("named_configs", [])
    cell = {"table": table, "method": method_name}
    trials = [subject.trial(updates | {"seed": seed}, named_configs, cell) for seed in seeds]
    subject.check_table(trials[-1])
    return trials


def _add_new(trials: dict[str, Trial], trial: Trial) -> None:
    if trial.key in trials:
        twin = trials[trial.key].parameters
        raise InputError(f"it is the same as table {twin['table']}, method {twin['method']}")
    trials[trial.key] = trial


@contextmanager
def _errors_located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
