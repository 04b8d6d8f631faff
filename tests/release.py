"""What a release promises: `python tests/release.py FOLDER`, run on that release, writes it down."""

import argparse
import importlib
import inspect
import io
import json
import shutil
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import mlcore
from experiments import commands
from experiments.tracking import Experiment
from mlcore import rules, seeding

EXPERIMENTS = ("hr_forest", "forest", "linear_regression", "boston_regression")
TABLE = Path(__file__).parent / "fixtures" / "format-1" / "table.csv"
RUNS = [
    "hr_forest with n_trees=20 seed=42",
    "hr_forest with published weighted features=all n_folds=3 stratify=True oob=True seed=Seed",
    "hr_forest with balanced backend=mlcore n_folds=2 metric=roc_auc permutation_importance=True seed=-1",
    "forest with data=table.csv target=CLASSES n_trees=7 n_folds=3 seed=1",
    "forest with data=table.csv target=NUMBERS n_trees=7 n_folds=3 metric=mae seed=1.5",
    "linear_regression with epochs=5 n_features=3 seed=42",
    "linear_regression with published online epochs=2 seed=42",
    "linear_regression with data=table.csv target=NUMBERS method=lstsq seed=7",
    "boston_regression with seed=42",
    "boston_regression with method=minibatch epochs=5 seed=42",
]
JSON_COMMANDS = [
    "list",
    "show 1",
    "compare 1 1 2",
    "rerun 1",
    "report 1",
    "reproduce boston_regression",
    "predict 4 table.csv",
    "sweep boston_regression method=batch epochs=5 lr=0.1,99 --workers 1",
]


def parameters(function):
    return [
        f"{p.name} {p.kind.name} {p.default!r}"
        for p in inspect.signature(function).parameters.values()
    ]


def python_surface():
    things = {
        f"mlcore.{name}": getattr(mlcore, name)
        for name in mlcore.__all__
        if not name.endswith("Error")
    }
    things |= {
        f"rules.{n}": thing
        for n, thing in vars(rules).items()
        if inspect.isfunction(thing) and n[0] != "_"
    }
    things = {name: thing for name, thing in things.items() if name != "rules.dataclass"}
    things |= {"rules.Rule": rules.Rule, "seeding.generator": seeding.generator}
    things |= {
        f"Experiment.{name}": getattr(Experiment, name)
        for name in ("run", "configure", "named_values")
    }
    names = [*mlcore.__all__, *(name for name in vars(rules) if name.isupper())]
    return {
        "names": dict.fromkeys(names, True),
        **{name: dict(enumerate(parameters(t))) for name, t in things.items()},
    }


def config_surface():
    surface = {}
    for name in EXPERIMENTS:
        ex = importlib.import_module(f"experiments.{name}").ex
        given = {"seed": 1, **({"data": "t.csv"} if name == "forest" else {})}
        surface[name] = {"": ex.configure(given)} | {
            named: ex.named_values([named]) for named in ex.named_configs
        }
    return surface


def option_surface():
    surface = {}
    for name in commands.COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"experiments.commands.{name}_command").add_arguments(parser)
        surface[name] = {
            flag: action.nargs == 0 for action in parser._actions for flag in action.option_strings
        }
    return surface


def make_runs():
    shutil.copy(TABLE, "table.csv")
    targets = [
        json.loads((TABLE.parent / f"runs/{i}/config.json").read_text())["target"] for i in (1, 2)
    ]
    for line in RUNS:
        name, *words = line.replace("CLASSES", targets[0]).replace("NUMBERS", targets[1]).split()
        importlib.import_module(f"experiments.{name}").ex.run_commandline(
            [name, *words, "pictures=False"]
        )


def json_surface():
    """The fields of each command's --json, on the runs of `make_runs`."""

    def fields(value):
        if isinstance(value, list):
            return {key: item for entry in value for key, item in fields(entry).items()}
        return {key: fields(item) for key, item in value.items()} if isinstance(value, dict) else {}

    surface = {}
    for line in JSON_COMMANDS:
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            commands.main([*line.split(), "--json"])
        surface[line] = fields(json.loads(printed.getvalue()))
    return surface


def random_numbers(seed):
    """What a script's own sources of randomness give."""
    import random

    import numpy as np

    ex = Experiment("drawing", {"size": rules.whole(1)})

    @ex.main
    def main(_seed, _rnd, seed):
        return [
            _seed,
            _rnd.random(),
            random.random(),
            np.random.random(),
            seeding.generator(seed, "mine").random(),
        ]

    return ex.run(config_updates={"seed": seed}, options={"--unobserved": True}).result


def surface():
    make_runs()
    found = {
        "python": python_surface(),
        "configs": config_surface(),
        "options": option_surface(),
        "json": json_surface(),
        "random": {str(seed): random_numbers(seed) for seed in (42, "Seed")},
    }
    return json.loads(json.dumps(found))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    (folder / "surface.json").write_text(json.dumps(surface()) + "\n")
    for run_id in range(1, len(RUNS) + 1):
        kept = shutil.copytree(
            f"runs/{run_id}",
            folder / f"runs/{run_id}",
            ignore=shutil.ignore_patterns("*.npz", "*.txt"),
        )
        run = json.loads((kept / "run.json").read_text())
        run["experiment"] |= {"base_dir": "/project", "sources": [], "repositories": []}
        run["meta"] |= {"cwd": "/project"}
        (kept / "run.json").write_text(
            json.dumps(run | {"host": {"hostname": "host"}, "artifacts": []})
        )
