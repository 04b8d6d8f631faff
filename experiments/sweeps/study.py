"""A study file: every method on every table, with each seed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from experiments.config.files import CONFIG, SEEDS, beside, read_mapping
from experiments.config.names import refuse_unknown
from experiments.execution.trust import Trust
from experiments.sweeps.plan import DEFAULT_SEED, MAX_TRIALS
from experiments.sweeps.trial import Subject, Trial, digest
from mlcore.errors import InputError
from mlcore.rules import NONE, TEXT, Rule, check, list_of, whole

_NAMED = Rule(
    "a mapping from names to mappings",
    lambda v: isinstance(v, dict) and {*map(type, v.values())} == {dict},
)
_FILE_RULES = {
    "tables": _NAMED,
    "methods": _NAMED,
    "config": CONFIG | NONE,
    "seeds": SEEDS | whole(1, MAX_TRIALS),
}
_METHOD_RULES = {
    "experiment": TEXT,
    "config": CONFIG | NONE,
    "named_configs": list_of(TEXT, "a list of names"),
}


class Study(NamedTuple):
    id: str
    trials: list[Trial]


def read_study(path: str, trust: Trust) -> Study:
    """Every config and table is checked before anything is run."""
    spec = _checked(
        path, {"tables": None, "methods": None} | beside(path, read_mapping(path)), _FILE_RULES
    )
    tables, methods, seeds = spec["tables"], spec["methods"], spec.get("seeds", [DEFAULT_SEED])
    seeds = list(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))
    if len(tables) * len(methods) * len(seeds) > MAX_TRIALS:
        raise InputError(f"{path} asks for more than {MAX_TRIALS:,} trials, the limit")
    for name, method in methods.items():
        _checked(f"{path}, method {name}", {"experiment": None} | method, _METHOD_RULES)
    trust.check(path, [method["experiment"] for method in methods.values()])
    subjects = {
        name: Subject(name)
        for name in dict.fromkeys(method["experiment"] for method in methods.values())
    }
    trials: dict[str, Trial] = {}
    for table, keys in tables.items():
        for name, method in methods.items():
            subject, own = subjects[method["experiment"]], method.get("config") or {}
            updates, where = (
                {**(spec.get("config") or {}), **keys, **own},
                {"table": table, "method": name},
            )
            try:
                if both := sorted(keys.keys() & own.keys()):
                    raise InputError(f"both give {both[0]}")
                if "seed" in updates:
                    raise InputError("give the seeds once, as `seeds: [1, 2, 3]`")
                for seed in seeds:
                    trial = subject.trial(
                        updates | {"seed": seed}, method.get("named_configs", []), where
                    )
                    if (first := trials.setdefault(trial.key, trial)) is not trial:
                        raise InputError(
                            "it is the same as table {table}, method {method}".format(
                                **first.parameters
                            )
                        )
                subject.check_table(trial)
            except InputError as error:
                raise InputError(f"{path}, table {table}, method {name}: {error}") from None
    return Study(digest([list(tables), list(methods), list(trials)])[:8], list(trials.values()))


def _checked(where: str, values: dict[str, Any], rules: Mapping[str, Rule]) -> dict[str, Any]:
    try:
        refuse_unknown("key", values, rules)
        check(values, rules)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return values
