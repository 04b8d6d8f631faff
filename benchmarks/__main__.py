"""Prints Markdown tables of our speed and memory, compared with other libraries'.

Needs the `bench` extra, Linux, and an idle machine.
"""

import argparse
import importlib
import importlib.metadata
from pathlib import Path

SECTIONS = (
    "real",
    "forests",
    "options",
    "scaling",
    "effects",
    "linear",
    "tables",
    "commands",
    "curves",
    "programs",
    "imbalance",
)
PACKAGES = (
    "numba",
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "ydf",
    "imbalanced-learn",
    "shap",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--tables",
        type=Path,
        metavar="FOLDER",
        help="a folder of further CSV files for the section `real`",
    )
    arguments = parser.parse_args()
    versions = [f"{name} {importlib.metadata.version(name)}" for name in PACKAGES]
    print(", ".join(versions))
    for section in arguments.only:
        module = importlib.import_module(f"benchmarks.{section}")
        if section == "real" and arguments.tables:
            module.main(arguments.tables)
        else:
            module.main()


if __name__ == "__main__":
    main()
