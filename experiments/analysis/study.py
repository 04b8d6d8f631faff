"""A study's results: a cell for each method on each table, and the tests over all tables."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.analysis.across_tables import (
    MethodTests,
    compare_methods,
    without_rounding_noise,
)
from experiments.analysis.cautions import SharedCaution, shared_cautions
from experiments.analysis.conclusion import Read
from experiments.analysis.grouping import distinct
from experiments.analysis.ranking import Outcome, Setting, rank


@dataclass(frozen=True)
class Cell:
    setting: Setting
    sd: float | None

    @property
    def loss(self) -> float:
        return without_rounding_noise(self.setting.loss)


@dataclass(frozen=True)
class TableResults:
    name: str
    cells: dict[str, Cell]  # by method; a method with a failed trial has no cell
    has_all_methods: bool

    @property
    def measures(self) -> list[str]:
        return sorted({cell.setting.score.name for cell in self.cells.values()})

    @property
    def is_ranked(self) -> bool:
        return self.has_all_methods and len(self.measures) == 1

    @property
    def best(self) -> list[str]:
        """The methods that share the first place; none if the table is not ranked."""
        if not self.is_ranked:
            return []
        least = min(cell.loss for cell in self.cells.values())
        return [method for method, cell in self.cells.items() if cell.loss == least]


@dataclass(frozen=True)
class StudyResults:
    methods: list[str]
    tables: list[TableResults]
    sd_over: str  # "seeds"; or "folds", if each setting has only one seed
    tests: MethodTests  # over the ranked tables

    @property
    def warnings(self) -> list[SharedCaution]:
        settings = [cell.setting for table in self.tables for cell in table.cells.values()]
        return shared_cautions(entry for setting in settings for entry in setting.warnings.items())


def study_results(outcomes: Sequence[Outcome], read: Read) -> StudyResults:
    methods = distinct(outcome.parameters["method"] for outcome in outcomes)
    table_names = distinct(outcome.parameters["table"] for outcome in outcomes)
    settings = [setting for ranking in rank(outcomes) for setting in ranking]
    complete = [setting for setting in settings if setting.is_complete]
    has_several_seeds = any(setting.sd is not None for setting in complete)

    cells_by_table: dict[str, dict[str, Cell]] = {name: {} for name in table_names}
    for setting in complete:
        sd = setting.sd if has_several_seeds else _sd_over_folds(setting, read)
        cells = cells_by_table[setting.parameters["table"]]
        cells[setting.parameters["method"]] = Cell(setting, sd)

    tables = []
    for name, cells in cells_by_table.items():
        in_order = {method: cells[method] for method in methods if method in cells}
        has_all_methods = len(cells) == len(methods)
        tables.append(TableResults(name, in_order, has_all_methods))
    sd_over = "seeds" if has_several_seeds else "folds"
    return StudyResults(methods, tables, sd_over, _tests(tables, methods))


def _sd_over_folds(setting: Setting, read: Read) -> float | None:
    (seed,) = setting.seeds
    record = read(seed.runs[0])
    scores = record.score_by_fold(setting.score).values()
    return statistics.stdev(scores) if len(scores) > 1 else None


def _tests(tables: list[TableResults], methods: list[str]) -> MethodTests:
    ranked = [table for table in tables if table.is_ranked]
    losses = np.empty((len(ranked), len(methods)))
    for row, table in enumerate(ranked):
        losses[row] = [table.cells[method].loss for method in methods]
    measures = {measure for table in ranked for measure in table.measures}
    return compare_methods(losses, methods, has_one_measure=len(measures) <= 1)
